package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

type point struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
	Time   time.Time         `json:"time"`
	Value  float64           `json:"value"`
}

// noon is 17:30 in the tabs' zone.
var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// serveLab has two hours of minutes, whose values count them. Room A lacks the 50th to the 69th.
func serveLab(t *testing.T) *site {
	s := serve(t)
	s.call("PUT /v1/series/lab", `{"rollups":["15m:forever"]}`, 200)
	points := []point{{"=cmd|" + markup, nil, noon, 9007199254740994}}
	for minute := range 120 {
		at := noon.Add(time.Duration(minute) * time.Minute)
		points = append(points, point{"temp", map[string]string{"room": markup}, at, 200})
		if minute < 50 || minute >= 70 {
			points = append(points, point{"temp", map[string]string{"room": "A"}, at, float64(minute) + 0.25})
		}
	}
	for i := range 50 {
		points = append(points, point{"load", map[string]string{"host": fmt.Sprint("h", i), "rack": fmt.Sprint("r", i%2)}, noon, float64(i % 2)})
	}
	s.call("POST /v1/series/lab/write", jsonOf(points), 200)
	s.call("POST /v1/series/lab/flush", "", 200)
	return s
}

func TestSeries(t *testing.T) {
	s := serveLab(t)
	b := s.open(t, "400", "404")
	const roomA = "series?store=lab&q=temp%7Broom%3D%22A%22%7D&from=all"

	// It opens on the first name, and finds its old data.
	b.visit("series")
	b.see(".legend", "9007199254740994")
	b.see(".names", "=cmd|"+markup)
	b.click("#save-chart", "")
	if file := b.downloaded("lab-chart.csv"); !strings.HasPrefix(file, "series,time,value\n\"{\"\"=cmd|") || !strings.HasSuffix(file, ",9007199254740994\n") {
		t.Errorf("the chart's file is %q", file)
	}

	// Finding, by name and then by label.
	b.fill("#find", "TEM")
	b.count(".names a", 1)
	b.click(".names a", "temp")
	b.see(".legend", "room=A", "room="+markup)
	b.count("main img", 0)
	b.click(".facets .chip", markup)
	b.count("path.line", 1)
	b.see(".legend", "200")
	b.click(".chip.on", "room")
	b.count("path.line", 2)
	b.click(".legend button", "room=A")
	b.count("path.line", 1)
	b.click(".names a", "load")
	b.see(".note", "grouped by rack")
	b.see(".legend", "rack=r0", "rack=r1")

	// The line breaks at the gap and nowhere else, and hovering reads it.
	b.follow(roomA)
	b.until(`document.querySelector("path.line")?.getAttribute("d").split("M").length === 3`)
	b.see(".result-head", "From raw points", "times in Asia/")
	x, y := b.point("#chart", "", 0.999)
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	b.see(".readout", "2026-03-01 19:29:00", "119.25")

	// Dragging zooms, and Back undoes it.
	from, _ := b.point("#chart", "", 0.7)
	to, y := b.point("#chart", "", 0.9)
	b.do(chromedp.DragAndDropXY(from, y, to, y))
	b.until(`location.hash.includes("to=")`)
	if from, to := b.param("from"), b.param("to"); !strings.HasPrefix(from, "2026-03-01T13:2") || !strings.HasPrefix(to, "2026-03-01T13:4") {
		t.Errorf("dragging gave %s to %s", from, to)
	}
	b.back()
	b.until(`document.querySelector("#range").value === "all"`)
	b.see("#chart", "17:30") // The zoomed chart stays until this one has loaded.

	// So does the keyboard, which stays on the chart.
	b.focus("#chart")
	b.press(kb.Home + kb.ArrowRight)
	b.see(".readout", "17:31:00", "1.25")
	b.press(kb.ArrowRight+kb.ArrowRight, chromedp.KeyModifiers(chromedp.ModifierShift))
	b.press(kb.Enter)
	b.until(`document.querySelector("#to").value === "2026-03-01 17:33:00" && document.activeElement.id === "chart"`)
	b.click("#save-points", "")
	export := s.call("GET /v1/series/lab/export?from=2026-03-01T12:01:00Z&to=2026-03-01T12:03:00Z&selector="+url.QueryEscape(`temp{room="A"}`), "", 200)
	if file := b.downloaded("lab-points.csv"); file != export || strings.Count(file, "\n") != 4 {
		t.Errorf("the points' file is %q, and the export %q", file, export)
	}

	// Range, aggregation and step; and the URL alone gives the same view.
	b.fill("#from", "2026-03-01 17:30")
	b.fill("#to", "2026-03-01 17:59")
	b.press(kb.Enter)
	b.choose("#agg", "sum")
	b.choose("#step", "15m")
	b.see(".result-head", "From 15m rollups", "sum every 15m", "2026-03-01 17:30:00 to 2026-03-01 18:00:00")
	b.visit(evaluate[string](b, "location.hash.slice(2)"))
	b.see(".legend", "108.75", "333.75")

	b.click(".tabs a", "PromQL")
	b.until(`document.querySelector("#q").ariaLabel === "PromQL"`)
	b.fill("#q", "max(temp) + 1")
	b.press(kb.Enter)
	b.see(".legend", "max(temp) + 1", "201")

	for fragment, want := range map[string]string{
		"series?store=lab&q=temp&from=now-1h": "Nothing in this range",
		"series?store=lab&q=absent":           "No series matches",
		"series?store=absent":                 "no such store",
	} {
		b.follow(fragment)
		b.see("main", want)
	}
}

func TestPromQLNamesItsTier(t *testing.T) {
	s := serveLab(t)
	s.call("PATCH /v1/series/lab?force=true", `{"retention":"1d"}`, 200)
	s.call("POST /v1/series/lab/sweep", "", 200)
	b := s.open(t)
	b.visit("series?store=lab&mode=promql&from=all&step=15m&q=" + url.QueryEscape("max_over_time(temp[15m])"))
	b.see(".result-head", "From 15m rollups")
}

func TestChartArithmetic(t *testing.T) {
	b := serve(t).open(t)
	b.visit("nowhere")
	b.see("main", "no such page")
	const labels, runs = `.map(tick => tick.label).join(" ")`, `.map(run => run.length).join(" ")`
	for expression, want := range map[string]string{
		"valueTicks(20.1, 29.9, false)" + labels:                                                     "20 22 24 26 28 30",
		"valueTicks(0, 0, false)" + labels:                                                           "0 0.2 0.4 0.6 0.8 1.0",
		"valueTicks(-15e3, 42e3, false)" + labels:                                                    "-20k 0 20k 40k 60k",
		"valueTicks(1e9, 1e9 + 2, false).at(-1).label":                                               "1,000,000,002",
		"valueTicks(0, 3 << 20, true)" + labels:                                                      "0 1 MiB 2 MiB 3 MiB",
		"String(valueTicks(-Number.MAX_VALUE, Number.MAX_VALUE, false).every(t => isFinite(t.at)))":  "true",
		`timeTicks(Date.parse("2026-03-01T20:10"), Date.parse("2026-03-02T07:00"), 4)` + labels:      "21:00 Mar 2 03:00 06:00",
		`timeTicks(Date.parse("2025-08-10"), Date.parse("2026-05-01"), 4)` + labels:                  "Oct 2026 Apr",
		"runsOf({times: [0, 10, 20, 30, 50, 60], values: [1, 1, 1, 1, 1, 1]}, 10)" + runs:            "4 2",
		"runsOf({times: [0, 10, 30, 40, 60, 70], values: [1, 1, 1, 1, 1, 1]}, 10)" + runs:            "6",
		"runsOf({times: [0, 10, 20, 30, 40], values: [1, NaN, 1, Infinity, 1]}, 10)" + runs:          "1 1 1",
		"(all => all.map(distinct(all)).join(' '))([1234567.89, 1234568.12, 1 / 3, NaN, -Infinity])": "1,234,567.89 1,234,568.12 0.333333 NaN -Inf",
		"(all => all.map(distinct(all)).join(' '))([20.0000001, 20.0000002])":                        "20.0000001 20.0000002",
		"(all => all.map(distinct(all)).join(' '))([0.1 + 0.2, 0.3, 2 / 3, 0])":                      "0.3 0.3 0.666667 0",
	} {
		const load = `Promise.all([import("./console/chart/axes.js"), import("./console/chart/line.js"), import("./console/format.js")])
			.then(([{valueTicks, timeTicks}, {runsOf}, {distinct}]) => `
		if got := evaluate[string](b, load+expression+")"); got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
}
