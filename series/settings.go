package series

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Settings describe a store. A zero field takes its default, which for a limit is
// none unless stated. [Store.Alter] can change all but the first five.
type Settings struct {
	// Layout defaults to [Packed].
	Layout Layout `json:"layout"`
	// Duplicates defaults to [KeepLast].
	Duplicates Duplicates `json:"duplicates"`
	// Precision defaults to [Milliseconds].
	Precision Precision `json:"precision"`
	// Shards is how many cluster slots the store spreads over, at most 1,024.
	// Each costs a call for every write, so the default is 1 on one server. In a
	// cluster it is 8 for each primary.
	Shards int `json:"shards"`
	// Keyed makes each series a key, as the TS commands need: a name has one series, which
	// stays when it is empty and has settings of its own. Such a store keeps the default layout,
	// duplicates and precision, and has no Retention, KeepLast, MaxAhead, MaxAge or RateLimit.
	Keyed bool `json:"keyed,omitzero"`

	// Retention is the age at which a sweep removes points. A write refuses older ones,
	// unless a tier of Rollups is kept for long enough to take them.
	Retention time.Duration `json:"retention,omitzero"`
	// KeepLast makes a sweep remove all but about this many of each series' points.
	KeepLast int `json:"keep_last,omitzero"`
	// Rollups are up to eight tiers, each step a multiple of the one below. With
	// any, data expires in whole buckets of the coarsest.
	Rollups []Rollup `json:"rollups,omitempty"`
	// ColdAfter is the age at which points move to [Options.Objects].
	ColdAfter time.Duration `json:"cold_after,omitzero"`

	// MaxAhead is how far in the future a point may be. The default is five
	// minutes; a negative one is no limit.
	MaxAhead time.Duration `json:"max_ahead"`
	// MaxAge is how far in the past a point may be when it is written.
	MaxAge    time.Duration `json:"max_age,omitzero"`
	RateLimit RateLimit     `json:"rate_limit,omitzero"`
	// MaxSeries caps the number of series.
	MaxSeries int `json:"max_series,omitzero"`
	// PointBudget is the most points or buckets in a query's answer, up to
	// [MaxReply], which is the default. A query may read 100 times as many.
	PointBudget int `json:"point_budget"`
	// MemoryBudget is about the most bytes that the store may take in Redis. Near
	// it writes are refused, unless AgeOut lets the oldest points leave early: to
	// the cold tier if there is one, and else for good.
	MemoryBudget int64 `json:"memory_budget,omitzero"`
	AgeOut       bool  `json:"age_out,omitzero"`
}

// Rollup is a tier of summaries: for each bucket of Step, a whole number of
// seconds, its count, sum, min, max, first, last and variance.
type Rollup struct {
	Step time.Duration `json:"step"`
	// Keep is the age at which summaries are removed. Zero is never.
	Keep time.Duration `json:"keep,omitzero"`
}

// RateLimit is a token bucket for each series, shared by all processes.
type RateLimit struct {
	// PerSecond is the points a second that it refills by.
	PerSecond float64 `json:"per_second"`
	// Burst is what it holds. The default is a minute's worth.
	Burst int `json:"burst"`
	// Label, if set, makes all series with one value of it share a bucket.
	Label string `json:"label,omitzero"`
}

// Layout is how settled points lie in Redis.
type Layout string

// The layouts. All but Packed can be read with plain Redis commands, at many
// times the memory.
const (
	// Packed keeps points in compressed chunks.
	Packed Layout = "packed"
	// SortedSets has sets of up to 1,000 points, scored by time.
	SortedSets Layout = "zset"
	// Hashes has compact hashes from time to value. It cannot [KeepAll].
	Hashes Layout = "hash"
	// Streams has streams with times as ids, which cannot be before 1970.
	Streams Layout = "stream"
	// Strings has a key for each point. It cannot [KeepAll].
	Strings Layout = "string"
	// Module has RedisTimeSeries keys. It cannot [KeepAll], nor hold microseconds,
	// times before 1970, NaN or infinities.
	Module Layout = "module"
)

// Duplicates is what becomes of a point at a time that its series already has.
type Duplicates string

// The duplicate policies. KeepMin and KeepMax prefer a number to NaN.
const (
	KeepLast  Duplicates = "last"
	KeepFirst Duplicates = "first"
	KeepMin   Duplicates = "min"
	KeepMax   Duplicates = "max"
	KeepSum   Duplicates = "sum"
	// KeepAll keeps every point, in order of arrival.
	KeepAll Duplicates = "keep"
)

// Precision is the unit to which a write rounds times down.
type Precision string

// The precisions.
const (
	Milliseconds Precision = "ms"
	Microseconds Precision = "us"
)

const (
	maxShards        = 1024
	standaloneShards = 1
	shardsPerPrimary = 8
)

// withDefaults fills in all but Shards, whose default depends on the server. The
// result shares nothing with s.
func (s Settings) withDefaults() Settings {
	s.Layout, s.Duplicates, s.Precision = cmp.Or(s.Layout, Packed), cmp.Or(s.Duplicates, KeepLast), cmp.Or(s.Precision, Milliseconds)
	if s.Keyed {
		s.MaxAhead = cmp.Or(s.MaxAhead, -1)
	}
	s.MaxAhead, s.PointBudget = max(cmp.Or(s.MaxAhead, 5*time.Minute), -1), cmp.Or(s.PointBudget, MaxReply)
	s.Rollups = slices.SortedFunc(slices.Values(s.Rollups), func(a, b Rollup) int { return cmp.Compare(a.Step, b.Step) })
	if s.RateLimit.PerSecond > 0 && s.RateLimit.Burst == 0 {
		s.RateLimit.Burst = int(math.Ceil(min(60*s.RateLimit.PerSecond, math.MaxInt32)))
	}
	return s
}

func (s Settings) validate() error {
	d := layout.DriverOf(string(s.Layout), 0)
	switch {
	case !slices.Contains(layout.Names, string(s.Layout)):
		return fault.Invalidf("%.40q is not a layout; use %s", s.Layout, strings.Join(layout.Names, ", "))
	case !slices.Contains(point.Policies, point.Policy(s.Duplicates)):
		return fault.Invalidf("%.40q is not a duplicate policy; use last, first, min, max, sum or keep", s.Duplicates)
	case s.Precision != Milliseconds && s.Precision != Microseconds:
		return fault.Invalidf("%.40q is not a precision; use ms or us", s.Precision)
	case s.Shards < 0 || s.Shards > maxShards:
		return fault.Invalidf("a store cannot have %d shards; use 1 to %d", s.Shards, maxShards)
	case d != nil && !d.Ties && s.Duplicates == KeepAll:
		return fault.Invalidf("the %s layout holds one point for each time, so it cannot keep duplicates; use packed, zset or stream", s.Layout)
	case d != nil && !d.Microseconds && s.Precision == Microseconds:
		return fault.Invalidf("the %s layout cannot hold microseconds; use another, or precision ms", s.Layout)
	}
	return cmp.Or(s.validateKeyed(), s.validateRules())
}

// validateKeyed refuses what would change or refuse a key's points behind the back of its own settings.
func (s Settings) validateKeyed() error {
	switch {
	case !s.Keyed:
	case s.Layout != Packed || s.Duplicates != KeepLast || s.Precision != Milliseconds:
		return fault.Invalidf("a keyed store has the packed layout, duplicates last and precision ms; leave those out")
	case s.Retention != 0 || s.KeepLast != 0 || s.AgeOut && s.ColdAfter == 0:
		return fault.Invalidf("in a keyed store each key has its own retention; set that with TS.ALTER, and leave out retention and keep-last, " +
			"and age-out unless there is a cold tier")
	case s.MaxAhead >= 0 || s.MaxAge != 0 || s.RateLimit != RateLimit{}:
		return fault.Invalidf("a keyed store takes points at any time and rate, as the TS commands do; leave out max-ahead, max-age and the rate limit")
	}
	return nil
}

func (s Settings) validateRules() error {
	const maxTiers, leastBudgetPerShard = 8, 64 << 10
	rate := s.RateLimit
	switch {
	case min(s.Retention, s.ColdAfter, s.MaxAge) < 0 || min(s.KeepLast, s.MaxSeries, rate.Burst) < 0 || s.MemoryBudget < 0:
		return fault.Invalidf("a retention, age, count or budget cannot be negative; use 0 for none")
	case s.Retention > 0 && s.ColdAfter >= s.Retention:
		return fault.Invalidf("points would expire before they went cold; make cold-after shorter than retention")
	case s.PointBudget < 1 || s.PointBudget > MaxReply:
		return fault.Invalidf("a point budget cannot be %d; use 1 to %d", s.PointBudget, MaxReply)
	case s.AgeOut && s.MemoryBudget == 0:
		return fault.Invalidf("ageing data out early needs a memory budget; set one")
	case s.MemoryBudget > 0 && s.MemoryBudget < int64(max(s.Shards, 1))*leastBudgetPerShard:
		return fault.Invalidf("a memory budget of %d bytes is too small; give each shard at least 64 KiB", s.MemoryBudget)
	// A sender's bucket is forgotten when it has been silent for ten minutes.
	case rate != RateLimit{} && !(rate.PerSecond >= 1.0/600 && rate.PerSecond <= 1e6):
		return fault.Invalidf("a rate limit cannot be %g points a second; use from one in ten minutes to a million a second", rate.PerSecond)
	case len(s.Rollups) > maxTiers:
		return fault.Invalidf("a store has %d rollup tiers and the limit is %d; drop some", len(s.Rollups), maxTiers)
	}
	for i, r := range s.Rollups {
		step := timetext.FormatDuration(r.Step)
		switch {
		case r.Step <= 0 || r.Step%time.Second != 0:
			return fault.Invalidf("a rollup's step cannot be %s; use whole seconds, such as 1m or 1h", step)
		case r.Keep != 0 && r.Keep < r.Step:
			return fault.Invalidf("the %s rollup is kept for less than one bucket; write it as STEP:KEEP, such as 1m:30d", step)
		case i > 0 && (r.Step == s.Rollups[i-1].Step || r.Step%s.Rollups[i-1].Step != 0):
			return fault.Invalidf("rollups of %s and %s do not nest; make each step a multiple of the one below", timetext.FormatDuration(s.Rollups[i-1].Step), step)
		}
	}
	return nil
}

func (s Settings) describe() string {
	text := fmt.Sprintf("layout %s, duplicates %s, precision %s, %d shards", s.Layout, s.Duplicates, s.Precision, s.Shards)
	if s.Keyed {
		return "keyed, " + text
	}
	return text
}

// unit is the precision in microseconds.
func (p Precision) unit() int64 {
	if p == Milliseconds {
		return 1000
	}
	return 1
}

// round rounds a time down to the precision.
func (p Precision) round(t Time) int64 {
	if rest := t % 1000; rest != 0 && p == Milliseconds {
		t -= (rest + 1000) % 1000
	}
	return int64(t)
}
