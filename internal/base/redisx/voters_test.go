package redisx

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// watched is a primary and its replicas under three Sentinels, which never fail over.
type watched struct {
	replicas, monitors []*redistest.Server
	options            *redis.FailoverOptions
	// cut keeps clients from all Sentinels but the first.
	cut atomic.Bool
}

func startWatched(t *testing.T, replicas int) *watched {
	testproc.SkipIfShort(t, "Sentinel")
	w, primary := new(watched), redistest.Start(t)
	for range replicas {
		w.replicas = append(w.replicas, redistest.StartReplica(t, primary.Addr))
	}
	host, port, _ := net.SplitHostPort(primary.Addr)
	for range 3 {
		monitor := redistest.StartMonitor(t)
		must(t, monitor.Client().Do(t.Context(), "sentinel", "monitor", "m", host, port, 2).Err())
		w.monitors = append(w.monitors, monitor)
	}
	for _, monitor := range w.monitors {
		client := monitor.Client()
		redistest.Eventually(t, "the Sentinels to meet", func() bool {
			return strings.Contains(client.Info(t.Context(), "sentinel").Val(), fmt.Sprintf("slaves=%d,sentinels=3", replicas))
		})
	}
	awaitReplication(t, primary, "the replicas to report", func(info string) bool { return ParseReplication(info).Live == replicas })
	w.options = &redis.FailoverOptions{
		MasterName: "m", SentinelAddrs: []string{w.monitors[0].Addr}, ContextTimeoutEnabled: true,
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if w.cut.Load() && addr != primary.Addr && addr != w.monitors[0].Addr {
				return nil, net.ErrClosed
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	}
	return w
}

func (w *watched) open(t *testing.T) *writer {
	client := redis.NewFailoverClient(w.options)
	t.Cleanup(func() { client.Close() })
	opened := &writer{T: t, Client: &Client{Redis: client, Sentinel: w.options, Patience: patient}}
	must(t, opened.Check(t.Context(), false))
	return opened
}

// wantNotBacked writes until it is the voters, and not a replica, that the writer lacks.
func (w *writer) wantNotBacked() {
	w.Helper()
	w.Patience = 50 * time.Millisecond
	defer func() { w.Patience = patient }()
	redistest.Eventually(w.T, "a write to be refused for want of voters", func() bool {
		err := w.RunAcked(w.Context(), set("k", "unsafe"))
		wantFault(w.T, err, fault.ErrTryAgain, "")
		return err == nil || strings.Contains(err.Error(), "vouch for the primary")
	})
}

func TestWritesGoOnWithoutAReplicaOnlyWhileTheSentinelsBackThePrimary(t *testing.T) {
	t.Parallel()
	group := startWatched(t, 2)
	w := group.open(t)
	w.write("on both replicas")
	group.cut.Store(true)
	group.open(t).write("on both replicas, with no majority")

	group.replicas[1].Kill()
	w.wantNotBacked()
	group.open(t).wantNotBacked()
	group.cut.Store(false)
	w.write("on one replica")

	// The last replica drops out of INFO, and the Sentinels' backing runs out.
	group.cut.Store(true)
	group.replicas[0].Kill()
	group.open(t).wantNotBacked()
	w.wantNotBacked()
	group.cut.Store(false)
	group.open(t).write("alone")
}

func TestAFailoverClientWithoutItsOptionsGoesByTheSentinelsConnections(t *testing.T) {
	t.Parallel()
	group := startWatched(t, 2)
	client := redis.NewFailoverClient(group.options)
	defer client.Close()
	w := openWriter(t, client)
	group.monitors[1].Pause()
	group.monitors[2].Pause()
	group.replicas[1].Kill()
	w.wantNotBacked()
	w.Patience = 2 * time.Second // By now the first Sentinel has been heard from.
	wantFault(t, w.RunAcked(t.Context(), set("k", "unsafe")), fault.ErrTryAgain, "vouch")
	group.monitors[1].Resume()
	w.Patience = patient
	w.write("on one replica")
}

func TestAClusterBacksAPrimaryThatHasHeardFromEnoughOthers(t *testing.T) {
	const nodes = `a :1@2 myself,master - 0 0 1 connected 0-99
b :1@2 master - 0 5000 2 connected 100-199
c :1@2 master,fail? - 0 9000 3 connected 200-16383
d :1@2 master - 0 9000 0 connected
e :1@2 slave a 0 9000 1 connected
f :1@2 slave,fail a 0 1000 1 disconnected
g :1@2 slave b 0 9000 2 connected
`
	for since, backed := range map[int64]bool{4999: true, 5000: false} {
		if got, want := countNodes(nodes, time.UnixMilli(since)), (poll{replicas: 2, sound: 1, backed: backed, holds: idlePoll}); got != want {
			t.Errorf("since %d the poll is %+v, want %+v", since, got, want)
		}
	}
}

// Such a client cannot tell a partition from a dead replica, and must not stop for good at the latter.
func TestAFailoverClientThatCanAskNobodyGoesOnAndSaysSo(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	redistest.StartReplica(t, primary.Addr)
	lost := redistest.StartReplica(t, primary.Addr)
	awaitReplication(t, primary, "the replicas to report", func(info string) bool { return ParseReplication(info).Live == 2 })
	must(t, primary.Client().Do(t.Context(), "acl", "setuser", "default", "-client|list").Err())
	client := redis.NewClient(&redis.Options{Addr: "FailoverClient", Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, primary.Addr)
	}})
	defer client.Close()
	var log strings.Builder
	w := &writer{T: t, Client: &Client{Redis: client, Patience: patient, Logger: slog.New(slog.NewTextHandler(&log, nil))}}
	w.write("on both replicas")
	lost.Kill()
	w.write("on one replica")
	if !strings.Contains(log.String(), "Options.Sentinel") {
		t.Errorf("the log does not name the remedy: %s", &log)
	}
}

func TestAClusterClientOfAServerThatIsNoClusterCanWrite(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// This is what redis.NewFailoverClusterClient makes.
	client := redis.NewClusterClient(&redis.ClusterOptions{ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: server.Addr}}}}, nil
	}})
	defer client.Close()
	must(t, (&Client{Redis: client}).RunAcked(t.Context(), set("k", "v")))
}
