package seriesapi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Changes are settings as people write them. One that is left out stays as it is
// or, in a new store, takes its default. "off" or null clears one.
type Changes struct {
	Layout       series.Layout     `json:"layout,omitempty" value:"name" doc:"How points lie in Redis: packed (default), zset, hash, stream, string or module; fixed at creation"`
	Duplicates   series.Duplicates `json:"duplicates,omitempty" value:"policy" doc:"What to keep of points at one time: last (default), first, min, max, sum or keep; fixed at creation"`
	Precision    series.Precision  `json:"precision,omitempty" value:"unit" doc:"The unit to which times are rounded down: ms (default) or us; fixed at creation"`
	Shards       int               `json:"shards,omitempty" doc:"The Cluster slots to spread over, 1 to 1024 (default: by the number of primaries); fixed at creation"`
	Keyed        bool              `json:"keyed,omitempty" doc:"Make each series a key, for the TS commands of RedisTimeSeries; fixed at creation"`
	Retention    api.Scalar        `json:"retention,omitempty" value:"age" doc:"Remove points at this age, such as 30d or 6mo"`
	KeepLast     api.Scalar        `json:"keep_last,omitempty" value:"N" doc:"Keep only about this many of each series' last points"`
	Rollups      []string          `json:"rollups,omitempty" flag:"rollup" value:"STEP:KEEP" doc:"Tiers of summaries to add or change, such as 1m:30d or 1h:forever; 1m:off removes one, and off all"`
	ColdAfter    api.Scalar        `json:"cold_after,omitempty" value:"age" doc:"Move points to the object store at this age"`
	MaxAhead     api.Scalar        `json:"max_ahead,omitempty" value:"duration" doc:"Refuse points that are further in the future than this (5m in a new store)"`
	MaxAge       api.Scalar        `json:"max_age,omitempty" value:"age" doc:"Refuse points that arrive older than this"`
	RateLimit    api.Scalar        `json:"rate_limit,omitempty" value:"rate" doc:"Refuse a series' points past this rate, such as 10/s or 60/m"`
	RateBurst    api.Scalar        `json:"rate_burst,omitempty" value:"N" doc:"Let this many points past the rate limit at once (at first, a minute's worth)"`
	RateLabel    api.Scalar        `json:"rate_label,omitempty" value:"label" doc:"Limit the rate for each value of this label, instead of each series"`
	MaxSeries    api.Scalar        `json:"max_series,omitempty" value:"N" doc:"Refuse points that would make more series than this"`
	PointBudget  api.Scalar        `json:"point_budget,omitempty" value:"N" doc:"Refuse queries whose answer has more points or buckets than this (at most 5000000)"`
	MemoryBudget api.Scalar        `json:"memory_budget,omitempty" value:"size" doc:"Refuse writes when the store nears this size in Redis: bytes, or such as 64MB"`
	AgeOut       *bool             `json:"age_out,omitempty" doc:"Near the memory budget, let the oldest points leave instead; false ends that"`
}

// apply returns s with the changes made. The store checks that they fit together.
func (c Changes) apply(s series.Settings) (series.Settings, error) {
	s.Layout, s.Duplicates = cmp.Or(c.Layout, s.Layout), cmp.Or(c.Duplicates, s.Duplicates)
	s.Precision, s.Shards, s.Keyed = cmp.Or(c.Precision, s.Precision), cmp.Or(c.Shards, s.Shards), c.Keyed || s.Keyed
	err := cmp.Or(
		change(&s.Retention, "retention", c.Retention, timetext.ParseDuration),
		change(&s.KeepLast, "keep-last", c.KeepLast, parseCount),
		change(&s.ColdAfter, "cold-after", c.ColdAfter, timetext.ParseDuration),
		change(&s.MaxAhead, "max-ahead", c.MaxAhead, parseLead),
		change(&s.MaxAge, "max-age", c.MaxAge, timetext.ParseDuration),
		change(&s.RateLimit.PerSecond, "rate-limit", c.RateLimit, parseRate),
		change(&s.RateLimit.Burst, "rate-burst", c.RateBurst, parseCount),
		change(&s.RateLimit.Label, "rate-label", c.RateLabel, func(name string) (string, error) { return name, nil }),
		change(&s.MaxSeries, "max-series", c.MaxSeries, parseCount),
		change(&s.PointBudget, "point-budget", c.PointBudget, parseCount),
		change(&s.MemoryBudget, "memory-budget", c.MemoryBudget, parseSize),
	)
	if err != nil {
		return s, err
	}
	if isOff(c.MaxAhead) {
		s.MaxAhead = -1 // Zero would bring back the default.
	}
	// A limit that is cleared takes with it what only qualifies it.
	if c.RateLimit != "" && s.RateLimit.PerSecond == 0 {
		s.RateLimit = series.RateLimit{}
	}
	s.AgeOut = s.AgeOut && s.MemoryBudget != 0
	if c.AgeOut != nil {
		s.AgeOut = *c.AgeOut
	}
	if s.RateLimit.PerSecond == 0 && s.RateLimit != (series.RateLimit{}) {
		return s, fault.Invalidf("rate-burst and rate-label qualify a rate limit; give rate-limit too, such as 10/s")
	}
	for _, tier := range c.Rollups {
		if s.Rollups, err = changeTier(s.Rollups, tier); err != nil {
			return s, fmt.Errorf("rollup %.40q: %w", tier, err)
		}
	}
	return s, nil
}

func isOff(text api.Scalar) bool {
	return text == "off" || text == "none" || text == "forever" || text == "null"
}

func change[T any](setting *T, name string, text api.Scalar, parse func(string) (T, error)) (err error) {
	if isOff(text) {
		*setting = *new(T)
	} else if text != "" {
		if *setting, err = parse(string(text)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// changeTier adds, changes or removes the tier that text names, in a copy of tiers.
func changeTier(tiers []series.Rollup, text string) ([]series.Rollup, error) {
	if text == "off" {
		return nil, nil
	}
	stepText, keepText, ok := strings.Cut(text, ":")
	if !ok {
		return nil, fault.Invalidf("write it as STEP:KEEP, such as 1m:30d or 1h:forever")
	}
	step, err := timetext.ParseWidth(stepText)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(tiers), func(tier series.Rollup) bool { return tier.Step == step })
	switch {
	case keepText == "forever":
		return append(others, series.Rollup{Step: step}), nil
	case keepText == "off" && len(others) == len(tiers):
		return nil, fault.Invalidf("the store has no such tier to remove; its info lists those it has")
	case keepText == "off":
		return others, nil
	}
	keep, err := timetext.ParseDuration(keepText)
	if err == nil && keep == 0 {
		return nil, fault.Invalidf("a tier cannot be kept for no time; write forever, or off to remove it")
	}
	return append(others, series.Rollup{Step: step, Keep: keep}), err
}

// parseLead refuses the values to which [series.Settings.MaxAhead] gives other meanings.
func parseLead(text string) (time.Duration, error) {
	lead, err := timetext.ParseDuration(text)
	if err == nil && lead <= 0 {
		return 0, fault.Invalidf("clocks differ, so it must be above zero; use a duration such as 5m, or off")
	}
	return lead, err
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fault.Invalidf("%.40q is not a count; use a whole number, or off", text)
	}
	return n, nil
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, fault.Invalidf("%.40q is not a size such as 64MB or 2GiB", text)
	}
	return int64(size), nil
}

// parseRate reads 10/s or 1/5m as points a second.
func parseRate(text string) (float64, error) {
	countText, periodText, _ := strings.Cut(text, "/")
	count, countErr := strconv.ParseFloat(countText, 64)
	period, err := timetext.ParseDuration(periodText)
	if err != nil {
		period, err = timetext.ParseDuration("1" + periodText)
	}
	if countErr != nil || err != nil || count <= 0 || period <= 0 {
		return 0, fault.Invalidf("%.40q is not a rate such as 10/s, 60/m or 1/5m", text)
	}
	return count / period.Seconds(), nil
}
