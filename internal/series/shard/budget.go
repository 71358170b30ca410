package shard

import (
	"context"
	"errors"
	"sort"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Each shard has an equal share of a store's memory budget. These are shares of
// that: the last tenth is left for the log.
const (
	refuseAtPercent = 90
	ageOutAtPercent = 80
	ageOutToPercent = 65
)

// budget returns a percentage of the shard's budget, or 0 if there is none.
func (s *Shard) budget(percent int64) int64 { return s.Rules().shardBudget(s.set.Len(), percent) }

func (r Rules) shardBudget(shards int, percent int64) int64 {
	return r.MemoryBudget / int64(shards) * percent / 100
}

// ErrOverBudget is the fault.ErrTryAgain of a store that has no room.
var ErrOverBudget = errors.New("its memory budget is spent")

func (s *Shard) overBudget() error {
	return fault.TryAgainf("%s: %w (%d bytes); raise the budget, delete data, shorten retention or let old data age out", s, ErrOverBudget, s.Rules().MemoryBudget)
}

// makeRoom ages data out early, if the store allows it and is near its budget:
// the oldest first, into the cold tier if there is one.
func (s *Shard) makeRoom(ctx context.Context, sw *sweep) error {
	before, err := s.status(ctx)
	if err != nil || !s.Rules().AgeOut || before.Bytes < s.budget(ageOutAtPercent) {
		return err
	}
	var occupied occupancy
	err = s.eachBatch(ctx, func(_ *compactor, series []*staged) error {
		for _, h := range series {
			occupied.add(&h.head)
		}
		return nil
	})
	if err != nil && !IsStuck(err) {
		return err
	}
	// A series that is damaged matters here only if the others make no room.
	var stuck error
	if len(occupied) > 0 {
		sw.early = occupied.timeThatFrees(before.Bytes - s.budget(ageOutToPercent))
		s.Logger.Warn("near its memory budget, a store is ageing data out early",
			"store", s.Store, "shard", s.index, "before", point.FormatTime(sw.early))
		stuck = s.sweep(ctx, sw)
		if stuck != nil && !IsStuck(stuck) {
			return stuck
		}
	}
	after, err := s.status(ctx)
	if err != nil || after.Bytes < before.Bytes {
		return err
	} else if stuck != nil {
		return stuck
	}
	return stuckError{fault.TryAgainf("%s is near its memory budget, and nothing more can age out; raise the budget, or keep fewer series or rollups", s)}
}

// occupancy is the bytes that a shard's runs of points take in Redis.
type occupancy []sizedRun

type sizedRun struct {
	span  point.Span
	bytes int
}

func (o *occupancy) add(head *layout.Head) {
	for _, p := range head.Parts {
		*o = append(*o, sizedRun{p.Span, int(p.Footprint())})
	}
	for _, c := range head.Tail {
		*o = append(*o, sizedRun{c.Span, c.Size()})
	}
}

// timeThatFrees returns the time before which the points take so many bytes. The newest
// moment always stays, however little room there is.
func (o occupancy) timeThatFrees(bytes int64) int64 {
	all := point.Never
	for _, r := range o {
		all = all.Hull(r.span)
	}
	if all.Empty() {
		return point.Always.From
	}
	return all.From + int64(sort.Search(int(all.To-all.From), func(age int) bool {
		freed := 0
		for _, r := range o {
			if r.bytes > 0 {
				freed += layout.Share(r.bytes, r.span, point.Span{From: all.From, To: all.From + int64(age) - 1})
			}
		}
		return int64(freed) >= bytes
	}))
}
