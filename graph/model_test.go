package graph_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

var (
	seed  = flag.Uint64("seed", 1, "of the model test")
	steps = flag.Int("steps", 125, "of the model test")
)

// model is the obvious graph, beside two processes that share the real one.
type model struct {
	*site
	*rand.Rand
	graphs [2]*graph.Graph
	// ids starts with the few users who have most of the edges.
	ids []string
	// lists has each user's followees, and then each one's followers.
	lists [2]map[string]map[string]time.Time
}

const hubs, modelCap = 3, 1100

func TestRandomChangesMatchAModel(t *testing.T) {
	forEachVariant(t, modelCap, func(t *testing.T, s *site, g *graph.Graph) {
		m := &model{site: s, Rand: rand.New(rand.NewPCG(*seed, 0)), graphs: [2]*graph.Graph{g, s.graph()}}
		m.lists = [2]map[string]map[string]time.Time{{}, {}}
		for i := range 1500 {
			m.ids = append(m.ids, m.newID(i))
		}
		for range s.fewerOnSQLite(*steps) / testproc.Stride() {
			s.pass(time.Duration(m.IntN(2)) * time.Second)
			a, b := m.pair()
			switch n := m.IntN(100); {
			case n < 55:
				m.change(a, b)
			case n < 80:
				m.importRun(m.ids[m.IntN(hubs)])
			case n < 82:
				m.remove(a)
			}
			m.checkUser(a)
			m.checkPair(a, b)
		}
		edges := 0
		for follower, followees := range m.lists[0] {
			edges += len(followees)
			want(t, "followees", must(g.Counts(t.Context(), follower)).Following, len(followees))
		}
		wantSound(t, g, edges)
		want(t, "the log", s.log(), "")
	})
}

// newID is mostly long, so that lists soon go on in several pieces.
func (m *model) newID(i int) string {
	switch m.IntN(12) {
	case 0:
		return strconv.Itoa(i)
	case 1:
		return strconv.FormatUint(m.Uint64()>>m.IntN(3), 10)
	case 2:
		return fmt.Sprintf("%08x-0000-4000-8000-%012x", m.Uint32(), i)
	case 3:
		return fmt.Sprintf("{é}:%d", i)
	}
	return fmt.Sprintf("%s%d", strings.Repeat("u", 60), i)
}

func (m *model) any() *graph.Graph { return m.graphs[m.IntN(2)] }

func (m *model) pair() (a, b string) {
	for a == b {
		a, b = m.ids[m.IntN(hubs)], m.ids[m.IntN([]int{hubs, 40, len(m.ids)}[m.IntN(3)])]
	}
	if m.IntN(2) == 0 {
		return b, a
	}
	return a, b
}

// apply reports whether the change did anything, and whether it was refused.
func (m *model) apply(c graph.Change) (changed, capped bool) {
	since, exists := m.lists[0][c.Follower][c.Followee]
	switch {
	case c.Unfollow == !exists, c.Unfollow && !c.At.IsZero() && since.After(c.At):
		return false, false
	case !c.Unfollow && len(m.lists[0][c.Follower]) >= modelCap:
		return false, true
	}
	for side, ends := range [2][2]string{{c.Follower, c.Followee}, {c.Followee, c.Follower}} {
		if m.lists[side][ends[0]] == nil {
			m.lists[side][ends[0]] = map[string]time.Time{}
		}
		m.lists[side][ends[0]][ends[1]] = cmp.Or(c.At, m.now())
		if c.Unfollow {
			delete(m.lists[side][ends[0]], ends[1])
		}
	}
	return true, false
}

func (m *model) past() time.Time { return m.now().Add(-time.Duration(m.IntN(300)) * time.Second) }

func (m *model) change(a, b string) {
	c := graph.Change{Follower: a, Followee: b, Unfollow: m.IntN(5) < 2}
	if m.IntN(3) == 0 {
		c.At = m.past()
	}
	outcome, err := m.any().Apply(m.t.Context(), c)
	changed, capped := m.apply(c)
	want(m.t, fmt.Sprint(c), outcome, graph.Outcome{Changed: changed})
	if capped {
		wantError(m.t, err, graph.ErrFollowingTooMany)
	} else {
		wantError(m.t, err, nil)
	}
}

// importRun follows or unfollows a run of users, or all of a stretch of time, on one side of a hub.
func (m *model) importRun(hub string) {
	side, unfollow, at := m.IntN(2), m.IntN(3) == 0, m.past()
	from, size := m.IntN(len(m.ids)), m.IntN([]int{10, 100, 600}[m.IntN(3)])
	others := m.ids[from:min(from+size, len(m.ids))]
	if list := ids(m.list(side, hub)); unfollow && len(list) > 0 {
		from = m.IntN(len(list)) * m.IntN(2)
		others = list[from:min(from+2*size, len(list))]
	} else if side == 0 {
		others = others[:min(len(others), modelCap-len(m.lists[0][hub]))]
	}
	im, changes := m.any().Import(graph.ImportOptions{}), 0
	for _, other := range others {
		c := graph.Change{Follower: hub, Followee: other, Unfollow: unfollow}
		if side == 1 {
			c.Follower, c.Followee = other, hub
		}
		if !unfollow {
			c.At = []time.Time{at, m.past(), m.now()}[size%3]
		}
		if other == hub {
			continue
		} else if changed, _ := m.apply(c); changed {
			changes++
		}
		wantError(m.t, im.Add(c), nil)
	}
	report := must(im.Commit(m.t.Context()))
	want(m.t, "changes of an import", report.Followed+report.Unfollowed, changes)
	m.checkUser(hub)
}

func (m *model) remove(user string) {
	following, followers := m.list(0, user), m.list(1, user)
	for _, link := range following {
		m.apply(graph.Change{Follower: user, Followee: link.ID, Unfollow: true})
	}
	for _, link := range followers {
		m.apply(graph.Change{Follower: link.ID, Followee: user, Unfollow: true})
	}
	want(m.t, "edges removed", must(m.any().Remove(m.t.Context(), user, nil)), len(following)+len(followers))
}

func (m *model) list(side int, user string) (links []graph.Link) {
	var records []follow.Record
	for id, since := range m.lists[side][user] {
		records = append(records, follow.NewRecord(follow.Seconds(since.Unix()), must(follow.ParseUser(id))))
	}
	slices.Sort(records)
	for _, r := range slices.Backward(records) {
		links = append(links, graph.Link{ID: r.User().String(), Since: r.Time().Time()})
	}
	return links
}

func ids(links []graph.Link) (ids []string) {
	for _, link := range links {
		ids = append(ids, link.ID)
	}
	return ids
}

func (m *model) wantLinks(what string, got, wanted []graph.Link) {
	m.t.Helper()
	if !slices.Equal(got, wanted) {
		m.t.Fatalf("%s: got %d links, want %d, or others", what, len(got), len(wanted))
	}
}

func (m *model) checkUser(user string) {
	g := m.any()
	want(m.t, "counts", must(g.Counts(m.t.Context(), user)), graph.Counts{Following: len(m.lists[0][user]), Followers: len(m.lists[1][user])})
	side := m.IntN(2)
	wanted := m.list(side, user)
	m.wantLinks("a list", everyPage(m.t, []pager{g.Following, g.Followers}[side], user, 1+len(wanted)/(1+m.IntN(5))), wanted)
}

func (m *model) checkPair(a, b string) {
	ctx, g := m.t.Context(), m.any()
	relation := graph.Relation{Following: m.lists[0][a][b], FollowedBy: m.lists[1][a][b]}
	want(m.t, "a check", must(g.Follows(ctx, a, b)), !relation.Following.IsZero())
	want(m.t, "a relation", must(g.Relations(ctx, a, "nobody", b))[1], relation)
	side := m.IntN(2)
	wanted := slices.DeleteFunc(m.list(0, a), func(link graph.Link) bool { return m.lists[side][b][link.ID].IsZero() })
	if side == 0 {
		m.wantLinks("common followees", must(g.Common(ctx, a, b)), wanted)
	} else {
		m.wantLinks("followees who follow", must(g.FolloweesWhoFollow(ctx, a, b)), wanted)
	}
}
