package console_test

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/redis/go-redis/v9"
)

// has waits until a control has a value.
func (b *tab) has(selector, value string) {
	b.Helper()
	b.until(`document.querySelector(%s)?.value === %s`, selector, value)
}

// marks waits for an error that marks one control alone, and names no flag or parameter.
func (b *tab) marks(selector, message string) {
	b.Helper()
	b.until(`document.querySelector(%s)?.ariaInvalid === "true"`, selector)
	b.count("[aria-invalid=true]", 1)
	b.see(".failure", message)
	b.until(`!/(--|\?)[a-z]/.test(document.querySelector(".failure").textContent)`)
}

func TestSeriesKeepsTheExpression(t *testing.T) {
	s := serveLab(t)
	b := s.open(t, "400", "404", "500", "503")
	b.visit("series?store=lab&q=temp&from=now-1h")
	b.hurry()
	b.fill("#q", "max(temp) + 1")
	b.click(".tabs a", "PromQL")
	b.has("[aria-label=PromQL]", "max(temp) + 1")
	b.until(`new URLSearchParams(location.hash.split("?")[1]).get("q") === %s`, "max(temp) + 1")
	b.fill("#q", "max(temp) + 2")
	b.choose("#range", "all")
	b.see(".legend", "max(temp) + 2", "202")
	b.fill("#q", "max(temp) + 3")
	b.click("#zoom-out", "")
	b.see(".legend", "203")
	b.fill("#q", "max(temp) + 4")
	b.click("#pages a", "Planner")
	b.see("#forecast", "Recommended")
	b.click("#pages a", "Series")
	b.has("#q", "max(temp) + 4")

	start := s.stopRedis()
	b.fill("#q", "max(temp) + 5")
	b.choose("#range", "all")
	b.seeWaiting("main")
	start()
	b.see(".legend", "205")

	s.emptyRedis()
	b.choose("#step", "1h")
	b.see("main .failure", "Data is lost or damaged", "has vanished")
	b.count("#chart", 0)
	s.call("PUT /v1/series/lab", "{}", 200)
	s.call("POST /v1/series/lab/write", jsonOf([]point{{"temp", nil, noon, 300}}), 200)
	b.visit(evaluate[string](b, "location.hash.slice(2)"))
	b.see(".legend", "305")
}

func TestSeriesMarksWhatIsWrong(t *testing.T) {
	b := serveLab(t).open(t, "400")
	b.visit("series")
	for _, c := range []struct{ view, field, message, place string }{
		{"q=" + url.QueryEscape(`temp{room=A}`), "#q", "a value in quotes", "A"},
		{"mode=promql&q=" + url.QueryEscape(`temp{room="é"} + ]`), "#q", "nexpected", "]"},
		{"mode=promql&q=temp&from=now-30d&step=1s", "#step", "use a longer step", ""},
		{"mode=promql&q=temp&step=often", "#step", "is not a step", ""},
		{"q=temp&step=often", "#step", "often", ""},
		{"q=temp&from=2026-02-30", "#from", "is not a time", ""},
		{"q=temp&from=now-1h&to=soon", "#to", "is not a time", ""},
		{"q=temp&from=now&to=now-1h", "#from", "must start before it ends", ""},
	} {
		b.follow("series?store=lab&" + c.view)
		b.marks(c.field, c.message)
		if c.place != "" {
			b.see(".failure mark", c.place)
		}
	}
}

func TestTheSearchCoversTheStore(t *testing.T) {
	b := serveLab(t).open(t)
	for _, mode := range []string{"", "promql"} {
		b.visit("series?store=lab&q=temp&from=all&mode=" + mode)
		b.fill("#find", "h49")
		b.click(".facets .chip", "h49")
		b.see(".legend", "load", "host=h49")
	}
}

func TestKeysOfTheTSCommands(t *testing.T) {
	s := serve(t, "--resp-listen", "127.0.0.1:0")
	s.call("POST /v1/series/default/write", jsonOf([]point{{"temp", nil, noon, 1}}), 200)
	options, _ := redis.ParseURL(s.respURL)
	client := redis.NewClient(options)
	defer client.Close()
	b := s.open(t)
	keys := []string{"user:{42}:visits", "sensor-1", "inf", markup}
	_, err := client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
		for i, key := range keys {
			p.Do(t.Context(), "TS.ADD", key, noon.UnixMilli(), 700+i, "LABELS", "site", "north")
		}
		for i := range 50 {
			p.Do(t.Context(), "TS.ADD", fmt.Sprint("a:", i, ":sensor-1"), noon.UnixMilli(), i, "LABELS", "site", "south")
		}
		return nil
	})
	b.must(err)
	const shownAs = `document.querySelector(".legend button")?.textContent === %s`

	// A key is found from another store, and before the many that contain it.
	b.visit("series")
	b.fill("#find", "sensor-1")
	b.click(".facets .chip", "")
	b.until(shownAs, "sensor-1")
	b.see(".legend", "site=north", "701")

	for _, mode := range []string{"", "promql"} {
		b.follow("series?store=ts&from=all&mode=" + mode)
		for i, key := range keys {
			b.fill("#q", key)
			b.press(kb.Enter)
			b.until(shownAs, key)
			b.see(".legend", fmt.Sprint(700+i))
		}
	}

	b.follow("series?store=ts&q=" + url.QueryEscape(`{site="south"}`))
	b.until(shownAs, "a:0:sensor-1")
	b.see(".note", "Only the first 40 of 50")
	b.count(".note", 1)
}
