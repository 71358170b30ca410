// Package point holds what every part of the time-series store agrees on:
// points, spans of time, and how new points meet old ones.
package point

import (
	"math"
	"sort"
)

// Point is a value at a time, in Unix microseconds.
type Point struct {
	Time  int64
	Value float64
}

// Span is the times from From to To, both included.
type Span struct{ From, To int64 }

// Always is every time that a point may have: the years 1 to 9999, which is
// what RFC 3339 can write. No sum of two such times overflows.
var Always = Span{From: -62135596800_000000, To: 253402300799_999999}

// Never is an empty span that Hull grows from.
var Never = Span{From: math.MaxInt64, To: math.MinInt64}

// Empty reports whether the span holds no time.
func (s Span) Empty() bool { return s.From > s.To }

// Has reports whether t is in the span.
func (s Span) Has(t int64) bool { return s.From <= t && t <= s.To }

// Covers reports whether all of other is in the span.
func (s Span) Covers(other Span) bool { return s.From <= other.From && other.To <= s.To }

// Overlaps reports whether the spans share a time.
func (s Span) Overlaps(other Span) bool { return !s.Intersect(other).Empty() }

// Intersect returns the times in both spans.
func (s Span) Intersect(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// Hull returns the least span that covers both.
func (s Span) Hull(other Span) Span { return Span{min(s.From, other.From), max(s.To, other.To)} }

// Align widens the span to whole steps, counted from the Unix epoch.
func (s Span) Align(step int64) Span { return Span{Floor(s.From, step), Floor(s.To, step) + step - 1} }

// Floor rounds n down to a multiple of step.
func Floor(n, step int64) int64 {
	rest := n % step
	if rest < 0 {
		rest += step
	}
	return n - rest
}

// SpanOf returns the span of points that are in time order.
func SpanOf(points []Point) Span {
	if len(points) == 0 {
		return Never
	}
	return Span{points[0].Time, points[len(points)-1].Time}
}

// CountBefore returns how many of the ordered points are earlier than t.
func CountBefore(points []Point, t int64) int {
	return sort.Search(len(points), func(i int) bool { return points[i].Time >= t })
}

// Within returns the part of the ordered points that lies in span.
func Within(points []Point, span Span) []Point {
	points = points[CountBefore(points, span.From):]
	return points[:sort.Search(len(points), func(i int) bool { return points[i].Time > span.To })]
}
