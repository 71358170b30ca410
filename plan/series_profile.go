package plan

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// sampledSeries has at least one point, and they are in order.
type sampledSeries struct {
	id      labels.ID
	points  []point.Point
	profile seriesProfile
}

// seriesProfile is what one series' size depends on, in bytes.
type seriesProfile struct {
	// name is the series as text, and catalog as the catalog has it. labels is a count.
	name, catalog, labels float64
	// time is that of a point, and gap the usual one to the next, in the store's precision.
	time, gap float64
	// A point on average: in a chunk of ours, and in one of RedisTimeSeries.
	packed, gorilla float64
	// A value on average: as text, in a listpack, and as a string of its own.
	text, compact, allocated float64
}

// take makes sample the plan's, and runs it through the stores' own encoders.
func (p *seriesPlan) take(sample []sampledSeries) {
	p.sample = sample
	for i, s := range sample {
		n, unit := float64(len(s.points)), float64(p.unit())
		profile := seriesProfile{
			name: float64(len(s.id.String())), catalog: float64(len(s.id.Key())),
			time: float64(s.points[0].Time) / unit, gap: float64(p.Interval.Microseconds()) / unit,
			gorilla: gorillaBits(s.points) / 8 / n,
		}
		for range s.id.All() {
			profile.labels++
		}
		for _, c := range chunk.EncodeAll(nil, s.points) {
			profile.packed += max(float64(c.Size())-chunkOverhead, 0) / n
		}
		for _, pt := range s.points {
			text := point.FormatValue(pt.Value)
			profile.text += float64(len(text)) / n
			profile.compact += compactText(text) / n
			// Redis keeps an integer in the place of the pointer to its text.
			if _, err := strconv.ParseInt(text, 10, 64); err != nil {
				profile.allocated += allocated(float64(len(text)+2)) / n
			}
		}
		sample[i].profile = profile
	}
}

// gorillaBits counts those of RedisTimeSeries' encoding: changes in the gap between
// times, and the bits in which each value differs from the last.
func gorillaBits(points []point.Point) float64 {
	const windowHeader = 11
	var total int
	var gap int64
	leading, trailing := 32, 32
	for i, p := range points[1:] {
		last := points[i]
		change := (p.Time-last.Time)/1000 - gap
		gap += change
		// A unary prefix picks the narrowest of these widths that holds the change.
		widths := []int{0, 5, 8, 11, 14, 32, 64}
		choice := slices.IndexFunc(widths, func(w int) bool { return change == 0 || bits.Len64(uint64(max(change, -change))) < w })
		total += choice + 1 + widths[choice]

		differs := math.Float64bits(p.Value) ^ math.Float64bits(last.Value)
		total++
		if differs == 0 {
			continue
		}
		l, t := min(bits.LeadingZeros64(differs), 31), bits.TrailingZeros64(differs)
		if l < leading || t < trailing || l+t-leading-trailing >= windowHeader {
			leading, trailing = l, t
			total += windowHeader
		}
		total += 1 + 64 - leading - trailing
	}
	return float64(total)
}

// blockBuckets is about how many buckets a full block has.
const blockBuckets = 1024

// profileRollups returns the bytes of a bucket in each tier. The sample is too short
// for real buckets, so it is cut into as many points each as it can spare.
func (p *seriesPlan) profileRollups() (bytesEach []float64) {
	const mostPointsEach, mostSeries = 60, 64
	for _, r := range p.Rollups {
		each := int64(min(max(p.pointsIn(r.Step), 1), mostPointsEach))
		var bytes, buckets float64
		for _, s := range p.sample[:min(len(p.sample), mostSeries)] {
			points := slices.Clone(s.points[:min(int64(len(s.points)), each*blockBuckets)])
			for i := range points {
				points[i].Time = int64(i)
			}
			builder := bucket.NewBuilder(each, math.MaxInt64)
			cutter := bucket.NewCutter(bucket.Every(each), bucket.Mergeable, func(s *bucket.Summary) error {
				builder.Add(s)
				buckets++
				return nil
			})
			// Only the function above could fail these.
			_, _ = cutter.Add(points), cutter.Close(nil)
			builder.Flush()
			for _, block := range builder.Blocks {
				bytes += float64(len(block.Data))
			}
		}
		// With only a few buckets to go by, each is taken for seven figures that do not compress.
		const enoughBuckets, uncompressed = 16, 7 * 8
		if buckets < enoughBuckets*float64(min(len(p.sample), mostSeries)) {
			bytes, buckets = uncompressed, 1
		}
		bytesEach = append(bytesEach, max(bytes/buckets, 0))
	}
	return bytesEach
}
