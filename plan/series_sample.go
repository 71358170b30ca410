package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// generate makes about so many points, in series as long as the workload's if there
// can then be a few of them.
func (p *seriesPlan) generate(items int) []sampledSeries {
	const fewestSeries = 8
	depth := int(min(p.hotDepth(p.ColdAfter), float64(items/fewestSeries)))
	random, start := newRandom(), sampleEpoch.UnixMicro()
	sample := make([]sampledSeries, max(min(int64(items/depth), p.Series), fewestSeries))
	for i := range sample {
		s := &sample[i]
		s.id, _ = labels.New("reading", map[string]string{ // These labels are always valid.
			"region": fmt.Sprintf("region-%d", i%3), "site": fmt.Sprintf("site-%02d", i%40), "kind": "meter", "device": fmt.Sprintf("device-%07d", i),
		})
		next := p.Values.source(random)
		for j := range depth {
			s.points = append(s.points, point.Point{Time: start + int64(j)*p.Interval.Microseconds(), Value: next()})
		}
	}
	return sample
}

// source returns the values of one series.
func (v Values) source(random *rand.Rand) func() float64 {
	level := 200 + random.IntN(100)
	return func() float64 {
		level += random.IntN(5) - 2
		switch v {
		case Smooth:
			return float64(level) / 10
		case Typical:
			return math.Round(float64(100*level)+2000*random.NormFloat64()) / 1000
		}
		return 1000 * random.NormFloat64()
	}
}

// seriesPicker keeps about budget points of a file. It would rather have fewer series
// than any shorter than leastDepth, and those that stay are a random choice.
type seriesPicker struct {
	budget, leastDepth int
	// depth and highestHash bound what is still taken.
	depth, held int
	highestHash uint64
	points      map[labels.ID][]point.Point
}

func (k *seriesPicker) add(id labels.ID, p point.Point) {
	if id.Hash() > k.highestHash || len(k.points[id]) >= k.depth {
		return
	}
	k.points[id], k.held = append(k.points[id], p), k.held+1
	if k.held > 2*k.budget {
		k.shrink()
	}
}

// shrink keeps to the budget, and returns the series that stay.
func (k *seriesPicker) shrink() []labels.ID {
	k.depth = k.leastDepth + sort.Search(k.depth-k.leastDepth, func(more int) bool {
		held := 0
		for _, points := range k.points {
			held += min(len(points), k.leastDepth+more+1)
		}
		return held > k.budget
	})
	ids := slices.SortedFunc(maps.Keys(k.points), func(a, b labels.ID) int { return cmp.Compare(a.Hash(), b.Hash()) })
	kept := 0
	for k.held = 0; kept < len(ids) && k.held < k.budget; kept++ {
		points := k.points[ids[kept]]
		k.points[ids[kept]] = slices.Clone(points[:min(len(points), k.depth)])
		k.held += len(k.points[ids[kept]])
	}
	for _, id := range ids[kept:] {
		delete(k.points, id)
		k.highestHash = ids[kept-1].Hash()
	}
	return ids[:kept]
}

func (p *seriesPlan) readSample(ctx context.Context, s Sampling) ([]sampledSeries, error) {
	depth := int(min(p.hotDepth(p.ColdAfter), float64(s.Items)))
	picker := seriesPicker{
		budget: s.Items, depth: depth, leastDepth: min(depth, 2*chunk.MaxPoints), highestHash: math.MaxUint64, points: map[labels.ID][]point.Point{},
	}
	options := pointfile.Options{
		Name: s.FileName, Format: s.Format, Labels: s.Labels, TimeColumn: s.TimeColumn, TimeFormat: s.TimeFormat,
		Decimal: s.Decimal, LabelColumns: s.LabelColumns, ValueColumns: s.ValueColumns, SkipBad: true,
		Zone: cmp.Or(s.Zone, time.UTC), // The zone makes no difference to the size.
	}
	rows := rowLimit{ctx: ctx}
	summary, err := pointfile.Read(s.File, options, func(points []pointfile.Point) error {
		for _, read := range points {
			picker.add(read.ID, point.Point{Time: point.Floor(read.Time, p.unit()), Value: read.Value})
		}
		return rows.count(len(points))
	})
	if err := p.conclude(s, err, picker.held, "points", summary.Notes); err != nil {
		return nil, err
	}
	for _, skip := range summary.Skipped {
		p.notef("Left out of the sample, %s: %s.", skip.Reason, amount.Count(float64(skip.Count)))
	}
	var sample []sampledSeries
	var gaps []int64
	for _, id := range picker.shrink() {
		points := picker.points[id]
		slices.SortStableFunc(points, func(a, b point.Point) int { return cmp.Compare(a.Time, b.Time) })
		points = slices.CompactFunc(points, func(a, b point.Point) bool { return a.Time == b.Time })
		for i, next := range points[1:] {
			gaps = append(gaps, next.Time-points[i].Time)
		}
		sample = append(sample, sampledSeries{id: id, points: points})
	}
	if each := 1 + len(gaps)/len(sample); each < min(depth, chunk.MaxPoints)/4 {
		p.notef("The file's series have only %s each, which says little of how longer ones compress. Give a file with about 1,000 of each.", amount.About(float64(each), "point"))
	} else if len(gaps) > 0 {
		slices.Sort(gaps)
		usual := time.Duration(min(gaps[len(gaps)/2], math.MaxInt64/1000)) * time.Microsecond
		if !within(float64(usual)/float64(p.Interval), 0.5, 2) {
			p.notef("The file's points are usually %s apart, and the workload's %s. Values may compress differently at that pace.", amount.Period(usual), amount.Period(p.Interval))
		}
	}
	return sample, nil
}
