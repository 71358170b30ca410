package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// withManifests returns the first pages, with their manifests as they were at p.at. It moves that
// on if it has to ask Redis.
func (p *presence) withManifests(ctx context.Context, pages []pageCheck) ([]pageCheck, error) {
	for i := range pages {
		pages[i].manifest = p.cachedManifest(p.at, pageOf(pages[i].refs[0]))
		if pages[i].manifest == nil {
			return p.withFetchedManifests(ctx, pages)
		}
	}
	return pages, nil
}

func (p *presence) withFetchedManifests(ctx context.Context, pages []pageCheck) ([]pageCheck, error) {
	reads := make([]*headRead, len(pages))
	for i, c := range pages {
		reads[i] = &headRead{ref: c.refs[0]}
	}
	forgotten := p.recent.forgotten.Load()
	at, n, err := p.readManifests(ctx, p.named, reads)
	p.at, p.forgotten = at, forgotten
	for i, r := range reads[:n] {
		pages[i].manifest = r.manifest
	}
	return pages[:n], err
}

// scan decides from the series' heads and, where those do not tell, their points.
func (p *presence) scan(ctx context.Context, refs []uint32) (found []uint32, _ error) {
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
					return []layout.Piece{}, nil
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
				found = append(found, ref)
			}
		}
	}
	return found, nil
}
