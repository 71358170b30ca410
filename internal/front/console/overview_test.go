package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestOverview(t *testing.T) {
	// An alert lasts for 20 rounds.
	s := serve(t, "--watch-every", "1s")
	b := s.open(t)
	b.visit("")
	b.see("#memory", "Nothing is stored")
	b.see("#alerts", "No open alerts")
	b.see("#risks li.bad", "If Redis crashes", "Everything")
	b.see("#findings summary .badge.bad", "critical")
	b.see("#risks", "This page skips")
	b.see("#rules", "No store that you may read has any")

	points := make([]point, 1000)
	for i := range points {
		points[i] = point{"temp", nil, noon.Add(time.Duration(i) * time.Second), 20}
	}
	s.call("POST /v1/series/default/write", jsonOf(points), 200)
	s.call("POST /v1/series/default/flush", "", 200)
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200)
	s.call("POST /v1/graph/default/follow", `{"follower":"a","followee":"b"}`, 200)
	b.must(s.redis.Client().ConfigSet(t.Context(), "appendfsync", "always").Err())
	b.must(s.redis.Client().ConfigSet(t.Context(), "appendonly", "yes").Err())
	b.must(s.redis.Client().SetRange(t.Context(), markup, 17<<20, "x").Err())
	redistest.Eventually(t, "the alert", func() bool { return strings.Contains(s.call("GET /v1/alerts", "", 200), "big_key") })

	b.visit("")
	b.see("#memory tr:has(a[href*='store=default'])", "1,000 points", "76.2 KiB", "×")
	b.see("#memory", "1 entry", "1 follow")
	b.count("#memory .bar", 8)
	b.see("#alerts", "Big key", "<img src=x")
	b.count("main img", 0)
	b.see("#headline", "MiB")
	b.see("#rate .legend", "default", "list default")
	b.see("#growth .legend", "default")
	b.until(`document.querySelector("#risks li").className === "good"`)
}

func TestGrowthIsMeasured(t *testing.T) {
	s := serve(t, "--watch-every", "1s")
	redistest.Eventually(t, "the history", func() bool { return strings.Contains(s.call("GET /v1/series", "", 200), "_watch") })
	b := s.open(t)
	stores, err := series.Open(t.Context(), s.redis.Client(), series.Options{})
	b.must(err)
	defer stores.Close()
	// A store that has since been dropped.
	size, err := series.ParseID(`redoubt_store_bytes{store="gone"}`)
	b.must(err)
	b.must(stores.Store("_watch").Write(t.Context(), []series.Sample{{Series: size, Time: series.At(time.Now().Add(-10 * time.Minute)), Value: 3 << 20}}))
	b.visit("")
	b.see("#headline .figure:last-child", "−3 MiB", "over the last 10 min")
}

func TestRulesAndTheirAlerts(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rules.yml")
	const rules = `# redoubt-store: rooms
groups:
  - name: rooms
    interval: 200ms
    rules:
      - {alert: TooCold, expr: temp < 0}
      - {alert: WarmForLong, expr: temp > 30, for: 1h}
      - {alert: TooWarm, expr: temp > 30}
      - {record: "temp:clash", expr: 'label_replace(temp, "room", "", "room", ".*")'}
`
	if err := os.WriteFile(file, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, "--rules", file)
	s.call("PUT /v1/series/rooms", "", 200)
	s.call("POST /v1/series/rooms/write", `[{"name":"temp","labels":{"room":`+jsonOf(markup)+`},"value":31.5},{"name":"temp","labels":{"room":"B"},"value":20}]`, 200)
	redistest.Eventually(t, "the alert", func() bool { return strings.Contains(s.call("GET /v1/alerts", "", 200), "TooWarm") })
	b := s.open(t)
	b.visit("")
	b.see("#alerts", "Rule: store rooms, TooWarm")
	b.see("#rules li:nth-child(1).bad", "temp:clash", "failing", "same labelset")
	b.see("#rules li:nth-child(2).bad", "TooWarm", "Firing at 31.5", "room=<img src=x")
	b.see("#rules li:nth-child(3).warn", "WarmForLong", "Pending at 31.5")
	b.see("#rules li:nth-child(4).good", "TooCold", "inactive")
	b.count("main img", 0)
	b.click("#rules a", "TooWarm")
	b.until(`document.querySelector("#q")?.value === "temp > 30"`)
}

// loadDemo is serve --demo with a few minutes of readings.
func (s *site) loadDemo() {
	ctx, client := s.t.Context(), s.redis.Client()
	must := func(err error) {
		s.t.Helper()
		if err != nil {
			s.t.Fatal(err)
		}
	}
	stores, err := series.Open(ctx, client, series.Options{})
	must(err)
	defer stores.Close()
	_, err = demo.LoadSeries(ctx, stores, time.Now(), 20, func(int) {})
	must(err)
	lists, err := blocklist.Open(ctx, client, blocklist.Options{})
	must(err)
	defer lists.Close()
	_, err = demo.LoadList(ctx, lists)
	must(err)
	graphs, err := graph.Open(ctx, client, graph.Options{})
	must(err)
	defer graphs.Close()
	_, err = demo.LoadGraph(ctx, graphs, time.Now())
	must(err)
}

func TestDemoFitsAPhoneInBothThemes(t *testing.T) {
	s := serve(t)
	s.loadDemo()
	b := s.open(t)
	b.do(chromedp.EmulateViewport(360, 740))
	b.visit("nowhere")
	for fragment, filled := range map[string]string{
		"":                               "#memory .bar",
		"series":                         "path.line",
		"series?store=demo-web":          "path.line",
		"blocklists?value=198.51.100.7":  "#verdict td",
		"blocklists?tab=history":         "#history td",
		"blocklists?tab=upload":          "#file",
		"graph":                          ".chip",
		"graph?user=demo-1&other=demo-2": ".halves td",
		"planner":                        ".bar",
	} {
		b.follow(fragment)
		b.until("document.querySelector(%s)", filled)
		b.count(".failure", 0)
		if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 360 {
			t.Errorf("%q is %d pixels wide", fragment, width)
		}
		const unnamed = `[...document.querySelectorAll("input, select, button, a")].filter(e => !(e.labels?.length || e.ariaLabel || e.matches("button, a") && e.textContent)).length`
		if n := evaluate[int](b, unnamed); n > 0 {
			t.Errorf("%q has %d controls with no name", fragment, n)
		}
	}

	const isDark = `getComputedStyle(document.documentElement).backgroundColor.match(/\d+/)[0] < 128`
	b.until("!(" + isDark + ")")
	b.prefer("dark")
	b.until(isDark)
	b.click("#theme", "auto")
	b.visit("nowhere")
	b.until("!(" + isDark + ")")
}
