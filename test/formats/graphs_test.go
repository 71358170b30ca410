package formats_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var repeatedFollow = graph.Change{Follower: "once", Followee: "hub", ID: "the request"}

// fillSmallGraph has a user who was removed, and a follow that was ended and that its
// id must not bring back.
func (s *site) fillSmallGraph(name string, its graph.Settings) {
	ctx := s.Context()
	s.fillGraph(name, its, 5, 5)
	g := s.graphs.Graph(name)
	must(g.Remove(ctx, "70000", nil))
	must(g.Apply(ctx, repeatedFollow))
	must(g.Unfollow(ctx, repeatedFollow.Follower, repeatedFollow.Followee))
}

func (s *site) repeatFollow(name string) {
	g := s.graphs.Graph(name)
	must(g.Apply(s.Context(), repeatedFollow))
	if must(g.Follows(s.Context(), repeatedFollow.Follower, repeatedFollow.Followee)) {
		s.Errorf("graph %s applied a change again", name)
	}
}

// cutRemovalShort kills a process that is removing a user with many followers.
func (s *site) cutRemovalShort(name string) {
	const moreThanAStep = 1100
	ctx := s.Context()
	im := s.graphs.Graph(name).Import(graph.ImportOptions{})
	for n := range moreThanAStep {
		s.check(im.Add(graph.Change{Follower: fmt.Sprint(1000 + n), Followee: "leaving"}))
	}
	must(im.Commit(ctx))
	p := s.earlier(time.Minute)
	_, _ = p.graphs.Graph(name).Remove(ctx, "leaving", func(int, int) { p.kill() })
	if left := must(s.graphs.Graph(name).Counts(ctx, "leaving")).Followers; left == 0 || left == moreThanAStep {
		s.Fatalf("the removal left %d followers", left)
	}
}

// keepUpUntil runs the background work of lists and graphs, in a process of its own.
func (s *site) keepUpUntil(what string, done func() bool) {
	lists := must(blocklist.Open(s.Context(), s.Redis, blocklist.Options{Prefix: s.Prefix, SQL: s.SQL, Clock: s.Clock, Logger: s.Logger}))
	defer lists.Close()
	graphs := must(graph.Open(s.Context(), s.Redis, graph.Options{Prefix: s.Prefix, SQL: s.SQL, Clock: s.Clock, Logger: s.Logger}))
	defer graphs.Close()
	redistest.Eventually(s, what, done)
}

func (s *site) graphsAreSettled() bool {
	return !slices.ContainsFunc(must(s.graphs.Graphs(s.Context())), func(name string) bool {
		info := must(s.graphs.Graph(name).Info(s.Context()))
		return info.Pending > 0 || len(info.Removing) > 0
	})
}

// cutGraphsShort has a graph for each job that a process can die in.
func (s *site) cutGraphsShort() {
	ctx := s.Context()
	s.fillSmallGraph("rotated", graph.Settings{})
	must(s.Redis.HSet(ctx, s.keys("g:rotated:*.state")[0], "rotate", 0).Result())
	s.keepUpUntil("the receipts to age", func() bool { return len(s.keys("g:rotated:*.receipts:*:old")) > 0 })

	const uuid = "123e4567-e89b-12d3-a456-426614174000" // It is not in the shard of hub.
	for name, c := range map[string]graph.Change{"follow": {Follower: "hub", Followee: uuid}, "unfollow": {Follower: uuid, Followee: "hub", Unfollow: true}} {
		s.fillSmallGraph(name, graph.Settings{Shards: 4})
		s.cutShort("half of an edge in the outbox", func() bool { return must(s.graphs.Graph(name).Info(ctx)).Pending > 0 },
			func(p *site) { _, _ = p.graphs.Graph(name).Apply(ctx, c) })
	}

	s.fillSmallGraph("removing", graph.Settings{})
	s.cutRemovalShort("removing")

	staged := func(stage string) func() bool {
		return func() bool { return strings.Contains(s.field("g:{graphs}", stage), `"stage":"`+stage+`"`) }
	}
	s.cutShort("a graph being created", staged("creating"), func(p *site) { _, _ = p.graphs.Create(ctx, "creating", graph.Settings{}) })
	s.fillSmallGraph("dropping", graph.Settings{})
	s.cutShort("a graph being dropped", staged("dropping"), func(p *site) { _ = p.graphs.Drop(ctx, "dropping") })
	s.need("g:removing:*.removals", "g:{graphs}:dropped")
}

func (s *site) resumeGraphs(content) {
	s.repeatFollow("rotated")
	s.check(s.graphs.Drop(s.Context(), "dropping"))
	if left := s.keys("g:dropping:*"); len(left) > 0 {
		s.Errorf("the drop left %q", left)
	}
	s.keepUpUntil("the graphs to settle", s.graphsAreSettled)
}
