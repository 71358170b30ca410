package watch

import (
	"net"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// catchUp is a chore, for rounds that take no real time.
func (s *site) catchUp() {
	redistest.Eventually(s, "the replica to catch up", func() bool {
		r := redisx.ParseReplication(s.client.Info(s.Context(), "replication").Val())
		s.client.Do(s.Context(), "wait", 2, 1) // It asks for a report.
		return r.Live > 0 && r.Confirmed == r.Offset
	})
}

func TestAPrimaryLosesItsReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	s := startOn(t, primary.Client())
	for _, w := range s.watchers {
		w.Series = func() *series.DB { return nil } // Its history would wait for the replica.
	}
	s.rounds(2)
	s.expect()

	link := redistest.StartProxy(t, primary.Addr)
	replica := redistest.StartReplica(t, link.Addr)
	s.rounds(2, s.catchUp)
	s.expect()

	s.check(replica.Client().Do(t.Context(), "client", "pause", 60_000, "write").Err())
	s.rounds(3)
	s.expect("started no_replica Redis primary: its replicas are * behind")
	s.check(replica.Client().Do(t.Context(), "client", "unpause").Err())
	s.rounds(1, s.catchUp)
	s.expect("ended no_replica Redis primary")

	cut := func() {
		link.Cut()
		redistest.Eventually(t, "the link to close", func() bool {
			return strings.Contains(s.client.Info(t.Context(), "replication").Val(), "connected_slaves:0")
		})
	}
	cut()
	s.rounds(2)
	s.expect("started no_replica Redis primary: it has lost its replicas")
	link.Restore()
	s.rounds(1, s.catchUp)
	s.expect("ended no_replica Redis primary")

	// Watchers that have never seen the replica learn of it from the server.
	cut()
	replica.Promote()
	for _, server := range []*redistest.Server{primary, replica} {
		s.check(server.Client().FlushAll(t.Context()).Err())
		later := startOn(t, server.Client())
		later.rounds(1)
		later.expect("started no_replica Redis primary: it has lost its replicas")
	}
}

func TestAFirstSyncIsNoLostReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "--repl-diskless-sync", "yes", "--repl-diskless-sync-delay", "600")
	host, port, _ := net.SplitHostPort(primary.Addr)
	redistest.Start(t, "--replicaof", host, port)
	s := startOn(t, primary.Client())
	redistest.Eventually(t, "the replica to connect", func() bool {
		return strings.Contains(s.client.Info(t.Context(), "replication").Val(), "connected_slaves:1")
	})
	s.rounds(2)
	s.expect()
}
