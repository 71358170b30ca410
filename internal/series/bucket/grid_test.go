package bucket

import (
	"errors"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
)

func grid(t *testing.T, step, zone string) Grid {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	g, err := ParseStep(step, location)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func micros(t *testing.T, text string) int64 {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at.UnixMicro()
}

func TestBuckets(t *testing.T) {
	for _, c := range []struct {
		name, step, zone, start string
		hours                   float64
	}{
		{"clocks go forward", "1d", "Europe/Berlin", "2026-03-29T00:00:00+01:00", 23},
		{"clocks go back", "1d", "Europe/Berlin", "2026-10-25T00:00:00+02:00", 25},
		{"midnight skipped", "1d", "America/Sao_Paulo", "2018-11-04T01:00:00-02:00", 23},
		{"midnight skipped in the east", "1d", "Asia/Beirut", "2024-03-31T01:00:00+03:00", 23},
		{"midnight repeated", "1d", "America/Havana", "2024-11-03T00:00:00-04:00", 25},
		{"yesterday returns", "1d", "America/St_Johns", "2006-10-29T00:00:00-02:30", 25},
		{"before a skipped day", "1d", "Pacific/Apia", "2011-12-29T00:00:00-10:00", 24},
		{"after a skipped day", "1d", "Pacific/Apia", "2011-12-31T00:00:00+14:00", 24},
		{"hours ignore the zone", "24h", "Europe/Berlin", "2026-03-29T00:00:00Z", 24},
		{"a week from Monday", "1w", "Europe/Berlin", "2026-03-23T00:00:00+01:00", 7*24 - 1},
		{"a leap month", "1mo", "Asia/Kolkata", "2024-02-01T00:00:00+05:30", 29 * 24},
		{"a quarter", "3mo", "UTC", "2026-04-01T00:00:00Z", 91 * 24},
		{"fixed, before 1970", "90m", "UTC", "1969-12-31T22:30:00Z", 1.5},
		{"a week across 1970", "1w", "UTC", "1969-12-29T00:00:00Z", 7 * 24},
		{"a year before 1970", "1y", "UTC", "1968-01-01T00:00:00Z", 366 * 24},
		{"the first year", "1y", "UTC", "0001-01-01T00:00:00Z", 365 * 24},
		{"the last day", "1d", "Europe/Berlin", "9999-12-31T00:00:00+01:00", 24},
	} {
		g, start := grid(t, c.step, c.zone), micros(t, c.start)
		want := point.Span{From: start, To: start + int64(c.hours*3600e6) - 1}
		for _, at := range []int64{want.From, want.From + 600e6, want.To} {
			if got := g.Bucket(at); got != want {
				t.Errorf("%s: %s is in %s to %s", c.name, point.FormatTime(at), point.FormatTime(got.From), point.FormatTime(got.To))
			}
		}
	}
}

func TestBucketsTileTimeAroundEveryClockChange(t *testing.T) {
	const day = secondsPerDay * 1e6
	for _, zone := range []string{
		"Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Atlantic/Azores", "Africa/Cairo", "Africa/Monrovia",
		"America/Havana", "America/St_Johns", "America/Toronto", "America/Juneau", "America/Santiago",
		"Asia/Pyongyang", "Asia/Singapore", "Asia/Manila", "Asia/Tehran", "Asia/Amman", "Asia/Kathmandu",
		"Australia/Lord_Howe", "Antarctica/Casey", "Pacific/Apia", "Pacific/Kwajalein", "Pacific/Kiritimati",
	} {
		for _, step := range []string{"1d", "1w", "1mo"} {
			g := grid(t, step, zone)
			date := func(at int64) int64 { return dayOf(time.UnixMicro(at).In(g.zone)) }
			for change := time.Date(1800, 1, 1, 0, 0, 0, 0, g.zone); change.Year() < 2027; {
				_, change = change.ZoneBounds()
				if change.IsZero() {
					break
				}
				for at := change.UnixMicro() - 2*day; at < change.UnixMicro()+2*day; {
					b := g.Bucket(at)
					if !b.Has(at) || g.Bucket(b.From) != b || g.Bucket(b.To) != b || date(b.From-1) >= date(b.From) {
						t.Fatalf("%s in %s near %v: %s is in %s to %s", step, zone, change, point.FormatTime(at), point.FormatTime(b.From), point.FormatTime(b.To))
					}
					at = b.To + 1
				}
				change = change.Add(24 * time.Hour)
			}
		}
	}
}

func TestWiden(t *testing.T) {
	if got := grid(t, "10us", "UTC").Widen(point.Span{From: -1, To: 10}); got != (point.Span{From: -10, To: 19}) {
		t.Errorf("got %v", got)
	}
}

func TestBadStepsAreRefused(t *testing.T) {
	for _, step := range []string{"", "5", "0s", "0d", "-1h", "1ns", "1.5mo", "daily", "99999999999h"} {
		if _, err := ParseStep(step, time.UTC); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("%q: %v", step, err)
		}
	}
}

func TestNests(t *testing.T) {
	for _, c := range []struct {
		step, zone, from, to string
		tier                 time.Duration
		want                 bool
	}{
		{"1h", "Asia/Kathmandu", "2026", "2027", time.Hour, true},
		{"90m", "UTC", "2026", "2027", time.Hour, false},
		{"1d", "Asia/Kathmandu", "2026", "2027", time.Hour, false},
		{"1d", "Asia/Kathmandu", "2026", "2027", 15 * time.Minute, true},
		{"1d", "Asia/Kathmandu", "1980", "1985", 30 * time.Minute, true}, // +05:30 until 1986.
		{"1d", "Asia/Kathmandu", "1980", "1990", 30 * time.Minute, false},
		{"1mo", "Europe/Berlin", "2020", "2060", time.Hour, true},
		{"1d", "Europe/Berlin", "2026", "2027", 2 * time.Hour, false},
		{"1d", "Europe/Berlin", "1890", "2027", time.Minute, false}, // Local mean time.
		{"1w", "UTC", "2026", "2027", 24 * time.Hour, true},
		{"1w", "UTC", "2026", "2027", 7 * 24 * time.Hour, false}, // Those weeks start on Thursday.
		{"7d", "UTC", "2026", "2027", 7 * 24 * time.Hour, true},
		{"1y", "Europe/London", "2020", "2030", 24 * time.Hour, true}, // No edge is in summer.
		{"1mo", "Europe/London", "2020", "2030", 24 * time.Hour, false},
		{"10y", "Europe/Berlin", "2021", "2029", 24 * time.Hour, true}, // There is no edge at all.
	} {
		span := point.Span{From: micros(t, c.from+"-01-01T00:00:00Z"), To: micros(t, c.to+"-01-01T00:00:00Z")}
		if got := grid(t, c.step, c.zone).Nests(c.tier.Microseconds(), span); got != c.want {
			t.Errorf("%v in %s of %s, from %s to %s: got %t", c.tier, c.step, c.zone, c.from, c.to, got)
		}
	}
}
