package promread

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/prometheus/util/annotations"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	stored "github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/seam"
)

// This file decides between points and rollups. Rollups answer where only they remain, and
// where they are quicker to read and give exactly what the points would.

// errRolledUp ends a scan that needs points which have expired.
var errRolledUp = errors.New("only rollups remain")

// exactTier returns the step of the coarsest tier that may be exact for the windows, or zero.
func (c *rangeCall) exactTier() (tier int64) {
	if c.of == nil || c.caveat() != "" {
		return 0
	}
	for _, step := range c.reader.RollupSteps() {
		if c.windows.fit(millis(step)) {
			tier = step
		}
	}
	return tier
}

// plan chooses the sources of what is left to read of a series.
func (b *batch) plan(i int, head *seam.Head, left point.Span, tier int64) ([]seam.Piece, error) {
	expired := len(head.Tiers) > 0 && !b.windows.miss(head.RolledUp(left))
	switch {
	case expired && b.of == nil:
		return nil, errRolledUp
	case !expired && (tier == 0 || len(head.Tiers) == 0):
		return []seam.Piece{{Span: left}}, nil
	}
	// It may reach out to whole buckets, but never back into what has been read.
	within := point.Always
	if left.From > b.windows.span().From {
		within.From = left.From
	}
	pieces, lost := head.PiecesUpTo(0, left, within)
	if !b.windows.miss(lost) {
		return nil, fault.TryAgainf("series %s: its rollups from %s to %s are being rearranged; try again after the next sweep",
			b.ids[i], point.FormatTime(lost.From), point.FormatTime(lost.To))
	}
	if expired {
		b.feedOf(i).expired = true
	}
	// The proof reads the points at both ends, so a shortcut must save more than those.
	const leastSaving = 4096
	coarse, _ := head.PiecesUpTo(tier, left, within)
	if b.cost(head, coarse)+leastSaving > b.cost(head, pieces) {
		return pieces, nil
	}
	f := b.feedOf(i)
	f.shortcut = true
	for _, piece := range coarse {
		if piece.Tier == nil {
			continue
		}
		if !head.Expired.Empty() {
			piece.Span.From = max(piece.Span.From, head.Expired.Align(piece.Tier.Step).To+1)
		}
		if !piece.Span.Empty() {
			f.checked = f.checked.Hull(piece.Span)
		}
	}
	return coarse, nil
}

// cost estimates the work of reading pieces, in points.
func (b *batch) cost(head *seam.Head, pieces []seam.Piece) (points int) {
	const pointsPerSummary = 16
	for _, piece := range pieces {
		if piece.Tier == nil {
			points += head.EstimateBut(piece.Span, b.windows.miss)
		} else {
			points += pointsPerSummary * piece.Tier.Estimate(piece.Span)
		}
	}
	return points
}

// prove delivers the series whose shortcuts were exact, and returns the others. No bucket may
// have been cut. And since rollups leave out NaN, they must have had as many points as are stored.
func (b *batch) prove(ctx context.Context) (inexact []stored.ID, _ error) {
	ids, counts := make([]stored.ID, len(b.unproven)), make([]int, len(b.unproven))
	for j, i := range b.unproven {
		ids[j] = b.ids[i]
	}
	err := b.reader.Run(ctx, seam.Scan{
		Series: ids, Serial: true, Span: func(j int) point.Span { return b.feeds[b.unproven[j]].checked },
		Skim: func(j, count int, _ point.Span) { counts[j] += count },
		Visit: func(j int, points []point.Point) (int, error) {
			counts[j] += len(points)
			return 0, nil
		},
	})
	for j := 0; j < len(ids) && err == nil; j++ {
		f := b.feeds[b.unproven[j]]
		if f.counted == counts[j] && !f.slider.estimated && !f.slider.guessed {
			err = b.deliver(b.unproven[j])
		} else {
			inexact, err = append(inexact, ids[j]), f.release()
		}
	}
	return inexact, err
}

// explainRolledUp returns the error of a function that needs the points of some series in a
// span. It reads back so far before each step, unless an @ pins it.
func (e *evaluation) explainRolledUp(ctx context.Context, ids []stored.ID, subject string, span point.Span, lead int64, pinned bool) error {
	var latest stored.ID
	gone := point.Never
	err := e.reader.Heads(ctx, ids, func(i int, head *seam.Head) error {
		rolled := head.RolledUp(point.Span{From: span.From, To: point.Always.To})
		if !rolled.Empty() && rolled.To > gone.To {
			latest, gone = ids[i], rolled
		}
		return nil
	})
	if err != nil {
		return err
	} else if gone.Empty() {
		return errAgain // They have been deleted meanwhile.
	}
	cure := "start the range later"
	if !pinned {
		cure = "it can answer from " + point.FormatTime(1e6*ceilDiv(millis(gone.To)+lead, 1000)) + ", so start there"
	}
	return fault.Invalidf("series %s: from %s to %s only rollups remain, and %s needs the points; %s, or use avg_over_time, rate or the like",
		latest, point.FormatTime(gone.From), point.FormatTime(gone.To), subject, cure)
}

// noteRollups says what was read in place of points that have expired, and how exact that is.
func (c *rangeCall) noteRollups(used []sources) {
	var read sources
	for _, s := range used {
		read.include(s)
	}
	if read.coarsest == 0 {
		return
	}
	text := func(millis int64) string { return timetext.FormatDuration(time.Duration(millis) * time.Millisecond) }
	source := fmt.Sprintf("%s of %s was read from %s rollups", c.subject(), nameOf(c.selector), text(read.coarsest))
	switch {
	case read.estimated && c.windows.width < read.coarsest && !c.instant:
		c.note(fmt.Errorf("approximate: %s, so each window of %s is estimated from the bucket around it", source, text(c.windows.width)))
	case read.guessed:
		c.note(fmt.Errorf("approximate: %s, some of which do not say how often a counter was reset", source))
	case c.caveat() != "" && (read.summarised || c.instant):
		c.note(fmt.Errorf("approximate: %s, %s", source, c.caveat()))
	case read.estimated:
		c.note(fmt.Errorf("approximate: %s, and the windows' edges cut through their buckets", source))
	default:
		c.note(fmt.Errorf("%w: %s, which leave out NaN values but are otherwise exact here", annotations.PromQLInfo, source))
	}
}
