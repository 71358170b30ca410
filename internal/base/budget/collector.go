package budget

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"time"
)

// ceiling is the soft limit that the process had before any was set here.
var ceiling = sync.OnceValue(func() int64 { return debug.SetMemoryLimit(-1) })

// PaceCollector keeps the garbage of requests from multiplying their budget, until ctx ends.
//
// Go lets the heap grow to twice what is live, and a burst of requests that are refused
// halfway looks live to it. So the runtime's soft limit is kept at the budget and a margin,
// on top of the usual double of what the process holds besides.
func (b *Budget) PaceCollector(ctx context.Context) {
	const period, remembered = 250 * time.Millisecond, 20
	defer debug.SetMemoryLimit(ceiling())
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	// The least of the recent readings is the one that a burst has not swollen.
	var besides []int64
	for {
		metrics.Read(live)
		besides = append(besides[max(len(besides)-remembered, 0):], max(int64(live[0].Value.Uint64())-b.Held(), 0))
		debug.SetMemoryLimit(min(ceiling(), 2*slices.Min(besides)+b.limit+b.limit*3/4))
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
