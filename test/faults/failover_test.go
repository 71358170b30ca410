package faults

import (
	"net"
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// replace kills a primary, calls killed, and starts it again once a replica has taken its place.
func (r *rig) replace(primary node, replicas []node, killed func()) (stall time.Duration) {
	r.longestStall()
	primary.Kill()
	killed()
	var heir int
	redistest.Eventually(r, "a replica to be promoted", func() bool {
		heir = slices.IndexFunc(replicas, func(n node) bool { return r.info(n)["role"] == "master" })
		return heir >= 0
	})
	r.awaitWrites(3)
	stall = r.longestStall()
	primary.Restart()
	// It comes back as a primary, and Sentinel takes ten seconds to correct it. That is waited for one time in ten.
	r.replaced++
	if r.cluster == nil && r.replaced%10 != 1 {
		host, port, _ := net.SplitHostPort(replicas[heir].Addr)
		r.do([]node{primary}, "replicaof", host, port)
	}
	return stall
}

// nextPrimary takes a Cluster's shards in turn. A replica that has lost an election sits
// out any other for four node timeouts, even if its rival is behind.
func (r *rig) nextPrimary() (primary node, replicas []node) {
	r.awaitWhole()
	primaries := r.primaries()
	shard := func(p node) int {
		return slices.IndexFunc(r.nodes, func(n node) bool { return n == p || slices.Contains(r.replicasOf(p), n) })
	}
	slices.SortFunc(primaries, func(a, b node) int { return shard(a) - shard(b) })
	primary = primaries[r.replaced%len(primaries)]
	return primary, r.replicasOf(primary)
}

func TestPrimaryIsKilled(t *testing.T) {
	on(t, sentinels, []setup{clustered}, func(t *testing.T, s setup) {
		r := start(t, options{setup: s})
		var stalls []time.Duration
		for round := range pick(1, *failovers) {
			primary, replicas := r.nextPrimary()
			mend := func() {}
			if round%2 == 0 {
				// One replica lacks acknowledged writes, and must not be the one promoted.
				mend = r.cutLinks(replicas[r.random.IntN(2):][:1])
			}
			r.awaitWrites(3 + r.random.IntN(10))
			stalls = append(stalls, r.replace(primary, replicas, mend))
		}
		r.finish()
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
		r := start(t, options{setup: s, unconfirmedBans: true})
		for range pick(1, 4) {
			primary, replicas := r.nextPrimary()
			r.awaitWrites(3)
			// The shipped settings would stop the writes without Redoubt's help.
			r.do([]node{primary}, "config", "set", "min-replicas-to-write", "0")
			mend := r.cutLinks(replicas)
			cutAt := r.info(primary)["master_repl_offset"]
			redistest.Eventually(t, "writes that no replica has", func() bool { return r.info(primary)["master_repl_offset"] != cutAt })
			rest(t.Context(), pick(200*time.Millisecond, time.Second))
			r.replace(primary, replicas, mend)
		}
		r.finish()
	})
}

// This shows that the checker can fail, and what --ack primary still promises.
func TestUnconfirmedWritesAreLostAndNothingElse(t *testing.T) {
	on(t, clustered, []setup{sentinels}, func(t *testing.T, s setup) {
		r := start(t, options{setup: s, ack: "primary"})
		for range pick(1, 4) {
			primary, replicas := r.nextPrimary()
			// The shipped settings would stop the writes that are to be lost.
			r.do([]node{primary}, "config", "set", "min-replicas-to-write", "0")
			end, mend := r.excuseFrom(inFlight), r.cutLinks(replicas)
			r.awaitWrites(pick(15, writesPerGeneration))
			r.replace(primary, replicas, func() { end(); mend() })
		}
		if lost := r.finish(); lost == 0 {
			t.Error("the checker missed the loss")
		} else if len(r.announcedLosses()) == 0 {
			t.Error("no server announced the loss")
		}
	})
}
