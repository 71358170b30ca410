package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestGraph(t *testing.T) {
	s := serve(t)
	b := s.open(t)
	b.visit("graph")
	b.see("main", "No follow graphs yet")

	edges := "follower,followee,time\n"
	for i := range 20 {
		edges += fmt.Sprintf("fan-%d,%s,2026-03-01T12:%02d:00Z\n", i, bigID, i)
	}
	s.call("POST /v1/graph/default/import", edges, 200)
	for _, pair := range [][2]string{{bigID, markup}, {markup, bigID}, {bigID, "both"}, {markup, "both"}, {bigID, "../go-between"}, {"../go-between", markup}} {
		s.call("POST /v1/graph/default/follow", jsonOf(map[string]string{"follower": pair[0], "followee": pair[1]}), 200)
	}

	b.visit("graph")
	b.click("#suggestions .chip:first-child", bigID)
	b.see("#following", "Following3", markup, "../go-between")
	b.see("#followers", "Followers21", "fan-19", "2026-03-01 17:49:00")
	b.focus("#followers-next")
	b.press(kb.Enter)
	b.see("#followers", "Page 2", "fan-0")
	b.count("#followers tbody tr", 6)
	b.click("#followers-previous", "")
	b.count("#followers tbody tr", 15)
	b.back()
	b.see("#followers", "Page 2")

	b.fill("#other", markup)
	b.press(kb.Enter)
	b.see("#comparison", "They follow each other", "follows "+markup+" since")
	b.see(".halves > :first-child tbody", "both")
	b.see(".halves > :last-child tbody", "../go-between")
	b.count("main img", 0)
	b.click("#comparison a", "../go-between")
	b.see("#followers", "Followers1", bigID)

	b.fill("#user", "9007199254740992")
	b.press(kb.Enter)
	b.see("#followers", "No one follows this user")
}
