package timetext

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestParse(t *testing.T) {
	now, berlin := time.Date(2024, 3, 13, 12, 0, 0, 0, time.UTC), zoneNamed(t, "Europe/Berlin")
	for want, spellings := range map[string][]string{
		"2024-03-13T12:00:00Z": {
			"now", " NOW ", "2024-03-13T12:00:00Z", "2024-03-13t12:00:00z", "2024-03-13T17:30:00+05:30", "2024-03-13 07:00-0500",
			"2024-03-13 13:00", "2024/3/13 1:00 PM", "13.03.2024 13:00:00", "3/13/24 13:00", "13-Mar-24 13:00", "20240313T130000", "20240313 130000000", "13.3.2024 13.00",
			"Wed, 13 Mar 2024 12:00:00 GMT", "Wed Mar 13 13:00:00 CET 2024", "13/Mar/2024:14:00:00 +0200", "March 13th, 2024 at 1:00pm",
			"2024-03-13 07:00:00 -0500 EST", "Wed Mar 13 2024 13:00:00 GMT+0100 (Central European Standard Time)", "2024年3月13日 13:00",
			"1710331200", "1710331200000", "1710331200000000", "1710331200000000000", "1.7103312E+09",
		},
		"2024-03-12T23:00:00Z":           {"2024-03-13", "2024-03-12 24:00", "Mar 13 2024 12:00 AM"},
		"2024-03-02T23:00:00Z":           {"03/03/2024"},
		"2024-03-13T11:00:00Z":           {"now-1h", "now - 60m"},
		"2024-03-15T12:00:00Z":           {"now+2d", "now 2d"},
		"2024-03-06T12:00:00Z":           {"now-1w"},
		"2023-09-13T11:00:00Z":           {"now-6mo", "NOW-6MO"},
		"2023-01-12T12:00:00Z":           {"now-1y2mo1d"},
		"2025-03-13T12:00:00Z":           {"now+1y", "now+12mo"},
		"2024-03-13T12:00:00.123456789Z": {"1710331200.123456789", "1710331200123.456789", "2024-03-13 13:00:00,123456789"},
		"1969-12-31T23:59:58.5Z":         {"-1.5"},
		"2027-01-27T00:26:40Z":           {"1801009600"},
		"2027-01-27T00:53:20Z":           {"1801011200"},
		"2024-10-27T01:30:00Z":           {"2024-10-27 02:30 CET"},
		"0001-01-01T00:00:00Z":           {"0001-01-01T00:00:00Z"},
	} {
		for _, text := range spellings {
			if got, err := Parse(text, now, berlin); err != nil || Format(got.UTC()) != want {
				t.Errorf("Parse(%q) = %s, %v; want %s", text, Format(got.UTC()), err, want)
			}
		}
	}

	for cause, texts := range map[string][]string{
		"day and month are ambiguous": {"02/03/2024", "02.03.2024"},
		"not a known spelling":        {"", "nowhere", "24-03-13", "10:00", "-2024-03-13", "2024-03-13 13:00 01:00", "2024-03-13 13:00 PM", "2024-03-13 10:30.5"},
		"no such day":                 {"2023-02-29", "2024-03-13 25:00"},
		"skip that time":              {"2024-03-31 02:30"},
		"happens twice":               {"2024-10-27 02:30"},
		"PST is not in use":           {"2024-03-13 10:00 PST"},
		"a date or a Unix epoch":      {"20240313", "20240313120000"},
		"outside the years":           {"0000-06-01", "-99999999999"},
		"not a duration":              {"now-1q", "now-", "now-1.2.3mo"},
		"minutes or months":           {"now-6M", "NOW - 6 M", "now-1y6M"},
	} {
		for _, text := range texts {
			if _, err := Parse(text, now, berlin); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), cause) {
				t.Errorf("Parse(%q) gave the error %v; want %q", text, err, cause)
			}
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1.5d": 36 * time.Hour, "1w1h": 169 * time.Hour, "0": 0, "1500ns": 1500, "6m": 6 * time.Minute,
		"6mo": 186 * day, "1y": 366 * day, "1.5y": 549 * day, "1y1mo1m1ms": 397*day + time.Minute + time.Millisecond, "-1mo": -31 * day, "291y": 291 * Year,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
		if back, err := ParseDuration(FormatDuration(want)); back != want || err != nil {
			t.Errorf("%v is written as %s, which reads as %v, %v", want, FormatDuration(want), back, err)
		}
	}
	for _, text := range []string{"", "5", "6M", "mo", "1mon", "1yr", "292y", "99999999w"} {
		if _, err := ParseDuration(text); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("ParseDuration(%q) gave the error %v", text, err)
		}
	}
	if _, err := ParseWidth("1mo"); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("a width of a month gave the error %v", err)
	}
}

func TestADurationReachesAsFarBackAsTheCalendar(t *testing.T) {
	for now := time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC); now.Year() < 2026; now = now.Add(day) {
		for _, text := range []string{"1mo", "2mo", "6mo", "12mo", "1y", "5y"} {
			kept, _ := ParseDuration(text)
			if from, err := Parse("now-"+text, now, nil); err != nil || from.Before(now.Add(-kept)) || from.Day() > now.Day() {
				t.Fatalf("on %s, now-%s is %s, %v; a retention of %[2]s starts at %[5]s", now, text, from, err, now.Add(-kept))
			}
		}
	}
	if got, _ := Parse("now-1mo", time.Date(2024, 3, 31, 9, 0, 0, 0, time.UTC), nil); Format(got) != "2024-02-29T09:00:00Z" {
		t.Errorf("a month before March 31 is %s", got)
	}
}

func TestFormatKeepsTheInstant(t *testing.T) {
	berlin := zoneNamed(t, "Europe/Berlin")
	for want, at := range map[string]time.Time{
		"2024-07-01T12:00:00.25+02:00": time.Date(2024, 7, 1, 12, 0, 0, 250e6, berlin),
		"1880-01-01T11:06:32Z":         time.Date(1880, 1, 1, 12, 0, 0, 0, berlin),
	} {
		if got := Format(at); got != want {
			t.Errorf("Format = %s; want %s", got, want)
		}
	}
}

func TestColumnReadsItsLastCell(t *testing.T) {
	for _, c := range []struct{ format, zone, cells, want string }{
		{"", "UTC", "13/03/2024|02/03/2024", "2024-03-02T00:00:00Z"},
		{"", "UTC", "03/13/2024|02/03/2024", "2024-02-03T00:00:00Z"},
		{"", "UTC", "13/03/2024|03/14/2024", "swapped"},
		{"", "UTC", "31/02/2024|02/03/2024", "ambiguous"},
		{"mdy", "UTC", "02/03/69", "1969-02-03T00:00:00Z"},
		{"dmy", "UTC", "02/03/68", "2068-03-02T00:00:00Z"},
		{"", "UTC", "20240313", "2024-03-13T00:00:00Z"},
		{"", "UTC", "2024031310", "could be YYYYMMDDHH"},
		{"", "UTC", "1801011260|1801011200", "2027-01-27T00:53:20Z"},
		{"", "UTC", "1700000000|1700000000000", "earlier times are in seconds"},
		{"", "UTC", "2024-03-13|5", "a number among dates"},
		{"ms", "UTC", "-1500", "1969-12-31T23:59:58.5Z"},
		{"s", "UTC", "1700000000000", "outside the years"},
		{"excel", "Europe/Berlin", "45364.4166666667", "2024-03-13T09:00:00Z"},
		{"%d.%m.%Y %Hh%M", "Europe/Berlin", "02.03.2024 10h30", "2024-03-02T09:30:00Z"},
		{"%d.%m.%Y", "UTC", "30.02.2024", "does not fit"},
		{"%F %R %z", "Europe/Berlin", "2024-03-02 10:30 +0000", "2024-03-02T10:30:00Z"},
		{"%F %R %Z", "America/New_York", "2024-03-02 10:30 EST", "2024-03-02T15:30:00Z"},
		{"2006-01-02 15:04 MST", "UTC", "2024-03-02 10:30 EST", "--tz"},
		{"02/01/2006 15:04", "Europe/Berlin", "31/03/2024 02:30", "skip that time"},
		{"", "America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z"},
	} {
		column, err := NewColumn(c.format, zoneNamed(t, c.zone))
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for cell := range strings.SplitSeq(c.cells, "|") {
			if reading, err := column.Parse(cell); err != nil {
				got = err.Error()
			} else {
				got = Format(reading.Time.UTC())
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q as %q: got %q, want %q", c.cells, c.format, got, c.want)
		}
	}
}

func TestLayoutNeedsAYear(t *testing.T) {
	for _, format := range []string{"%H:%M", "DD/MM/YYYY"} {
		if _, err := NewColumn(format, nil); !errors.Is(err, fault.ErrInvalid) {
			t.Errorf("NewColumn(%q) gave the error %v", format, err)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	for _, text := range []string{"0s", "14d", "36h", "90m", "61s", "1500ms", "-2h", "1.5ms", "7µs"} {
		if d, err := ParseDuration(text); err != nil || FormatDuration(d) != text {
			t.Errorf("%s came back as %s, %v", text, FormatDuration(d), err)
		}
	}
}
