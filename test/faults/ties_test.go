package faults

import (
	"context"
	"fmt"
	"slices"
)

// The host is private. Guests ask to follow it and are answered, and it blocks and mutes
// pests, who keep asking too.
const pests = 12

func pest(n int) string { return fmt.Sprint("pest", n) }

// loadTies writes requests, blocks and mutes to a graph. A ledger needs writes whose effect is
// known beforehand, so no guest's id is used twice, and the pests' requests are in no ledger.
func (h *harness) loadTies(ctx context.Context, authority string) {
	path, inSQL := "/v1/graph/"+authority, authority == "sql"
	h.must("POST "+path+"/private", `{"user":"host"}`)
	requests, blocks, mutes := newLedger("requests "+authority), newLedger("blocks "+authority), newLedger("mutes "+authority)
	h.addView(&view{ledger: requests, line: "GET " + path + "/requests?limit=10000&user=host", parse: guestsOf, inSQL: inSQL, lags: true})
	h.addView(&view{ledger: blocks, line: "GET " + path + "/blocks?user=host", parse: usersOf, inSQL: inSQL, lags: inSQL})
	h.addView(&view{ledger: mutes, line: "GET " + path + "/mutes?user=host", parse: usersOf, inSQL: inSQL, lags: inSQL})

	follow := func(follower string) string { return fmt.Sprintf(`{"follower":%q,"followee":"host"}`, follower) }
	act := func(user, other string) string { return fmt.Sprintf(`{"user":%q,"other":%q}`, user, other) }
	var waiting []string
	// A block needs Redis under either authority, so this is not among the writers to "sql".
	h.write(ctx, "ties of "+path, func(w *writer) {
		target, undo := pest(w.random.IntN(pests)), w.random.IntN(2) == 0
		toggle := func(l *ledger, verb string) {
			value := "follows"
			if undo {
				verb, value = "un"+verb, ""
			}
			w.retry(ctx, l, contents{target: value}, "POST "+path+"/"+verb, act("host", target))
		}
		switch n := w.random.IntN(6); {
		case n == 0:
			toggle(mutes, "mute")
		case n <= 2:
			server, raced := h.anyServer(w.random), make(chan struct{})
			go func() {
				defer close(raced)
				// These may be refused. What counts is what they leave.
				server.call(ctx, request{line: "POST " + path + "/follow", body: follow(target)})
				server.call(ctx, request{line: "POST " + path + "/approve", body: act("host", target)})
			}()
			toggle(blocks, "block")
			<-raced
		case n <= 4 || len(waiting) == 0:
			guest := fmt.Sprint("guest", w.sent)
			waiting = append(waiting, guest)
			w.retry(ctx, requests, contents{guest: "follows"}, "POST "+path+"/follow", follow(guest))
		default:
			guest, verb := waiting[0], []string{"approve", "reject", "withdraw"}[w.random.IntN(3)]
			waiting = waiting[1:]
			body := act("host", guest)
			if verb == "withdraw" {
				body = act(guest, "host")
			}
			w.retry(ctx, requests, contents{guest: ""}, "POST "+path+"/"+verb, body)
		}
	})
}

func guestsOf(r reply) contents {
	read := usersOf(r)
	for n := range pests {
		delete(read, pest(n))
	}
	return read
}

// tiesProblem says which pest, if any, is blocked and yet follows or asks to, as either of the two sees it.
func (h *harness) tiesProblem(path string) string {
	list := func(name, user string) contents {
		return usersOf(h.must("GET "+path+"/"+name+"?limit=10000&user="+user, ""))
	}
	followers, requests := list("followers", "host"), list("requests", "host")
	for blocked := range list("blocks", "host") {
		seen := []string{followers[blocked], requests[blocked], list("following", blocked)["host"], list("sent-requests", blocked)["host"]}
		if slices.Contains(seen, "follows") {
			return fmt.Sprintf("in %s, %s is blocked, and the host's followers and requests and their own two lists have %q", path, blocked, seen)
		}
	}
	return ""
}
