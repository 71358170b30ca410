package plan

import (
	"cmp"
	"math"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/series"
)

// The keys of a store, as docs/internals/series-formats.md has them.

const (
	// chunkOverhead is a chunk's header and those of its columns, and blockOverhead a rollup block's.
	chunkOverhead, blockOverhead = 24, 90
	// directoryEntry is what a part adds to its series' head.
	directoryEntry = 18
	// segmentPoints is the most in one segment, or in one part of a cold file.
	segmentPoints = 64 * chunk.MaxPoints
	// Each fold appends a chunk to the tail, until there are eight. Redis doubles a string
	// that an APPEND outgrows, so on average it is appendSlack times as long as its content.
	pointsPerFold, usualTailChunks, appendSlack = 128, 4.5, 1.5
)

// storeOverhead is a store's record, marker, empty log and other keys of its own.
var storeOverhead = footprint{1900, 6}

// storeShape is what the size of a store's keys depends on, apart from its points.
type storeShape struct {
	layout series.Layout
	// prefix is the length of what all its keys start with, and ref that of a series' number.
	prefix, ref float64
	hashSlice   float64
}

func (p *seriesPlan) shape(l series.Layout, prefix, name string, seriesCount float64) storeShape {
	return storeShape{l, float64(len(prefix + ":ts:" + name + ":{tag}:")), digits(seriesCount), float64(p.hashSlice)}
}

func (s storeShape) partKey() float64 { return s.prefix + float64(len("s::00")) + s.ref }

// series returns what n points of a series take, and what the series takes beside them.
func (s storeShape) series(p seriesProfile, n float64) (points, own footprint) {
	const emptyHead = 26
	var parts, tail float64
	slack := 1.0
	rootKey := s.prefix + float64(len("series:")) + p.name
	switch s.layout {
	case series.Packed:
		points = s.segments(p, math.Floor(n/chunk.MaxPoints))
		parts = points.objects
		rest := math.Mod(n, chunk.MaxPoints)
		chunks := min(math.Ceil(rest/pointsPerFold), usualTailChunks)
		tail = chunks*chunkOverhead + rest*p.packed
		if chunks > 1 {
			slack = appendSlack
		}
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
	head := func(length float64) footprint { return stringKey(s.prefix+float64(len("s:"))+s.ref, length) }
	// What the head takes beyond an empty one is charged to the points.
	points.bytes += head(slack*(emptyHead+parts*directoryEntry+tail)).bytes - head(emptyHead).bytes
	const catalogRounding = 1.1
	return points, own.plus(head(emptyHead)).plus(footprint{bytes: (p.catalog + 2) * catalogRounding})
}

// segments follows the fold, which seals one chunk at a time and joins every eight
// small segments.
func (s storeShape) segments(p seriesProfile, chunks float64) footprint {
	const run, mostBytes = 8, 32<<10 - 16
	size := chunkOverhead + chunk.MaxPoints*p.packed
	joined := func(n float64) footprint {
		return sliced(n, max(math.Floor(mostBytes/size), 1), func(n float64) footprint { return stringKey(s.partKey(), n*size) })
	}
	full := float64(run)
	for full*size <= mostBytes/2 && full*chunk.MaxPoints <= segmentPoints/2 {
		full += run - 1
	}
	return sliced(chunks, full, func(n float64) footprint {
		single := n
		if n >= run {
			single = math.Mod(n-run, run-1)
		}
		return joined(n - single).plus(joined(1).times(single))
	})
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

// rollup returns a series' buckets in a tier, and what they take at bytesEach.
func (p *seriesPlan) rollup(s storeShape, r series.Rollup, bytesEach float64) (buckets float64, total footprint) {
	const leastBlock, blocksPerLifetime = 8, 16
	gap, block := max(r.Step, p.Interval), float64(blockBuckets)
	if r.Keep > 0 {
		block = min(block, math.Ceil(max(r.Keep.Seconds()/blocksPerLifetime, leastBlock*r.Step.Seconds())/gap.Seconds()))
	}
	buckets = math.Ceil(float64(cmp.Or(r.Keep, max(p.Horizon, p.kept()))) / float64(gap))
	return buckets, sliced(buckets, block, func(n float64) footprint {
		return stringKey(s.partKey(), blockOverhead+n*bytesEach).plus(footprint{bytes: directoryEntry})
	})
}

// work adds up the workload in one layout. summaries has the bytes of a bucket in each tier.
func (p *seriesPlan) work(l series.Layout, coldAfter time.Duration, summaries []float64) *working {
	count, depth := float64(p.Series), p.hotDepth(coldAfter)
	s := p.shape(l, p.hosting.Prefix, p.Name, count)
	var points, own footprint
	var packed float64
	share := 1 / float64(len(p.sample))
	for _, sampled := range p.sample {
		ofPoints, ofSeries := s.series(sampled.profile, depth)
		points, own = points.plus(ofPoints.times(share)), own.plus(ofSeries.times(share))
		packed += share * sampled.profile.packed
	}
	w := new(working)
	w.add("points", count*depth, points.times(count))
	w.add("series", count, own.times(count))
	for i, r := range p.Rollups {
		buckets, total := p.rollup(s, r, summaries[i])
		w.add("buckets of "+amount.Period(r.Step), count*buckets, total.times(count))
	}
	if cold := p.pointsIn(p.kept()) - depth; cold > 0 {
		parts := count * math.Ceil(cold/(depth+p.overdue(coldAfter)))
		parts = max(parts, count*math.Ceil(cold/(segmentPoints/2)))
		w.add("references to cold files", parts, footprint{bytes: parts * (directoryEntry + 12)})
		w.cold = count*cold*(packed+chunkOverhead/min(depth, chunk.MaxPoints)) + parts*p.sample[0].profile.catalog
	}
	w.add("store", 1, storeOverhead)

	// The overdue points share their series' partly filled keys, so they cost what further ones do.
	const many = 1 << 20
	long, _ := s.series(p.sample[0].profile, many)
	w.addTransient("points that await a sweep", count*p.overdue(coldAfter), min(points.bytes/depth, long.bytes/many))
	// A batch of the log runs across series, so it has their numbers and compresses less.
	tuning, logged := shard.DefaultTuning, packed+4
	backlog := min(p.perSecond()*tuning.FoldAfter.Seconds(), float64(tuning.MaxBacklog))
	if l != series.Packed {
		backlog = min(p.perSecond(), 256<<10)
	}
	w.addTransient("points in the log", min(backlog, p.points()), logged)
	if p.Consumers {
		w.addTransient("points kept for a stalled consumer", min(float64(tuning.MaxKept), p.points()), logged)
	}
	return w
}
