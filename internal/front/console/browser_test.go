package console_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// patience is for a machine under heavy load.
const patience = time.Minute

// unusedFeatures are parts of Chromium that start processes, or keep pages, for no test's sake.
const unusedFeatures = "Translate,BackForwardCache,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton"

// chromium is the context of the package's one browser.
var chromium context.Context

func TestMain(m *testing.M) {
	flag.Parse()
	if testing.Short() {
		m.Run() // A test that starts a site is then skipped.
		return
	}
	// chromedp itself turns the sandbox off for root, and only then.
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.StartTimeout(patience),
		chromedp.Flag("disable-features", unusedFeatures))...)
	defer stop()
	ctx, cancel := chromedp.NewContext(allocator)
	defer cancel()
	if err := chromedp.Do(ctx); err != nil {
		panic(fmt.Sprintf("starting Chromium, which make chromium installs: %v", err))
	}
	chromium = ctx
	m.Run()
}

// tab is a reader of one server's console. Any message in the browser's own console,
// which is where a breach of the content policy goes too, fails the test.
type tab struct {
	*testing.T
	ctx       context.Context
	url       string
	downloads string
}

// window is a browser window with storage of its own.
type window struct {
	ctx   context.Context
	close func()
}

// idleWindows is those that tests have finished with. Opening one costs more than most tests do.
var idleWindows = make(chan window, 8)

// borrowWindow returns the context of a blank window. One that a failed test leaves is not used again.
func borrowWindow(t *testing.T) context.Context {
	var w window
	select {
	case w = <-idleWindows:
	default:
		w.ctx, w.close = chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	}
	t.Cleanup(func() {
		if t.Failed() {
			w.close()
			return
		}
		select {
		case idleWindows <- w:
		default:
			w.close()
		}
	})
	// The window lasts as long as the context of its first use.
	if err := chromedp.Do(w.ctx); err != nil {
		t.Fatal(err)
	}
	return w.ctx
}

// open starts a tab with no storage. refusals are the statuses that the API is expected to give.
func (s *site) open(t *testing.T, refusals ...string) *tab {
	ctx, cancel := context.WithCancel(borrowWindow(t))
	b := &tab{t, ctx, s.url, t.TempDir()}
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	t.Cleanup(cancel)
	t.Cleanup(b.leave)
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for m, err := range messages {
			expected := m.Source == "network" && slices.ContainsFunc(refusals, func(status string) bool { return strings.Contains(m.Text, status) })
			probe := strings.HasSuffix(m.URL, "/readyz")
			if err == nil && !expected && !probe && m.Type != chromedp.ConsoleDebug {
				t.Errorf("the browser says %s (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
	b.do(chromedp.EmulateViewport(1280, 900))
	b.inZone("Asia/Kolkata")
	b.prefer("light")
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, BrowserContextID: chromedp.FromContext(ctx).BrowserContextID, DownloadPath: b.downloads,
	})
	b.must(err)
	return b
}

// leave clears what the console stored, since a later server may get the same port.
func (b *tab) leave() {
	if b.onSite() {
		evaluate[bool](b, "(localStorage.clear(), sessionStorage.clear(), true)")
		b.do(chromedp.Navigate("about:blank"))
	}
}

func (b *tab) onSite() bool { return evaluate[string](b, "location.origin") == b.url }

// prefer sets the system's colour scheme.
func (b *tab) prefer(scheme string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	b.must(err)
}

// hurry makes the console's coming pauses ten times shorter, until the next visit. Its deadlines stay as they are.
func (b *tab) hurry() {
	evaluate[bool](b, `["setTimeout", "setInterval"].every(name => (real => window[name] = (then, pause) => real(then, pause / 10))(window[name]))`)
}

// inZone moves the reader to an IANA time zone. The console learns of it at the next visit.
func (b *tab) inZone(name string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name})
	b.must(err)
}

func (b *tab) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	b.must(chromedp.Do(ctx, steps...))
}

// script fills in each %s of an expression with a string literal.
func script(expression string, texts ...string) string {
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		expression = strings.Replace(expression, "%s", string(quoted), 1)
	}
	return expression
}

func evaluate[T any](b *tab, expression string, texts ...string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script(expression, texts...), chromedp.EvalAwaitPromise))
	b.must(err)
	return value
}

func (b *tab) eventually(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("waited in vain for %s at %s, which shows:\n%.4000s", what, evaluate[string](b, "location.hash"), evaluate[string](b, "document.body.innerText"))
		}
	}
}

// await waits for an expression to hold. The page does the polling, a second at a time, which is cheaper.
func (b *tab) await(expression string, texts ...string) {
	b.Helper()
	condition := script(expression, texts...)
	b.eventually(condition, func() bool {
		return evaluate[bool](b, `(async () => {
			for (let tries = 0; tries < 100; tries++) {
				if (`+condition+`) return true;
				await scheduler.postTask(() => {}, {delay: 10});
			}
			return false;
		})()`)
	})
}

// until waits for an expression to hold while nothing is loading.
func (b *tab) until(expression string, texts ...string) {
	b.Helper()
	b.await(`!document.querySelector("[aria-busy=true], .loading") && (`+expression+")", texts...)
}

// visit loads the console afresh at a fragment, such as series?store=a.
func (b *tab) visit(fragment string) {
	b.Helper()
	if b.onSite() {
		evaluate[bool](b, `(history.pushState(null, "", %s), true)`, "#/"+fragment)
		b.do(chromedp.Reload())
	} else {
		b.do(chromedp.Navigate(b.url + "/#/" + fragment))
	}
	b.until("true")
}

// follow goes to a fragment as a link within the console would.
func (b *tab) follow(fragment string) {
	b.Helper()
	b.setOff(fragment)
	b.until("true")
}

// setOff is follow, without waiting for the page to load.
func (b *tab) setOff(fragment string) {
	b.Helper()
	evaluate[bool](b, `new Promise(done => { addEventListener("hashchange", () => done(true), {once: true}); location.hash = %s })`, "#/"+fragment)
}

// see waits until what a selector picks has each of some texts.
func (b *tab) see(selector string, texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(`[...document.querySelectorAll(%s)].some(e => e.textContent.includes(%s))`, selector, text)
	}
}

func (b *tab) count(selector string, want int) {
	b.Helper()
	b.until(fmt.Sprintf("document.querySelectorAll(%%s).length === %d", want), selector)
}

func (b *tab) param(name string) string {
	return evaluate[string](b, `new URLSearchParams(location.hash.split("?")[1]).get(%s) ?? ""`, name)
}

// point returns the place that is a share of the way across the first match of a selector that has a text.
func (b *tab) point(selector, text string, share float64) (x, y float64) {
	b.Helper()
	const find = `[...document.querySelectorAll(%s)].find(e => e.textContent.includes(%s))`
	b.until(find, selector, text)
	box := evaluate[[3]float64](b, `(e => { e.scrollIntoView({block: "center"}); const r = e.getBoundingClientRect(); return [r.left, r.width, r.top + r.height / 2] })(`+find+")", selector, text)
	return box[0] + share*box[1], box[2]
}

func (b *tab) click(selector, text string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector, text, 0.5)))
}

func (b *tab) press(keys string, options ...chromedp.KeyOption) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys, options...))
}

func (b *tab) focus(selector string) {
	b.Helper()
	b.until(`(e => (e?.focus(), e === document.activeElement))(document.querySelector(%s))`, selector)
}

// fill puts text in place of what a box has, and leaves the keyboard there.
func (b *tab) fill(selector, text string) {
	b.Helper()
	b.focus(selector)
	evaluate[bool](b, `(document.activeElement.select(), document.execCommand("insertText", false, %s))`, text)
}

func (b *tab) choose(selector, value string) {
	b.Helper()
	b.focus(selector)
	evaluate[bool](b, `(e => (e.value = %s, ["input", "change"].every(type => e.dispatchEvent(new Event(type, {bubbles: true})))))(document.activeElement)`, value)
}

func (b *tab) back() { evaluate[bool](b, "(history.back(), true)") }

func (b *tab) downloaded(name string) (content string) {
	b.Helper()
	b.eventually(name, func() bool {
		file, _ := os.ReadFile(filepath.Join(b.downloads, name))
		content = string(file)
		return content != ""
	})
	return content
}
