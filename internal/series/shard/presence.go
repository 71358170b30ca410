package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// presence finds which of a selection's series have points or rollups in a span.
type presence struct {
	*Shard
	named     revision
	selection *catalog.Selection
	span      point.Span
}

func (p presence) check(ctx context.Context) catalog.Check {
	return func(refs []uint32) ([]uint32, error) { return p.scan(ctx, refs) }
}

// scan decides from the series' heads and, where those do not tell, their points.
func (p presence) scan(ctx context.Context, refs []uint32) (present []uint32, _ error) {
	for refs := range slices.Chunk(refs, roundSeries) {
		ids, has := make([]labels.ID, len(refs)), make([]bool, len(refs))
		for i, ref := range refs {
			ids[i] = p.selection.ID(ref)
		}
		err := p.set.Run(ctx, Scan{
			Series: ids, Span: func(int) point.Span { return p.span }, LimitEach: 1,
			Plan: func(i int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
				if len(p.Rules().Rollups) > 0 && !head.RolledUp(span).Empty() {
					has[i] = true
					return nil, nil
				}
				return []layout.Piece{{Span: span}}, nil
			},
			Skim: func(i, _ int, _ point.Span) { has[i] = true },
			Visit: func(i int, points []point.Point) (int, error) {
				has[i] = true
				return len(points), nil
			},
		})
		if err != nil {
			return nil, err
		}
		for i, ref := range refs {
			if has[i] {
				present = append(present, ref)
			}
		}
	}
	return present, nil
}
