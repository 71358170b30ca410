package series

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Deleted is what a delete found in its span just before it took effect.
type Deleted struct {
	Series  int   `json:"series" doc:"How many series lost points"`
	Points  int64 `json:"points" doc:"Without any that were too damaged to count"`
	Buckets int64 `json:"buckets,omitempty" doc:"Summaries, in all tiers, of times for which only rollups remained"`
}

func (d Deleted) describe() string { return describeData(d.Series, d.Points, d.Buckets) }

func (d *Deleted) add(other Deleted) {
	*d = Deleted{d.Series + other.Series, d.Points + other.Points, d.Buckets + other.Buckets}
}

var errNoSelector = fault.Invalidf("a delete needs a selector; {} picks every series")

// Delete removes the selected series' points in span. Points written later stay,
// whatever their time. A series with none left leaves the store, but a key does
// only if the span is all time.
//
// Where only rollups remain, the span must not cut one of their buckets in two.
// The zero Selector is refused; parse {} to pick every series. Delete works when
// Redis is at maxmemory. An error says if it was partly done, and comes with the count of
// that part. It can be repeated.
func (s *Store) Delete(ctx context.Context, selector Selector, span Span) (Deleted, error) {
	if selector.selector.IsZero() {
		return Deleted{}, errNoSelector
	}
	if err := s.confirm(ctx); err != nil {
		return Deleted{}, err
	}
	var deleted Deleted
	// A delete may be what a rename needs to go on, so it runs, and then says what it may have missed.
	err := s.queryDespiteRenames(ctx, selector, span, func(q query) (err error) {
		remove := func() (err error) { deleted, err = q.remove(ctx); return err }
		switch {
		case len(q.ids) == 0:
			return q.renames.Check(ctx)
		case !q.mayCutBuckets():
			err = remove()
		default:
			err = q.shards.WhileNothingExpires(ctx, func() error {
				if err := q.checkWholeBuckets(ctx); err != nil {
					return err
				}
				return remove()
			})
		}
		// The delete stands already; this only gives the memory back sooner.
		if err == nil && !s.db.options.NoUpkeep {
			if err := q.shards.Flush(ctx); err != nil {
				s.db.peer.Logger.Warn("a delete is stored but not yet folded", "store", s.name, "error", err)
			}
		}
		if err != nil {
			return err
		}
		return fault.After(q.renames.Check(ctx), "deleted %s, and may have missed more; repeat the delete", deleted.describe())
	})
	return deleted, err
}

// confirm comes before a change reads what is left to do, since an earlier attempt that was
// never confirmed may have done some of it.
func (s *Store) confirm(ctx context.Context) error {
	return s.use(ctx, emptyIfAbsent, func(in *instance) error { return in.shards.Confirm(ctx) })
}

// PreviewDelete returns what [Store.Delete] would, and deletes nothing.
func (s *Store) PreviewDelete(ctx context.Context, selector Selector, span Span) (deleted Deleted, err error) {
	if selector.selector.IsZero() {
		return Deleted{}, errNoSelector
	}
	err = s.query(ctx, selector, span, func(q query) error {
		if q.mayCutBuckets() {
			if err := q.checkWholeBuckets(ctx); err != nil {
				return err
			}
		}
		each, err := q.deletable(ctx)
		for _, d := range each {
			deleted.add(d)
		}
		return err
	})
	return deleted, err
}

func (q query) mayCutBuckets() bool { return len(q.settings().Rollups) > 0 && q.span != point.Always }

// deletable returns what each series has in the span. Damage is no error, since a delete is its cure.
func (q query) deletable(ctx context.Context) ([]Deleted, error) {
	extents, err := q.extents(ctx, q.ids)
	buckets := make([]int64, len(q.ids))
	for _, tier := range q.settings().Rollups {
		if err == nil {
			err = q.shards.AddBuckets(ctx, q.ids, tier.Step.Microseconds(), func(head *layout.Head) point.Span {
				if t := head.Tier(tier.Step.Microseconds()); t != nil {
					return q.span.Intersect(head.Expired).Intersect(point.Span{From: t.Horizon, To: point.Always.To})
				}
				return point.Never
			}, buckets)
		}
	}
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, err
	}
	each := make([]Deleted, len(extents))
	for i, e := range extents {
		if !e.empty() {
			each[i] = Deleted{1, e.Points, buckets[i]}
		}
	}
	return each, nil
}

func (q query) remove(ctx context.Context) (deleted Deleted, _ error) {
	each, err := q.deletable(ctx)
	if err != nil {
		return deleted, err
	}
	if q.shards.Keyed && q.span == point.Always {
		return q.removeKeys(ctx, each)
	}
	for ids := range slices.Chunk(q.ids, MaxWrite) {
		batch := q.shards.NewBatch()
		batch.Delete = &q.span
		for _, id := range ids {
			batch.Add(id, 0, 0)
		}
		errs := batch.Append(ctx)
		var doubtful Deleted
		for i, id := range ids {
			switch shard := q.shards.ShardOf(id); {
			case errs == nil || errs[shard] == nil:
				deleted.add(each[i])
			case errors.Is(errs[shard], ErrOutcomeUnknown):
				doubtful.add(each[i])
				err = errs[shard]
			}
		}
		if err = cmp.Or(err, cmp.Or(errs...)); err != nil {
			return deleted, explainPartialDelete(err, deleted, doubtful)
		}
		each = each[len(ids):]
	}
	return deleted, nil
}

func explainPartialDelete(err error, deleted, doubtful Deleted) error {
	switch {
	case doubtful.Series > 0:
		return fault.After(err, "deleted %s, and perhaps another %s; repeat the delete", deleted.describe(), doubtful.describe())
	case deleted.Series > 0:
		return fault.After(err, "deleted %s; repeat the delete for the rest", deleted.describe())
	}
	return err
}

// checkWholeBuckets fails for a damaged head too, which only a delete of all times cures.
func (q query) checkWholeBuckets(ctx context.Context) error {
	return q.shards.Heads(ctx, q.ids, func(i int, head *layout.Head) error {
		cut := head.Splits(q.span)
		if cut == nil {
			return nil
		}
		whole := spanOf(q.span.Align(cut.Tier.Step).Intersect(point.Always))
		return fault.Invalidf("series %s: only %s rollups remain at %s, and this delete would split one of their buckets; "+
			"delete whole buckets, as from %s to %s (nothing was deleted)", q.ids[i],
			timetext.FormatDuration(time.Duration(cut.Tier.Step)*time.Microsecond), Time(cut.Span.From), whole.From, Time(q.precision.round(whole.To)))
	})
}
