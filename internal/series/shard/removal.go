package shard

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// This file foretells what expire.go does, without doing it.

// Removal is what a sweep would remove under new rules, and keep under the old.
type Removal struct {
	// Series counts those that would lose anything.
	Series          int
	Points, Buckets int64
	// Estimated is set if a memory budget decides some of it.
	Estimated bool
}

// Removal compares the two sets of rules at this instant. It counts in the log and
// the cold tier too, and reads nothing if next is no stricter than old.
func (set *Set) Removal(ctx context.Context, old, next Rules) (total Removal, _ error) {
	now := set.Now()
	expiring := next.tierSpansLost(old, now)
	if len(expiring) == 0 && !next.mayKeepFewerPoints(old) {
		return total, nil
	}
	if next.agesOutForGood() {
		// A budget goes by the size of settled data.
		if err := set.Flush(ctx); err != nil && !IsStuck(err) {
			return total, err
		}
	}
	ids, err := set.Select(ctx, labels.Selector{})
	if err != nil {
		return total, err
	}
	points := make([]int64, len(ids))
	if next.mayKeepFewerPoints(old) {
		if points, total.Estimated, err = set.pointsLost(ctx, ids, old, next, now); err != nil {
			return total, err
		}
	}
	buckets := make([]int64, len(ids))
	for step, span := range expiring {
		if err := set.AddBuckets(ctx, ids, step, func(*layout.Head) point.Span { return span }, buckets); err != nil {
			return total, err
		}
	}
	for i := range ids {
		total.Points += points[i]
		total.Buckets += buckets[i]
		if points[i]+buckets[i] > 0 {
			total.Series++
		}
	}
	return total, nil
}

func (r Rules) agesOutForGood() bool { return r.AgeOut && r.ColdAfter == 0 }

// mayKeepFewerPoints is false only if r keeps every point that old does.
func (r Rules) mayKeepFewerPoints(old Rules) bool {
	if r.Retention == 0 && r.KeepLast == 0 && !r.agesOutForGood() {
		return false
	}
	tighter := func(limit, was int64) bool { return limit > 0 && (was == 0 || limit < was) }
	// Points expire in whole buckets of the coarsest tier, so the tiers matter too.
	return tighter(r.Retention, old.Retention) || tighter(int64(r.KeepLast), int64(old.KeepLast)) ||
		r.agesOutForGood() && (!old.agesOutForGood() || tighter(r.MemoryBudget, old.MemoryBudget)) ||
		!slices.Equal(r.Steps(), old.Steps())
}

// tierSpansLost returns, by step, the times that a tier of old has and of r does not.
func (r Rules) tierSpansLost(old Rules, now int64) map[int64]point.Span {
	spans := map[int64]point.Span{}
	for _, tier := range old.Rollups {
		span := point.Span{From: old.horizon(tier, now), To: point.Always.To}
		if kept, found := r.rollup(tier.Step); found {
			span.To = r.horizon(kept, now) - 1
		}
		if !span.Empty() {
			spans[tier.Step] = span
		}
	}
	return spans
}

func (set *Set) pointsLost(ctx context.Context, ids []labels.ID, old, next Rules, now int64) (counts []int64, estimated bool, err error) {
	from, _, err := set.keptFrom(ctx, ids, old, now)
	if err != nil {
		return nil, false, err
	}
	end, estimated, err := set.keptFrom(ctx, ids, next, now)
	if err != nil {
		return nil, false, err
	}
	counts, err = set.countPoints(ctx, ids, func(i int) point.Span { return point.Span{From: from[i], To: end[i] - 1} })
	return counts, estimated, err
}

// keptFrom returns the time before which a sweep would remove each series' points,
// and whether a memory budget has a say in any of them.
func (set *Set) keptFrom(ctx context.Context, ids []labels.ID, r Rules, now int64) (from []int64, byBudget bool, err error) {
	if from, err = set.lastPointsFrom(ctx, ids, r.KeepLast); err != nil {
		return nil, false, err
	}
	early, err := set.ageOutTimes(ctx, ids, r)
	if err != nil {
		return nil, false, err
	}
	for i, id := range ids {
		if r.Retention > 0 {
			from[i] = max(from[i], now-r.Retention)
		}
		byBudget = byBudget || early[set.ShardOf(id)] > from[i]
		from[i] = r.align(max(from[i], early[set.ShardOf(id)]))
	}
	return from, byBudget, nil
}

// lastPointsFrom is compactor.lastPoints for a reader, to whom the log's points count too.
func (set *Set) lastPointsFrom(ctx context.Context, ids []labels.ID, n int) ([]int64, error) {
	from := slices.Repeat([]int64{point.Always.From}, len(ids))
	if n == 0 {
		return from, nil
	}
	counts, err := set.countPoints(ctx, ids, allTimes)
	if err != nil {
		return nil, err
	}
	wanted := slices.Repeat([]int{n}, len(ids))
	return from, set.Run(ctx, Scan{
		Series: ids, Reverse: true, LimitEach: n,
		Span: func(i int) point.Span {
			if counts[i] <= int64(keepLastTolerance(n)) {
				return point.Never
			}
			return point.Always
		},
		Visit: func(i int, points []point.Point) (int, error) {
			taken := min(wanted[i], len(points))
			from[i] = points[len(points)-taken].Time
			wanted[i] -= taken
			return taken, nil
		},
	})
}

// ageOutTimes returns, for each shard, the time before which its points would leave
// for good to make room.
func (set *Set) ageOutTimes(ctx context.Context, ids []labels.ID, r Rules) ([]int64, error) {
	times := slices.Repeat([]int64{point.Always.From}, set.Len())
	if !r.agesOutForGood() {
		return times, nil
	}
	statuses, err := set.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range set.shards {
		size := statuses[s.index].Bytes
		if size < r.shardBudget(set.Len(), ageOutAtPercent) {
			continue
		}
		var occupied occupancy
		own := slices.DeleteFunc(slices.Clone(ids), func(id labels.ID) bool { return set.ShardOf(id) != s.index })
		if err := set.Heads(ctx, own, func(_ int, head *layout.Head) error { occupied.add(head); return nil }); err != nil {
			return nil, err
		}
		times[s.index] = occupied.timeThatFrees(size - r.shardBudget(set.Len(), ageOutToPercent))
	}
	return times, nil
}

func (set *Set) countPoints(ctx context.Context, ids []labels.ID, span func(int) point.Span) ([]int64, error) {
	counts := make([]int64, len(ids))
	return counts, set.Run(ctx, Scan{
		Series: ids, Span: span,
		Skim: func(i, count int, _ point.Span) { counts[i] += int64(count) },
		Visit: func(i int, points []point.Point) (int, error) {
			counts[i] += int64(len(points))
			return 0, nil
		},
	})
}

// AddBuckets adds to counts the buckets that each series has in the tier of a step, once
// that is up to date, within the span that within picks. Whole blocks are counted unread.
func (set *Set) AddBuckets(ctx context.Context, ids []labels.ID, step int64, within func(*layout.Head) point.Span, counts []int64) error {
	before, after := make([]point.Span, len(ids)), make([]point.Span, len(ids))
	err := set.Heads(ctx, ids, func(i int, head *layout.Head) error {
		span := within(head)
		before[i], after[i] = span, point.Never
		if whole, count := wholeBlocks(head, step, span); count > 0 {
			before[i].To, after[i] = whole.From-1, point.Span{From: whole.To + 1, To: span.To}
			counts[i] += count
		}
		return nil
	})
	if err != nil {
		return err
	}
	return cmp.Or(set.readBuckets(ctx, ids, step, before, counts), set.readBuckets(ctx, ids, step, after, counts))
}

// wholeBlocks returns the span and the buckets of the longest run of a tier's blocks that
// lie in span and are up to date.
func wholeBlocks(head *layout.Head, step int64, span point.Span) (longest point.Span, most int64) {
	if span.Empty() {
		return point.Never, 0
	}
	pieces, _ := head.Pieces(span, func(t *layout.Tier) bool { return t.Step == step })
	for _, piece := range pieces {
		if piece.Tier == nil {
			continue
		}
		run, count := point.Never, int64(0)
		for _, block := range piece.Tier.Blocks {
			if piece.Span.Covers(block.Span) {
				run, count = run.Hull(block.Span), count+int64(block.Count)
			}
		}
		if count > most {
			longest, most = run, count
		}
	}
	return longest, most
}

func (set *Set) readBuckets(ctx context.Context, ids []labels.ID, step int64, spans []point.Span, counts []int64) error {
	// Data comes in order of time, so a bucket is new if it is not the last one seen.
	last := slices.Repeat([]int64{point.Never.From}, len(ids))
	see := func(i int, t int64) {
		if start := point.Floor(t, step); start != last[i] {
			last[i] = start
			counts[i]++
		}
	}
	return set.Run(ctx, Scan{
		Series: ids, Span: func(i int) point.Span { return spans[i] },
		whatRemains: true, Grid: new(bucket.Every(step)), Funcs: bucket.Mergeable,
		Visit: func(i int, points []point.Point) (int, error) {
			for _, p := range points {
				see(i, p.Time)
			}
			return 0, nil
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, _ int64) (int, error) {
			for j := range summaries {
				see(i, summaries[j].Start)
			}
			return 0, nil
		},
	})
}
