package shard

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// ErrUnserved is the error of a scan with a Grid if, for some time, only rollups remain that
// cannot give its buckets. [Set.Unserved] finds those times.
var ErrUnserved = fault.Invalidf("only rollups remain, and they cannot give these buckets")

// Unserved visits each piece for which a scan would fail with [ErrUnserved], with the finest tier
// that remains there. It reads only heads.
func (set *Set) Unserved(ctx context.Context, scan Scan, visit func(series int, piece layout.Piece)) error {
	return set.eachSnapshot(ctx, scan.Series, scan.Span, func(r *reading) error {
		if r.left.Empty() {
			return nil
		}
		scan.planLate(r)
		_, unserved := scan.bucketPieces(r)
		for _, piece := range unserved {
			visit(r.index, piece)
		}
		return nil
	})
}

// bucketPieces divides what is left of a series among the points and the tiers that can give the
// scan's buckets. It also returns the times that only other tiers know of.
func (scan *Scan) bucketPieces(r *reading) (pieces, unserved []layout.Piece) {
	head := &r.snapshot.head
	divide := func(span point.Span) (whole bool) {
		some, lost := head.Pieces(span, func(t *layout.Tier) bool {
			return !scan.Funcs.NeedPoints() && scan.Grid.Nests(t.Step, r.snapshot.bucketSpan(t).Intersect(span))
		})
		pieces = append(pieces, some...)
		return lost == nil
	}
	if divide(r.left) {
		return pieces, nil
	}
	// A tier may fit the buckets where it is needed, though not after a later change of the clocks.
	if end := head.Expired.To; end < r.left.To {
		pieces = nil
		divide(point.Span{From: r.left.From, To: end})
		divide(point.Span{From: end + 1, To: r.left.To})
	}
	for _, piece := range pieces {
		if piece.Tier == nil {
			unserved = append(unserved, head.OnlyInTiers(piece.Span)...)
		}
	}
	return pieces, unserved
}
