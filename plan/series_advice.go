package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/series"
)

const mostStoreShards = 1024

func (p *seriesPlan) recommend(f Forecast) Recommendation {
	best, coldAfter := f.Candidate(string(series.Packed)), p.ColdAfter
	r := Recommendation{Summary: "the packed layout"}
	r.Reason = fmt.Sprintf("It takes %s where zset takes %s, and needs no module.", amount.Bytes(best.DataBytes), amount.Bytes(f.Candidate(string(series.SortedSets)).DataBytes))
	l := series.Packed
	// An object store is one more thing to run, so it has to spare a gigabyte and a quarter of the bill.
	if cold := f.Candidate(packedAndCold); p.PlainReaders {
		l = series.Hashes
		if f.Candidate(string(l)).Unfit != "" {
			l = series.SortedSets
		}
		best = f.Candidate(string(l))
		r.Summary = "the " + string(l) + " layout"
		r.Reason = fmt.Sprintf("Other programs must read the points, and it lets them with no module, in %s. If they read through Redoubt, packed would take %s.",
			amount.Bytes(best.DataBytes), amount.Bytes(f.Candidate(string(series.Packed)).DataBytes))
	} else if cold.Name != "" && best.DataBytes-cold.DataBytes >= gigabyte && cold.MonthlyCost <= 0.75*best.MonthlyCost {
		r.Summary += ", with a cold tier"
		r.Reason = fmt.Sprintf("Queries reach back %s, so older points can lie in an object store, where they can still be read. Redis then holds %s and not %s.",
			amount.Period(p.Reach), amount.Bytes(cold.DataBytes), amount.Bytes(best.DataBytes))
		best, coldAfter = cold, p.Reach
	}
	if why := p.outgrowsRedis(best); why != "" {
		return p.recommendDatabase(why, l)
	}
	if p.Consumers {
		r.Reason += " Others can follow the points through consumer groups, which work with every layout."
	}
	r.Candidate, r.Command = best.Name, p.command(l, coldAfter, best.Primaries)
	return r
}

// outgrowsRedis says why even the best candidate is the wrong tool, if it is.
func (p *seriesPlan) outgrowsRedis(best Candidate) string {
	perDay := p.perSecond() * amount.Day.Seconds()
	// Reading years of points every day is heavy analysis, whatever it is called.
	const year = 365 * amount.Day
	heavy := p.Analysis || cmp.Or(p.Reach, p.kept()) >= year
	switch {
	case perDay >= 1e9 && p.kept() >= year && heavy:
		return fmt.Sprintf("%s points a day, kept for %s and analysed over all that time, call for a column store on disk. "+
			"Redis would hold %s on %s, and a query reads at most 500 million points.",
			amount.Count(perDay), amount.Period(p.kept()), amount.Bytes(best.DataBytes), amount.About(float64(best.Nodes), "node"))
	case best.Primaries > mostStoreShards:
		return fmt.Sprintf("The %s would need %s primaries of this size, and a store spreads over at most 1,024.", amount.Bytes(best.DataBytes), amount.Count(float64(best.Primaries)))
	}
	return ""
}

// recommendDatabase leaves Redis the newest points, as far as they fit.
func (p *seriesPlan) recommendDatabase(why string, l series.Layout) Recommendation {
	recent := *p
	recent.Retention, recent.Rollups = max(min(cmp.Or(p.Reach, amount.Day), amount.Day, p.kept()), p.Interval), nil
	c := recent.work(l, 0).candidate("", p.hosting, p.measured[string(l)])
	r := Recommendation{Summary: "a dedicated time-series database", Reason: why}
	if c.Primaries <= mostStoreShards {
		r.Reason += fmt.Sprintf(" Redoubt can still keep the last %s in front of it, in %s:", amount.Period(recent.Retention), amount.Bytes(c.DataBytes))
		r.Command = recent.command(l, 0, c.Primaries)
	}
	return r
}

func (p *seriesPlan) command(l series.Layout, coldAfter time.Duration, primaries int64) string {
	command := fmt.Sprintf("redoubt series create %s --layout %s", p.Name, l)
	if p.precision() != series.Milliseconds {
		command += " --precision " + string(p.precision())
	}
	if p.Retention > 0 {
		command += " --retention " + timetext.FormatDuration(p.Retention)
	}
	for _, r := range p.Rollups {
		command += " " + rollupFlag(r)
	}
	if coldAfter > 0 {
		command += " --cold-after " + timetext.FormatDuration(coldAfter)
	}
	return command + shardsFlag(primaries, mostStoreShards)
}
