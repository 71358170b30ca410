package plan

import (
	"math"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/series"
)

// The keys of a store, as docs/internals/series-formats.md has them.

const (
	// directoryEntry is what a part adds to its series' head.
	directoryEntry = 18
	// segmentPoints is the most in one segment, or in one part of a cold file.
	segmentPoints = 64 * chunk.MaxPoints
)

// storeOverhead is a store's record, marker, empty log and other keys of its own.
var storeOverhead = footprint{1900, 6}

// storeShape is what the size of a store's keys depends on, apart from its points.
type storeShape struct {
	layout series.Layout
	// prefix is the length of what all its keys start with, and count that of its series.
	prefix, count float64
	hashSlice     float64
}

func (p *seriesPlan) shape(l series.Layout, prefix, name string, seriesCount float64) storeShape {
	return storeShape{l, float64(len(prefix + ":ts:" + name + ":{tag}:")), seriesCount, float64(p.hashSlice)}
}

func (s storeShape) partKey() float64 { return s.prefix + float64(len("s::00")) + digits(s.count) }

// series returns what n points of a series take, and what the series takes beside them.
func (s storeShape) series(p seriesProfile, n float64) (points, own footprint) {
	const emptyHead = 26
	var parts float64
	rootKey := s.prefix + float64(len("series:")) + p.name
	switch s.layout {
	case series.Packed:
		return s.packed(p, n), s.catalog(p, true)
	case series.Module:
		const sliceLen, chunkBytes, chunkHeader, emptySeries, label = 1000, 4096, 110, 420, 185
		parts = math.Ceil(n / sliceLen)
		points = footprint{chunkBytes + chunkHeader, 1}.times(max(math.Ceil(n*p.gorilla/chunkBytes), 1))
		own = key(rootKey, emptySeries+label*(p.labels+1))
	default:
		size, slice := s.slices(p)
		points, parts = sliced(n, size, slice), math.Ceil(n/size)
		own = sortedSet(rootKey, parts, digits(parts), compactInteger(parts)+compactInteger(p.time))
	}
	head := func(length float64) footprint { return stringKey(s.prefix+float64(len("s:"))+digits(s.count), length) }
	// What the head takes beyond an empty one is charged to the points.
	points.bytes += head(emptyHead+parts*directoryEntry).bytes - head(emptyHead).bytes
	return points, own.plus(head(emptyHead)).plus(s.catalog(p, false))
}

// slices returns the most points in a slice of a readable layout, and what one takes.
func (s storeShape) slices(p seriesProfile) (size float64, slice func(points float64) footprint) {
	name := s.prefix + float64(len("slice:00:")) + p.name
	timeText, timeEntry := digits(math.Abs(p.time)), compactInteger(p.time)
	switch s.layout {
	case series.Hashes:
		return s.hashSlice, func(n float64) footprint { return compactKey(name, n*(timeEntry+p.compact)) }
	case series.Streams:
		// A node is cut to size once it is full, and the last keeps its first allocation.
		const nodeEntries, lastNode, nodeHeader, treeNode, emptyStream, flagsSequenceAndCount = 100, 4096, 26, 56, 230, 6
		entry := flagsSequenceAndCount + compactInteger(p.gap*nodeEntries/2) + p.compact
		return 500, func(n float64) footprint {
			full := math.Ceil(n/nodeEntries) - 1
			return key(name, emptyStream+lastNode+full*(treeNode+allocated(nodeHeader+nodeEntries*entry)))
		}
	case series.Strings:
		point := key(s.prefix+float64(len("point::"))+timeText+p.name, p.allocated)
		return 250, func(n float64) footprint { return point.times(n).plus(sortedSet(name, n, timeText, 2*timeEntry)) }
	default:
		return 1000, func(n float64) footprint {
			member := timeText + p.text + digits(n-1) + float64(len("::"))
			return sortedSet(name, n, member, member+2+timeEntry)
		}
	}
}

// average is [storeShape.series] over the sample.
func (p *seriesPlan) average(s storeShape, n float64) (points, own footprint) {
	share := 1 / float64(len(p.sample))
	for _, sampled := range p.sample {
		ofPoints, ofSeries := s.series(sampled.profile, n)
		points, own = points.plus(ofPoints.times(share)), own.plus(ofSeries.times(share))
	}
	return points, own
}

// work adds up the workload in one layout.
func (p *seriesPlan) work(l series.Layout, coldAfter time.Duration) *working {
	count, depth, packed := float64(p.Series), p.hotDepth(coldAfter), p.bytesPerPoint()
	s := p.shape(l, p.hosting.Prefix, p.Name, count)
	points, own := p.average(s, depth)
	w := new(working)
	w.add("points", count*depth, points.times(count))
	w.add("series", count, own.times(count))
	for _, r := range p.Rollups {
		buckets, total := p.tier(s, r)
		w.add("buckets of "+amount.Period(r.Step), count*buckets, total.times(count))
	}
	if cold := p.pointsIn(p.kept()) - depth; cold > 0 {
		parts := count * math.Ceil(cold/(depth+p.overdue(coldAfter)))
		parts = max(parts, count*math.Ceil(cold/(segmentPoints/2)))
		w.add("references to cold files", parts, footprint{bytes: parts * (directoryEntry + 12)})
		w.cold = count*cold*packed + parts*(chunkOverhead+p.sample[0].profile.name)
	}
	w.add("store", 1, storeOverhead)

	// The overdue points share their series' partly filled keys, so they cost what further ones do.
	const many = 1 << 20
	long, _ := s.series(p.sample[0].profile, many)
	w.addTransient("points that await a sweep", count*p.overdue(coldAfter), min(points.bytes/depth, long.bytes/many))
	// A batch of the log runs across series, so it has their numbers and compresses less.
	tuning, logged := shard.DefaultTuning, packed+4
	backlog := tuning.SteadyBacklog(p.Series, p.perSecond())
	if l != series.Packed {
		backlog = min(p.perSecond(), 256<<10)
	} else {
		// A page has a run or two for each fourfold growth, and each has a record of every series.
		runs := min(1.5*math.Log2(max(count*depth/backlog, 1))/2, 4)
		w.addTransient("records that await a merge", count*runs, recordHeader+recordEntry+valuesHeader)
	}
	w.addTransient("points in the log", min(backlog, p.points()), logged)
	if p.Consumers {
		w.addTransient("points kept for a stalled consumer", min(float64(tuning.MaxKept), p.points()), logged)
	}
	return w
}
