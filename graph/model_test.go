package graph_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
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
	rules
	graphs [2]*graph.Graph
	// ids starts with the few users who have most of the edges.
	ids []string
}

const hubs, modelCap = 3, 1100

func newModel(s *site, g *graph.Graph, most, users int) *model {
	m := &model{site: s, Rand: rand.New(rand.NewPCG(*seed, 0)), rules: newRules(most), graphs: [2]*graph.Graph{g, s.graph()}}
	for i := range users {
		m.ids = append(m.ids, m.newID(i))
	}
	return m
}

// Few hubs among many users make long lists.
func TestRandomChangesMatchAModel(t *testing.T) {
	forEachVariant(t, modelCap, func(t *testing.T, s *site, g *graph.Graph) {
		m := newModel(s, g, modelCap, 1500)
		for range s.fewerOnSQLite(*steps) / testproc.Stride() {
			s.pass(time.Duration(m.IntN(2)) * time.Second)
			a, b := m.pair()
			switch n := m.IntN(100); {
			case n < 50:
				m.change(m.newChange(a, b))
			case n < 72:
				m.importRun(m.ids[m.IntN(hubs)])
			case n < 82:
				m.batchRun(m.ids[m.IntN(hubs)])
			case n < 84:
				m.remove(a)
			}
			m.checkUser(a)
			m.checkPair(a, b)
		}
		m.checkAll()
	})
}

// Few users with a low limit meet every rule, and their batches have changes that depend on each other.
func TestRandomChangesAmongFewUsersMatchAModel(t *testing.T) {
	const most, users = 2, 5
	forEachVariant(t, most, func(t *testing.T, s *site, g *graph.Graph) {
		m := newModel(s, g, most, users)
		for range s.fewerOnSQLite(*steps) / testproc.Stride() {
			s.pass(time.Duration(m.IntN(2)) * time.Second)
			a, b := m.pair()
			switch n := m.IntN(100); {
			case n < 50:
				m.change(m.newChange(a, b))
			case n < 97:
				batch := make([]graph.Change, m.IntN(16))
				for i := range batch {
					batch[i] = m.newChange(m.pair())
				}
				m.batch(batch)
			default:
				m.remove(a)
			}
			m.checkUser(a)
			m.checkPair(a, b)
		}
		m.checkAll()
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
		a, b = m.ids[m.IntN(hubs)], m.ids[m.IntN([]int{hubs, min(40, len(m.ids)), len(m.ids)}[m.IntN(3)])]
	}
	if m.IntN(2) == 0 {
		return b, a
	}
	return a, b
}

func (m *model) past() time.Time { return m.now().Add(-time.Duration(m.IntN(300)) * time.Second) }

// someActions has each as often as keeps every state common.
var someActions = []graph.Action{
	graph.Follow, graph.Follow, graph.Follow, graph.Follow, graph.Follow, graph.Follow, graph.Follow, graph.Unfollow, graph.Unfollow,
	graph.Block, graph.Unblock, graph.Unblock, graph.Unblock, graph.Mute, graph.Unmute,
	graph.Private, graph.Public, graph.Approve, graph.Approve, graph.Reject, graph.Withdraw,
}

func (m *model) newChange(a, b string) graph.Change {
	c := graph.Change{Action: someActions[m.IntN(len(someActions))], Follower: a, Followee: b}
	if c.Action == graph.Private || c.Action == graph.Public {
		c.Followee = ""
	}
	if m.IntN(3) == 0 {
		c.At = m.past()
	}
	if m.IntN(10) == 0 {
		c.ID = fmt.Sprint(m.Uint64())
	}
	return c
}

func (m *model) wantResult(c graph.Change, got graph.Result) {
	m.t.Helper()
	outcome, refusal := m.apply(c, m.now())
	if got.Outcome != outcome || !errors.Is(got.Err, refusal) {
		m.t.Fatalf("%+v gave %+v, want %+v and %v", c, got, outcome, refusal)
	}
}

func (m *model) change(c graph.Change) {
	outcome, err := m.any().Apply(m.t.Context(), c)
	m.wantResult(c, graph.Result{Outcome: outcome, Err: err})
	if c.ID != "" && err == nil {
		want(m.t, "a repeat", must(m.any().Apply(m.t.Context(), c)), outcome)
	}
}

func (m *model) batch(changes []graph.Change) {
	results := must(m.any().ApplyEach(m.t.Context(), changes...))
	want(m.t, "results", len(results), len(changes))
	for i, result := range results {
		m.wantResult(changes[i], result)
	}
}

// batchRun does one thing between a hub and a run of users, which makes long lists of every kind.
func (m *model) batchRun(hub string) {
	action := []graph.Action{graph.Follow, graph.Follow, graph.Block, graph.Unblock, graph.Mute, graph.Approve}[m.IntN(6)]
	var batch []graph.Change
	if action == graph.Follow {
		batch = append(batch, graph.NewChange(graph.Private, hub, ""))
	}
	from, outward := hubs+m.IntN(200), m.IntN(2) == 0 && action != graph.Approve
	for _, other := range m.ids[from : from+m.IntN(200)] {
		c := graph.Change{Action: action, Follower: other, Followee: hub, At: m.past()}
		if outward {
			c.Follower, c.Followee = hub, other
		}
		batch = append(batch, c)
	}
	if action != graph.Follow && action != graph.Approve && m.IntN(2) == 0 {
		m.importAll(batch)
	} else {
		m.batch(batch)
	}
	m.checkUser(hub)
}

// importRun follows or unfollows a run of users, or all of a stretch of time, on one side of a hub.
func (m *model) importRun(hub string) {
	side, unfollow, at := m.IntN(2), m.IntN(3) == 0, m.past()
	from, size := m.IntN(len(m.ids)), m.IntN([]int{10, 100, 600}[m.IntN(3)])
	others := m.ids[from:min(from+size, len(m.ids))]
	if list := ids(m.follows.list(side, hub)); unfollow && len(list) > 0 {
		from = m.IntN(len(list)) * m.IntN(2)
		others = list[from:min(from+2*size, len(list))]
	} else if side == 0 {
		others = others[:min(len(others), modelCap-len(m.follows[0][hub]))]
	}
	var changes []graph.Change
	for _, other := range others {
		c := graph.Change{Action: graph.Unfollow, Follower: hub, Followee: other}
		if side == 1 {
			c.Follower, c.Followee = other, hub
		}
		if !unfollow {
			c.Action, c.At = graph.Follow, []time.Time{at, m.past(), m.now()}[size%3]
		}
		if other != hub {
			changes = append(changes, c)
		}
	}
	m.importAll(changes)
	m.checkUser(hub)
}

// importAll takes changes of one action, each between other users.
func (m *model) importAll(changes []graph.Change) {
	im, made := m.any().Import(graph.ImportOptions{}), 0
	for _, c := range changes {
		var outcome graph.Outcome
		if c.Action == graph.Follow {
			outcome.Changed, _ = m.follow(c.Follower, c.Followee, c.At)
		} else {
			outcome, _ = m.apply(c, m.now())
		}
		if outcome.Changed {
			made++
		}
		wantError(m.t, im.Add(c), nil)
	}
	report := must(im.Commit(m.t.Context()))
	want(m.t, "changes of an import", report.Followed+report.Unfollowed+report.OthersAdded+report.OthersEnded, made)
}

func (m *model) remove(user string) {
	want(m.t, "follows removed", must(m.any().Remove(m.t.Context(), user, nil)), m.rules.remove(user))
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
	want(m.t, "counts", must(g.Counts(m.t.Context(), user)), m.counts(user))
	lists := []struct {
		name  string
		read  pager
		edges edges
		side  int
	}{
		{"followees", g.Following, m.follows, 0}, {"followers", g.Followers, m.follows, 1},
		{"sent requests", g.SentRequests, m.requests, 0}, {"requests", g.Requests, m.requests, 1},
		{"blocks", g.Blocks, m.blocks, 0}, {"mutes", g.Mutes, m.mutes, 0},
	}
	for _, i := range []int{m.IntN(2), 2 + m.IntN(4)} {
		list := lists[i]
		wanted := list.edges.list(list.side, user)
		m.wantLinks(list.name, everyPage(m.t, list.read, user, 1+len(wanted)/(1+m.IntN(5))), wanted)
	}
}

func (m *model) checkPair(a, b string) {
	ctx, g := m.t.Context(), m.any()
	want(m.t, "a check", must(g.Follows(ctx, a, b)), m.follows.has(a, b))
	page := append([]string{"nobody", b, a, b}, m.ids[:hubs]...)
	for i, relation := range must(g.Relations(ctx, a, page...)) {
		want(m.t, "a relation", relation, m.relation(a, page[i]))
	}
	switch m.IntN(4) {
	case 0:
		m.wantLinks("common followees", must(g.Common(ctx, a, b)), m.shared(a, 0, b))
	case 1:
		m.wantLinks("followees who follow", must(g.FolloweesWhoFollow(ctx, a, b)), m.shared(a, 1, b))
	case 2:
		for i, sample := range must(g.FolloweesWhoFollowEach(ctx, a, 2, page...)) {
			wanted := m.shared(a, 1, page[i])
			want(m.t, "a sample's total", sample.Total, len(wanted))
			m.wantLinks("a sample", sample.Links, wanted[:min(2, len(wanted))])
		}
	default:
		for i, counts := range must(g.CountsEach(ctx, page...)) {
			want(m.t, "the counts of a page", counts, m.counts(page[i]))
		}
	}
}

func (m *model) checkAll() {
	ctx, g := m.t.Context(), m.any()
	for i, counts := range must(g.CountsEach(ctx, m.ids...)) {
		want(m.t, "counts", counts, m.counts(m.ids[i]))
	}
	for _, hub := range m.ids[:hubs] {
		for i, relation := range must(g.Relations(ctx, hub, m.ids...)) {
			want(m.t, "a relation", relation, m.relation(hub, m.ids[i]))
		}
	}
	found := must(g.Verify(ctx))
	want(m.t, "a verification", found, graph.Verification{
		Users: found.Users, Follows: m.follows.count(), Requests: m.requests.count(), Blocks: m.blocks.count(), Mutes: m.mutes.count(), Private: m.private.count(),
	})
	want(m.t, "the log", m.log(), "")
}
