package shard

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Listing is the selected series that have points or rollups in a span.
type Listing struct {
	Selector labels.Selector
	Span     point.Span
	// Loaded leaves out the series of the catalog's pages that the process has not needed yet.
	Loaded bool
}

// ListSeries returns up to limit of a listing's series, in order.
func (set *Set) ListSeries(ctx context.Context, l Listing, limit int) ([]labels.ID, error) {
	lists, err := list(ctx, set, l, func(s *catalog.Selection, check catalog.Check) ([]labels.ID, error) { return s.First(limit, check) })
	if err != nil {
		return nil, err
	}
	ids := mergeIDs(lists)
	return ids[:min(limit, len(ids))], nil
}

// ListNames returns the labels of a listing's series, in order.
func (set *Set) ListNames(ctx context.Context, l Listing) ([]string, error) {
	return mergeTexts(list(ctx, set, l, (*catalog.Selection).Names))
}

// ListValues returns up to limit of a label's values among a listing's series, in order.
func (set *Set) ListValues(ctx context.Context, l Listing, label string, limit int) ([]string, error) {
	values, err := mergeTexts(list(ctx, set, l, func(s *catalog.Selection, check catalog.Check) ([]string, error) {
		return s.Values(label, limit, check)
	}))
	return values[:min(limit, len(values))], err
}

func mergeTexts(lists [][]string, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all), nil
}

// list returns what find makes of each shard's selection.
func list[T any](ctx context.Context, set *Set, l Listing, find func(*catalog.Selection, catalog.Check) ([]T, error)) ([][]T, error) {
	found := make([][]T, set.Len())
	inShard := func(s *Shard) error {
		for backoff := s.Client.Backoff(); ; {
			p, err := s.beginListing(ctx, l)
			if err != nil {
				return err
			}
			found[s.index], err = find(p.selection, func(refs []uint32) ([]uint32, error) { return p.check(ctx, refs) })
			if !errors.Is(err, errStale) {
				return err
			}
			if !backoff.Pause(ctx) {
				return fault.TryAgainf("%s: series kept leaving the catalog during the listing; try again", s)
			}
		}
	}
	return found, set.WithoutRenames(ctx, l.Selector, func() error { return concurrently(set.shardsOf(l.Selector), inShard) })
}

// beginListing selects a listing's series. Its one call is all that the listing needs, if the
// process's caches are current.
func (s *Shard) beginListing(ctx context.Context, l Listing) (*presence, error) {
	states, err := s.set.readStates(ctx, []*Shard{s})
	if err != nil {
		return nil, err
	}
	seen := states[s.index]
	p := &presence{Shard: s, span: l.Span, at: seen.at, forgotten: seen.forgotten}
	token, probes := seen.catalog, []catalog.Probe{catalog.ProbeOf(l.Selector)}
	have, covered := s.catalog.revisionCovering(probes[0])
	if l.Loaded {
		probes, covered = nil, true
	}
	if !covered || have.token != token {
		if err := s.updateCatalog(ctx, probes...); err != nil {
			return nil, err
		}
	}
	// The selection is of this revision or a later one, so its refs hold if this one's do.
	p.named = s.catalog.current()
	p.selection, err = s.catalog.pick(ctx, l.Selector)
	if s.catalog.current().token != token {
		p.at.lease = ""
	}
	return p, err
}
