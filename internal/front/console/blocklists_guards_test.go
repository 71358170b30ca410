package console_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestAllowancesAndWideRangesNeedAChoice(t *testing.T) {
	s := serve(t)
	b := s.open(t, "400")
	b.visit("blocklists?tab=upload")
	b.chooseFile("alice\nbob\n")
	b.click("#run-preview", "")
	b.see("#preview .failure", "The file: no address")
	b.chooseFile("deny 192.0.2.7;\nallow 192.0.2.8;\n")
	b.click("#run-preview", "")
	b.see("#preview .failure", "192.0.2.8", "with “With allowances”, or leave them out with “Bans only”")
	b.click("#upload-bans-only", "")
	b.click("#run-preview", "")
	b.see("#preview", "To add1", "Left out1")
	b.click("#upload-bans-only", "")
	b.click("#upload-with-allowances", "")
	b.click("#run-preview", "")
	b.see("#preview", "To add2")

	b.lookUp("ip", "12.0.0.0/7")
	b.click("#ban", "")
	b.confirm("a test", "")
	b.see("dialog .failure", "wider than /8", "“Force”")
	b.count("#force[aria-invalid]", 1)
	b.click("#force", "")
	b.click("dialog button", "Ban")
	b.see("#notice", "Banned 12.0.0.0/7")

	b.visit("blocklists?tab=history&of=value&kind=ip&value=13.0.0.1")
	b.see("#history", "a test", "It is covered by a ban of 12.0.0.0/7 from the source manual, made 20")
}

func TestABanIsShownAsWhatItWouldDo(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/block/default/add", `{"kind":"ip","value":"203.0.113.77"}`, 200)
	s.call("POST /v1/block/default/allow", `{"kind":"user","value":"7"}`, 200)
	b := s.open(t, "400", "409")
	b.visit("blocklists")
	for _, bad := range []string{"203.0.113.70-80", "203.0.113.77/33", "no-address"} {
		b.lookUp("ip", bad)
		b.see("#verdict .failure", bad)
		b.count("#value[aria-invalid]", 1)
	}
	b.fill("#search", "203.0.113.70-80")
	b.press(kb.Enter)
	b.see("#entries .failure", "is not an address")
	b.count("#search[aria-invalid]", 1)

	b.visit("blocklists?value=203.0.113.7/8")
	b.see("#verdict", "203.0.113.7/8 is the range 203.0.0.0/8", "203.0.113.77")
	b.click("#ban", "")
	b.see("dialog .subject", "203.0.0.0/8 every address from 203.0.0.0 to 203.255.255.255")
	b.press(kb.Escape)
	b.until(`document.activeElement.id === "ban"`)

	for _, c := range []struct{ kind, value, refusal, outcome string }{
		{"ip", "203.0.113.77", "would cut that short", "This replaces a ban that had no end"},
		{"user", "7", "would replace that allowance", "This replaces an allowance"},
	} {
		b.lookUp(c.kind, c.value)
		b.see(".verdict", c.value, "has no end")
		b.click("#ban", "")
		b.confirm("again", "")
		b.see("dialog .failure", c.refusal)
		b.click("#overwrite", "")
		b.click("dialog [type=submit]", "")
		b.see("#notice", c.outcome)
		b.see(".verdict", "Blocked", "ends in 24 hours")
		b.until(`document.activeElement.id === "ban"`)
	}

	// A notice goes away by itself.
	b.hurry()
	b.lookUp("user", "8")
	b.see(".verdict", "Not blocked")
	b.click("#ban", "")
	b.confirm("spam", "")
	b.see(".verdict", "Blocked")
	b.count("#notice:empty", 1)
}
