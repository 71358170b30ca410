package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func TestGraph(t *testing.T) {
	s := serve(t)
	b := s.open(t, "400")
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

	for i := range 6 {
		s.call("POST /v1/graph/default/unfollow", fmt.Sprintf(`{"follower":"fan-%d","followee":%s}`, i, bigID), 200)
	}
	b.visit(strings.TrimPrefix(evaluate[string](b, "location.hash"), "#/"))
	b.see("#followers", "Followers15", "This page is now empty")

	b.fill("#other", " "+markup+" ")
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
	b.fill("#other", strings.Repeat("x", 300))
	b.press(kb.Enter)
	b.count("#other[aria-invalid]", 1)
}

func TestBlocksMutesAndRequests(t *testing.T) {
	s := serve(t)
	s.call("POST /v1/graph/default/private", `{"user":"a"}`, 200)
	s.call("POST /v1/graph/default/follow", `{"follower":"b","followee":"a","at":"2026-03-01T20:00:00Z"}`, 200)
	s.call("POST /v1/graph/default/mute", `{"user":"a","other":"b"}`, 200)
	s.call("POST /v1/graph/default/block", `{"user":"a","other":"c"}`, 200)
	b := s.open(t)
	b.inZone("America/Los_Angeles")
	b.visit("graph?user=a")
	b.see("#profile .figures", "Private", "Requests to approve1", "Requests sent0", "Blocks1", "Mutes1")
	b.see("#blocks tbody bdi", "c")
	b.click("#requests a", "Compare")
	b.see("#comparison tr:first-child", "a Private", "mutes b since")
	b.see("#comparison tr:last-child", "waits for the approval of a since 2026-03-01 12:00:00")
	b.visit("graph?user=c&other=a")
	b.see("#comparison tr:last-child", "blocks c since")
}
