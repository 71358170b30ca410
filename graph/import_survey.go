package graph

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"iter"

	"github.com/redoubt/redoubt/internal/base/disksort"
	"github.com/redoubt/redoubt/internal/base/readahead"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// survey counts what rows come to, before any is stored.
type survey struct {
	users int
	// edges are those that the rows leave, and stored those that a replacing import found in the graph.
	edges, stored [follow.Kinds]int
	// mayEnd is set if a row ends an edge, or the graph has one that the rows lack.
	mayEnd bool
}

func (r *rows) survey(ctx context.Context, tempDir string) (s survey, _ error) {
	usersRead := func(yield func(follow.User, error) bool) {
		// recent has the last user with each hash, which spares the count most repeats.
		recent, seed := make([]follow.User, min(r.count, 1<<16)), maphash.MakeSeed()
		offer := func(u follow.User) bool {
			slot := &recent[maphash.String(seed, string(u))%uint64(len(recent))]
			repeated := *slot == u
			*slot = u
			return repeated || yield(u, nil)
		}
		for p, err := range r.pairs() {
			if ctx.Err() != nil {
				err = redisx.Interrupted(ctx)
			}
			if err != nil {
				yield("", err)
				return
			}
			s.note(p)
			if p.read && (!offer(p.follower) || !offer(p.followee)) {
				return
			}
		}
	}
	users, err := countDistinct(readahead.Of(usersRead, rowsAhead), tempDir)
	s.users = users
	return s, err
}

func (s *survey) note(p *pair) {
	for kind := range follow.Kinds {
		h, exists := &p.kinds[kind], p.has(kind)
		if exists {
			s.edges[kind]++
		}
		if h.stored.Exists {
			s.stored[kind]++
		}
		s.mayEnd = s.mayEnd || h.ended.Exists || h.stored.Exists && !exists
	}
}

// countDistinct is exact, in fixed memory.
func countDistinct(users iter.Seq2[follow.User, error], tempDir string) (n int, _ error) {
	sorter := disksort.New(tempDir)
	defer sorter.Close()
	for u, err := range users {
		if err == nil {
			err = sorter.Add([]byte(u))
		}
		if err != nil {
			return 0, err
		}
	}
	var last []byte
	for u, err := range sorter.All() {
		if err != nil {
			return 0, err
		} else if !bytes.Equal(u, last) {
			n, last = n+1, append(last[:0], u...)
		}
	}
	return n, nil
}

// endings yields the changes that end edges: those of the rows, and for each kind that the
// rows have, the stored edges that they lack.
func (r *rows) endings(s survey) iter.Seq2[follow.Change, error] {
	return func(yield func(follow.Change, error) bool) {
		if !s.mayEnd {
			return
		}
		for p, err := range r.pairs() {
			if err != nil {
				yield(follow.Change{}, err)
				return
			}
			var until [follow.Kinds]follow.Tie
			for kind := range follow.Kinds {
				until[kind] = p.kinds[kind].end()
				if !p.has(kind) && s.edges[kind] > 0 && p.kinds[kind].stored.Exists {
					until[kind] = follow.Tie{Exists: true, Since: max(until[kind].Since, p.kinds[kind].stored.Since)}
				}
			}
			var verbs [follow.Kinds]follow.Verb
			if until[follow.KindFollow] == until[follow.KindRequest] {
				verbs[follow.KindFollow], until[follow.KindRequest] = follow.Unfollow, follow.Tie{}
			}
			for kind, tie := range until {
				e := follow.Edge{Follower: p.follower, Followee: p.followee, Since: tie.Since, Kind: follow.Kind(kind)}
				if tie.Exists && !yield(follow.Change{Verb: cmp.Or(verbs[kind], follow.End), Edge: e}, nil) {
					return
				}
			}
		}
	}
}

// oldestFirstPast reorders the edges of each follower who has more than a limit in a kind, so
// that a store which takes them as they come refuses the newest.
func oldestFirstPast(limit int, edges iter.Seq2[follow.Edge, error], tempDir string) iter.Seq2[follow.Edge, error] {
	return func(yield func(follow.Edge, error) bool) {
		g := edgeGroup{limit: limit, byTime: disksort.New(tempDir)}
		defer g.byTime.Close()
		for e, err := range edges {
			ended := err == nil && g.count > 0 && (e.Follower != g.first[0].Follower || e.Kind != g.first[0].Kind)
			if ended && !g.drain(yield) {
				return
			} else if err == nil {
				err = g.add(e)
			}
			if err != nil {
				yield(follow.Edge{}, err)
				return
			}
		}
		g.drain(yield)
	}
}

// edgeGroup is one follower's edges of one kind. Past the limit, all of them are in byTime.
type edgeGroup struct {
	limit, count int
	first        []follow.Edge
	byTime       *disksort.Sorter
}

func (g *edgeGroup) add(e follow.Edge) error {
	g.count++
	if g.count <= g.limit {
		g.first = append(g.first, e)
		return nil
	}
	sort := func(e follow.Edge) error { return g.byTime.Add([]byte(follow.NewRecord(e.Since, e.Followee))) }
	for i := 0; g.count == g.limit+1 && i < g.limit; i++ {
		if err := sort(g.first[i]); err != nil {
			return err
		}
	}
	return sort(e)
}

// drain empties the group, and reports whether more is wanted.
func (g *edgeGroup) drain(yield func(follow.Edge, error) bool) bool {
	first, within := g.first, g.count <= g.limit
	g.first, g.count = g.first[:0], 0
	if within {
		for _, e := range first {
			if !yield(e, nil) {
				return false
			}
		}
		return true
	}
	defer g.byTime.Close()
	for record, err := range g.byTime.All() {
		if err != nil {
			yield(follow.Edge{}, err)
			return false
		} else if !yield(follow.EdgeOf(first[0].Kind, first[0].Follower, follow.Following, follow.Record(record)), nil) {
			return false
		}
	}
	return true
}
