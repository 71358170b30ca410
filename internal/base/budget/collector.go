package budget

import (
	"cmp"
	"context"
	"os"
	"runtime"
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
// on top of the usual double of what the process holds besides. On the other hand a small heap
// would be collected every few requests, so it may grow by more than its double.
func (b *Budget) PaceCollector(ctx context.Context) {
	const remembered = 5 * time.Second
	defer debug.SetMemoryLimit(ceiling())
	usual := debug.SetGCPercent(100)
	defer debug.SetGCPercent(usual)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var readings []reading
	for {
		// What is live changes only with a collection, so an idle server is not woken for it.
		collected := afterCollection()
		metrics.Read(live)
		readings = append(readings, reading{time.Now(), max(int64(live[0].Value.Uint64())-b.Held(), 0)})
		// A reading stands until the next. The smallest is the one that a burst has not swollen.
		for len(readings) > 1 && time.Since(readings[1].at) > remembered {
			readings = readings[1:]
		}
		least := slices.MinFunc(readings, func(x, y reading) int { return cmp.Compare(x.besides, y.besides) })
		debug.SetGCPercent(growthPercent(usual, int64(live[0].Value.Uint64())))
		debug.SetMemoryLimit(min(ceiling(), 2*least.besides+b.limit+b.limit*3/4))
		select {
		case <-ctx.Done():
			return
		case <-collected:
		}
	}
}

// growthPercent returns by how much a heap may grow before it is collected. It keeps to GOGC if that is set.
func growthPercent(usual int, live int64) int {
	const leastGrowth, leastHeap = 48 << 20, 4 << 20 // The runtime takes any heap for at least that large.
	if os.Getenv("GOGC") != "" {
		return usual
	}
	return max(usual, int(100*leastGrowth/max(live, leastHeap)))
}

// reading is what was live at some time, besides what requests held.
type reading struct {
	at      time.Time
	besides int64
}

// afterCollection returns a channel that the next garbage collection closes.
func afterCollection() <-chan struct{} {
	collected := make(chan struct{})
	// An object with no pointer might share its allocation with a live one.
	runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}
