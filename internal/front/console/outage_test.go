package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// overviewCards is how many parts of the Overview keep themselves current.
const overviewCards = 7

// These tests mostly wait for the console's timers, so they wait side by side.
func overviewWithData(t *testing.T, refusals ...string) (*site, *tab) {
	t.Parallel()
	s := serve(t, "--watch-every", "500ms")
	s.call("PUT /v1/series/sensors", "", 200)
	s.call("POST /v1/series/sensors/write", `{"name":"temp","value":20}`, 200)
	return s, s.open(t, refusals...)
}

func (b *tab) seeOutage(reason string) {
	b.Helper()
	b.see("#outage", reason)
	b.count(".live.stale", overviewCards)
}

func (b *tab) seeRecovery() {
	b.Helper()
	b.count("#outage:empty", 1)
	b.count(".live:not(.stale) .age:not(:empty)", overviewCards)
}

func TestOverviewWithRedisFull(t *testing.T) {
	s, b := overviewWithData(t)
	b.visit("")
	b.see("#headline", "0/s")
	makeRoom := s.fillRedis()
	b.see("#headline", "Redis is full", "% of 512 KiB")
	makeRoom()
	b.count(".problem", 0)
}

func TestOverviewWithRedisDownAndThenEmpty(t *testing.T) {
	s, b := overviewWithData(t, "503", "500", "404") // The history is damaged, and then gone, until the next round.
	client := s.redis.Client()
	b.must(client.SetRange(t.Context(), "large", 17<<20, "x").Err())
	alerts := func(want string) {
		redistest.Eventually(t, want, func() bool { return strings.Contains(s.call("GET /v1/alerts", "", 200), want) })
	}
	alerts("big_key")
	b.must(client.Del(t.Context(), "large").Err())
	alerts(`"ended"`)
	b.must(client.ConfigSet(t.Context(), "save", "3600 1").Err())
	b.visit("")
	b.see("#memory", "sensors", "1 point")
	b.until(`!document.querySelector("#risks li").textContent.includes("Everything")`)
	b.click("#ended summary", "ended lately")

	s.redis.Kill()
	b.seeOutage("Redis does not answer")
	b.see("#alerts", "Not current", "As of")
	s.redis.Restart() // It had saved nothing.
	b.seeRecovery()
	b.until(`!document.querySelector("#memory").textContent.includes("1 point")`)
	b.see("#risks li.bad", "Everything")
	b.see("#alerts", "Damage: store sensors")
}

func TestOverviewOpenedWhileRedisHangs(t *testing.T) {
	s, b := overviewWithData(t, "503")
	resume := s.hangRedis()
	b.visit("")
	b.seeOutage("Redis does not answer")
	b.see("#risks", "Not available")
	resume()
	b.seeRecovery()
	b.see("#memory", "sensors")
	b.see("#risks", "If Redis crashes")
}

func TestOverviewWhileTheServerHangs(t *testing.T) {
	_, b := overviewWithData(t)
	b.visit("")
	b.click("#findings summary", "")
	// Each request is now held, and never let go.
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{})
	b.must(err)
	b.seeOutage("does not answer")
	_, err = chromedp.Call(b.ctx, fetch.Disable, cdp.Empty{})
	b.must(err)
	b.seeRecovery()
	b.count("#findings[open]", 1)
}
