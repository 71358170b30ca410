package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// moveSlots moves some of the slots that hold keys, each to another primary.
func (h *harness) moveSlots(count int) {
	owners := map[int]node{}
	primaries := h.primaries()
	for _, p := range primaries {
		for _, key := range p.admin.Keys(h.Context(), "rd:*").Val() {
			owners[int(p.admin.ClusterKeySlot(h.Context(), key).Val())] = p
		}
	}
	slots := slices.Sorted(maps.Keys(owners))
	h.random.Shuffle(len(slots), func(i, j int) { slots[i], slots[j] = slots[j], slots[i] })
	for _, slot := range slots[:min(count, len(slots))] {
		to := primaries[(slices.Index(primaries, owners[slot])+1+h.random.IntN(2))%len(primaries)]
		h.cluster.MoveSlot(slot, slices.Index(h.cluster.Nodes, to.Server))
		h.awaitWrites(1)
	}
}

func TestSlotsAreMoved(t *testing.T) {
	t.Parallel()
	h := startLoaded(t, options{setup: clustered})
	h.moveSlots(pick(6, 1000))
	h.finish()
}

func TestEachPrimaryHoldsItsShare(t *testing.T) {
	t.Parallel()
	h := startIdle(t, options{setup: clustered})
	random := h.stream("spread")
	var points, follows strings.Builder
	points.WriteString("series,time,value\n")
	follows.WriteString("follower,followee\n")
	for n := range pick(1000, 10_000) {
		for i := range 3 {
			fmt.Fprintf(&points, "sensor_%d,%d,%d\n", n, firstSecond+i, random.IntN(1000))
			fmt.Fprintf(&follows, "%d,u%d\n", n, random.IntN(1000))
		}
	}
	for path, file := range map[string]string{"/v1/series/spread": points.String(), "/v1/graph/spread": follows.String()} {
		h.must("PUT "+path, "")
		h.must("POST "+path+"/import", file)
	}
	for _, pattern := range []string{"rd:ts:spread:*", "rd:g:spread:*"} {
		var held []float64
		total := 0.0
		for _, p := range h.primaries() {
			bytes := 0.0
			for _, key := range p.admin.Keys(t.Context(), pattern).Val() {
				if !strings.Contains(key, "}.out:") { // The upkeep is emptying these meanwhile.
					bytes += float64(p.admin.MemoryUsage(t.Context(), key, 0).Val())
				}
			}
			held, total = append(held, bytes), total+bytes
		}
		least, most := slices.Min(held)*3/total, slices.Max(held)*3/total
		t.Logf("of %s, primaries hold %.2f to %.2f times their share", pattern, least, most)
		if !(least >= 0.75 && most <= 1.25) {
			t.Errorf("they hold %.0f bytes", held)
		}
	}
}
