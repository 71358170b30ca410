package faults

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// replace kills a primary, calls killed, and starts it again once a replica has taken its place.
func (h *harness) replace(primary node, replicas []node, killed func()) (stall time.Duration) {
	h.longestStall()
	primary.Kill()
	killed()
	var promoted int
	redistest.Eventually(h, "a replica to be promoted", func() bool {
		promoted = slices.IndexFunc(replicas, func(n node) bool { return h.info(n)["role"] == "master" })
		return promoted >= 0
	})
	h.awaitWrites(3)
	stall = h.longestStall()
	primary.Restart()
	// It comes back as a primary, and Sentinel takes ten seconds to correct it. That is waited for one time in ten.
	h.replaced++
	if h.cluster == nil && h.replaced%10 != 1 {
		host, port, _ := net.SplitHostPort(replicas[promoted].Addr)
		h.do([]node{primary}, "replicaof", host, port)
	}
	return stall
}

// nextPrimary takes a Cluster's shards in turn. A replica that has lost an election sits
// out any other for four node timeouts, even if its rival is behind.
func (h *harness) nextPrimary() (primary node, replicas []node) {
	h.awaitHealthy()
	primaries := h.primaries()
	shard := func(p node) int {
		return slices.IndexFunc(h.nodes, func(n node) bool { return n == p || slices.Contains(h.replicasOf(p), n) })
	}
	slices.SortFunc(primaries, func(a, b node) int { return shard(a) - shard(b) })
	primary = primaries[h.replaced%len(primaries)]
	return primary, h.replicasOf(primary)
}

func TestPrimaryIsKilled(t *testing.T) {
	on(t, sentinels, []setup{clustered}, func(t *testing.T, s setup) {
		h := startLoaded(t, options{setup: s})
		var stalls []time.Duration
		for round := range pick(1, *failovers) {
			primary, replicas := h.nextPrimary()
			heal := func() {}
			if round%2 == 0 {
				// One replica lacks acknowledged writes, and must not be the one promoted.
				heal = h.cutLinks(replicas[h.random.IntN(2):][:1])
			}
			h.awaitWrites(3 + h.random.IntN(10))
			stalls = append(stalls, h.replace(primary, replicas, heal))
		}
		h.finish()
		slices.Sort(stalls)
		longest := stalls[len(stalls)-1]
		t.Logf("in %d failovers, all writes resumed within %v at the median, and %v at worst", len(stalls), stalls[len(stalls)/2].Round(time.Millisecond), longest.Round(time.Millisecond))
		if *full && longest > 5*time.Second {
			t.Errorf("writes are to resume within 5 s; they took %v", stalls)
		}
	})
}

// The next test has the same fault under --ack primary.
func TestReplicasAreCutOffBeforeThePrimaryIsKilled(t *testing.T) {
	on(t, sentinels, []setup{clustered}, func(t *testing.T, s setup) {
		h := startLoaded(t, options{setup: s, unconfirmedBans: true})
		for range pick(1, 4) {
			primary, replicas := h.nextPrimary()
			h.awaitWrites(3)
			// The shipped settings would stop the writes without Redoubt's help.
			h.do([]node{primary}, "config", "set", "min-replicas-to-write", "0")
			heal := h.cutLinks(replicas)
			cutAt := h.info(primary)["master_repl_offset"]
			redistest.Eventually(t, "writes that no replica has", func() bool { return h.info(primary)["master_repl_offset"] != cutAt })
			pace(t.Context(), pick(200*time.Millisecond, time.Second))
			h.replace(primary, replicas, heal)
		}
		h.finish()
	})
}

// This shows that the checker can fail, and what --ack primary still promises.
func TestUnconfirmedWritesAreLostAndNothingElse(t *testing.T) {
	on(t, clustered, []setup{sentinels}, func(t *testing.T, s setup) {
		h := startLoaded(t, options{setup: s, ack: "primary"})
		for range pick(1, 4) {
			primary, replicas := h.nextPrimary()
			// The shipped settings would stop the writes that are to be lost.
			h.do([]node{primary}, "config", "set", "min-replicas-to-write", "0")
			end, heal := h.allowLossFrom(inFlight), h.cutLinks(replicas)
			h.awaitWrites(pick(15, writesPerGeneration))
			h.replace(primary, replicas, func() { end(); heal() })
		}
		if lost := h.finish(); lost == 0 {
			t.Error("the checker missed the loss")
		} else if len(h.announcedLosses()) == 0 {
			t.Error("no server announced the loss")
		}
	})
}
