package redisx

import (
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestSpreadTagsSplitEvenly(t *testing.T) {
	for _, primaries := range []int{1, 3, 5, 16} {
		const each = 4
		for i, tag := range SpreadTags(each * primaries) {
			if owner := Slot(tag) * primaries / slotCount; owner != i/each {
				t.Errorf("tag %d of %d falls to primary %d", i, each*primaries, owner)
			}
		}
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	const primaries = 3
	cluster, tags := redistest.StartCluster(t, primaries, 1), SpreadTags(primaries)
	c := &Client{Redis: cluster.Client(), Ack: Ack{Replicas: 1}, Patience: patient}
	oneForEachPrimary := func() (calls []*Call) {
		for _, tag := range tags {
			calls = append(calls, count("{"+tag+"}n"))
		}
		return calls
	}

	t.Run("Slot agrees with the server", func(t *testing.T) {
		for _, tag := range append(SpreadTags(20), "stores", "é\xff") {
			if want, err := c.Redis.ClusterKeySlot(t.Context(), "a{"+tag+"}b").Result(); err != nil || Slot(tag) != int(want) {
				t.Errorf("Slot(%q) = %d, want %d: %v", tag, Slot(tag), want, err)
			}
		}
	})
	t.Run("Check wants a cluster client", func(t *testing.T) {
		must(t, c.Check(t.Context(), false))
		wantFault(t, (&Client{Redis: cluster.Nodes[0].Client()}).Check(t.Context(), false), fault.ErrInvalid, "redis+cluster://")
	})
	t.Run("RunAcked follows a moved slot", func(t *testing.T) {
		must(t, c.RunAcked(t.Context(), oneForEachPrimary()...))
		cluster.MoveSlot(Slot(tags[1]), 2)
		must(t, c.RunAcked(t.Context(), oneForEachPrimary()...))
	})
	t.Run("a paused replica confirms nothing", func(t *testing.T) {
		replica := cluster.Nodes[primaries]
		replica.Pause()
		defer replica.Resume()
		failFast := &Client{Redis: c.Redis, Ack: c.Ack}
		for range 10 { // A WAIT sent to any other primary would succeed.
			call := oneForEachPrimary()[0]
			wantFault(t, failFast.RunAcked(t.Context(), call), fault.ErrTryAgain, "0 of 1 replicas")
			if !call.InDoubt {
				t.Error("an unconfirmed write is not in doubt")
			}
		}
		must(t, c.RunAcked(t.Context(), oneForEachPrimary()[1:]...))
	})
	t.Run("the default treats each primary apart", func(t *testing.T) {
		cluster.Nodes[primaries].Kill()
		awaitReplication(t, cluster.Nodes[0], "the replica to go", func(info string) bool { return ParseReplication(info).Live == 0 })
		first := cluster.Nodes[0].Client()
		redistest.Eventually(t, "the Cluster to agree that it has failed", func() bool { return strings.Contains(first.ClusterNodes(t.Context()).Val(), "slave,fail ") })
		paused := cluster.Nodes[primaries+2]
		awaitReplication(t, cluster.Nodes[2], "the replica to report", caughtUp)
		byDefault := &Client{Redis: c.Redis}
		must(t, byDefault.Check(t.Context(), false))
		paused.Pause()
		defer paused.Resume()
		calls := oneForEachPrimary()
		wantFault(t, byDefault.RunAcked(t.Context(), calls[0], calls[2]), fault.ErrTryAgain, "0 of 1 replicas")
		must(t, calls[0].Err)
	})
}
