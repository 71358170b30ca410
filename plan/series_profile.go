package plan

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/series/catalog"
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
	// name is the series as text, and catalog its share of a page and a filter. labels is a count.
	name, catalog, labels float64
	// time is that of a point, and gap the usual one to the next, in the store's precision.
	time, gap float64
	// A point on average: in a chunk's two columns, and in a chunk of RedisTimeSeries.
	times, values, gorilla float64
	// ownClocks is the share of its chunks whose times no earlier neighbour has.
	ownClocks float64
	// A value on average: as text, in a listpack, and as a string of its own.
	text, compact, allocated float64
}

func (p seriesProfile) packed() float64 { return p.times + p.values }

// take makes sample the plan's, and runs it through the stores' own encoders.
func (p *seriesPlan) take(sample []sampledSeries) {
	p.sample = sample
	// Series that arrive together become neighbours, and mostly have like names.
	slices.SortFunc(sample, func(a, b sampledSeries) int { return labels.Compare(a.id, b.id) })
	for neighbours := range slices.Chunk(sample, catalog.PageSize) {
		p.profile(neighbours)
	}
}

// profile is for the series of one page.
func (p *seriesPlan) profile(sample []sampledSeries) {
	var slots catalog.Slots
	for i, s := range sample {
		slots[i].ID = s.id
	}
	names := catalog.NewPage(&slots)
	inCatalog := float64(len(names.Encode())+len(names.EncodeFilter(0))) / float64(len(sample))
	type clock struct {
		span  point.Span
		times string
	}
	clocks := map[clock]bool{}
	for i, s := range sample {
		n, unit := float64(len(s.points)), float64(p.unit())
		profile := seriesProfile{
			name: float64(len(s.id.String())), catalog: inCatalog,
			time: float64(s.points[0].Time) / unit, gap: float64(p.Interval.Microseconds()) / unit,
			gorilla: gorillaBits(s.points) / 8 / n,
		}
		for range s.id.All() {
			profile.labels++
		}
		chunks := chunk.EncodeAll(nil, s.points)
		for _, c := range chunks {
			profile.times += max(float64(len(c.Times))-timesHeader, 0) / n
			profile.values += max(float64(len(c.Values))-valuesHeader, 0) / n
			if own := (clock{c.Span, string(c.Times)}); !clocks[own] {
				clocks[own] = true
				profile.ownClocks += 1 / float64(len(chunks))
			}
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
