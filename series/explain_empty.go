package series

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// ExplainEmpty returns a sentence for the person whose query found nothing: that
// the points lie outside the span, or in another store, or nowhere. It may read
// every store's catalog.
func (s *Store) ExplainEmpty(ctx context.Context, selector Selector, span Span) (string, error) {
	series, all, err := s.total(ctx, selector)
	if err != nil {
		return "", err
	}
	if r := all.RolledUp; r != nil && (all.Points == 0 || r.From <= span.To && span.From <= r.To) {
		return fmt.Sprintf("%s has no points in this range; from %s to %s only its rollups remain, so ask for buckets", selector, r.From, r.To), nil
	}
	if series > 0 {
		if inSpan, err := s.Count(ctx, selector, span); err != nil {
			return "", err
		} else if inSpan > 0 {
			return fmt.Sprintf("%s has points in this range, but they are all NaN or were written just now", selector), nil
		}
		return fmt.Sprintf("%s has no points in this range; its points run from %s to %s", selector, all.Span.From, all.Span.To), nil
	}
	names, err := s.db.Stores(ctx)
	if err != nil {
		return "", err
	}
	var elsewhere []string
	for _, name := range reach.Of(ctx).Filter(reach.Series, names) {
		// Another store's trouble is not this query's.
		if page, _ := s.db.Store(name).List(ctx, ListQuery{Selector: selector, Span: AllTime(), Limit: 1}); len(page.Series) > 0 {
			elsewhere = append(elsewhere, name)
		}
	}
	none := fmt.Sprintf("no series in store %s matches %s", s.name, selector)
	if len(elsewhere) > 0 {
		return fmt.Sprintf("%s; the data is in store %s", none, strings.Join(elsewhere, " and in store ")), nil
	}
	const examples = 8
	known, complete, err := s.someNames(ctx)
	switch {
	case len(known) == 0:
		return none + "; the store is empty", err
	case len(known) > examples || !complete:
		known = append(known[:min(len(known), examples)], "…")
	}
	return fmt.Sprintf("%s; its series are named %s", none, strings.Join(known, ", ")), nil
}

// someNames returns, in order, all the names in the store or, if that would take loading a
// large catalog, some of them. It returns none only if the store is empty.
func (s *Store) someNames(ctx context.Context) (names []string, all bool, err error) {
	err = s.list(ctx, Selector{}, AllTime(), func(shards *shard.Set, l shard.Listing) (err error) {
		l.Loaded, all = true, shards.HasWholeCatalog()
		names, err = shards.ListValues(ctx, l, NameLabel, math.MaxInt)
		if err == nil && len(names) == 0 && !all {
			l.Loaded, all = false, true
			names, err = shards.ListValues(ctx, l, NameLabel, math.MaxInt)
		}
		return err
	})
	return names, all, err
}
