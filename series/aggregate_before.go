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

// lastExpiredBlocks returns a few blocks' worth of pieces, among which is the last bucket
// in span that only rollups know of.
func lastExpiredBlocks(head *layout.Head, span point.Span) []layout.Piece {
	if !span.Overlaps(head.Expired) {
		return nil
	}
	pieces, _ := head.PiecesUpTo(0, span.Intersect(head.Expired), point.Span{From: point.Always.From, To: span.To})
	pieces = slices.DeleteFunc(pieces, func(p layout.Piece) bool { return p.Tier == nil })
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
