package handrolled

import (
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// What a store takes besides its chunks: for a series' place in the catalog and in its
	// page, for the store's own keys, and for the other keys and the allocator's rounding.
	bytesPerSeries, bytesPerStore = 12, 1000
	allocatorSlack                = 1.12
	// A series with fewer bytes of values than this stays in its page.
	longestInPage = 2 << 10
)

// Estimate is what adopting some keys would do.
type Estimate struct {
	Database int
	Type     string
	// Args follow "redoubt series adopt", and begin with the pattern.
	Args []string
	// OffsetUnit is set if it had to be guessed.
	OffsetUnit time.Duration

	Keys, Series, Points int64
	// BytesNow is 0 if the server would not say.
	BytesNow, BytesAfter int64
	// SampledPoints were encoded in SampledBytes.
	SampledPoints, SampledBytes int64
}

// Estimates judges families that have been sampled. It gives one for each command.
func Estimates(families []*Family) (all []Estimate) {
	for _, f := range families {
		e, ok := f.estimate()
		if !ok {
			continue
		}
		i := slices.IndexFunc(all, func(o Estimate) bool { return o.Database == e.Database && slices.Equal(o.Args, e.Args) })
		if i < 0 {
			all = append(all, e)
			continue
		}
		sum := &all[i]
		sum.Keys, sum.Series, sum.Points = sum.Keys+e.Keys, sum.Series+e.Series, sum.Points+e.Points
		sum.BytesNow, sum.BytesAfter = sum.BytesNow+e.BytesNow, sum.BytesAfter+e.BytesAfter
	}
	return all
}

func (f *Family) estimate() (e Estimate, ok bool) {
	i, ok := f.interpret()
	if !ok {
		return e, false
	}
	e = Estimate{Database: f.Database, Type: f.Type, Args: i.args(), OffsetUnit: i.format.OffsetUnit, Keys: f.Keys}
	// In a page, series that have the same times store them once.
	type clock struct {
		span  point.Span
		times string
	}
	clocks := map[clock]bool{}
	var values, inPages int64
	for _, points := range i.series {
		for n := range points { // A store keeps milliseconds unless told otherwise.
			points[n].Time = point.Floor(points[n].Time, time.Millisecond.Microseconds())
		}
		for _, c := range chunk.EncodeAll(nil, points) {
			e.SampledPoints, e.SampledBytes = e.SampledPoints+int64(c.Count), e.SampledBytes+int64(c.Size())
			values += int64(len(c.Values))
			if own := (clock{c.Span, string(c.Times)}); clocks[own] {
				inPages += int64(len(c.Values))
			} else {
				clocks[own] = true
				inPages += int64(c.Size())
			}
		}
	}
	var items, bytes, measured int64
	for _, s := range f.samples {
		bytes, measured = bytes+s.bytes, measured+s.measured
		for _, excerpt := range s.excerpts {
			items += int64(itemsOf(excerpt))
		}
	}

	// A stream's entry may give several points, and the stream several series.
	e.Points = scale(f.Elements, e.SampledPoints, items)
	e.Series = scale(int64(len(f.series)), int64(len(i.series)), int64(f.seriesRead()))
	if i.timeIsID {
		e.Series = scale(f.Keys, int64(len(i.series)), int64(len(f.excerpts())))
	}
	if scale(e.Points, values, e.SampledPoints) < e.Series*longestInPage {
		e.SampledBytes = inPages
	}
	e.BytesAfter = int64(allocatorSlack*float64(scale(e.Points, e.SampledBytes, e.SampledPoints))) + e.Series*bytesPerSeries + bytesPerStore
	if measured > 0 {
		e.BytesNow = scale(f.Elements, bytes, measured)
	}
	return e, measured == 0 || e.BytesAfter < e.BytesNow
}

func scale(n, by, over int64) int64 { return int64(float64(n) * float64(by) / float64(over)) }

func (i interpretation) args() []string {
	args := []string{i.pattern}
	flag := func(name, value string) {
		if value != "" {
			args = append(args, name, value)
		}
	}
	flag("--key-time", i.format.KeyTime)
	if i.format.OffsetUnit > 0 {
		flag("--offset-unit", timetext.FormatDuration(i.format.OffsetUnit))
	}
	flag("--time-field", i.format.TimeField)
	for _, field := range i.format.LabelFields {
		flag("--label-field", field)
	}
	return args
}
