package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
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

// seeWaiting checks that, once the outage is known, a part says that it waits for Redis or has given up.
func (b *tab) seeWaiting(part string) {
	b.Helper()
	b.await(`document.querySelector("#outage").textContent`)
	if !evaluate[bool](b, `/(Waiting|Not available).*Redis/s.test(document.querySelector(%s).innerText) && !document.body.innerText.includes("Loading")`, part) {
		b.Fatalf("%s does not say why it waits:\n%s", part, evaluate[string](b, "document.body.innerText"))
	}
}

func TestWhatWaitsForRedisSaysSo(t *testing.T) {
	s := serveLab(t)
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7","reason":"spam"}`, 200)
	s.call("PUT /v1/block/edge", "", 200)
	s.call("POST /v1/graph/default/follow", `{"follower":"a","followee":"b"}`, 200)
	b := s.open(t, "503")
	b.visit("series?store=lab&q=temp&from=all")
	b.hurry()

	start := s.stopRedis()
	b.click("#save-points", "")
	b.seeWaiting("#result")
	for _, page := range []string{"graph?user=a", "blocklists", "series"} {
		b.setOff(page)
		b.seeWaiting("main")
	}
	b.setOff("blocklists?list=default")
	b.seeWaiting("#entries")
	start()
	b.see("#entries", "spam")
	b.count("#list option", 2)

	b.click("#entries button", "Lift")
	start = s.stopRedis()
	b.confirm("over", "")
	b.seeWaiting("dialog")
	b.setOff("graph?user=a")
	start()
	b.see("#following", "Following1")
}

func TestAFailureThatTheProbeMissesIsRetried(t *testing.T) {
	s := serve(t)
	b := s.open(t, "502")
	var lost atomic.Bool
	b.loseReplies(func(r *http.Request) bool { return r.URL.Path == "/v1/graph" && lost.Load() })
	b.visit("nowhere")
	b.hurry()
	lost.Store(true)
	b.setOff("graph")
	b.see(".failure", "502")
	lost.Store(false)
	b.see("main", "No follow graphs yet")
}

// loseReplies puts a proxy before the server, which gives 502 in place of the replies to some requests.
func (b *tab) loseReplies(to func(*http.Request) bool) {
	server, err := url.Parse(b.url)
	b.must(err)
	forward := httputil.NewSingleHostReverseProxy(server)
	forward.ModifyResponse = func(reply *http.Response) error {
		if to(reply.Request) {
			return http.ErrAbortHandler
		}
		return nil
	}
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(forward)
	b.Cleanup(proxy.Close)
	b.Cleanup(b.leave)
	b.url = proxy.URL
}
