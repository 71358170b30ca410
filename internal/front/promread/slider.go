package promread

import (
	"math"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/series/bucket"
)

// slider takes one series' points and buckets in order of time, and works out a
// function for each window. It holds no more than one window's cells.
type slider struct {
	windows
	f *function
	// tied says that points may share a millisecond.
	tied bool

	row row
	// due is the first window that has not been worked out.
	due   int
	queue cellQueue
	// open gathers what comes up to the edge at openUntil.
	open      cell
	openUntil int64
	// kept is space for the points that a bucket has kept.
	kept    []promql.FPoint
	charged int

	sources
}

// sources is what an answer's note says of the rollups that were read.
type sources struct {
	// coarsest is the longest step of the buckets taken, or zero.
	coarsest int64
	// summarised is set if some had not kept their points, estimated if a window's edge cut
	// one of those, and guessed if one did not keep a counter's resets.
	summarised, estimated, guessed bool
}

func (s *sources) include(other sources) {
	s.coarsest, s.summarised = max(s.coarsest, other.coarsest), s.summarised || other.summarised
	s.estimated, s.guessed = s.estimated || other.estimated, s.guessed || other.guessed
}

func (c *rangeCall) newSlider() *slider {
	return &slider{windows: c.windows, f: &c.function, tied: c.reader.SharesMilliseconds()}
}

// charge brings what h holds for the slider up to date.
func (s *slider) charge(h *holding) error {
	more := cap(s.row.values)/2 + s.queue.samples() - s.charged
	s.charged += more
	return h.add(more)
}

// addSamples makes a cell of each run of them that lies in the same windows.
func (s *slider) addSamples(samples []promql.FPoint) {
	for len(samples) > 0 {
		edge, covered := s.edge(samples[0].T)
		n := 1
		for n < len(samples) && samples[n].T <= edge {
			n++
		}
		if covered {
			c := cellOf(samples[:n], s.f)
			s.add(&c, edge)
		}
		samples = samples[n:]
	}
}

func (s *slider) addBuckets(summaries []bucket.Summary, step int64) {
	s.coarsest = max(s.coarsest, step)
	edge, covered := int64(math.MinInt64), false
	for i := range summaries {
		b := &summaries[i]
		if _, last := b.Ends(); !covered && millis(last.Time) <= edge {
			continue
		}
		if points := b.Points(); points != nil {
			s.kept = appendSamples(s.kept[:0], points, false)
			s.addSamples(s.kept)
			continue
		}
		s.summarised, s.guessed = true, s.guessed || s.f.counter && b.Guessed()
		whole := cellOfBucket(b, s.f)
		s.peel(&whole, b)
		edge, covered = s.cut(&whole)
	}
}

// peel takes the first point off a bucket's cell and adds it, if it lies on an edge and the
// rest is known exactly. A window leaves out its start and a bucket includes it, so windows
// on the buckets' edges often part the two.
func (s *slider) peel(whole *cell, b *bucket.Summary) {
	second, known := b.Second()
	if !known || !s.f.needsSecond() || s.f.peels == nil || !s.f.peels(whole) {
		return
	}
	if edge, _ := s.edge(whole.first.T); edge == whole.first.T && millis(second.Time) > edge {
		s.addSamples([]promql.FPoint{whole.first})
		*whole = whole.from(sampleOf(second), s.f)
	}
}

// cut adds a cell's parts between the edges of windows. It returns the edge
// that ends the last part, and whether any window covers that part.
func (s *slider) cut(whole *cell) (int64, bool) {
	for from := whole.first.T; ; {
		edge, covered := s.edge(from)
		ends := edge >= whole.last.T
		if covered && ends && from == whole.first.T {
			s.add(whole, edge)
		} else if covered {
			part := whole.part(from, min(edge, whole.last.T), s.f)
			s.add(&part, edge)
		}
		if ends {
			return edge, covered
		}
		// For some functions it does not matter when the points after the first came.
		exact := edge == whole.first.T && !s.tied && !s.f.needsSecond() && s.f.peels != nil && s.f.peels(whole)
		s.estimated = s.estimated || !exact && whole.count > 2
		from = edge + 1
	}
}

// add takes a cell that ends by edge, the first one from its start on.
func (s *slider) add(c *cell, edge int64) {
	if c.count == 0 {
		return
	}
	s.advance(c.first.T)
	if edge != s.openUntil {
		s.closeOpen()
	}
	s.open.extend(c, s.f)
	s.openUntil = edge
}

func (s *slider) closeOpen() {
	if s.open.count > 0 {
		s.queue.push(&s.open, s.f)
		s.open.count = 0
	}
}

// advance works out the windows that end before t.
func (s *slider) advance(t int64) {
	for s.due < s.count && s.end(s.due) < t {
		s.closeOpen()
		start, end := s.start(s.due), s.end(s.due)
		total := s.queue.after(start, s.f)
		ok := s.f.answers(&total)
		if ok {
			s.row.set(s.due, s.f.of(&total, start, end))
		}
		s.due++
		if !ok && s.queue.empty() {
			s.due = max(s.due, s.next(t))
		}
	}
}

func (s *slider) finish() { s.advance(s.end(s.count-1) + 1) }
