package promread

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/redoubt/redoubt/internal/series/bucket"
	stored "github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/seam"
)

// Each worker reads a batch of neighbouring series at a time, so one decodes while another
// waits for Redis. A batch costs a round trip, and is at most so large.
const seriesPerBatch = 512

// selection plans the reading of a selector's series, with a function applied to each.
func (p *planner) selection(c *rangeCall) node {
	p.selects = true
	lead, pinned := p.lead+c.grid.start-c.windows.start(0), p.pinned || c.selector.Timestamp != nil
	return func(ctx context.Context, emit sink) error {
		if c.reader == nil || c.windows.span().Empty() {
			return nil
		}
		ids, err := c.match(ctx, c.selector.LabelMatchers)
		if err != nil || len(ids) == 0 {
			return err
		}
		size := min(1+(len(ids)-1)/c.workers, seriesPerBatch)
		batches, used := slices.Collect(slices.Chunk(ids, size)), make([]sources, c.workers)
		err = c.withFrames(ctx, func(h *holding, frameOf func(int) *frame) error {
			return parallel(ctx, c.workers, len(batches), func(worker, i int) error {
				b := batch{frame: frameOf(worker), holding: h, used: &used[worker], emit: func(r row) error { return emit.trimmed(worker, r) }}
				return b.read(ctx, batches[i], c.exactTier())
			})
		})
		if errors.Is(err, errRolledUp) {
			return c.explainRolledUp(ctx, ids, c.subject(), c.windows.span(), lead, pinned)
		}
		c.noteRollups(used)
		return err
	}
}

// batch is one worker's reading of some series.
type batch struct {
	*frame
	holding *holding
	used    *sources
	emit    func(row) error

	ids    []stored.ID
	labels labels.ScratchBuilder
	// feeds has those of the series that come in several parts, or from rollups.
	feeds []*feed
	// unproven is the series whose rollups have stood in for points that still exist.
	unproven []int
	seen     int
}

// read may take rollups of up to a step in place of points. It reads a series again, from its
// points, unless that proves to have been exact.
func (b *batch) read(ctx context.Context, ids []stored.ID, tier int64) error {
	b.ids, b.feeds, b.unproven = ids, make([]*feed, len(ids)), nil
	span := b.windows.span()
	err := b.reader.Run(ctx, seam.Scan{
		Series: ids, Span: func(int) point.Span { return span }, Skip: b.windows.miss, Serial: true, Funcs: b.columns(),
		Plan: func(i int, head *seam.Head, left point.Span) ([]seam.Piece, error) {
			return b.plan(i, head, left, tier)
		},
		Visit: func(i int, points []point.Point) (int, error) {
			b.seen += len(points)
			return 0, b.feedOf(i).addPoints(points)
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, step int64) (int, error) {
			b.seen += len(summaries)
			return 0, b.feedOf(i).addBuckets(summaries, step)
		},
		VisitAll: b.visitAll,
		Done:     b.finish,
	})
	b.evaluation.read.Add(int64(b.seen))
	b.seen = 0
	if err != nil || len(b.unproven) == 0 {
		return err
	}
	inexact, err := b.prove(ctx)
	if err != nil || len(inexact) == 0 {
		return err
	}
	return b.read(ctx, inexact, 0)
}

func (b *batch) feedOf(i int) *feed {
	if b.feeds[i] == nil {
		b.feeds[i] = newFeed(b.frame, b.holding)
	}
	return b.feeds[i]
}

// visitAll is the usual case, of a series whose points come at once.
func (b *batch) visitAll(i int, points []point.Point) error {
	b.seen += len(points)
	if b.feeds[i] != nil {
		return b.feeds[i].addPoints(points)
	}
	if b.instant && b.windows.count == 1 {
		points = points[len(points)-1:]
	}
	b.load(points)
	r, err := b.whole()
	if err != nil || len(r.values) == 0 {
		return err
	}
	r.labels = labelsOf(&b.labels, b.ids[i])
	return b.emit(r)
}

func (b *batch) finish(i int) error {
	f := b.feeds[i]
	if f == nil {
		return nil
	}
	if err := f.finish(); err != nil {
		return err
	}
	if f.shortcut {
		b.unproven = append(b.unproven, i)
		return nil
	}
	return b.deliver(i)
}

func (b *batch) deliver(i int) error {
	f := b.feeds[i]
	b.feeds[i] = nil
	if f.expired {
		b.used.include(f.slider.sources)
	}
	r := f.result()
	r.labels = labelsOf(&b.labels, b.ids[i])
	return cmp.Or(b.emit(r), f.release())
}
