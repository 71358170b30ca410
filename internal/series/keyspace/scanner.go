package keyspace

import (
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

const microsPerMilli = 1000

// inMicros returns the engine's times for a span of milliseconds.
func inMicros(span point.Span) point.Span {
	span = span.Intersect(allTime)
	if span.Empty() {
		return point.Never
	}
	return point.Span{From: span.From * microsPerMilli, To: span.To*microsPerMilli + microsPerMilli - 1}
}

// scanner turns a scan of the engine's into one of samples, and lays a draft's changes over it.
type scanner struct {
	readings []reading
	reverse  bool
	limit    int
	// visit and done are as in [Scan], and visit is never offered an empty window.
	visit func(i int, samples []Sample) (taken int, err error)
	done  func(i int) error
	// skim, if set, stands in for visit where samples can be counted without decoding them.
	skim func(i, count int, first int64)
	// restart forgets what a scan that skims has found, since it cannot tell how far it had got.
	restart func()
}

// reading is one key's progress through a scan.
type reading struct {
	// left is the span that is still to be read from the store.
	left    point.Span
	overlay overlay
	taken   int
}

func newScanner(keys int, span func(i int) point.Span, visit func(i int, samples []Sample) (int, error)) *scanner {
	s := &scanner{readings: make([]reading, keys), visit: visit}
	for i := range s.readings {
		s.readings[i].left = span(i)
	}
	return s
}

var windows = sync.Pool{New: func() any { return new([]Sample) }}

// run has the engine carry out the scan, for which read must name the series.
func (s *scanner) run(read func(shard.Scan) error) error {
	scan := shard.Scan{
		Span:    func(i int) point.Span { return inMicros(s.readings[i].left) },
		Reverse: s.reverse, LimitEach: s.limit, Visit: s.deliver, Done: s.finish,
	}
	if s.skim != nil && !slices.ContainsFunc(s.readings, func(r reading) bool { return !r.overlay.empty() }) {
		scan.Skim = func(i, count int, span point.Span) { s.skim(i, count, span.From/microsPerMilli) }
	}
	if slices.ContainsFunc(s.readings, func(r reading) bool { return !r.left.Empty() }) {
		return read(scan)
	}
	for i := range s.readings {
		if err := s.finish(i); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) deliver(i int, points []point.Point) (int, error) {
	if len(points) == 0 {
		return 0, nil
	}
	buffer := windows.Get().(*[]Sample)
	defer windows.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], len(points))
	samples, r := (*buffer)[:len(points)], &s.readings[i]
	for j, p := range points {
		samples[j] = Sample{Time: int64(uint64(p.Time) / microsPerMilli), Value: p.Value} // No scan begins before 1970.
	}
	if s.reverse {
		r.left.To = samples[0].Time - 1
	} else {
		r.left.From = samples[len(samples)-1].Time + 1
	}
	if !r.overlay.empty() {
		samples = r.overlay.merge(samples, s.reverse)
	}
	return s.offer(i, samples)
}

func (s *scanner) satisfied(i int) bool { return s.limit > 0 && s.readings[i].taken >= s.limit }

func (s *scanner) offer(i int, samples []Sample) (int, error) {
	if len(samples) == 0 || s.satisfied(i) {
		return 0, nil
	}
	taken, err := s.visit(i, samples)
	s.readings[i].taken += taken
	return taken, err
}

// finish offers the draft's samples that lie past all stored ones.
func (s *scanner) finish(i int) error {
	if _, err := s.offer(i, s.readings[i].overlay.samples); err != nil || s.done == nil {
		return err
	}
	return s.done(i)
}

// census counts one key's samples in a span, and finds the time of the first.
type census struct{ count, first int64 }

func (c *census) scanner(span point.Span) *scanner {
	add := func(_, count int, first int64) {
		if c.count == 0 || first < c.first {
			c.first = first
		}
		c.count += int64(count)
	}
	s := newScanner(1, func(int) point.Span { return span }, func(i int, samples []Sample) (int, error) {
		add(i, len(samples), samples[0].Time)
		return len(samples), nil
	})
	s.skim, s.restart = add, func() { *c, s.readings[0] = census{}, reading{left: span} }
	return s
}
