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

// ListValues returns a label's values among a listing's series, in order.
func (set *Set) ListValues(ctx context.Context, l Listing, label string) ([]string, error) {
	return mergeTexts(list(ctx, set, l, func(s *catalog.Selection, check catalog.Check) ([]string, error) { return s.Values(label, check) }))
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
	shards, err := set.prepareSelect(ctx, l.Selector)
	if err != nil {
		return nil, err
	}
	found := make([][]T, set.Len())
	return found, concurrently(shards, func(s *Shard) error {
		for backoff := s.Client.Backoff(); ; {
			// The selection is of this revision or a later one, so its refs hold if this one's do.
			named := s.catalog.current()
			selection, err := s.catalog.pick(ctx, l.Selector)
			if err != nil {
				return err
			}
			found[s.index], err = find(selection, presence{s, named, selection, l.Span}.check(ctx))
			if !errors.Is(err, errStale) {
				return err
			}
			if !backoff.Pause(ctx) {
				return fault.TryAgainf("%s: series kept leaving the catalog during the listing; try again", s)
			}
			if err := s.updateCatalog(ctx); err != nil {
				return err
			}
		}
	})
}
