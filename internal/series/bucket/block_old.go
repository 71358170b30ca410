package bucket

import (
	"github.com/redoubt/redoubt/internal/base/wire"
)

// readOldSummaries reads the columns of a block of format 1.
func (x *scratch) readOldSummaries(r *wire.Reader, summaries []Summary) {
	ints := func(field func(*Summary) *int64) {
		values := wire.NewReader(r.Bytes())
		x.codec.ReadInts(&values, x.ints[:len(summaries)])
		for i := range summaries {
			*field(&summaries[i]) = x.ints[i]
		}
		closeInto(r, &values)
	}
	floats := func(field func(*Summary) *float64) {
		values := wire.NewReader(r.Bytes())
		x.codec.ReadFloats(&values, x.floats[:len(summaries)])
		for i := range summaries {
			*field(&summaries[i]) = x.floats[i]
		}
		closeInto(r, &values)
	}
	ints(func(s *Summary) *int64 { return &s.Start })
	ints(func(s *Summary) *int64 { return &s.Count })
	floats(func(s *Summary) *float64 { return &s.sum.high })
	floats(func(s *Summary) *float64 { return &s.sum.low })
	floats(func(s *Summary) *float64 { return &s.mean })
	floats(func(s *Summary) *float64 { return &s.min })
	floats(func(s *Summary) *float64 { return &s.max })
	ints(func(s *Summary) *int64 { return &s.first.Time })
	floats(func(s *Summary) *float64 { return &s.first.Value })
	ints(func(s *Summary) *int64 { return &s.last.Time })
	floats(func(s *Summary) *float64 { return &s.last.Value })
	floats(func(s *Summary) *float64 { return &s.spread })
	for i := range summaries {
		s := &summaries[i]
		s.mean = average(s)
		s.first.Time, s.last.Time = s.first.Time+s.Start, s.last.Time+s.Start
		s.second = s.first
		if s.Count == 2 {
			s.second = s.last
		}
		s.guessResets()
	}
}

// guessResets takes a counter that is not at its least first and at its greatest last
// to have been reset once.
func (s *Summary) guessResets() {
	if s.max > s.last.Value {
		s.noteFall(s.max, s.last.Value)
	} else {
		s.noteFall(s.first.Value, s.min) // It has passed its old peak, which is unknown.
	}
	s.guessed = s.Count > 2 && s.min != s.max
}

// closeInto fails outer unless inner was sound, and has been read to its end.
func closeInto(outer, inner *wire.Reader) {
	if inner.Close() != nil {
		outer.Fail()
	}
}
