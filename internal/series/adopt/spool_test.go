package adopt

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/disksort"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

func TestSpoolSortsAcrossRunsAndDropsOnlyRescannedItems(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	const items = disksort.RunBytes / recordSize / 2 // They fill more than two runs.
	ids := []labels.ID{labels.FromKey("a"), labels.FromKey("b")}
	// Four items share each time, and pairs of them their value too.
	pointOf := func(i int) point.Point { return point.Point{Time: int64(i/4 - 100), Value: float64(i / 2)} }

	spool := NewSpool()
	for _, n := range rand.Perm(3 * items) { // A third of the items come twice.
		i := n % items
		if err := spool.add(ids[n/items%2], record{Point: pointOf(i), rank: uint64(i / 2), origin: uint64(i)}); err != nil {
			t.Fatal(err)
		}
	}
	var order []labels.ID
	got := map[labels.ID][]point.Point{}
	err := spool.Each(func(id labels.ID, p point.Point) error {
		order, got[id] = append(order, id), append(got[id], p)
		return nil
	})
	if err != nil || len(slices.Compact(order)) != len(ids) || spool.Len() != 3*items {
		t.Fatalf("got error %v, or series that are not contiguous, from %d points", err, spool.Len())
	}
	var want []point.Point
	for i := range items {
		want = append(want, pointOf(i))
	}
	for _, id := range ids {
		if !slices.Equal(got[id], want) {
			t.Errorf("series %s has other points, or another order: %d for %d", id, len(got[id]), len(want))
		}
	}
	spool.Close()
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}
