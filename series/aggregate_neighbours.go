package series

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// lastBefore returns each series' last number before a time, or nil. Where the points have
// expired, that is the last of a rollup's bucket.
func (q query) lastBefore(ctx context.Context, end int64) ([]*point.Point, error) {
	earlier := point.Span{From: point.Always.From, To: end - 1}
	found, err := q.nearest(ctx, earlier, true, bucket.Numbers)
	if err != nil || len(q.settings().Rollups) == 0 {
		return found, err
	}
	return found, q.shards.Run(ctx, shard.Scan{
		Series: q.ids, Funcs: bucket.Mergeable,
		Span: func(i int) point.Span {
			if found[i] == nil {
				return earlier
			}
			return point.Span{From: found[i].Time + 1, To: earlier.To}
		},
		Plan: func(_ int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
			return lastExpiredBlocks(head, span), nil
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, _ int64) (int, error) {
			if _, last := summaries[len(summaries)-1].Ends(); found[i] == nil || last.Time > found[i].Time {
				found[i] = &last
			}
			return 0, nil
		},
	})
}

// firstAfter is lastBefore for each series' first number after a time. That may have expired
// though earlier ones have not, because late points stay until a sweep.
func (q query) firstAfter(ctx context.Context, start int64) ([]*point.Point, error) {
	later := point.Span{From: start + 1, To: point.Always.To}
	found, err := q.nearest(ctx, later, false, bucket.Numbers)
	if err != nil || len(q.settings().Rollups) == 0 {
		return found, err
	}
	return found, q.shards.Run(ctx, shard.Scan{
		Series: q.ids, Span: sameSpan(later), Funcs: bucket.Mergeable, LimitEach: 1,
		Plan: func(_ int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
			return expiredPieces(head, span, span), nil
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, _ int64) (int, error) {
			if first, _ := summaries[0].Ends(); found[i] == nil || first.Time < found[i].Time {
				found[i] = &first
			}
			return 1, nil
		},
	})
}

// pointsAt returns each series' number at a time, or nil. Where the points have expired, the
// time must be the start of a rollup's bucket, whose first point is known. No two points of a
// series may share a time.
func (q query) pointsAt(ctx context.Context, t int64) ([]*point.Point, error) {
	found := make([]*point.Point, len(q.ids))
	return found, q.shards.Run(ctx, shard.Scan{
		Series: q.ids, Span: sameSpan(point.Span{From: t, To: t}), Funcs: bucket.Mergeable,
		Plan: func(_ int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
			pieces, _ := head.PiecesUpTo(0, span, point.Always)
			return pieces, nil
		},
		Visit: func(i int, points []point.Point) (int, error) {
			if len(bucket.Numbers(points)) > 0 {
				found[i] = new(points[0])
			}
			return 0, nil
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, _ int64) (int, error) {
			if first, _ := summaries[0].Ends(); first.Time == t {
				found[i] = &first
			}
			return 0, nil
		},
	})
}

// lastExpiredBlocks returns a few blocks' worth of pieces, among which is the last bucket
// in span that only rollups know of.
func lastExpiredBlocks(head *layout.Head, span point.Span) []layout.Piece {
	pieces := expiredPieces(head, span, point.Span{From: point.Always.From, To: span.To})
	for i, p := range pieces {
		for _, b := range p.Tier.Blocks {
			// A block has a bucket at its start.
			if p.Span.Has(b.Span.From) {
				pieces[i].Span.From = b.Span.From
			}
		}
	}
	return pieces
}

// expiredPieces returns the finest tiers for the expired times in span, in whole buckets that
// reach no further than within.
func expiredPieces(head *layout.Head, span, within point.Span) []layout.Piece {
	if !span.Overlaps(head.Expired) {
		return nil
	}
	pieces, _ := head.PiecesUpTo(0, span.Intersect(head.Expired), within)
	return slices.DeleteFunc(pieces, func(p layout.Piece) bool { return p.Tier == nil })
}
