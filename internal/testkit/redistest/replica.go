package redistest

import (
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// StartReplica starts a replica of the server at primaryAddr, and returns once
// it has the primary's data and counts for WAIT. Give it a Proxy's address to
// be able to cut the link. args are as for Start.
func StartReplica(t TB, primaryAddr string, args ...string) *Server {
	t.Helper()
	host, port, err := net.SplitHostPort(primaryAddr)
	must(t, "read the primary's address", err)
	s := newServer(t)
	s.replicaOf = []string{"--replicaof", host, port}
	s.start(args...)

	primary := newClient(t, primaryAddr, nil)
	defer primary.Close()
	s.awaitStreaming(primary)
	return s
}

// Promote makes a replica a primary, also for later restarts.
func (s *Server) Promote() {
	s.t.Helper()
	s.do("replicaof", "no", "one")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replicaOf = nil
}

// awaitStreaming returns once the primary's writes flow to s, which can be up
// to a second after both ends call the link up.
func (s *Server) awaitStreaming(primary *redis.Client) {
	s.t.Helper()
	Eventually(s.t, "the replica at "+s.Addr+" to sync", func() bool {
		return replicationInfo(s.admin, "master_link_status") == "up"
	})

	// A WAIT that cannot be met puts a request for acknowledgements into the
	// replication stream, and touches no key.
	const tooManyReplicas = 1000
	must(s.t, "probe the replication stream", primary.Wait(ctx, tooManyReplicas, time.Millisecond).Err())
	sent, err := replicationOffset(primary)
	must(s.t, "read the primary's offset", err)
	Eventually(s.t, "writes to reach the replica at "+s.Addr, func() bool {
		received, err := replicationOffset(s.admin)
		return err == nil && received >= sent
	})
}

func replicationOffset(client *redis.Client) (int64, error) {
	return strconv.ParseInt(replicationInfo(client, "master_repl_offset"), 10, 64)
}

func replicationInfo(client *redis.Client, field string) string {
	return client.InfoMap(ctx, "replication").Item("Replication", field)
}
