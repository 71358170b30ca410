package promread

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/prometheus/util/annotations"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/seam"
)

// With this many buckets in a window, those that its edges cut matter little.
const ampleBuckets = 60

// summarise gives each series a sample for each window: the value of f there.
// It reads rollups of up to tier's step, and coarser ones where nothing else remains.
func (s *selection) summarise(ctx context.Context, f *function, tier int64) error {
	sliders := make([]*slider, len(s.ids))
	var queued atomic.Int64
	feed := func(i int, add func(*slider)) error {
		if sliders[i] == nil {
			sliders[i] = &slider{windows: s.windows, f: f, tied: s.SharesMilliseconds()}
		}
		had, hadQueued := len(sliders[i].values), sliders[i].queue.samples()
		add(sliders[i])
		held := s.held.Add(int64(len(sliders[i].values) - had))
		if held > s.room {
			return s.tooManyHeld(held)
		}
		return s.run.hold(held + queued.Add(int64(sliders[i].queue.samples()-hadQueued)))
	}
	var read sources
	scan := s.newScan()
	scan.Funcs = f.columns()
	scan.Plan = func(i int, head *seam.Head, span point.Span) ([]seam.Piece, error) {
		pieces, lost := s.pieces(head, tier, span)
		if !lost.Empty() {
			return nil, fault.TryAgainf("series %s: its rollups from %s to %s are being rearranged; try again after the next sweep",
				s.ids[i], point.FormatTime(lost.From), point.FormatTime(lost.To))
		}
		return pieces, nil
	}
	scan.Admit = func(e seam.Estimate) error {
		if err := s.checkReads(e.Points + e.Summaries); err != nil {
			return err
		}
		// A sparse series has values only for the windows that its points are in.
		values := min(int64(e.Series)*s.touching(e.Span), (e.Points+e.Summaries)*min(ceilDiv(s.width, s.step), s.count), s.room)
		return s.run.await(ctx, 2*values) // The engine copies them.
	}
	scan.Visit = func(i int, points []point.Point) (int, error) {
		return 0, feed(i, func(sl *slider) { sl.addPoints(points) })
	}
	scan.VisitSummaries = func(i int, summaries []bucket.Summary, step int64) (int, error) {
		return 0, feed(i, func(sl *slider) { sl.addBuckets(summaries, millis(step)) })
	}
	scan.Done = func(i int) error {
		err := feed(i, (*slider).finish)
		sl := sliders[i]
		s.samples[i], sliders[i] = sl.values, nil
		queued.Add(-int64(sl.queue.samples()))
		read.include(sl.sources)
		return err
	}
	if err := s.Run(ctx, scan); err != nil {
		return err
	}
	if read.coarsest > 0 {
		s.notes = append(s.notes, s.rollupNote(f, read))
	}
	return nil
}

// pieces never reaches back into what a scan has read already.
func (s *selection) pieces(head *seam.Head, tier int64, left point.Span) ([]seam.Piece, point.Span) {
	within := point.Always
	if left.From > s.span().From {
		within.From = left.From
	}
	return head.PiecesUpTo(tier, left, within)
}

// chooseTier returns the step of the rollups to read in place of points that still
// exist, or zero. It is the most faithful choice that keeps to the point budget,
// and failing that the cheapest. It refuses an answer that would be too large.
func (s *selection) chooseTier(ctx context.Context) (int64, error) {
	steps := []int64{0}
	for _, step := range s.RollupSteps() {
		if s.suits(millis(step)) {
			steps = steps[:1] // Finer tiers would be no better.
		}
		steps = append(steps, step)
	}
	reads, span := make([]int64, len(steps)), s.span()
	var values int64
	err := s.Heads(ctx, s.ids, func(_ int, head *seam.Head) error {
		for i, step := range steps {
			pieces, _ := s.pieces(head, step, span)
			for _, piece := range pieces {
				reads[i] += s.readsOf(head, piece)
			}
		}
		// A sparse series has values only for the windows that its points are in.
		if head.RolledUp(span).Empty() {
			values += min(s.touching(head.Span()), int64(head.Estimate(span))*min(ceilDiv(s.width, s.step), s.count))
		} else {
			values += s.touching(head.Span().Hull(head.RollupSpan()))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if values > s.room {
		return 0, s.tooManyHeld(values)
	}
	enough := max(s.PointBudget, slices.Min(reads))
	return steps[slices.IndexFunc(reads, func(n int64) bool { return n <= enough })], nil
}

// suits reports whether buckets of a step serve the windows about as well as any.
// The edges of a lone window are read from finer data anyway.
func (s *selection) suits(step int64) bool {
	return s.count == 1 || s.width >= ampleBuckets*step || s.first%step == 0 && s.step%step == 0 && s.width%step == 0
}

func (s *selection) readsOf(head *seam.Head, piece seam.Piece) int64 {
	if piece.Tier == nil {
		return int64(head.EstimateBut(piece.Span, s.miss))
	}
	return int64(piece.Tier.Estimate(piece.Span))
}

func (s *selection) rollupNote(f *function, read sources) error {
	text := func(millis int64) string { return timetext.FormatDuration(time.Duration(millis) * time.Millisecond) }
	source := fmt.Sprintf("%s of %s was read from %s rollups", s.site.subject(), s.name(), text(read.coarsest))
	switch {
	case read.estimated && s.width < read.coarsest && !f.instant:
		return fmt.Errorf("approximate: %s, so each window of %s is estimated from the bucket around it", source, text(s.width))
	case read.guessed:
		return fmt.Errorf("approximate: %s, some of which do not say how often a counter was reset", source)
	case f.caveat() != "" && (read.summarised || f.instant):
		return fmt.Errorf("approximate: %s, %s", source, f.caveat())
	case read.estimated:
		return fmt.Errorf("approximate: %s, and the windows' edges cut through their buckets", source)
	}
	return fmt.Errorf("%w: %s, which leave out NaN values but are otherwise exact here", annotations.PromQLInfo, source)
}
