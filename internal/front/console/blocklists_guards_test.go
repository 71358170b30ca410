package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestAllowancesAndWideRangesNeedAChoice(t *testing.T) {
	s := serve(t)
	file := filepath.Join(t.TempDir(), "rules.conf")
	if err := os.WriteFile(file, []byte("deny 192.0.2.7;\nallow 192.0.2.8;\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	b := s.open(t, "400")
	b.visit("blocklists?tab=upload")
	b.do(chromedp.SetUploadFiles("#file", []string{file}))
	b.click("#run-preview", "")
	b.see("#preview .failure", "192.0.2.8")
	b.choose("#upload-allowances", "bans-only")
	b.click("#run-preview", "")
	b.see("#preview", "To add1", "Left out1")
	b.choose("#upload-allowances", "with-allowances")
	b.click("#run-preview", "")
	b.see("#preview", "To add2")

	b.lookUp("ip", "12.0.0.0/7")
	b.click("#ban", "")
	b.confirm("a test", "")
	b.see("dialog .failure", "wider than /8")
	b.click("#force", "")
	b.click("dialog button", "Ban")
	b.see("#notice", "Banned 12.0.0.0/7")

	b.visit("blocklists?tab=history&of=value&kind=ip&value=13.0.0.1")
	b.see("#history", "a test", "It is covered by a ban of 12.0.0.0/7 from the source manual, made 20")
}
