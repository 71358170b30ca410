package promread

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Times in this package are Prometheus's milliseconds, but for those in a
// point.Point or a point.Span, which are the store's microseconds.

func millis(micros int64) int64 { return point.Floor(micros, 1000) / 1000 }

func seconds(millis int64) float64 { return float64(millis) / 1000 }

// spanOf returns the times that a point can have and that round down to from..to.
func spanOf(from, to int64) point.Span {
	least, most := millis(point.Always.From), millis(point.Always.To)
	if from > to || from > most || to < least {
		return point.Never
	}
	return point.Span{From: max(from, least) * 1000, To: min(to, most)*1000 + 999}
}

func ceilDiv(n, d int64) int64 { return -point.Floor(-n, d) / d }

// windows is the ranges that a selector or a subquery is evaluated over. Window k is after
// start(k), up to and including end(k).
type windows struct {
	first, step, width int64
	count              int
}

// windowsOf returns a window for each step or, if an @ pins it to a time, just one.
func windowsOf(g grid, width, offset time.Duration, at *int64) windows {
	if at != nil {
		const far = math.MaxInt64 / 8 // Beyond any point, and safe to add to.
		g = grid{min(max(*at, -far), far), 1, 1}
	}
	return windows{g.start - offset.Milliseconds(), g.step, width.Milliseconds(), g.count}
}

func (w windows) end(k int) int64   { return w.first + int64(k)*w.step }
func (w windows) start(k int) int64 { return w.end(k) - w.width }

func (w windows) span() point.Span { return spanOf(w.start(0)+1, w.end(w.count-1)) }

// next returns the first window that ends at or after t, or count.
func (w windows) next(t int64) int {
	return int(min(max(ceilDiv(t-w.first, w.step), 0), int64(w.count)))
}

// edge returns the first start or end of a window at or after t. All times from t
// to there are in the same windows, and covered says whether that is any.
func (w windows) edge(t int64) (edge int64, covered bool) {
	ending, starting := w.next(t), w.next(t+w.width)
	if ending == w.count {
		return math.MaxInt64, false
	}
	edge = w.end(ending)
	if starting < w.count {
		edge = min(edge, w.start(starting))
	}
	return edge, starting > ending
}

// miss reports whether no window overlaps span.
func (w windows) miss(span point.Span) bool {
	return span.Empty() || w.next(millis(span.To)+w.width) == w.next(millis(span.From))
}

// fit reports whether buckets of a step lie each within a window or outside it, but for a
// point on the very edge. A lone window's edges are read from finer data.
func (w windows) fit(step int64) bool {
	return w.count == 1 || step > 0 && w.step%step == 0 && w.width%step == 0 && (w.first%step == 0 || (w.first+1)%step == 0)
}

// countUpTo returns how many of the samples are at or before t.
func countUpTo(samples []promql.FPoint, t int64) int {
	return sort.Search(len(samples), func(i int) bool { return samples[i].T > t })
}

// appendSamples converts points, and leaves out stale markers unless it is told to keep them.
func appendSamples(samples []promql.FPoint, points []point.Point, keepStale bool) []promql.FPoint {
	start := len(samples)
	samples = slices.Grow(samples, len(points))
	room, n := samples[start:start+len(points)], 0
	for _, p := range points {
		// Counting from before any point makes the division unsigned, and so round down.
		room[n] = promql.FPoint{T: int64(uint64(p.Time-firstMicro)/1000) + firstMicro/1000, F: p.Value}
		if keepStale || !isAbsent(p.Value) {
			n++
		}
	}
	return samples[:start+n]
}

const firstMicro = -1 << 50 * 1000

// lastOfEachMillisecond drops, in place, the samples that a later one shares its time with.
func lastOfEachMillisecond(samples []promql.FPoint) []promql.FPoint {
	kept := samples[:0]
	for i, s := range samples {
		if i == len(samples)-1 || samples[i+1].T != s.T {
			kept = append(kept, s)
		}
	}
	return kept
}
