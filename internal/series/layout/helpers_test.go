package layout

import (
	"math/rand/v2"
	"testing"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// store keeps one series as a page and Redis would.
type store struct {
	t         *testing.T
	merger    point.Merger
	directory []byte
	tail      []chunk.Chunk
	commit    Commit
	segments  map[uint64][]byte
	folded    uint64
	next      uint64
	used      map[uint64]bool
}

func newStore(t *testing.T, policy point.Policy) *store {
	return &store{t: t, merger: point.Merger{Policy: policy}, segments: map[uint64][]byte{}, used: map[uint64]bool{}}
}

func (s *store) head() *Head {
	s.t.Helper()
	h, err := Unpack(s.directory, s.tail, s.commit)
	if part, spilled := h.Spilled(); spilled {
		err = h.ReadSpilled(s.fetch(part))
	}
	if err != nil || h.Folded != s.folded {
		s.t.Fatalf("head at entry %d, want entry %d: %v", h.Folded, s.folded, err)
	}
	h.NextNumber = s.next
	return &h
}

func (s *store) fetch(p Part) *Content { return &Content{Part: p, Data: s.segments[p.Number]} }

// plan gives Apply only the parts that Needs names.
func (s *store) plan(portion point.Change) (*Edit, error) {
	h := s.head()
	var fetched []*Content
	for _, p := range h.Needs(portion, nil) {
		fetched = append(fetched, s.fetch(p))
	}
	e := h.Edit(nil)
	return e, e.Apply(portion, s.merger, fetched)
}

// outcome is what all the portions of a fold stored.
type outcome struct {
	portions, put, dropped int
	emptied                bool
}

// fold applies a change portion by portion, and stores each.
func (s *store) fold(c point.Change) (o outcome) {
	s.t.Helper()
	for ; !c.Empty(); o.portions++ {
		through := s.head().PortionEnd(c, nil)
		e, err := s.plan(c.Clip(point.Span{From: point.Always.From, To: through}))
		if err != nil {
			s.t.Fatal(err)
		}
		c = c.Clip(point.Span{From: through + 1, To: point.Always.To})
		e.Partial, e.Through = s.folded+1, through
		if c.Empty() {
			s.folded++
			e.Commit = Commit{Folded: s.folded}
		}
		o.put, o.dropped, o.emptied = o.put+len(e.Put), o.dropped+len(e.Drop), e.Empty()
		s.keep(e)
	}
	return o
}

func (s *store) keep(e *Edit) {
	s.t.Helper()
	s.directory = e.PackDirectory()
	s.tail, s.commit, s.next = e.Tail, e.Commit, e.NextNumber
	for _, content := range e.Put {
		number := content.Part.Number
		if s.used[number] {
			s.t.Fatalf("segment number %d was used before", number)
		}
		s.segments[number], s.used[number] = content.Data, true
	}
	for _, p := range e.Drop {
		delete(s.segments, p.Number)
	}
}

// points reads the whole series, and checks the layout on the way.
func (s *store) points() (points []point.Point) {
	s.t.Helper()
	h := s.head()
	listed := len(h.Parts)
	if _, spilled := h.Spilled(); spilled {
		listed++
	}
	if listed != len(s.segments) {
		s.t.Fatalf("the head lists %d segments, and %d are stored", len(h.Parts), len(s.segments))
	}
	for _, segment := range h.Parts {
		content := s.fetch(segment)
		if err := content.Verify(); err != nil {
			s.t.Fatal(err)
		}
		chunks, err := content.Chunks(nil)
		start := len(points)
		if err == nil {
			points, err = chunk.Decode(points, chunks, point.Always)
		}
		if held := points[start:]; err != nil || segment.Count != len(held) || segment.Span != point.SpanOf(held) {
			s.t.Fatalf("%+v holds %d points over %v: %v", segment, len(held), point.SpanOf(held), err)
		}
		if segment.Count == 0 || segment.Count > maxSegmentCount || segment.Size > maxSegmentSize {
			s.t.Fatalf("%+v is outside the limits", segment)
		}
	}
	points, err := chunk.Decode(points, h.Tail, point.Always)
	if err != nil || Overgrown(h.Tail) {
		s.t.Fatalf("tail of %d chunks and %d points: %v", len(h.Tail), countOf(h.Tail), err)
	}
	return points
}

// run adds n points at consecutive times.
func run(from, n int, value func() float64) (c point.Change) {
	for i := range n {
		c.Points = append(c.Points, point.Logged{Point: point.Point{Time: int64(from + i), Value: value()}})
	}
	return c
}

func steady() float64 { return 1 }

// noise gives values that do not compress, so that segments fill by size.
func noise() func() float64 { return rand.New(rand.NewPCG(1, 2)).NormFloat64 }
