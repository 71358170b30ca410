package shard

import (
	"context"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// Rolling rewrites a block of each tier, so a fold waits for this many points
	// that are not in the rollups. It is also about the most that a query then
	// reads in their place.
	pointsWorthRolling = 4096
	// One edit adds about this many blocks at most.
	blocksPerRoll = 8
)

func (c *compactor) worthRolling(h *staged) bool {
	rollups := c.Rules().Rollups
	if len(rollups) == 0 {
		return false
	}
	stale := []point.Span{point.Always}
	if t := h.head.Tier(rollups[0].Step); t != nil {
		stale = t.Stale
	}
	points := 0
	for _, span := range stale {
		points += h.head.Estimate(span)
	}
	// A series that was emptied can leave only once its rollups know.
	return points >= pointsWorthRolling || h.head.Runs() == 0
}

// roll brings every tier of the series up to date, each from the finer ones.
func (c *compactor) roll(ctx context.Context, series []*staged) error {
	for _, rollup := range c.Rules().Rollups {
		for queue := series; ; {
			var rolls []*rolling
			for _, h := range queue {
				if r := c.planRoll(h, rollup); r != nil {
					rolls = append(rolls, r)
				}
			}
			if len(rolls) == 0 {
				break
			}
			if err := c.buildBlocks(ctx, rolls); err != nil {
				return err
			}
			queue = nil
			for _, r := range rolls {
				if r.skipped {
					continue
				}
				r.edit.ReplaceBlocks(rollup.Step, r.span, r.blocks)
				if err := c.store(ctx, r.staged, r.edit); err != nil {
					return err
				}
				queue = append(queue, r.staged)
			}
		}
	}
	return nil
}

func (c *compactor) rollAndRetire(ctx context.Context, series []*staged) error {
	if err := c.roll(ctx, series); err != nil {
		return err
	}
	return c.retire(ctx, series)
}

// rolling builds one series' blocks for a span of one tier.
type rolling struct {
	*staged
	Rollup
	edit *layout.Edit
	// span is cut short, and full set, if it has too many buckets for one edit.
	span point.Span
	full bool
	// late is where it takes in the late points.
	late point.Span

	cutter  *bucket.Cutter
	builder *bucket.Builder
	blocks  []bucket.Block
}

func (c *compactor) planRoll(h *staged, rollup Rollup) *rolling {
	if !h.ready() {
		return nil
	}
	r := c.newRolling(h, rollup)
	r.edit.MarkOldBlocksStale()
	r.span = r.edit.NextRoll(r.Step, func(b layout.Part) bool { return r.builder.HasRoom(b.Span, b.Count, b.Size) })
	if r.span.Empty() {
		return nil
	}
	return r
}

func (c *compactor) newRolling(h *staged, rollup Rollup) *rolling {
	r := &rolling{staged: h, Rollup: rollup, edit: h.head.Edit(c.Driver), late: point.Never}
	if r.edit.Tier(r.Step) == nil {
		r.edit.AddTier(r.Step)
	}
	r.edit.ExtendTier(r.Step, c.Rules().horizon(rollup, c.Now()))
	r.builder = bucket.NewBuilder(r.Step, rollup.longestBlock())
	r.cutter = bucket.NewCutter(bucket.Every(r.Step), bucket.Mergeable, r.add)
	return r
}

// longestBlock is a small share of the tier's retention, since a block expires whole.
func (r Rollup) longestBlock() int64 {
	const leastSteps, blocksPerRetention = 8, 16
	if r.Keep == 0 {
		return math.MaxInt64
	}
	return max(r.Keep/blocksPerRetention, leastSteps*r.Step)
}

func (r *rolling) add(s *bucket.Summary) error {
	// It can stop only where that cuts no old block in two.
	cuts := func(b layout.Part) bool { return b.Span.From < s.Start && s.Start <= b.Span.To }
	if !r.full && len(r.builder.Blocks) >= blocksPerRoll && !slices.ContainsFunc(r.edit.Tier(r.Step).Blocks, cuts) {
		r.full, r.span.To = true, s.Start-1
	}
	if !r.full {
		r.builder.Add(s)
	}
	return nil
}

func (r *rolling) taken() int {
	if r.full {
		return 1
	}
	return 0
}

// buildBlocks reads the rolls' spans from the best data that there is, as a query
// would. That includes the tier's own buckets, where they are not stale.
func (c *compactor) buildBlocks(ctx context.Context, rolls []*rolling) error {
	series := make([]*staged, len(rolls))
	for i, r := range rolls {
		series[i] = &staged{ref: r.ref, id: r.id, head: r.edit.Head}
	}
	return c.scanSettled(ctx, series, func(i int, why error) { c.skip(rolls[i].staged, why) }, rollScan(rolls))
}

func rollScan(rolls []*rolling) Scan {
	return Scan{
		whatRemains: true,
		lateWithin:  func(i int) point.Span { return rolls[i].late },
		Span:        func(i int) point.Span { return rolls[i].span }, LimitEach: 1,
		Grid: new(bucket.Every(rolls[0].Step)), Funcs: bucket.Mergeable,
		Visit: func(i int, points []point.Point) (int, error) {
			err := rolls[i].cutter.Add(points)
			return rolls[i].taken(), err
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, _ int64) (int, error) {
			err := rolls[i].cutter.AddSummaries(summaries)
			return rolls[i].taken(), err
		},
		Done: func(i int) error {
			err := rolls[i].cutter.Close(nil)
			rolls[i].builder.Flush()
			rolls[i].blocks = rolls[i].builder.Blocks
			return err
		},
	}
}

// scanSettled scans series as they are settled, without the log: what is built from
// them must not outlive a failover that takes log entries back. A series that
// cannot be read is given to failed, and the scan goes on.
func (c *compactor) scanSettled(ctx context.Context, series []*staged, failed func(int, error), scan Scan) error {
	scan.Series, scan.settled = make([]labels.ID, len(series)), make([]*snapshot, len(series))
	for i, h := range series {
		scan.Series[i], scan.settled[i] = h.id, new(newSnapshot(h.ref, h.head, point.Change{}))
	}
	scan.failures = make([]error, len(series))
	err := c.lease.during(ctx, func() error { return c.set.Run(ctx, scan) })
	for i, why := range scan.failures {
		if why != nil {
			failed(i, why)
		}
	}
	return err
}
