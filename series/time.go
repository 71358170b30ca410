package series

import (
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Time is an instant in Unix microseconds, whatever a store's precision. Points
// may have times in the years 1 to 9999.
type Time int64

// At converts t, rounding down to a microsecond.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// UTC converts t back.
func (t Time) UTC() time.Time { return time.UnixMicro(int64(t)).UTC() }

// String returns t in RFC 3339.
func (t Time) String() string { return point.FormatTime(int64(t)) }

// Span is the times from From to To, both included.
type Span struct{ From, To Time }

// AllTime returns the span of every time that a point can have.
func AllTime() Span { return spanOf(point.Always) }

func spanOf(s point.Span) Span { return Span{Time(s.From), Time(s.To)} }

// checked returns the part of the span that can hold points.
func (s Span) checked() (point.Span, error) {
	if s.From > s.To {
		return point.Span{}, fault.Invalidf("the range starts at %s, after its end at %s; swap the two", s.From, s.To)
	}
	return point.Span{From: int64(s.From), To: int64(s.To)}.Intersect(point.Always), nil
}

// Point is a value at a time.
type Point struct {
	Time  Time
	Value float64
}

// Sample is a point with its series.
type Sample struct {
	Series ID
	Time   Time
	Value  float64
}
