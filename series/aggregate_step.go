package series

import (
	"fmt"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

// roundSteps are those that read well on an axis.
var roundSteps = func() (steps []time.Duration) {
	for text := range strings.FieldsSeq("1ms 2ms 5ms 10ms 20ms 50ms 100ms 200ms 500ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 7d 14d 30d 90d 365d") {
		step, _ := timetext.ParseDuration(text)
		steps = append(steps, step)
	}
	return steps
}()

// stepChoice is what a step that Redoubt picks must meet.
type stepChoice struct {
	// buckets is the most that a series may have.
	buckets int
	// The step is a multiple of tier, if that is not zero.
	tier time.Duration
	// Days and years follow the calendar of zone, unless fixed is set.
	zone  *time.Location
	fixed bool
}

// stepFor returns the shortest round step for span that the coarsest tier within it serves.
// It is empty if only one bucket will do.
func (c stepChoice) stepFor(span point.Span, tiers []Rollup) Step {
	var unit time.Duration
	for _, width := range roundSteps {
		unit = max(c.tier, time.Millisecond)
		for _, tier := range tiers {
			if tier.Step <= width && tier.Step%unit == 0 {
				unit = tier.Step
			}
		}
		step := c.spell(roundUp(width, unit))
		if grid, err := bucket.ParseStep(string(step), c.zone); err == nil && grid.Count(span) <= int64(c.buckets) {
			return step
		}
	}
	const year, mostYears, mostFixedYears = 365 * 24 * time.Hour, 9999, 200
	years := (span.To-span.From)/year.Microseconds()/int64(max(c.buckets-1, 1)) + 1
	switch {
	case c.buckets > 1 && !c.fixed && years <= mostYears:
		return Step(fmt.Sprintf("%dy", years))
	case c.buckets > 1 && c.fixed && years <= mostFixedYears:
		return c.spell(roundUp(time.Duration(years)*year, unit))
	}
	return ""
}

// spell writes whole days in hours if they are not to follow the calendar.
func (c stepChoice) spell(width time.Duration) Step {
	if c.fixed && width%time.Hour == 0 {
		return Step(fmt.Sprintf("%dh", width/time.Hour))
	}
	return Step(timetext.FormatDuration(width))
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }
