package graphsql

import (
	"slices"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

func TestLoadsGrowOnlyWhileStoringIsQuick(t *testing.T) {
	for _, c := range []struct {
		result follow.Result
		took   time.Duration
		want   int
	}{
		{follow.Changed, loadTime / 2, 2 * edgesPerLoad},
		{follow.Changed, 0, mostEdgesPerLoad},
		{follow.Changed, 3 * loadTime, edgesPerLoad},
		{follow.Unchanged, time.Millisecond, edgesPerLoad},
		{follow.Blocked, time.Millisecond, edgesPerLoad},
	} {
		if got := nextLoad(slices.Repeat([]follow.Result{c.result}, edgesPerLoad), c.took); got != c.want {
			t.Errorf("after results %c in %v, the next load has %d edges, want %d", c.result, c.took, got, c.want)
		}
	}
}
