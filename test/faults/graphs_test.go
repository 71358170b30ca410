package faults

import (
	"context"
	"fmt"
	"maps"
	"strings"
)

// The first user follows most of the others and the second is followed by most, with
// ids long enough for both lists to be in pieces.
const graphUsers, plainFollowers = 150, 4

func user(n int) string { return fmt.Sprintf("%d%s", n, strings.Repeat("x", 60)) }

func (h *harness) loadGraphs(ctx context.Context) {
	for _, authority := range authorities {
		path, inSQL := "/v1/graph/"+authority, authority == "sql"
		h.must("PUT "+path, `{"authority":"`+authority+`"}`)
		following, fans := make([]*ledger, plainFollowers), newLedger("fans "+authority)
		for n := range following {
			following[n] = newLedger(fmt.Sprint("graph ", authority, n))
			h.addView(&view{ledger: following[n], line: "GET " + path + "/following?limit=10000&user=" + user(n), parse: usersOf, inSQL: inSQL, lags: inSQL})
		}
		h.addView(&view{ledger: fans, line: "GET " + path + "/followers?limit=10000&user=star", parse: usersOf, inSQL: inSQL, lags: true})

		edges, all := firstFollows()
		sent := []write{following[0].send(all), fans.send(all)}
		h.must("POST "+path+"/import", edges)
		sent[0].acknowledge()
		sent[1].acknowledge()

		h.write(ctx, "graph "+authority, func(w *writer) {
			n, other := w.random.IntN(plainFollowers+2), user(graphUsers+w.random.IntN(graphUsers))
			l, follower, followee := fans, other, "star"
			if n < plainFollowers {
				l, follower, followee = following[n], user(n), other
			}
			verb, value := "follow", "follows"
			if w.random.IntN(3) == 0 {
				verb, value = "unfollow", ""
			}
			w.retry(ctx, l, contents{other: value}, "POST "+path+"/"+verb, fmt.Sprintf(`{"follower":%q,"followee":%q}`, follower, followee))
		})
		h.loadTies(ctx, authority)
	}
}

// firstFollows returns a file in which the first user follows all the others, and they the star.
func firstFollows() (file string, others contents) {
	file, others = "follower,followee\n", contents{}
	for n := range graphUsers {
		other := user(n + graphUsers)
		file, others[other] = file+user(0)+","+other+"\n"+other+",star\n", "follows"
	}
	return file, others
}

// usersOf also gives a key that nobody wrote if the list is far from its count. A few
// follows may come and go between its pieces' reads, but a piece has dozens.
func usersOf(r reply) contents {
	page, read := decode[struct {
		Users []struct{ ID string }
		Total int
	}](r), contents{}
	for _, u := range page.Users {
		read[u.ID] += "follows"
	}
	if gap := page.Total - len(page.Users); max(gap, -gap) > 10 {
		read["the count"] = fmt.Sprintf("%d, for a list of %d", page.Total, len(page.Users))
	}
	return read
}

// auditGraph checks that the two directions and the counts come to agree, with nothing left to repair.
func (h *harness) auditGraph(graph string) {
	ids := []string{"star"}
	for n := range 2 * graphUsers {
		if n < plainFollowers || n >= graphUsers {
			ids = append(ids, user(n))
		}
	}
	path := "/v1/graph/" + graph
	h.awaitNoProblem(func() string { return h.tiesProblem(path) })
	h.awaitNoProblem(func() string {
		forward, backward := map[string]bool{}, map[string]bool{}
		for _, id := range ids {
			following, followers := usersOf(h.must("GET "+path+"/following?limit=10000&user="+id, "")), usersOf(h.must("GET "+path+"/followers?limit=10000&user="+id, ""))
			if counts := decode[struct{ Following, Followers int }](h.must("GET "+path+"/counts?user="+id, "")); counts.Following != len(following) || counts.Followers != len(followers) {
				return fmt.Sprintf("in graph %s, %s has the counts %v for lists of %d and %d", graph, id, counts, len(following), len(followers))
			}
			for other := range following {
				forward[id+" "+other] = true
			}
			for other := range followers {
				backward[other+" "+id] = true
			}
		}
		if !maps.Equal(forward, backward) {
			return fmt.Sprintf("the directions of graph %s differ, with %d and %d follows", graph, len(forward), len(backward))
		}
		return ""
	})
	if found := h.must("POST "+path+"/verify", ""); decode[struct{ Repaired int }](found).Repaired != 0 {
		h.fail("graph %s still needed repairs: %s", graph, found.body)
	}
}
