package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/redoubt/redoubt/blocklist"
)

func (b *tab) lookUp(kind, value string) {
	b.Helper()
	b.choose("#kind", kind)
	b.fill("#value", value)
	b.press(kb.Enter)
}

// confirm fills in the open dialog, and sends it by the keyboard.
func (b *tab) confirm(reason, term string) {
	b.Helper()
	if term != "" {
		b.choose("#term", term)
	}
	b.fill("#reason", reason)
	b.press(kb.Enter)
}

func TestBanAndLift(t *testing.T) {
	s := serve(t)
	b := s.open(t, "400")
	b.visit("blocklists")
	b.see("main", "No bans yet")

	b.lookUp("ip", " 192.0.2.0/24 ")
	b.click("#ban", "")
	b.fill("#operator", "night "+markup)
	b.confirm("scans "+markup, "7d")
	b.see("#notice", "Banned 192.0.2.0/24")
	b.lookUp("ip", "192.0.2.9")
	b.see(".verdict", "Blocked", "scans "+markup, "ends in 7 days")
	b.see("#verdict td", "192.0.2.0/24", "night "+markup)

	// A lift for a term leaves the ban in place.
	b.click("#verdict button", "Lift")
	b.confirm("a customer", "1h")
	b.see(".verdict", "Allowed", "a customer")
	b.click("#verdict button", "Remove")
	b.confirm("it was not", "")
	b.see(".verdict", "Blocked")
	b.click("#verdict button", "Lift")
	b.confirm("over", "")
	b.see(".verdict", "Not blocked")

	b.click(".tabs a", "Audit trail")
	b.count("#history tbody tr", 4)
	b.see("#history tbody tr:first-child", "Remove", "over", "night "+markup)
	b.count("main img, #notice img", 0)
	b.back()
	b.see("main", "This list is empty")

	// No digit is rounded and no byte replaced. A paste's spaces are dropped, unless they are asked for.
	b.lookUp("user", " "+bigID+"\t")
	b.click("#ban", "")
	b.confirm("spam", "")
	b.see(".verdict", "Blocked")
	b.lookUp("user", markup+" ")
	b.click("#untrimmed-value", "")
	b.see(".verdict", markup+"␣")
	b.click("#ban", "")
	b.confirm("spam", "")
	b.see(".verdict", "Blocked")
	b.see("#entries", bigID, markup+"␣")
	if reply := s.call("GET /v1/block/default/check?kind=user&value="+bigID, "", 200); !strings.Contains(reply, `"blocked":true`) {
		t.Errorf("the API says %s", reply)
	}
	s.call("POST /v1/block/default/add", `{"kind":"device","value":{"base64":"Yf8="}}`, 200)
	b.choose("#only", "device")
	b.see("#entries", `a\xff`)
	b.click("#entries button", "Lift")
	b.confirm("garbled", "")
	b.see("#entries", "No entry matches")

	b.lookUp("ip", "192.0.2.300")
	b.see(".failure", "192.0.2.300")
}

func TestALostListOrGraphIsNotTakenForANewOne(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200)
	s.call("POST /v1/graph/default/follow", `{"follower":"a","followee":"b"}`, 200)
	b := s.open(t, "500")
	b.must(s.redis.Client().FlushAll(t.Context()).Err())
	b.visit("blocklists")
	b.see("#entries .failure", "Redis has lost list default")
	b.see("#list-state", "The list cannot be read")
	b.lookUp("user", "7")
	b.see("#verdict .failure", "Redis has lost list default")
	b.visit("graph?user=a")
	b.see("#profile .failure", "has vanished")
}

func TestOnlyNewChangesWaitForARedisThatIsDown(t *testing.T) {
	s := serve(t, "--sql", filepath.Join(t.TempDir(), "lists.db"))
	s.call("PUT /v1/block/edge", `{"authority":"sql"}`, 200)
	for i := range 3 {
		s.call("POST /v1/block/edge/add", fmt.Sprintf(`{"kind":"user","value":"%d"}`, i), 200)
	}
	b := s.open(t, "503")
	b.visit("blocklists?kind=user&value=7")
	b.count("#list option[value=default]", 1)
	s.stopRedis()
	b.click("#ban", "")
	b.confirm("spam", "")
	b.see("#notice", "Banned 7", "Redis does not have it yet")
	b.see("#list-state", "Revision 4", "Redis does not answer", "1 change not yet in Redis")
}

func TestSourcesAndHits(t *testing.T) {
	s := serve(t)
	var gone atomic.Bool
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if gone.Load() {
			w.WriteHeader(http.StatusGone)
		}
		fmt.Fprint(w, "192.0.2.1\n192.0.2.2\n")
	}))
	defer feed.Close()
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200)
	s.call("POST /v1/block/default/subscribe", jsonOf(map[string]string{"url": feed.URL, "source": "drop", "every": "1h"}), 200)
	gone.Store(true)
	s.call("POST /v1/block/default/refresh?source=drop", "", 400)

	// A process that ends has stored its hits.
	db, err := blocklist.Open(t.Context(), s.redis.Client(), blocklist.Options{})
	b := s.open(t)
	b.must(err)
	mirror, err := db.List("default").Mirror(t.Context(), blocklist.MirrorOptions{})
	b.must(err)
	for range 3 {
		mirror.Enforce(t.Context(), blocklist.Visitor{IP: netip.MustParseAddr("192.0.2.2")})
	}
	b.must(db.Close())

	b.visit("blocklists?tab=sources")
	b.see("#sources tbody tr:first-child", "drop20just now", "Failing", "every 1h", "410")
	b.click("#sources a", "manual")
	b.count("#entries tbody tr", 1)
	b.click("#tab-hits", "")
	b.see("#hits", "3 hits, by source")
	b.click("#hits a", "192.0.2.2")
	b.see("#verdict [data-title=Hits]", "3")
}
