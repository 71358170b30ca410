package console_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
)

// hourly returns readings of 20, taken at 17 minutes past each hour from a time on.
func hourly(name string, from time.Time, hours int) (points []point) {
	for i := range hours {
		points = append(points, point{name, nil, from.Truncate(time.Hour).Add(time.Duration(i)*time.Hour + 17*time.Minute), 20})
	}
	return points
}

func TestAMonthOfDailyRollups(t *testing.T) {
	s := serve(t)
	s.call("PUT /v1/series/lab", `{"retention":"2d","rollups":["1d:forever"]}`, 200)
	s.call("POST /v1/series/lab/write", jsonOf(hourly("temp", time.Now().Add(-35*24*time.Hour), 35*24)), 200)
	s.call("POST /v1/series/lab/sweep", "", 200)
	b := s.open(t, "400")
	const month = "series?store=lab&q=temp&from=now-30d"
	for _, zone := range []string{"America/Los_Angeles", "Asia/Kathmandu"} {
		b.inZone(zone)
		b.visit(month)
		b.see(".result-head", "From 1d rollups", "avg every 24h")
		b.see(".note", "start at midnight in UTC")
		b.choose("#step", "1w")
		b.see(".result-head", "From 1d rollups", "avg every 168h")
		b.follow(month + "&mode=promql")
		b.see(".legend", "temp", "20")
	}

	b.follow(month + "&step=1h")
	b.marks("#step", "only its 1d rollups remain")
	b.follow(month + "&agg=p95")
	b.marks("#agg", "need the points")

	// The points of the last days do not pass for the month.
	b.follow(month)
	b.click("#save-points", "")
	b.see(".note.warn", "would not cover this range")
	b.click("#save-partial", "")
	b.click("#save-chart", "")
	points, days := strings.Count(b.downloaded("lab-points-partial.csv"), "\n")-1, strings.Count(b.downloaded("lab-chart.csv"), "\n")-1
	if points < 47 || points > 4*24 || days < 30 {
		t.Errorf("the files have %d points and %d days", points, days)
	}
}

func TestPromQLOverSparseReadings(t *testing.T) {
	s := serve(t)
	points := hourly("temp", noon, 48)
	for minute := range 48 * 60 {
		// Each day has a pod of its own.
		at := noon.Add(time.Duration(minute) * time.Minute)
		points = append(points, point{"up", map[string]string{"pod": at.Add(-10 * time.Minute).Format(time.DateOnly)}, at, 1})
	}
	s.call("POST /v1/series/default/write", jsonOf(points), 200)
	b := s.open(t, "422")
	chart := func(expression string) string {
		return "series?mode=promql&from=all&step=1h&q=" + url.QueryEscape(expression)
	}

	b.visit(chart(`{__name__=~"temp|up"}`))
	b.see(".note", "each step looks back 1h")
	b.click("#save-chart", "")
	if readings := strings.Count(b.downloaded("default-chart.csv"), `"temp",`); readings != 48 {
		t.Errorf("the chart has %d of 48 readings", readings)
	}

	b.follow(chart("count(up)"))
	b.until(`document.querySelector(".legend tbody").innerText.trim().split(/\s+/).join() === "count(up),1,1,1"`)
	b.count(".note", 0)
	b.follow(chart("vector(7) * on() up"))
	b.see(".legend", "vector(7)")
	b.follow(chart("avg_over_time(temp[5m])"))
	b.see(".empty", "no value at steps of 1h", "can miss the readings")
}

func TestADateInToIncludesItsDay(t *testing.T) {
	s := serve(t)
	b := s.open(t)
	for _, c := range []struct{ zone, date, start, end string }{
		{"Europe/Berlin", "2026-03-29", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"},
		{"Europe/Berlin", "2025-10-26", "2025-10-25T22:00:00Z", "2025-10-26T23:00:00Z"},
		{"America/Santiago", "2025-09-07", "2025-09-07T04:00:00Z", "2025-09-08T03:00:00Z"}, // It has no midnight.
		{"America/Santiago", "2025-04-05", "2025-04-05T03:00:00Z", "2025-04-06T04:00:00Z"}, // Its last hour comes twice.
	} {
		start, _ := time.Parse(time.RFC3339, c.start)
		end, _ := time.Parse(time.RFC3339, c.end)
		s.call("PUT /v1/series/lab", `{"precision":"us"}`, 200)
		s.call("POST /v1/series/lab/write", jsonOf([]point{
			{"temp", nil, start.Add(-time.Microsecond), 1}, {"temp", nil, start, 2}, {"temp", nil, end.Add(-time.Microsecond), 3}, {"temp", nil, end, 4},
		}), 200)
		const wholeDay = `document.querySelector(".legend tbody")?.innerText.trim().split(/\s+/).join() === "temp,2,3,3"`
		b.inZone(c.zone)
		b.visit("series?store=lab&q=temp&agg=raw&from=" + c.date + "&to=" + c.date)
		b.until(wholeDay)
		// The form spells the times out, and reads them back as the same.
		for range 2 {
			b.click("#apply-range", "")
			b.until(`location.hash.includes("999Z") && ` + wholeDay)
			if from, to := b.param("from"), b.param("to"); from != c.start || to != end.Add(-time.Millisecond).Format(time.RFC3339Nano) {
				t.Errorf("%s in %s is %s to %s", c.date, c.zone, from, to)
			}
		}
	}
}

func TestTheFiguresOfAChart(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/series/default/write", jsonOf([]point{
		{"total", nil, noon, 1234567.89}, {"total", nil, noon.Add(time.Hour), 1234568}, {"total", nil, noon.Add(61 * time.Minute), 1234568.24},
	}), 200)
	b := s.open(t)
	b.visit("series?from=all&step=1h")
	b.see(".legend", "Lowest average", "Highest average", "1,234,567.89", "1,234,568.12")
	b.focus("#chart")
	b.press(kb.Home)
	b.see(".readout", "1,234,567.89")
	b.press(kb.End)
	b.see(".readout", "1,234,568.12")

	// The file has the points of the whole buckets that are drawn.
	b.follow("series?step=1h&from=2026-03-01T12:30:00Z&to=2026-03-01T13:00:00Z")
	b.click("#save-points", "")
	if file := b.downloaded("default-points.csv"); strings.Count(file, "total") != 3 {
		t.Errorf("the file is %q", file)
	}
}
