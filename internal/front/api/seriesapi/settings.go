package seriesapi

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/series"
)

// Settings is [series.Settings] as people read them. A limit that is not set is
// left out. Its JSON is also that of the [Changes] that would make such a store.
type Settings struct {
	Layout       series.Layout     `json:"layout"`
	Duplicates   series.Duplicates `json:"duplicates"`
	Precision    series.Precision  `json:"precision"`
	Shards       int               `json:"shards"`
	Keyed        bool              `json:"keyed,omitempty"`
	Retention    string            `json:"retention,omitempty" example:"30d"`
	KeepLast     int               `json:"keep_last,omitempty"`
	Rollups      []string          `json:"rollups,omitempty" doc:"Each tier as STEP:KEEP, finest first"`
	ColdAfter    string            `json:"cold_after,omitempty"`
	MaxAhead     string            `json:"max_ahead" doc:"A duration, or off"`
	MaxAge       string            `json:"max_age,omitempty"`
	RateLimit    string            `json:"rate_limit,omitempty" example:"10/s"`
	RateBurst    int               `json:"rate_burst,omitempty"`
	RateLabel    string            `json:"rate_label,omitempty"`
	MaxSeries    int               `json:"max_series,omitempty"`
	PointBudget  int               `json:"point_budget"`
	MemoryBudget int64             `json:"memory_budget,omitempty" doc:"In bytes"`
	AgeOut       bool              `json:"age_out,omitempty"`
}

func settingsOf(s series.Settings) Settings {
	out := Settings{
		Layout: s.Layout, Duplicates: s.Duplicates, Precision: s.Precision, Shards: s.Shards, Keyed: s.Keyed,
		Retention: formatLimit(s.Retention, ""), KeepLast: s.KeepLast, ColdAfter: formatLimit(s.ColdAfter, ""),
		MaxAhead: formatLimit(s.MaxAhead, "off"), MaxAge: formatLimit(s.MaxAge, ""),
		RateLimit: formatRate(s.RateLimit.PerSecond), RateBurst: s.RateLimit.Burst, RateLabel: s.RateLimit.Label,
		MaxSeries: s.MaxSeries, PointBudget: s.PointBudget, MemoryBudget: s.MemoryBudget, AgeOut: s.AgeOut,
	}
	for _, tier := range s.Rollups {
		out.Rollups = append(out.Rollups, timetext.FormatDuration(tier.Step)+":"+formatLimit(tier.Keep, "forever"))
	}
	return out
}

func formatLimit(d time.Duration, unset string) string {
	if d <= 0 {
		return unset
	}
	return timetext.FormatDuration(d)
}

// formatRate picks the shortest unit in which the rate is a whole number.
func formatRate(perSecond float64) string {
	if perSecond == 0 {
		return ""
	}
	for _, unit := range []struct {
		name    string
		seconds float64
	}{{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}} {
		if count := math.Round(perSecond * unit.seconds); count/unit.seconds == perSecond {
			return fmt.Sprintf("%.0f/%s", count, unit.name)
		}
	}
	return strconv.FormatFloat(perSecond, 'f', -1, 64) + "/s"
}
