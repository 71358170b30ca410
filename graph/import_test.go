package graph_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func importText(t testing.TB, g *graph.Graph, options graph.ImportOptions, text string) graph.ImportReport {
	t.Helper()
	im := g.Import(options)
	wantError(t, im.ReadFile("edges", strings.NewReader(text), graph.FileOptions{}), nil)
	return must(im.Commit(t.Context()))
}

// edges returns all of a graph in order, with times as seconds from now.
func (s *site) edges(g *graph.Graph) string {
	var edges []string
	wantError(s.t, g.Edges(s.t.Context(), func(follower string, followee graph.Link) error {
		edges = append(edges, fmt.Sprintf("%s>%s@%d", follower, followee.ID, followee.Since.Unix()-s.now().Unix()))
		return nil
	}), nil)
	slices.Sort(edges)
	return strings.Join(edges, " ")
}

func TestImportingAnEdgeList(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		const file = "# Friends\nfollower,followee\n1,2\n1,2\n3,3\n1,3\n1,4\n2,\n"
		g := s.create(graph.Settings{MaxFollowing: 2, Shards: 2})
		report := importText(t, g, graph.ImportOptions{DryRun: true}, file)
		input := report.Inputs[0]
		want(t, "what was read", [...]int{report.Users, report.Follows, input.Read, input.SelfFollows, input.Bad, input.Faults[0].Line}, [...]int{4, 3, 4, 1, 1, 8})
		want(t, "a dry run", s.edges(g), "")

		var progress [2]int
		options := graph.ImportOptions{Undirected: true, Progress: func(done, total int) { progress = [2]int{done, total} }}
		report = importText(t, g, options, file)
		want(t, "the graph", s.edges(g), "1>2@0 1>3@0 2>1@0 3>1@0 4>1@0")
		want(t, "followed, refused and progress", fmt.Sprint(report.Followed, report.Refused, report.AtLimit, progress), "5 1 [1] [6 6]")
		s.pass(time.Second)
		want(t, "followed again", importText(t, g, options, file).Followed, 0)
		wantSound(t, g, 5)
	})
}

func TestImportingALog(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		rows := []string{
			"1799999910,follow,1,2", "1799999910,follow,1,3", "1799999911,follow,1,4", "1799999912,follow,1,4",
			"1799999920,unfollow,1,2", "1799999920,unfollow,1,3", "1799999930,follow,1,3",
			"1799999940,follow,1,5", "1799999940,unfollow,1,5", "1799999950,unfollow,1,6", "1799999950,follow,1,6",
		}
		const outcome = "1>3@-70 1>4@-89 1>6@-50"
		log := func(rows []string) string { return "time,action,follower,followee\n" + strings.Join(rows, "\n") }
		g := s.create(graph.Settings{})
		importText(t, g, graph.ImportOptions{}, log(rows[:4]))
		importText(t, g, graph.ImportOptions{}, log(rows))
		want(t, "a log that has grown", s.edges(g), outcome)
		report := importText(t, g, graph.ImportOptions{}, log(rows))
		want(t, "changes of a repeat", report.Followed+report.Unfollowed, 0)

		must(g.Remove(t.Context(), "1", nil))
		slices.Reverse(rows)
		report = importText(t, g, graph.ImportOptions{}, log(rows))
		want(t, "a log that is newest first", s.edges(g), outcome)
		want(t, "that is noted", strings.Contains(fmt.Sprint(report.Inputs[0].Notes), "newest first"), true)

		must(g.Follow(t.Context(), "1", "2"))
		importText(t, g, graph.ImportOptions{}, log(rows))
		want(t, "a follow that is newer than the log", s.edges(g), "1>2@0 "+outcome)
	})
}

func TestAReplacingImportSparesNewFollows(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, g := t.Context(), s.create(graph.Settings{MaxFollowing: 2})
		importText(t, g, graph.ImportOptions{}, "1 2\n1 3\n")
		must(g.Apply(ctx, graph.Change{Follower: "8", Followee: "9", At: s.now().AddDate(1, 0, 0)}))
		wantError(t, errorOf(g.Import(graph.ImportOptions{Replace: true}).Commit(ctx)), graph.ErrInvalid)

		im := g.Import(graph.ImportOptions{Replace: true})
		wantError(t, im.ReadFile("edges", strings.NewReader("1 3\n1 4\n"), graph.FileOptions{}), nil)
		s.pass(time.Second)
		must(g.Follow(ctx, "5", "1"))
		report := must(im.Commit(ctx))
		want(t, "followed and unfollowed", [2]int{report.Followed, report.Unfollowed}, [2]int{1, 2})
		want(t, "the graph", s.edges(g), "1>3@-1 1>4@-1 5>1@0")
		wantError(t, errorOf(im.Commit(ctx)), graph.ErrInvalid)
	})
}

func TestAPartOfTheGraphReplacesItOnlyByForce(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		g := s.create(graph.Settings{})
		importText(t, g, graph.ImportOptions{}, "1 2\n1 3\n1 4\n1 5\n2 1\n2 3\n2 4\n")
		whole := s.edges(g)
		for _, dryRun := range []bool{true, false} {
			im := g.Import(graph.ImportOptions{Replace: true, DryRun: dryRun})
			wantError(t, im.ReadFile("part", strings.NewReader("1 2\n"), graph.FileOptions{}), nil)
			wantError(t, errorOf(im.Commit(t.Context())), graph.ErrInvalid)
		}
		want(t, "after the refusals", s.edges(g), whole)
		importText(t, g, graph.ImportOptions{Replace: true, Force: true}, "1 2\n")
		want(t, "after force", s.edges(g), "1>2@0")
	})
}

func TestAnImportWithAnErrorStoresNothing(t *testing.T) {
	s, _ := alone(t, "")
	g := s.create(graph.Settings{})
	im := g.Import(graph.ImportOptions{})
	wantError(t, im.Add(graph.Change{Follower: "1", Followee: "2"}), nil)
	wantError(t, im.ReadFile("graph.xml", strings.NewReader("<graphml></graphml>"), graph.FileOptions{}), graph.ErrInvalid)
	wantError(t, errorOf(im.Commit(t.Context())), graph.ErrInvalid)
	want(t, "the graph", s.edges(g), "")
}

func TestAdoptingSets(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g := t.Context(), s.create(graph.Settings{})
	adopt := func(sets graph.Sets) (graph.ImportReport, error) {
		im := g.Import(graph.ImportOptions{Replace: true})
		_ = im.ReadSets(ctx, s.client, sets) // Commit returns its error.
		return im.Commit(ctx)
	}
	s.do("sadd", "following:1", "2", "1", "3", " ")
	s.do("sadd", "following:{2}", "1")
	s.do("set", "following:count", 4)
	input := must(adopt(graph.Sets{Pattern: "following:{id}"})).Inputs[0]
	want(t, "what was read", [...]int{input.Read, input.SelfFollows, input.Bad, input.Skipped}, [...]int{3, 1, 1, 1})
	s.do("srem", "following:1", "3")
	must(adopt(graph.Sets{Pattern: "following:{id}"}))
	want(t, "after an unfollow there", s.edges(g), "1>2@0 2>1@0")

	s.do("zadd", "user[7]:fans", 1799999990, "s", 1799999980123, "ms", 1799999970123456, "us", 3, "rank")
	s.do("sadd", "user7:fans", "not in the pattern")
	input = must(adopt(graph.Sets{Pattern: "user[{id}]:fans"})).Inputs[0]
	want(t, "followers with times", s.edges(g), "ms>7@-20 rank>7@0 s>7@-10 us>7@-30")
	want(t, "notes", len(input.Notes), 1)

	for _, fan := range numbers(0, 2500) {
		s.do("zadd", "f:star", 1799999990, fan)
	}
	for _, sets := range []graph.Sets{{Pattern: "f:{id}"}, {Pattern: "following:*"}, {Pattern: "followers:{id}"}, {Pattern: "f:{id}", Members: "fans"}} {
		wantError(t, errorOf(adopt(sets)), graph.ErrInvalid)
	}
	must(adopt(graph.Sets{Pattern: "f:{id}", Members: "followers"}))
	wantUser(t, g, "star", 0, 2500)
	want(t, "the source", must(s.client.ZCard(ctx, "f:star").Result()), 2500)
}

func TestAdoptingFromACluster(t *testing.T) {
	s, _ := alone(t, "")
	var source redis.UniversalClient = redistest.StartCluster(t, 2, 0).Client()
	ctx, g, users := t.Context(), s.create(graph.Settings{}), map[string]bool{}
	for _, user := range numbers(0, 250) {
		users[user] = must(source.SAdd(ctx, "following:"+user, "star").Result()) == 1
	}
	im := g.Import(graph.ImportOptions{})
	wantError(t, im.ReadSets(ctx, source, graph.Sets{Pattern: "following:{id}"}), nil)
	must(im.Commit(ctx))
	want(t, "the followers", slices.Equal(slices.Sorted(slices.Values(ids(everyPage(t, g.Followers, "star", 100)))), slices.Sorted(maps.Keys(users))), true)
}
