package layout

import (
	"errors"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

func TestLoadingLeavesNoTrailOfTinySegments(t *testing.T) {
	const batches, each = 80, 500
	for name, place := range map[string]func(int) int{
		"forward":   func(i int) int { return i },
		"backward":  func(i int) int { return batches - i },
		"scattered": func(i int) int { return i * 37 % batches },
	} {
		s, value := newStore(t, point.Last), noise()
		for i := range batches {
			s.fold(run(place(i)*each, each, value))
		}
		small := slices.DeleteFunc(s.head().Parts, func(s Part) bool { return s.Size > maxSegmentSize/3 })
		if n := len(s.points()); n != batches*each || len(small) > joinRun {
			t.Errorf("%s: %d points, and %d of %d segments are small", name, n, len(small), len(s.segments))
		}
	}
}

func TestSmallSegmentsAreJoinedUpToTheCountLimit(t *testing.T) {
	const chunks = 100
	s := newStore(t, point.Last)
	for i := range chunks {
		s.fold(run(i*chunk.MaxPoints, chunk.MaxPoints, steady))
	}
	s.fold(run(-maxSegmentCount, maxSegmentCount, steady))
	if n := len(s.points()); n != chunks*chunk.MaxPoints+maxSegmentCount || len(s.segments) > 4+joinRun {
		t.Errorf("%d points in %d segments", n, len(s.segments))
	}
}

func TestAShortSeriesIsOnlyATail(t *testing.T) {
	s := newStore(t, point.Last)
	for i := range 3 * chunk.MaxPoints {
		s.fold(run(i, 1, steady))
	}
	if n := len(s.points()); n != 3*chunk.MaxPoints || len(s.tail) != 3 || s.directory != nil {
		t.Errorf("%d points are in %d chunks, with a directory of %d bytes", n, len(s.tail), len(s.directory))
	}
}

func TestALongDirectoryIsAPartOfItsOwn(t *testing.T) {
	const n = 400 * chunk.MaxPoints
	s := newStore(t, point.Last)
	s.fold(run(0, n, noise()))
	if _, spilled := s.head().Spilled(); !spilled || len(s.directory) > 32 || len(s.points()) != n {
		t.Errorf("the page holds %d bytes of it", len(s.directory))
	}
	s.fold(point.Change{Deleted: []point.Span{{From: 0, To: n - 10_000}}})
	if _, spilled := s.head().Spilled(); spilled || len(s.points()) != 10_000-1 {
		t.Errorf("%d segments and directories are left", len(s.segments))
	}
}

func TestALatePointRewritesOneSegment(t *testing.T) {
	s := newStore(t, point.Last)
	s.fold(run(0, 16*chunk.MaxPoints, noise()))
	late := run(6*chunk.MaxPoints, 1, steady)
	if needs, edit := s.head().Needs(late, nil), s.fold(late); len(needs) != 1 || edit.dropped != 1 {
		t.Errorf("fetched %d segments and replaced %d", len(needs), edit.dropped)
	}
}

func TestALargeChangeIsAppliedInPortions(t *testing.T) {
	const n = 2*portionSegmentPoints + 1
	s := newStore(t, point.Sum)
	if loaded := s.fold(run(0, n, noise())); loaded.portions != 3 {
		t.Errorf("%d points took %d portions, want 3", n, loaded.portions)
	}
	late := point.Change{Deleted: []point.Span{{From: 100, To: 200}}}
	for _, p := range s.head().Parts {
		late.Points = append(late.Points, run(int(p.Span.To), 1, steady).Points...)
	}
	want, _ := naive(s.points(), late, point.Sum)
	if o := s.fold(late); o.portions != ceilDiv(len(late.Points), portionRewrites) || !slices.Equal(s.points(), want) {
		t.Errorf("rewriting %d segments took %d portions, and left %d of %d points", len(late.Points), o.portions, len(s.points()), len(want))
	}
}

func TestDamagedSegment(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"missing": func([]byte) []byte { return nil },
		"cut":     func(data []byte) []byte { return data[:len(data)-1] },
		"changed": func(data []byte) []byte { data[len(data)-1]++; return data },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, point.Last)
			for i := range joinRun {
				s.fold(run(i*chunk.MaxPoints, chunk.MaxPoints, noise()))
			}
			bad := s.head().Parts[0]
			s.segments[bad.Number] = damage(s.segments[bad.Number])

			_, err := s.plan(run(5, 1, steady))
			want := wire.ErrChecksum
			if name == "missing" {
				want = ErrMissing
			}
			if e, ok := errors.AsType[*PartError](err); !ok || e.Part != bad || !errors.Is(err, want) {
				t.Errorf("a late point into it: %v", err)
			}
			if edit := s.fold(run(joinRun*chunk.MaxPoints, 1, steady)); edit.dropped > 0 {
				t.Errorf("a new point joined %d segments", edit.dropped)
			}
			s.fold(point.Change{Deleted: []point.Span{bad.Span}})
			if got, want := len(s.points()), (joinRun-1)*chunk.MaxPoints+1; got != want {
				t.Errorf("deleting it left %d points, want %d", got, want)
			}
		})
	}
}
