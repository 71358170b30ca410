package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// Select returns the series that the selector picks, in order. It includes all
// that were written before the call, and may include some that have no points.
func (set *Set) Select(ctx context.Context, selector labels.Selector) ([]labels.ID, error) {
	shards, _, err := set.prepareSelect(ctx, selector)
	if err != nil {
		return nil, err
	}
	matches := make([][]labels.ID, len(shards))
	for i, s := range shards {
		if matches[i], err = s.catalog.matches(ctx, selector); err != nil {
			return nil, err
		}
	}
	return mergeIDs(matches), nil
}

// SelectAsStored is Select in order of shard and ref. It also returns what it has seen of the
// shards, which spares a scan of those series its first call.
func (set *Set) SelectAsStored(ctx context.Context, selector labels.Selector) (ids []labels.ID, _ States, _ error) {
	shards, states, err := set.prepareSelect(ctx, selector)
	if err != nil {
		return nil, nil, err
	}
	if _, one := selector.Only(); one {
		ids, err = shards[0].catalog.matches(ctx, selector)
		return ids, states, err
	}
	for _, s := range shards {
		selection, err := s.catalog.pick(ctx, selector)
		if err != nil {
			return nil, nil, err
		}
		ids = slices.Grow(ids, selection.Len())
		for _, id := range selection.All() {
			ids = append(ids, id)
		}
	}
	return ids, states, nil
}

// prepareSelect returns the shards that may have a selector's series, once their mirrors are
// current and cover it.
func (set *Set) prepareSelect(ctx context.Context, selector labels.Selector) ([]*Shard, States, error) {
	shards, probe := set.shardsOf(selector), catalog.ProbeOf(selector)
	var asked, behind []*Shard
	for _, s := range shards {
		if _, covered := s.catalog.revisionCovering(probe); covered {
			asked = append(asked, s)
		} else {
			behind = append(behind, s)
		}
	}
	states, err := set.readStates(ctx, asked)
	if err != nil {
		return nil, nil, err
	}
	for _, s := range asked {
		if states[s.index].catalog != s.catalog.current().token {
			behind = append(behind, s)
		}
	}
	return shards, states, concurrently(behind, func(s *Shard) error { return s.updateCatalog(ctx, probe) })
}

// HasWholeCatalog reports whether the process has loaded every series.
func (set *Set) HasWholeCatalog() bool {
	return !slices.ContainsFunc(set.shards, func(s *Shard) bool {
		_, covered := s.catalog.revisionCovering(everything)
		return !covered
	})
}

func (set *Set) shardsOf(selector labels.Selector) []*Shard {
	if id, ok := selector.Only(); ok {
		return set.shards[set.ShardOf(id):][:1]
	}
	return set.shards
}

// mergeIDs merges one or more ordered lists.
func mergeIDs(lists [][]labels.ID) []labels.ID {
	if len(lists) == 1 {
		return lists[0]
	}
	a, b := mergeIDs(lists[:len(lists)/2]), mergeIDs(lists[len(lists)/2:])
	merged := make([]labels.ID, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if labels.Compare(a[0], b[0]) > 0 {
			a, b = b, a
		}
		merged, a = append(merged, a[0]), a[1:]
	}
	return append(append(merged, a...), b...)
}
