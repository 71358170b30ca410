package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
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

	// Ids are exact: no digit is rounded, no space trimmed and no byte replaced.
	for _, id := range []string{bigID, markup + " "} {
		b.lookUp("user", id)
		b.click("#ban", "")
		b.confirm("spam", "")
		b.see(".verdict", "Blocked")
	}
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

func TestLostListIsNotTakenForAnEmptyOne(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200)
	b := s.open(t, "500")
	b.must(s.redis.Client().FlushAll(t.Context()).Err())
	b.visit("blocklists")
	b.lookUp("user", "7")
	b.see("#verdict .failure", "Redis has lost list default")
}

func TestUpload(t *testing.T) {
	s := serve(t)
	file := filepath.Join(t.TempDir(), "feed.txt")
	lines := "10.0.0.1\n198.51.100.999\n"
	for i := range 30 {
		lines += fmt.Sprintf("198.51.100.%d\n", i)
	}
	if err := os.WriteFile(file, []byte(lines+"# "+markup), 0o600); err != nil {
		t.Fatal(err)
	}
	b := s.open(t)
	b.visit("blocklists?tab=upload")
	b.do(chromedp.SetUploadFiles("#file", []string{file}))
	b.click("#run-preview", "")
	b.see("#preview", "To add30", "Bad lines1", "1 skipped", "198.51.100.999")
	if lists := s.call("GET /v1/block", "", 200); strings.Contains(lists, "default") {
		t.Errorf("the preview made a list: %s", lists)
	}

	// An edit calls for a new preview.
	b.fill("#upload-source", "feed")
	b.count("#import", 0)
	b.press(kb.Enter)
	b.click("#import", "Make 30 changes, leaving out 1 bad line")
	b.see("#notice", "feed.txt: 30 added")
	b.see("#history", "feed")

	b.click(".tabs a", "Entries")
	b.count("#entries tbody tr", 25)
	b.click("#page-next", "")
	b.count("#entries tbody tr", 5)
	b.fill("#search", "198.51.100.0/29")
	b.press(kb.Enter)
	b.count("#entries tbody tr", 8)
}
