package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/series"
)

// SeriesWorkload describes time series. Series and Interval are required.
type SeriesWorkload struct {
	// Name is the store's. The default is "metrics".
	Name   string
	Series int64
	// Interval is the time between one series' points.
	Interval time.Duration
	// Retention, Rollups and ColdAfter are as in [series.Settings].
	Retention time.Duration
	Rollups   []series.Rollup
	ColdAfter time.Duration
	// Horizon is how far ahead to plan for what is kept for ever. The default is a year.
	Horizon time.Duration
	// Reach is how far back everyday queries read points. The default is all the way.
	Reach time.Duration
	// Values defaults to [Typical]. A sample file takes its place.
	Values Values
	// Consumers is set if others follow the points as they arrive, and PlainReaders if
	// others must read them with plain Redis commands.
	Consumers, PlainReaders bool
	// Analysis is set if queries scan or join large parts of the history.
	Analysis bool
}

// Values is how well a workload's values compress.
type Values string

const (
	// Smooth values move by a few steps of their last digit, as a thermometer's do.
	Smooth Values = "smooth"
	// Typical values have about four digits of noise, like servers' metrics.
	Typical Values = "typical"
	// Random values use all the bits of a float64.
	Random Values = "random"
)

// Series forecasts a workload in every layout. The candidates have the layouts' names,
// and "packed+cold" joins them if queries reach less far back than points are kept.
func Series(w SeriesWorkload, h Hosting) (Forecast, error) {
	p, err := newSeriesPlan(w, h)
	if err != nil {
		return Forecast{}, err
	}
	const enoughToProfile = 32 << 10
	p.take(p.generate(enoughToProfile))
	return p.forecast(), nil
}

// seriesPlan is a checked workload, and what is known of its data.
type seriesPlan struct {
	SeriesWorkload
	findings
	hosting Hosting
	sample  []sampledSeries
	// hashSlice is the most points in a key of the hash layout.
	hashSlice int
}

func newSeriesPlan(w SeriesWorkload, h Hosting) (*seriesPlan, error) {
	w.Name, w.Values, w.Horizon = cmp.Or(w.Name, "metrics"), cmp.Or(w.Values, Typical), cmp.Or(w.Horizon, amount.Year)
	w.Rollups = slices.SortedFunc(slices.Values(w.Rollups), func(a, b series.Rollup) int { return cmp.Compare(a.Step, b.Step) })
	h, err := h.resolve()
	return &seriesPlan{SeriesWorkload: w, hosting: h, hashSlice: 500}, cmp.Or(w.check(), w.checkRollups(), peer.CheckName("store", w.Name), err)
}

func (w SeriesWorkload) check() error {
	periods := map[string]time.Duration{"retention": w.Retention, "reach": w.Reach, "cold-after": w.ColdAfter, "horizon": w.Horizon}
	for _, flag := range slices.Sorted(maps.Keys(periods)) {
		if periods[flag] < 0 || periods[flag] > 100*amount.Year {
			return refuse(flag, "the period is out of range; give one of up to 100 years")
		}
	}
	switch {
	case w.Series < 1:
		return refuse("series", "the number of series is missing; give one, such as 1000")
	case w.Interval <= 0:
		return refuse("interval", "the time between a series' points is missing; give one, such as 1s")
	case w.Interval%time.Microsecond != 0:
		return refuse("interval", "points cannot be %v apart; give an interval of whole microseconds", w.Interval)
	case w.kept() < w.Interval:
		return refuse("retention", "points %s apart would not be kept for one interval; give a longer retention or horizon than %s", amount.Period(w.Interval), amount.Period(w.kept()))
	case w.Retention > 0 && w.ColdAfter >= w.Retention:
		return refuse("cold-after", "points would expire before they went cold; make cold-after shorter than retention")
	case !slices.Contains([]Values{Smooth, Typical, Random}, w.Values):
		return refuse("values", "%.40q is not a kind of values; use smooth, typical or random", w.Values)
	case w.points() > mostItems:
		return refuse("series", "that is %.3g points, far past any database; check the series, interval and retention", w.points())
	}
	return nil
}

// checkRollups refuses, in fewer words, the tiers that creating a store would.
func (w SeriesWorkload) checkRollups() error {
	const mostTiers = 8
	below := time.Second
	for i, r := range w.Rollups {
		if i == mostTiers || r.Step <= 0 || r.Step%below != 0 || i > 0 && r.Step == below {
			return refuse("rollup", "a rollup of %s does not fit; give up to %d, in whole seconds, each step a multiple of the one below", amount.Period(r.Step), mostTiers)
		} else if r.Keep != 0 && r.Keep < r.Step {
			return refuse("rollup", "the %s rollup is kept for less than one bucket; keep it longer", amount.Period(r.Step))
		}
		below = r.Step
	}
	return nil
}

// kept is the age of the oldest point.
func (w SeriesWorkload) kept() time.Duration { return cmp.Or(w.Retention, w.Horizon) }

// pointsIn counts those of one series.
func (w SeriesWorkload) pointsIn(d time.Duration) float64 { return float64(d / w.Interval) }

func (w SeriesWorkload) points() float64 { return float64(w.Series) * w.pointsIn(w.kept()) }

func (w SeriesWorkload) perSecond() float64 { return float64(w.Series) / w.Interval.Seconds() }

// hotDepth counts the points of one series that are too young for a cold tier.
func (w SeriesWorkload) hotDepth(coldAfter time.Duration) float64 {
	return max(w.pointsIn(min(cmp.Or(coldAfter, w.kept()), w.kept())), 1)
}

func (w SeriesWorkload) precision() series.Precision {
	if w.Interval%time.Millisecond != 0 {
		return series.Microseconds
	}
	return series.Milliseconds
}

// unit is the precision in microseconds.
func (w SeriesWorkload) unit() int64 {
	if w.precision() == series.Microseconds {
		return 1
	}
	return 1000
}

const packedAndCold = "packed+cold"

func (p *seriesPlan) forecast() Forecast {
	f := Forecast{Workload: p.describe(), Items: p.points(), Unit: "point", Hosting: p.hosting, Notes: p.notes}
	add := func(name string, l series.Layout, coldAfter time.Duration) {
		c := p.work(l, coldAfter).candidate(name, p.hosting, p.measured[string(l)])
		c.Unfit = p.unfit(l)
		f.Candidates = append(f.Candidates, c)
	}
	for _, name := range layout.Names {
		add(name, series.Layout(name), p.ColdAfter)
		if l := series.Layout(name); l == series.Packed && p.ColdAfter == 0 && p.Reach > 0 && p.Reach < p.kept() {
			add(packedAndCold, l, p.Reach)
		}
	}
	f.RulesOfThumb = []RuleOfThumb{
		ruleOfThumb("sorted sets", f.Items, "points", 100), ruleOfThumb("hashes", f.Items, "points", 20), ruleOfThumb("streams", f.Items, "points", 80),
	}
	if p.PlainReaders {
		f.Notes = append(f.Notes, p.judgeTiers(series.Hashes)...)
	} else {
		f.Notes = append(f.Notes, p.judgeTiers(series.Packed)...)
	}
	if p.Retention == 0 || slices.ContainsFunc(p.Rollups, func(r series.Rollup) bool { return r.Keep == 0 }) {
		f.Notes = append(f.Notes, fmt.Sprintf("What is kept for ever is counted at the horizon, after %s, and goes on growing.", amount.Period(p.Horizon)))
	}
	if f.Candidate(string(series.Module)).Unfit == "" {
		f.Notes = append(f.Notes, "The module layout needs a server with RedisTimeSeries.")
	}
	if p.fromFile == "" {
		f.Notes = append(f.Notes, "The size of packed depends on the values, from under 0.5 to 8 bytes a point, and times that jitter add to it. Measure a file of yours to know.")
	}
	f.Recommendation = p.recommend(f)
	return f
}

func (p *seriesPlan) describe() string {
	values := "of " + string(p.Values) + " values"
	if p.fromFile != "" {
		values = "like those of " + p.fromFile
	}
	return fmt.Sprintf("%s series × a point every %s × %s = %s %s", amount.Count(float64(p.Series)), amount.Period(p.Interval),
		amount.Period(p.kept()), amount.About(p.points(), "point"), values)
}

// unfit says why a layout cannot serve the workload.
func (p *seriesPlan) unfit(l series.Layout) string {
	if l == series.Packed && p.PlainReaders {
		return "only Redoubt reads it"
	}
	return cmp.Or(p.refusal(l), p.refused[string(l)])
}

// refusal says what of the sample a layout cannot hold.
func (p *seriesPlan) refusal(l series.Layout) string {
	d := layout.DriverOf(string(l), p.hashSlice)
	if d == nil {
		return ""
	} else if !d.Microseconds && p.precision() == series.Microseconds {
		return "cannot hold microseconds"
	}
	for _, s := range p.sample {
		for _, point := range s.points {
			if what := d.Refusal(point, p.unit()); what != "" {
				return "cannot hold " + what
			}
		}
	}
	return ""
}

// overdue counts the points of one series that are due to leave Redis, just before a sweep.
func (p *seriesPlan) overdue(coldAfter time.Duration) (points float64) {
	const worthMoving = 32 << 10
	sweepAfter := func(age time.Duration) time.Duration { return min(max(age/20, 10*time.Second), time.Hour) }
	points = math.Inf(1)
	if p.Retention > 0 {
		points = p.pointsIn(p.Retention+sweepAfter(p.Retention)) - p.hotDepth(coldAfter)
		if n := len(p.Rollups); n > 0 {
			points += p.pointsIn(p.Rollups[n-1].Step)
		}
	}
	if coldAfter > 0 && coldAfter < p.kept() {
		return min(points, min(p.pointsIn(coldAfter), worthMoving)+p.pointsIn(sweepAfter(coldAfter)))
	} else if p.Retention == 0 {
		return 0
	}
	return points
}
