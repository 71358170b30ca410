package faults

import (
	"context"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

const loopback = string(redistest.Clients)

// relayNodes makes the nodes known to each other, and to clients, only by addresses of the network.
func (d *deployment) relayNodes() {
	for i := range d.nodes {
		n := &d.nodes[i]
		n.host = d.network.NewHost()
		n.announced = d.network.Relay(testproc.ReservePort(d.t), n.host, n.Addr)
		d.do([]node{*n}, "config", "set", "bind-source-addr", string(n.host))
	}
	for i, n := range d.nodes {
		_, port, _ := net.SplitHostPort(n.announced)
		d.do([]node{n}, "config", "set", "replica-announce-ip", loopback, "replica-announce-port", port)
		if d.cluster != nil {
			busPort := testproc.ReservePort(d.t)
			d.network.Relay(busPort, n.host, net.JoinHostPort(loopback, n.admin.ConfigGet(d.t.Context(), "cluster-port").Val()["cluster-port"]))
			d.do([]node{n}, "config", "set", "cluster-announce-ip", loopback, "cluster-announce-port", port, "cluster-announce-bus-port", busPort)
		} else if i > 0 {
			_, port, _ := net.SplitHostPort(d.nodes[0].announced)
			d.do([]node{n}, "replicaof", loopback, port)
		}
	}
	if d.cluster == nil {
		return
	}
	for _, viewer := range d.nodes {
		redistest.Eventually(d.t, "the nodes to learn each other's addresses", func() bool {
			view := viewer.admin.ClusterNodes(d.t.Context()).Val()
			return !slices.ContainsFunc(d.nodes, func(n node) bool { return !strings.Contains(view, n.announced+"@") })
		})
	}
}

// partition is a cut that leaves a primary on the minority side, with one of the sentinels.
type partition struct {
	// withWriters puts Redoubt's servers beside it, and withReplica one of its replicas.
	withWriters, withReplica bool
	// needsNoReplica turns off its min-replicas-to-write.
	needsNoReplica bool
	// lasts is how long it goes on after the majority has promoted a replica.
	lasts time.Duration
}

func (h *harness) cutOff(p partition) {
	primary, replicas := h.nextPrimary()
	h.replaced++
	minority := append([]redistest.Host{primary.host}, h.sentinelHosts[:min(1, len(h.sentinelHosts))]...)
	if p.withReplica {
		minority, replicas = append(minority, replicas[0].host), replicas[1:]
	}
	if p.withWriters {
		minority = append(minority, redistest.Clients)
	}
	if p.needsNoReplica {
		h.do([]node{primary}, "config", "set", "min-replicas-to-write", "0")
	}
	h.awaitWrites(3)
	h.network.Partition(minority...)
	redistest.Eventually(h, "the majority to promote a replica", func() bool {
		return slices.ContainsFunc(replicas, func(n node) bool { return h.info(n)["role"] == "master" })
	})
	if !p.withWriters {
		h.awaitWrites(3)
	}
	ctx, cancel := context.WithTimeout(h.Context(), p.lasts)
	defer cancel()
	if p.withWriters && h.cluster == nil {
		h.wantNoRead(ctx)
	}
	<-ctx.Done()
	if role := h.info(primary)["role"]; role != "master" {
		h.Fatalf("the old primary has heard of the failover, and is a %s", role)
	}
	h.network.Heal()
	healed := time.Now()
	h.awaitWrites(3)
	h.Logf("each writer had three more writes acknowledged within %v of the partition's end", time.Since(healed).Round(time.Millisecond))
}

// wantNoRead fails if a server answers from a primary that has been replaced.
func (h *harness) wantNoRead(ctx context.Context) {
	views := h.snapshotViews()
	v := views[slices.IndexFunc(views, func(v *view) bool { return strings.HasPrefix(v.name, "series") })]
	if h.call(ctx, h.servers[0], request{line: v.line}).ok() {
		h.Errorf("%s was answered by the old primary", v.line)
	}
}

func startPartitionable(t *testing.T, s setup) *harness {
	if runtime.GOOS != "linux" {
		t.Skip("the nodes need loopback addresses of their own")
	}
	return startLoaded(t, options{setup: s, partitionable: true, unconfirmedBans: true})
}

// The longer partitions outlast min-replicas-max-lag, and then the primary's repl-timeout.
func TestAPrimaryIsCutOffWithItsWriters(t *testing.T) {
	on(t, sentinels, []setup{clustered}, func(t *testing.T, s setup) {
		h := startPartitionable(t, s)
		for _, lasts := range pick([]time.Duration{time.Second}, []time.Duration{0, 15 * time.Second, 75 * time.Second}) {
			h.cutOff(partition{withWriters: true, lasts: lasts})
		}
		h.finish()
	})
}

func TestAPrimaryIsCutOffFromItsWriters(t *testing.T) {
	on(t, clustered, []setup{sentinels}, func(t *testing.T, s setup) {
		h := startPartitionable(t, s)
		for _, lasts := range pick([]time.Duration{0}, []time.Duration{0, 0, 15 * time.Second}) {
			h.cutOff(partition{lasts: lasts})
		}
		h.finish()
	})
}

// The replica beside the primary confirms writes that the promoted one lacks.
func TestAPrimaryIsCutOffWithItsWritersAndAReplica(t *testing.T) {
	onlyInFull(t)
	on(t, sentinels, []setup{clustered}, func(t *testing.T, s setup) {
		h := startPartitionable(t, s)
		h.cutOff(partition{withWriters: true, withReplica: true, lasts: 5 * time.Second})
		h.finish()
	})
}

// The shipped settings would stop the writes without Redoubt's help.
func TestAPrimaryThatNeedsNoReplicaIsCutOffWithItsWriters(t *testing.T) {
	onlyInFull(t)
	on(t, sentinels, []setup{clustered}, func(t *testing.T, s setup) {
		h := startPartitionable(t, s)
		h.cutOff(partition{withWriters: true, needsNoReplica: true, lasts: 10 * time.Second})
		h.finish()
	})
}
