package seriesapi

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Scope picks series and times.
type Scope struct {
	Selector string `query:"selector" flag:"-" doc:"A Prometheus selector; {} is every series" example:"temp{room=\"A1\"}"`
	From     string `query:"from" value:"time" doc:"The first time, included: RFC 3339, a date, a Unix epoch or now-1h" example:"now-1h"`
	To       string `query:"to" value:"time" doc:"The last time, included; with from, the default is now"`
	All      bool   `query:"all" doc:"All times, instead of from and to"`
	api.TimeZone
}

// scope is a parsed Scope.
type scope struct {
	selector series.Selector
	span     series.Span
	zone     *time.Location
}

// bounds is how much of its range a request must spell out.
type bounds int

const (
	boundsOptional bounds = iota
	startRequired
	bothRequired
)

func (sc Scope) parse(now time.Time, need bounds) (parsed scope, err error) {
	if parsed.selector, err = series.ParseSelector(cmp.Or(sc.Selector, "{}")); err != nil {
		return parsed, fault.In("selector", err)
	}
	if parsed.zone, err = api.ParseZone(sc.TZ); err != nil {
		return parsed, err
	}
	parsed.span = series.AllTime()
	switch {
	case sc.All && (sc.From != "" || sc.To != ""):
		return parsed, fault.Invalidf("--all means all times, so it cannot go with --from or --to; leave one out")
	case sc.All:
		return parsed, nil
	case need == bothRequired && (sc.From == "" || sc.To == ""):
		return parsed, fault.Invalidf("the range needs both ends: give --from and --to, or --all for all times")
	case need == startRequired && sc.From == "":
		return parsed, fault.Invalidf("the range needs a start: give --from a time such as now-1h, or --all for all times")
	}
	if sc.From != "" {
		sc.To = cmp.Or(sc.To, "now")
	}
	parsed.span, err = parseSpan("--from", sc.From, "--to", sc.To, now, parsed.zone)
	return parsed, err
}

// parseSpan reads the values of two flags. An end that is empty stays open.
func parseSpan(fromFlag, from, toFlag, to string, now time.Time, zone *time.Location) (span series.Span, err error) {
	span = series.AllTime()
	if from != "" {
		span.From, err = parseTime(fromFlag, from, now, zone)
	}
	if to != "" && err == nil {
		span.To, err = parseTime(toFlag, to, now, zone)
	}
	return span, err
}

// lostPlus finds an offset whose plus a URL has turned into a space.
var lostPlus = regexp.MustCompile(`(T[\d:.]+) (\d\d:\d\d)$`)

func parseTime(field, text string, now time.Time, zone *time.Location) (series.Time, error) {
	t, err := timetext.Parse(lostPlus.ReplaceAllString(text, "$1+$2"), now, zone)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", field, err)
	}
	return series.At(t), nil
}
