package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// chooseFile puts a new feed.txt in the upload form, and returns its path.
func (b *tab) chooseFile(content string) string {
	b.Helper()
	file := filepath.Join(b.TempDir(), "feed.txt")
	b.must(os.WriteFile(file, []byte(content), 0o600))
	b.do(chromedp.SetUploadFiles("#file", []string{file}))
	return file
}

func TestUpload(t *testing.T) {
	s := serve(t)
	lines := "10.0.0.1\n198.51.100.999\n"
	for i := range 30 {
		lines += fmt.Sprintf("198.51.100.%d\n", i)
	}
	b := s.open(t)
	b.visit("blocklists?tab=upload")
	b.chooseFile(lines + "# " + markup)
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

func TestConfirmIsHeldToThePreview(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/block/default/import", "192.0.2.1\n192.0.2.2\n", 200)
	b := s.open(t, "409", "503")
	b.visit("blocklists?tab=upload")
	file := b.chooseFile("192.0.2.2\n192.0.2.3\n")
	b.choose("#upload-term", "7d")
	b.click("#upload-replace", "")
	b.click("#run-preview", "")
	b.see("#preview h2", "for the source “import”")
	b.see("#removals", "To be removed: 1", "192.0.2.1")
	b.see("#shortenings", "To end sooner: 1", "192.0.2.2", "never")
	b.lookUp("ip", "192.0.2.1")
	b.see(".verdict", "Blocked")

	s.call("POST /v1/block/default/import", "192.0.2.9\n", 200)
	b.click("#import", "Make 3 changes")
	b.see("#preview", "feed.txt was not imported", "changed since the preview")
	s.call("POST /v1/block/default/remove", `{"kind":"ip","value":"192.0.2.1"}`, 200)

	// The form outlasts a visit to another tab.
	b.click("#tab-entries", "")
	b.see("#entries", "192.0.2.9")
	b.click("#tab-upload", "")
	b.click("#run-preview", "")
	b.see("#removals", "192.0.2.9")
	makeRoom := s.fillRedis()
	b.click("#import", "")
	b.see("#preview", "feed.txt was not imported", "memory")
	makeRoom()

	b.click("#run-preview", "")
	b.see("#removals", "192.0.2.9")
	b.must(os.Chtimes(file, time.Time{}, time.Now().Add(time.Minute)))
	b.click("#import", "")
	b.see("#preview .failure", "feed.txt has been edited")
	b.count("#file[aria-invalid]", 1)
}

func TestAnImportWhoseReplyIsLost(t *testing.T) {
	s := serve(t)
	b := s.open(t, "502")
	var toLose atomic.Int64
	b.loseReplies(func(r *http.Request) bool { return r.URL.Query().Has("expect") && toLose.Add(-1) >= 0 })

	for lost := range int64(2) {
		toLose.Store(lost + 1)
		b.visit("blocklists?tab=upload")
		b.chooseFile(fmt.Sprintf("192.0.2.%d\n", lost))
		b.choose("#upload-term", "1d")
		b.click("#run-preview", "")
		b.click("#import", "")
		if lost > 0 {
			b.see("#preview", "It is not known whether feed.txt was imported")
			b.click("#find-out", "")
		}
		b.see("#notice", "The list already has the changes of feed.txt: 1 added")
	}
}
