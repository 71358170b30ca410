package point

import (
	"math"
	"slices"
)

// Policy decides what two points of a series at one time become.
type Policy string

// The policies. Min and Max prefer a number to NaN.
const (
	Last  Policy = "last"
	First Policy = "first"
	Min   Policy = "min"
	Max   Policy = "max"
	Sum   Policy = "sum"
	Keep  Policy = "keep"
)

// Policies lists every policy.
var Policies = []Policy{Last, First, Min, Max, Sum, Keep}

func (p Policy) combine(old, next float64) float64 {
	switch {
	case p == Sum:
		return old + next
	case p == Last,
		p == Min && (next < old || math.IsNaN(old)),
		p == Max && (next > old || math.IsNaN(old)):
		return next
	default:
		return old
	}
}

// Ignores reports whether a value that arrives at the time of an old one always leaves it as it is.
func (p Policy) Ignores(old, next float64) bool {
	return p != Keep && p != Sum && math.Float64bits(p.combine(old, next)) == math.Float64bits(old)
}

// Logged is a point with the number of the log entry that brought it.
type Logged struct {
	Point
	Entry uint64
}

// Change is the net effect of some log entries on one series: first the stored
// points in Deleted go, then Points arrive.
//
// Readers and the fold both apply a Change, one repeated point at a time, so an
// answer does not depend on when the fold ran, even in the last bit of a sum.
type Change struct {
	Deleted []Span
	// Points is in time order, and in order of arrival within one time.
	Points []Logged
}

// Merger applies changes under a policy.
type Merger struct {
	Policy Policy
	// Repeated, if set, hears of each point that arrives at a time already held,
	// and whether its value differs from the one there.
	Repeated func(p Logged, differs bool)
}

// Empty reports whether the change does nothing.
func (c Change) Empty() bool { return len(c.Deleted) == 0 && len(c.Points) == 0 }

// Within returns the change with only its points in span.
func (c Change) Within(span Span) Change {
	c.Points = c.Points[c.CountBefore(span.From):]
	if span.To < math.MaxInt64 {
		c.Points = c.Points[:c.CountBefore(span.To+1)]
	}
	return c
}

// Clip returns the change with nothing outside span, deletions included.
func (c Change) Clip(span Span) Change {
	clipped := Change{Points: c.Within(span).Points}
	for _, d := range c.Deleted {
		if d.Overlaps(span) {
			clipped.Deleted = append(clipped.Deleted, d.Intersect(span))
		}
	}
	return clipped
}

// Without returns the change less its points in span.
func (c Change) Without(span Span) Change {
	if span.Empty() {
		return c
	}
	if start, n := c.CountBefore(span.From), len(c.Within(span).Points); n > 0 {
		c.Points = slices.Concat(c.Points[:start], c.Points[start+n:])
	}
	return c
}

// CountBefore returns how many of the change's points are earlier than t.
func (c Change) CountBefore(t int64) int {
	n, _ := slices.BinarySearchFunc(c.Points, t, func(p Logged, t int64) int {
		if p.Time < t {
			return -1
		}
		return 1
	})
	return n
}

// Erases reports whether one deletion covers all of span.
func (c Change) Erases(span Span) bool {
	return slices.ContainsFunc(c.Deleted, func(d Span) bool { return d.Covers(span) })
}

// Touches reports whether the change adds or deletes anything in span.
func (c Change) Touches(span Span) bool {
	return len(c.Within(span).Points) > 0 || slices.ContainsFunc(c.Deleted, span.Overlaps)
}

// Merge appends to dst the ordered points of stored after the change. It may
// overwrite stored, which dst must not share.
func (m Merger) Merge(dst, stored []Point, c Change) []Point {
	for _, span := range c.Deleted {
		start := CountBefore(stored, span.From)
		stored = slices.Delete(stored, start, start+len(Within(stored, span)))
	}
	start := len(dst)
	dst = slices.Grow(dst, len(stored)+len(c.Points))
	for _, p := range c.Points {
		if len(stored) > 0 && stored[0].Time <= p.Time {
			n := CountBefore(stored, p.Time+1)
			dst, stored = append(dst, stored[:n]...), stored[n:]
		}
		if last := len(dst) - 1; last >= start && dst[last].Time == p.Time {
			held := &dst[last].Value
			if m.Repeated != nil {
				m.Repeated(p, math.Float64bits(*held) != math.Float64bits(p.Value))
			}
			if m.Policy != Keep {
				*held = m.Policy.combine(*held, p.Value)
				continue
			}
		}
		dst = append(dst, p.Point)
	}
	return append(dst, stored...)
}
