package graph_test

import (
	"cmp"
	"slices"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// edges has the time of each by who made it and toward whom, and then the other way round.
type edges [2]map[string]map[string]time.Time

func newEdges() edges { return edges{{}, {}} }

func (e edges) has(a, b string) bool { return !e[0][a][b].IsZero() }

func (e edges) add(a, b string, at time.Time) {
	for side, ends := range [2][2]string{{a, b}, {b, a}} {
		if e[side][ends[0]] == nil {
			e[side][ends[0]] = map[string]time.Time{}
		}
		e[side][ends[0]][ends[1]] = at
	}
}

// end spares an edge that is newer than a time, unless that is zero.
func (e edges) end(a, b string, until time.Time) (ended bool) {
	if !e.has(a, b) || !until.IsZero() && e[0][a][b].After(until) {
		return false
	}
	delete(e[0][a], b)
	delete(e[1][b], a)
	return true
}

func (e edges) count() (n int64) {
	for _, made := range e[0] {
		n += int64(len(made))
	}
	return n
}

func (e edges) list(side int, user string) (links []graph.Link) {
	var records []follow.Record
	for id, since := range e[side][user] {
		records = append(records, follow.NewRecord(follow.Seconds(since.Unix()), must(follow.ParseUser(id))))
	}
	slices.Sort(records)
	for _, r := range slices.Backward(records) {
		links = append(links, graph.Link{ID: r.User().String(), Since: r.Time().Time()})
	}
	return links
}

// rules is the obvious graph, written from the reference and not from the stores' code.
type rules struct {
	follows, requests, blocks, mutes edges
	// private has edges from a user to "".
	private edges
	most    int
}

func newRules(most int) rules {
	return rules{newEdges(), newEdges(), newEdges(), newEdges(), newEdges(), most}
}

// apply returns the outcome of a change, or what its refusal matches.
func (r rules) apply(c graph.Change, now time.Time) (outcome graph.Outcome, refusal error) {
	a, b, at := c.Follower, c.Followee, cmp.Or(c.At, now)
	switch c.Action {
	case graph.Follow:
		if r.private.has(b, "") && !r.follows.has(a, b) && !r.blocked(a, b) {
			outcome.Changed, refusal = r.add(r.requests, a, b, at, graph.ErrListFull)
			outcome.Requested = refusal == nil
		} else {
			outcome.Changed, refusal = r.follow(a, b, at)
		}
	case graph.Approve:
		if r.requests.has(a, b) {
			outcome.Changed, refusal = r.follow(a, b, at)
		}
	case graph.Block:
		outcome.Changed, refusal = r.add(r.blocks, a, b, at, graph.ErrListFull)
		if refusal == nil {
			for _, e := range []edges{r.follows, r.requests} {
				e.end(a, b, time.Time{})
				e.end(b, a, time.Time{})
			}
		}
	case graph.Mute:
		outcome.Changed, refusal = r.add(r.mutes, a, b, at, graph.ErrListFull)
	case graph.Private:
		outcome.Changed, refusal = r.add(r.private, a, b, at, nil)
	case graph.Unfollow:
		outcome.Changed = r.follows.end(a, b, c.At) || r.requests.end(a, b, c.At)
	case graph.Reject, graph.Withdraw:
		outcome.Changed = r.requests.end(a, b, c.At)
	case graph.Unblock:
		outcome.Changed = r.blocks.end(a, b, c.At)
	case graph.Unmute:
		outcome.Changed = r.mutes.end(a, b, c.At)
	case graph.Public:
		outcome.Changed = r.private.end(a, b, c.At)
	}
	return outcome, refusal
}

func (r rules) blocked(a, b string) bool { return r.blocks.has(a, b) || r.blocks.has(b, a) }

// follow asks nobody's approval, as an import does not.
func (r rules) follow(a, b string, at time.Time) (changed bool, refusal error) {
	if r.blocked(a, b) {
		return false, graph.ErrBlocked
	}
	changed, refusal = r.add(r.follows, a, b, at, graph.ErrFollowingTooMany)
	if changed {
		r.requests.end(a, b, time.Time{})
	}
	return changed, refusal
}

func (r rules) add(e edges, a, b string, at time.Time, full error) (changed bool, refusal error) {
	if e.has(a, b) {
		return false, nil
	} else if len(e[0][a]) >= r.most && full != nil {
		return false, full
	}
	e.add(a, b, at)
	return true, nil
}

func (r rules) remove(user string) (follows int) {
	follows = len(r.follows[0][user]) + len(r.follows[1][user])
	for _, e := range []edges{r.follows, r.requests, r.blocks, r.mutes, r.private} {
		for other := range e[0][user] {
			e.end(user, other, time.Time{})
		}
		for other := range e[1][user] {
			e.end(other, user, time.Time{})
		}
	}
	return follows
}

func (r rules) relation(a, b string) graph.Relation {
	return graph.Relation{
		Following: r.follows[0][a][b], FollowedBy: r.follows[0][b][a], Requested: r.requests[0][a][b], RequestedBy: r.requests[0][b][a],
		Blocking: r.blocks[0][a][b], BlockedBy: r.blocks[0][b][a], Muting: r.mutes[0][a][b], Private: r.private.has(b, ""),
	}
}

func (r rules) counts(user string) graph.Counts {
	return graph.Counts{Following: len(r.follows[0][user]), Followers: len(r.follows[1][user])}
}

// shared returns a user's followees who are on one side of another.
func (r rules) shared(user string, side int, other string) []graph.Link {
	return slices.DeleteFunc(r.follows.list(0, user), func(link graph.Link) bool { return r.follows[side][other][link.ID].IsZero() })
}
