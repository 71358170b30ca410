package console_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/internal/front/auth"
)

func TestTokensAndScopes(t *testing.T) {
	tokens := filepath.Join(t.TempDir(), "tokens.toml")
	secret := func(name string, on string, scopes ...auth.Access) string {
		_, secret, err := auth.Create(tokens, name, scopes, reach.Reach{on})
		if err != nil {
			t.Fatal(err)
		}
		return secret
	}
	reader, duty := secret("reader", "*", auth.Read), secret("duty", "block/default", auth.Read, auth.Write)
	s := serve(t, "--tokens", tokens)
	s.token = secret("ops", "*", auth.Admin)
	s.call("PUT /v1/block/other-team", "", 200)
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7","reason":"a secret"}`, 200)

	b := s.open(t, "401", "403")
	signIn := func(token string) {
		b.fill("#token", token)
		b.press(kb.Enter)
	}
	b.visit("blocklists?kind=user&value=8")
	b.see("dialog", "This server needs a token")
	signIn("a-guess")
	b.see("dialog", "does not know that token")
	signIn(reader)
	b.see("#entries", "a secret")
	b.follow("")
	b.see("#risks", "If Redis crashes", "need a token with the scope admin")
	b.count("#risks details", 0)
	b.follow("blocklists?kind=user&value=8")

	// A refused ban keeps what was typed while the reader fetches a better token.
	b.click("#ban", "")
	b.confirm("spam", "")
	b.see("dialog .failure", "Not allowed", "lacks the scope write")
	b.click("dialog button", "Use another token")
	signIn(duty)
	b.count("dialog", 1)
	b.click("dialog [type=submit]", "Ban")
	b.see(".verdict", "Blocked", "spam")
	b.click(".tabs a", "Audit trail")
	b.see("#history", "with token duty")
	b.count("#list option", 1)
	b.follow("")
	b.see("#page", "Your token reaches block/default", "No open alerts")
	b.count("#risks", 0)
	b.click("#memory button", "Measure")
	b.count("#memory tbody tr", 1)
	for _, page := range []string{"series", "graph"} {
		b.follow(page)
		b.see("#page", "Nothing here for your token", "block/default")
	}
	b.follow("blocklists?tab=history")
	b.see("#history", "with token duty")
	if kept := evaluate[string](b, "location.href + JSON.stringify(localStorage) + document.cookie"); strings.Contains(kept, duty) {
		t.Errorf("the token is in %s", kept)
	}

	b.click("#sign-out", "")
	b.see("dialog", "This server needs a token")
	b.count("#history", 0)
}

func TestUnreachableServer(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/block/default/add", `{"kind":"user","value":"7"}`, 200)
	b := s.open(t, "ERR_")
	b.visit("graph")
	b.hurry()
	offline := func(off bool) {
		var blocked network.SetBlockedURLsParams
		if off {
			blocked.URLPatterns = []*network.BlockPattern{{URLPattern: s.url + "/*", Block: true}}
		}
		_, err := chromedp.Call(b.ctx, network.SetBlockedURLs, blocked)
		b.must(err)
	}
	offline(true)
	b.click("nav a", "Blocklists")
	b.see(".failure", "The server did not answer")
	b.see("#outage", "The server does not answer")
	offline(false)
	b.count("#entries tbody tr", 1)
	b.count("#outage:empty", 1)
}
