package series

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	maxAggregations = 32
	// maxFilledBuckets is the most that a series may have, with its empty ones.
	maxFilledBuckets = 1_000_000
)

// bucketPlan is a checked BucketQuery.
type bucketPlan struct {
	funcs              bucket.Funcs
	by                 []string
	empty              bool
	asked              point.Span
	looseFrom, looseTo bool
	// choice has buckets only if the step is Redoubt's to pick.
	choice stepChoice

	step Step
	grid bucket.Grid
	// span is asked, widened to the grid.
	span point.Span
	// endsOnEdge is set if the last instant of span is the first of a rollup's bucket.
	endsOnEdge bool
}

func (bq BucketQuery) plan() (p bucketPlan, err error) {
	if bq.MaxPoints < 0 {
		return p, fault.Invalidf("max-points cannot be negative")
	}
	if n := len(bq.Aggregations); n > maxAggregations {
		return p, fault.Invalidf("a query has %d aggregations and the limit is %d; ask for fewer", n, maxAggregations)
	}
	var names []string
	for _, a := range bq.Aggregations {
		names = append(names, string(a))
	}
	if names == nil {
		names = []string{string(Avg)}
	}
	if p.funcs, err = bucket.ParseFuncs(names); err != nil {
		return p, err
	}
	if p.asked, err = bq.Span.checked(); err != nil {
		return p, err
	}
	if p.asked.Empty() {
		return p, fault.Invalidf("the range is not in the years 1 to 9999; a Time is in microseconds")
	}
	p.by, p.empty, p.looseFrom, p.looseTo = bq.By, bq.Empty, bq.LooseFrom, bq.LooseTo
	p.choice.zone = cmp.Or(bq.Zone, time.UTC)
	if bq.Step == "" && bq.MaxPoints > 0 {
		p.choice.buckets, p.looseFrom, p.looseTo = bq.MaxPoints, true, true
	}
	return p.withStep(bq.Step)
}

// withStep lays a step's buckets over the span that was asked for.
func (p bucketPlan) withStep(step Step) (_ bucketPlan, err error) {
	p.step, p.grid, p.endsOnEdge = step, bucket.Whole(p.asked), false
	if step != "" {
		if p.grid, err = bucket.ParseStep(string(step), p.choice.zone); err != nil {
			return p, err
		}
	}
	p.span = p.grid.Widen(p.asked)
	if p.empty && p.grid.Count(p.span) > maxFilledBuckets {
		return p, tooManyBuckets(maxFilledBuckets, "buckets")
	}
	return p, nil
}

// answered returns the span that an answer is for.
func (p bucketPlan) answered(answer []Buckets) Span {
	span := p.span
	if p.step != "" && len(answer) > 0 {
		starts := point.Never
		for _, b := range answer {
			starts = starts.Hull(point.Span{From: int64(b.Starts[0]), To: int64(b.Starts[len(b.Starts)-1])})
		}
		if p.asked.From == point.Always.From {
			span.From = starts.From
		}
		if p.asked.To == point.Always.To {
			span.To = p.grid.Bucket(starts.To).To
		}
	}
	return spanOf(span.Intersect(point.Always))
}

// groups returns the series that make up each line of the answer, in the answer's order.
func (p bucketPlan) groups(ids []labels.ID) [][]labels.ID {
	if len(p.by) == 0 {
		return slices.Collect(slices.Chunk(ids, 1))
	}
	members := map[labels.ID][]labels.ID{}
	for _, id := range ids {
		group := id.Keep(p.by)
		members[group] = append(members[group], id)
	}
	var groups [][]labels.ID
	for _, group := range slices.SortedFunc(maps.Keys(members), labels.Compare) {
		groups = append(groups, members[group])
	}
	return groups
}
