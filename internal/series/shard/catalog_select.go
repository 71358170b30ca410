package shard

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// Select returns the series that the selector picks, in order. It includes all
// that were written before the call, and may include some that have no points.
func (set *Set) Select(ctx context.Context, selector labels.Selector) ([]labels.ID, error) {
	shards := set.shards
	if id, ok := selector.Only(); ok {
		shards = shards[set.ShardOf(id):][:1]
	}
	probe := catalog.ProbeOf(selector)
	behind, err := set.behind(ctx, shards, probe)
	if err != nil {
		return nil, err
	}
	if err := concurrently(behind, func(s *Shard) error { return s.updateCatalog(ctx, probe) }); err != nil {
		return nil, err
	}
	return matchesIn(shards, selector), nil
}

// behind returns the shards whose mirrors are out of date or do not cover a probe. It asks
// about them all in one round trip.
func (set *Set) behind(ctx context.Context, shards []*Shard, probe catalog.Probe) (behind []*Shard, _ error) {
	var asked []*Shard
	var calls []*redisx.Call
	for _, s := range shards {
		if have, covered := s.catalog.revisionCovering(probe); covered {
			asked, calls = append(asked, s), append(calls, s.pagesCall(have, "pages", nil))
		} else {
			behind = append(behind, s)
		}
	}
	_ = set.Client.Run(ctx, calls...) // Each call keeps its error.
	for i, s := range asked {
		r, err := replyOf(calls[i])
		if err != nil {
			return nil, err
		}
		if (revision{r.int(), r.text()}) != s.catalog.current() {
			behind = append(behind, s)
		}
	}
	return behind, nil
}

// matchesIn merges the shards' matches.
func matchesIn(shards []*Shard, selector labels.Selector) []labels.ID {
	if len(shards) == 1 {
		return shards[0].catalog.matches(selector)
	}
	a, b := matchesIn(shards[:len(shards)/2], selector), matchesIn(shards[len(shards)/2:], selector)
	merged := make([]labels.ID, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if labels.Compare(a[0], b[0]) > 0 {
			a, b = b, a
		}
		merged, a = append(merged, a[0]), a[1:]
	}
	return append(append(merged, a...), b...)
}
