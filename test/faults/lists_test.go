package faults

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// authorities name a list and a graph each.
var authorities = []string{"redis", "sql"}

const (
	// The first is banned throughout, and the second never.
	intruder, visitor = "203.0.113.66", "203.0.113.1"
	// feedEntries is enough for an import to be staged.
	bannedValues, feedEntries = 100, 300
)

func (h *harness) loadLists(ctx context.Context) {
	for _, authority := range authorities {
		path := "/v1/block/" + authority
		h.must("PUT "+path, `{"plain_sets":true,"authority":"`+authority+`"}`)
		h.must("POST "+path+"/add", `{"kind":"ip","value":"`+intruder+`","source":"always"}`)
		bans, feed := newLedger("list "+authority), newLedger("feed "+authority)
		h.addView(&view{ledger: bans, line: "GET " + path + "/list?limit=10000&source=manual", parse: bansOf, inSQL: authority == "sql"})
		h.addView(&view{ledger: feed, line: "GET " + path + "/list?limit=10000&source=feed", parse: feedOf, inSQL: authority == "sql"})
		h.write(ctx, "list "+authority, func(w *writer) {
			value, verb, reason := fmt.Sprint("198.51.100.", w.random.IntN(bannedValues)), "add", fmt.Sprint("write ", w.sent)
			body := fmt.Sprintf(`{"kind":"ip","value":%q,"reason":%q}`, value, reason)
			if w.random.IntN(3) == 0 {
				verb, reason = "remove", ""
			}
			w.retry(ctx, bans, contents{value: reason}, "POST "+path+"/"+verb, body)
		})
		importer := &writer{harness: h, name: "feed " + authority, random: h.stream("feed " + authority)}
		h.repeat(ctx, 25*writePause, func() {
			importer.sent++
			name, file := edition(importer.sent)
			importer.retry(ctx, feed, contents{"edition": name}, "POST "+path+"/import?kind=user&source=feed&replace=true&reason="+name, file)
		})
		for _, s := range h.servers {
			h.awaitNoProblem(func() string { return h.askGate(ctx, s, authority, intruder, true) })
		}
	}
	h.repeat(ctx, writePause, func() { h.probeGate(ctx) })
}

// edition returns a feed that shares half its entries with the one before.
func edition(n int) (name, file string) {
	var lines strings.Builder
	for i := range feedEntries {
		fmt.Fprintf(&lines, "u%d\n", n*feedEntries/2+i)
	}
	return fmt.Sprint("e", n), lines.String()
}

type entriesAnswer struct {
	Entries []struct{ Value, Reason string }
}

func bansOf(r reply) contents {
	read := contents{}
	for _, e := range decode[entriesAnswer](r).Entries {
		read[e.Value] += e.Reason
	}
	return read
}

// feedOf names the edition if the entries are just one, whole: an import shows at once or not at all.
func feedOf(r reply) contents {
	byReason := map[string]int{}
	for _, e := range decode[entriesAnswer](r).Entries {
		byReason[e.Reason]++
	}
	if reasons := slices.Collect(maps.Keys(byReason)); len(reasons) == 0 {
		return nil
	} else if len(reasons) == 1 && byReason[reasons[0]] == feedEntries {
		return contents{"edition": reasons[0]}
	}
	return contents{"edition": fmt.Sprint("a mixture: ", byReason)}
}

func (h *harness) askGate(ctx context.Context, s *server, list, address string, blocked bool) (problem string) {
	reply := s.call(ctx, request{line: "GET /gate/" + list, header: [2]string{"X-Forwarded-For", address}})
	if want := map[bool]int{true: http.StatusForbidden, false: http.StatusOK}[blocked]; reply.status != want && ctx.Err() == nil {
		return fmt.Sprintf("the gate of list %s answers %d for %s, and not %d %s", list, reply.status, address, want, reply.Error.Message)
	}
	return ""
}

// probeGate asks the first server, which no fault ends or pauses.
func (h *harness) probeGate(ctx context.Context) {
	for _, list := range authorities {
		for address, blocked := range map[string]bool{intruder: true, visitor: false} {
			began := time.Now()
			if problem := h.askGate(ctx, h.servers[0], list, address, blocked); problem != "" {
				h.fail("%s", problem)
			}
			took := time.Since(began)
			h.count(func(t *stats) { t.gateAnswers, t.slowestGate = t.gateAnswers+1, max(t.slowestGate, took) })
		}
	}
}

// auditList checks that counts, checks and both gates agree with the entries, with nothing left to repair.
func (h *harness) auditList(list string) {
	path := "/v1/block/" + list
	entries := decode[entriesAnswer](h.must("GET "+path+"/list?limit=10000", "")).Entries
	if count := decode[struct{ Entries int }](h.must("GET "+path+"/count", "")).Entries; count != len(entries) {
		h.fail("list %s counts %d entries, and has %d", list, count, len(entries))
	}
	bans := bansOf(h.must("GET "+path+"/list?limit=10000&source=manual", ""))
	for i := range bannedValues {
		address := fmt.Sprint("198.51.100.", i)
		h.awaitNoProblem(func() string {
			check := decode[struct{ Decisions []struct{ Blocked bool } }](h.must("GET "+path+"/check?kind=ip&value="+address, ""))
			if check.Decisions[0].Blocked != (bans[address] != "") {
				return fmt.Sprintf("a check of %s disagrees with list %s", address, list)
			}
			return h.askGate(h.Context(), h.servers[0], list, address, bans[address] != "") + h.askGate(h.Context(), h.servers[1], list, address, bans[address] != "")
		})
	}
	type repairs struct {
		Missing, Extra, Changed int
		DamagedPages            int `json:"damaged_pages"`
		SetMembers              int `json:"set_members"`
	}
	if found := decode[repairs](h.must("POST "+path+"/verify", "")); found != (repairs{}) {
		h.fail("list %s still needed repairs: %+v", list, found)
	}
}
