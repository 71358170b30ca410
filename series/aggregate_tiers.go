package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// This file fits a query to the rollups that remain. It changes only what the query left
// to Redoubt: a step that was not given, or an end that is loose. Otherwise it refuses the
// query, and says what would work.

// aggregateAsServed tries the plan as it is, because most need no change.
func (q query) aggregateAsServed(ctx context.Context, p bucketPlan) (_ BucketAnswer, err error) {
	if p.choice.buckets > 0 {
		if p, err = q.withFirstStep(ctx, p); err != nil {
			return BucketAnswer{}, err
		}
	}
	// Each change is to a coarser tier or off the calendar, so only sweeps can use these up.
	const attempts = 20
	for range attempts {
		answer, err := q.aggregate(ctx, p)
		if !errors.Is(err, shard.ErrUnserved) {
			return answer, err
		}
		if p, err = q.refit(ctx, p); err != nil {
			return BucketAnswer{}, err
		}
	}
	return BucketAnswer{}, fault.TryAgainf("points and rollups kept expiring during the query; try again")
}

// withFirstStep picks a step. For all time, it goes by the times that have data.
func (q query) withFirstStep(ctx context.Context, p bucketPlan) (bucketPlan, error) {
	if p.asked == point.Always {
		series, all, err := q.total(ctx)
		if series == 0 || err != nil {
			return p, err
		}
		if all.Points == 0 {
			all.Span = *all.RolledUp
		}
		p.asked, _ = hull(all.Span, *cmp.Or(all.RolledUp, &all.Span)).checked()
	}
	return p.withStep(p.choice.stepFor(p.asked, q.settings().Rollups))
}

// gap is where only rollups remain that cannot give a plan's buckets, over all series.
type gap struct {
	span point.Span
	// series is one that is left with the coarsest tier, whose step that is, during within.
	series labels.ID
	step   int64
	within point.Span
	// fromStep and toStep are those of the coarsest such buckets that each end cuts, or zero.
	fromStep, toStep int64
}

func (q query) findGap(ctx context.Context, p bucketPlan) (gap, error) {
	g := gap{span: point.Never}
	scan := shard.Scan{Series: q.ids, Span: sameSpan(q.span), Grid: &p.grid, Funcs: p.funcs}
	err := q.shards.Unserved(ctx, scan, func(i int, piece layout.Piece) {
		step := piece.Tier.Step
		g.span = g.span.Hull(piece.Span)
		if step > g.step {
			g.series, g.step, g.within = q.ids[i], step, piece.Span
		}
		buckets := piece.Span.Align(step)
		if buckets.From < q.span.From {
			g.fromStep = max(g.fromStep, step)
		}
		if buckets.To > q.span.To {
			g.toStep = max(g.toStep, step)
		}
	})
	return g, err
}

func (g gap) tier() time.Duration { return time.Duration(g.step) * time.Microsecond }

func (g gap) refuse(what, cure string) error {
	return fault.Invalidf("series %s: from %s to %s only its %s rollups remain, and they cannot give %s; %s",
		g.series, Time(g.within.From), Time(g.within.To), timetext.FormatDuration(g.tier()), what, cure)
}

// refit returns a plan that is closer to what the tiers can serve.
func (q query) refit(ctx context.Context, p bucketPlan) (bucketPlan, error) {
	q = q.over(p.span)
	g, err := q.findGap(ctx, p)
	switch {
	case err != nil || g.span.Empty():
		return p, err
	case p.funcs.NeedPoints() && p.choice.buckets > 0 && g.span.To < p.asked.From:
		// It was only the step that Redoubt picked which reached back so far.
		p.grid, p.span.From = p.grid.StartingAt(g.span.To+1), g.span.To+1
		return p, nil
	case p.funcs.NeedPoints():
		return p, q.refuseBefore(ctx, p, g, "percentiles or twa, which need the points", "use another aggregation")
	case p.step == "":
		return q.refitEnds(p, g)
	case p.choice.buckets == 0:
		return p, q.refuseBefore(ctx, p, g, "buckets whose edges do not fall on theirs", p.stepCure(g))
	case g.tier() > p.choice.tier:
		p.choice.tier = g.tier()
	case !p.choice.fixed:
		p.choice.fixed = true
	default:
		// The series have tiers that are not multiples of each other.
		return p.withStep("")
	}
	return p.withStep(p.choice.stepFor(p.asked, q.settings().Rollups))
}

// refitEnds widens a single bucket to the edges of the rollups that it cuts.
func (q query) refitEnds(p bucketPlan, g gap) (bucketPlan, error) {
	wide := p.span
	if g.fromStep > 0 {
		wide.From = point.Floor(wide.From, g.fromStep)
	}
	if g.toStep > 0 {
		// A rollup knows its first point, so a range such as midnight to midnight is exact.
		p.endsOnEdge = q.lastInstant()%g.toStep == 0 && q.settings().Duplicates != KeepAll
	}
	if g.toStep > 0 && !p.endsOnEdge {
		wide.To = wide.Align(g.toStep).To
	}
	if wide.From != p.span.From && !p.looseFrom || wide.To != p.span.To && !p.looseTo {
		return p, g.refuse("a range that ends inside one of them", fmt.Sprintf("ask for the range from %s to %s", Time(wide.From), Time(wide.To)))
	}
	p.grid, p.span = bucket.Whole(wide), wide
	return p, nil
}

// lastInstant returns the last time in the span that a point can have.
func (q query) lastInstant() int64 { return point.Floor(q.span.To, q.shards.Unit) }

// stepCure names a step like the plan's that the gap's tier can serve.
func (p bucketPlan) stepCure(g gap) string {
	const day, longest = 24 * time.Hour, 100 * timetext.Year
	one := p.grid.Bucket(g.span.From)
	width := time.Duration(min(one.To+1-one.From, longest.Microseconds())) * time.Microsecond
	if _, fixed := p.grid.Fixed(); !fixed {
		width = width.Round(day)
	}
	return fmt.Sprintf("use a step of %s (multiples of %s work in any zone if they are written in hours or less)",
		stepChoice{fixed: true}.spell(roundUp(width, g.tier())), timetext.FormatDuration(g.tier()))
}

// refuseBefore returns an error that says from when the plan can be answered.
func (q query) refuseBefore(ctx context.Context, p bucketPlan, g gap, what, otherCure string) error {
	// The rollups may go on past the end of the range.
	all, err := q.over(point.Span{From: q.span.From, To: point.Always.To}).findGap(ctx, p)
	if err != nil {
		return err
	}
	end := max(g.span.To, all.span.To)
	if p.step != "" && p.choice.buckets == 0 {
		end = p.grid.Bucket(end).To // A range is widened, so it must not start in this bucket.
	}
	return g.refuse(what, fmt.Sprintf("%s, or start the range at %s or later", otherCure, Time(end+1)))
}
