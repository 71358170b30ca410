package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/series"
)

const (
	// A block has at most so many summaries, or about so many bytes of points.
	blockSummaries, blockOfPoints = 1024, 8 << 10
	// summariesHeader is the headers of a block's columns.
	summariesHeader = 60
)

// span is how far back a tier reaches.
func (w SeriesWorkload) span(r series.Rollup) time.Duration {
	return cmp.Or(r.Keep, max(w.Horizon, w.kept()))
}

// tier returns a series' buckets in a tier, and what they take. A tier keeps a bucket's
// points where those are few, or smaller than their summary.
func (p *seriesPlan) tier(s storeShape, r series.Rollup) (buckets float64, total footprint) {
	const fewPoints, leastBlock, blocksPerLifetime = 16, 8, 16
	gap := max(r.Step, p.Interval)
	points := float64(gap) / float64(p.Interval)
	each, header := points*p.bytesPerPoint(), float64(chunkOverhead)
	block := min(blockOfPoints/each, segmentPoints/points)
	if points > fewPoints {
		if summary := p.summaryBytes(points); summary < each {
			each, header, block = summary, summariesHeader, blockSummaries
		}
	}
	if r.Keep > 0 {
		block = min(block, max(r.Keep.Seconds()/blocksPerLifetime, leastBlock*r.Step.Seconds())/gap.Seconds())
	}
	block = math.Ceil(block)
	buckets = math.Ceil(float64(p.span(r)) / float64(gap))

	// The newest small blocks are in the page, and have no keys.
	inPage := 0.0
	if s.layout == series.Packed && min(block, buckets)*each < longestInPage {
		inPage = min(buckets, block*math.Floor(2*longestInPage/(header+block*each)))
		if buckets < block {
			inPage = buckets
		}
		total = s.inPage(math.Ceil(inPage/block)*header + inPage*each + recordHeader)
	}
	return buckets, total.plus(sliced(buckets-inPage, block, func(n float64) footprint {
		return key(s.partKey(), usualRounding*(header+n*each)+directoryEntry)
	}))
}

// bytesPerPoint is that of a long run of points, on average over the sample.
func (p *seriesPlan) bytesPerPoint() (bytes float64) {
	for _, s := range p.sample {
		bytes += s.profile.packed() / float64(len(p.sample))
	}
	return bytes + chunkOverhead/1024.0
}

// summaryBytes returns the size of a summary of so many points. The sample may be too short
// for real buckets, so it is cut into ones of as many points as it can spare.
func (p *seriesPlan) summaryBytes(points float64) float64 {
	const enoughBuckets, leastPoints, mostSeries = 32, 32, 32
	var bytes, buckets float64
	for _, s := range p.sample[:min(len(p.sample), mostSeries)] {
		each := int64(min(points, float64(max(len(s.points)/enoughBuckets, leastPoints))))
		count := min(int64(len(s.points))/each, blockSummaries)
		if count < enoughBuckets/4 {
			continue
		}
		run := slices.Clone(s.points[:count*each])
		for i := range run {
			run[i].Time = int64(i)
		}
		builder := bucket.NewBuilder(each, math.MaxInt64)
		cutter := bucket.NewCutter(bucket.Every(each), bucket.Mergeable, func(s *bucket.Summary) error {
			builder.Add(s)
			return nil
		})
		// Only the function above could fail these.
		_, _ = cutter.Add(run), cutter.Close(nil)
		builder.Flush()
		for _, block := range builder.Blocks {
			bytes += max(float64(len(block.Data))-summariesHeader, 0)
		}
		buckets += float64(count)
	}
	if buckets == 0 {
		return 7 * 8 // With no buckets to go by, each is taken for seven figures that do not compress.
	}
	return bytes / buckets
}

// judgeTiers returns a note on each tier that spares little or nothing.
func (p *seriesPlan) judgeTiers(l series.Layout) (notes []string) {
	shape := p.shape(l, p.hosting.Prefix, p.Name, float64(p.Series))
	sizeOf := func(r series.Rollup) float64 {
		_, each := p.tier(shape, r)
		return each.bytes * float64(p.Series)
	}
	for i, r := range p.Rollups {
		points, _ := p.average(shape, max(p.pointsIn(p.span(r)), 1))
		size, asPoints, simpler := sizeOf(r), points.bytes*float64(p.Series), p.simplerThan(l, i)
		if simpler == "" && size < asPoints/2 {
			continue
		}
		note := fmt.Sprintf("The %s tier takes %s, where the points of the same %s take %s.%s",
			amount.Period(r.Step), amount.Bytes(size), amount.Period(p.span(r)), amount.Bytes(asPoints), simpler)
		for _, step := range p.coarserSteps(i) {
			if coarser := sizeOf(series.Rollup{Step: step, Keep: r.Keep}); coarser <= size/4 {
				note += fmt.Sprintf(" A %s tier in its place would take %s.", amount.Period(step), amount.Bytes(coarser))
				break
			}
		}
		notes = append(notes, note)
	}
	return notes
}

// simplerThan describes a policy that lacks a tier, yet knows as much and costs no more. It
// keeps the points, or else a finer tier, for as long. It returns "" if there is none.
func (p *seriesPlan) simplerThan(l series.Layout, tier int) string {
	const aboutEqual = 1.05
	r := p.Rollups[tier]
	// A tier that the points outlast is there for speed. With a cold tier, points also cost elsewhere.
	if p.span(r) <= p.kept() || p.ColdAfter > 0 {
		return ""
	}
	now := p.work(l, 0).settled.bytes
	for finer := -1; finer < tier; finer++ {
		other := *p
		other.Rollups = slices.Delete(slices.Clone(p.Rollups), tier, tier+1)
		change := "--retention " + formatKeep(r.Keep)
		switch {
		case finer < 0:
			other.Retention, other.Horizon = r.Keep, max(p.Horizon, p.kept())
			other.Rollups = slices.DeleteFunc(other.Rollups, func(f series.Rollup) bool { return f.Step < r.Step && p.span(f) <= p.span(r) })
			change += " and no tier as fine as this"
		case p.span(p.Rollups[finer]) < p.span(r):
			other.Rollups[finer].Keep = r.Keep
			change = rollupFlag(other.Rollups[finer]) + " and without this tier"
		default:
			continue
		}
		if then := other.work(l, 0).settled.bytes; then <= aboutEqual*now {
			return fmt.Sprintf(" With %s, the store would keep more detail in %s, against %s now.", change, amount.Bytes(then), amount.Bytes(now))
		}
	}
	return ""
}

// coarserSteps returns the usual steps that could take a tier's place, finest first.
func (p *seriesPlan) coarserSteps(tier int) []time.Duration {
	r := p.Rollups[tier]
	usual := []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, amount.Day}
	return slices.DeleteFunc(usual, func(step time.Duration) bool {
		clashes := func(next series.Rollup) bool { return next.Step <= step || next.Step%step != 0 }
		return step <= r.Step || step%r.Step != 0 || step > p.span(r) || slices.ContainsFunc(p.Rollups[tier+1:], clashes)
	})
}

func formatKeep(keep time.Duration) string {
	if keep == 0 {
		return "forever"
	}
	return timetext.FormatDuration(keep)
}

func rollupFlag(r series.Rollup) string {
	return "--rollup " + timetext.FormatDuration(r.Step) + ":" + formatKeep(r.Keep)
}
