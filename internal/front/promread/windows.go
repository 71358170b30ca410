package promread

import (
	"math"

	"github.com/redoubt/redoubt/internal/series/point"
)

// Times in this package are Prometheus's milliseconds, but for those in a
// point.Point or a point.Span, which are the store's microseconds.

func millis(micros int64) int64 { return point.Floor(micros, 1000) / 1000 }

// spanOf returns the times that a point can have and that round down to from..to.
func spanOf(from, to int64) point.Span {
	least, most := millis(point.Always.From), millis(point.Always.To)
	if from > to || from > most || to < least {
		return point.Never
	}
	return point.Span{From: max(from, least) * 1000, To: min(to, most)*1000 + 999}
}

func ceilDiv(n, d int64) int64 { return -point.Floor(-n, d) / d }

// windows is the ranges that a selector is evaluated over. Window k is after
// start(k), up to and including end(k).
type windows struct{ first, step, width, count int64 }

func oneWindow(from, to int64) windows {
	const far = math.MaxInt64 / 8 // Beyond any point, and safe to add to.
	from, to = min(max(from, -far), far), min(max(to, -far), far)
	return windows{first: to, step: 1, width: to - from + 1, count: 1}
}

func (w windows) end(k int64) int64   { return w.first + k*w.step }
func (w windows) start(k int64) int64 { return w.end(k) - w.width }

func (w windows) span() point.Span {
	if w.count <= 0 {
		return point.Never
	}
	return spanOf(w.start(0)+1, w.end(w.count-1))
}

// next returns the first window that ends at or after t, or count.
func (w windows) next(t int64) int64 { return min(max(ceilDiv(t-w.first, w.step), 0), w.count) }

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

// touching returns how many windows overlap span.
func (w windows) touching(span point.Span) int64 {
	if span.Empty() {
		return 0
	}
	return w.next(millis(span.To)+w.width) - w.next(millis(span.From))
}

func (w windows) miss(span point.Span) bool { return w.touching(span) == 0 }

// share returns how much of their span the windows cover, from 0 to 1.
func (w windows) share() float64 {
	if w.count == 1 {
		return 1
	}
	return min(float64(w.width)/float64(w.step), 1)
}

// runs calls visit with each run of the points that lie in the same windows.
func (w windows) runs(points []point.Point, visit func([]point.Point)) {
	for len(points) > 0 {
		edge, covered := w.edge(millis(points[0].Time))
		n := point.CountBefore(points, min(edge, millis(point.Always.To))*1000+1000)
		if covered {
			visit(points[:n])
		}
		points = points[n:]
	}
}
