package graph_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// oddIDs are all different users.
var oddIDs = []string{
	"0", "7", "007", "-7", "7.0", "1e3", "255", "256", "9007199254740992", "9007199254740993", "72057594037927935", "72057594037927936",
	"9223372036854775807", "9223372036854775808", "18446744073709551615", "18446744073709551616",
	"123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000", "{123e4567-e89b-12d3-a456-426614174000}",
	"ada", "Ada", "adá", "ada lovelace", "{}", "{a}", "}:{", ".marker", "*", "%", "?", "NULL", "=1+1", `a,"b"`, "'; --", `\`, "#x", "日本", strings.Repeat("é", 32),
}

func TestIDsAreExactAndSurviveAnExport(t *testing.T) {
	forEachVariant(t, 0, func(t *testing.T, s *site, g *graph.Graph) {
		ctx := t.Context()
		for i, id := range oddIDs {
			want(t, id+" is new", must(g.Apply(ctx, graph.Change{Follower: "hub", Followee: id, At: time.Unix(int64(i+1), 0)})).Changed, true)
			must(g.Follow(ctx, id, "hub"))
			wantUser(t, g, id, 1, 1)
		}
		mutuals := ids(must(g.Mutuals(ctx, "hub")))
		slices.Reverse(mutuals)
		want(t, "mutuals", fmt.Sprint(mutuals), fmt.Sprint(oddIDs))
		want(t, "a relation", must(g.Relations(ctx, "hub", "007"))[0].Mutual(), true)
		wantSound(t, g, 2*len(oddIDs))

		var file strings.Builder
		wantError(t, g.Export(ctx, &file), nil)
		copied := s.open().Graph(graph.DefaultGraph)
		importText(t, copied, graph.ImportOptions{}, file.String())
		want(t, "the export", s.edges(copied), s.edges(g))
	})
}

func TestAnIDIsNotFoundAcrossRecords(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		// Packed, these ids are 01 05, 02 01 05, 00, 01 07 and 02 05 01. A time ends in 01 07, and another starts with 07.
		ctx, g := t.Context(), s.create(graph.Settings{})
		must(g.Apply(ctx, graph.Change{Follower: "ann", Followee: "261", At: time.Unix(0x60000107, 0)}))
		must(g.Apply(ctx, graph.Change{Follower: "ann", Followee: "1281", At: time.Unix(0x50000000, 0)}))
		must(g.Apply(ctx, graph.Change{Follower: "ann", Followee: "bob", At: time.Unix(0x07000000, 0)}))
		for _, id := range []string{"5", "0", "7"} {
			want(t, "a check of "+id, must(g.Follows(ctx, "ann", id)), false)
			want(t, "an unfollow", must(g.Unfollow(ctx, "ann", id)).Changed, false)
			want(t, "a follow", must(g.Apply(ctx, graph.Change{Follower: "ann", Followee: id, At: time.Unix(0, 0)})).Changed, true)
			want(t, "an unfollow behind a false match", must(g.Unfollow(ctx, "ann", id)).Changed, true)
		}
		want(t, "what is left", fmt.Sprint(ids(everyPage(t, g.Following, "ann", 2))), "[261 1281 bob]")
		wantSound(t, g, 3)
	})
}

func TestAnImportedPrivateAccountIsGuarded(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, g, vault := t.Context(), s.create(twoShards), inShard(0, 2)[1]
		must(g.Follow(ctx, "ann", "bob"))
		im := s.graph().Import(graph.ImportOptions{})
		wantError(t, im.Add(graph.NewChange(graph.Private, vault, "")), nil)
		must(im.Commit(ctx))
		want(t, "private", must(g.IsPrivate(ctx, vault)), true)
		for shard := range 2 {
			want(t, "a follow", must(g.Follow(ctx, inShard(shard, 1)[0], vault)), graph.Outcome{Changed: true, Requested: true})
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g := t.Context(), s.create(graph.Settings{})
	for _, c := range []graph.Change{
		{Follower: "7", Followee: "7"}, {Followee: "7"}, {Follower: "7", Followee: strings.Repeat("x", graph.MaxIDBytes+1)},
		{Follower: "7", Followee: "8", At: time.Unix(-1, 0)}, {Follower: "7", Followee: "8", At: time.Unix(1<<32, 0)},
		graph.NewChange("befriend", "7", "8"), graph.NewChange(graph.Block, "7", "7"), graph.NewChange(graph.Mute, "7", ""), graph.NewChange(graph.Private, "7", "8"),
		{Follower: "7", Followee: "8", Unfollow: true, Action: graph.Block},
	} {
		wantError(t, errorOf(g.Apply(ctx, c)), graph.ErrInvalid)
		wantError(t, errorOf(g.ApplyEach(ctx, graph.NewChange(graph.Follow, "1", "2"), c)), graph.ErrInvalid)
	}
	followAll(t, g, []string{"ann", "bob"}, numbers(0, 3))
	next := must(g.Following(ctx, "ann", graph.Query{Limit: 1})).Next
	for _, err := range []error{
		errorOf(g.Following(ctx, "bob", graph.Query{Cursor: next})), errorOf(g.Followers(ctx, "ann", graph.Query{Cursor: next})),
		errorOf(g.Following(ctx, "ann", graph.Query{Cursor: next[:len(next)-2]})), errorOf(g.Following(ctx, "ann", graph.Query{Limit: -1})),
		errorOf(g.Following(ctx, "ann", graph.Query{Limit: graph.MaxPage + 1})), errorOf(g.FollowsEach(ctx, "ann", numbers(0, graph.MaxPage+1)...)),
		errorOf(g.Blocks(ctx, "ann", graph.Query{Cursor: next})), errorOf(g.CountsEach(ctx, numbers(0, graph.MaxPage+1)...)),
		errorOf(g.FolloweesWhoFollowEach(ctx, "ann", -1, "bob")), errorOf(g.FolloweesWhoFollowEach(ctx, "ann", 1, numbers(0, graph.MaxSamples+1)...)),
		errorOf(g.ApplyEach(ctx, slices.Repeat([]graph.Change{{Follower: "1", Followee: "2"}}, graph.MaxBatch+1)...)),
		errorOf(g.Counts(ctx, "")), errorOf(g.Remove(ctx, "a\n", nil)),
	} {
		wantError(t, err, graph.ErrInvalid)
	}
	wantSound(t, g, 6)
}

func TestAStarTakesOneRoundTripAndSmallKeys(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		// Their records fill more than a key may hold, as would their outbox entries.
		ctx, g, fans, star := t.Context(), s.create(twoShards), longIDs(0, 15_500), strings.Repeat("*", graph.MaxIDBytes)
		if s.database != nil {
			fans = fans[:1000]
		}
		followAll(t, g, fans, []string{star})
		s.pass(time.Second)
		followAll(t, g, numbers(0, 600), []string{star})
		followAll(t, g, []string{"7"}, numbers(1000, 1400))
		followAll(t, g, numbers(100, 150), []string{"7"})
		must(g.Common(ctx, star, "7"))
		must(g.Counts(ctx, "8"))
		var trips atomic.Int64
		s.client.AddHook(redistest.Observer(func(...redis.Cmder) { trips.Add(1) }))
		for what, read := range map[string]func() bool{
			"a check":              func() bool { return must(g.Follows(ctx, "7", star)) },
			"checks of a page":     func() bool { return must(g.FollowsEach(ctx, "7", numbers(1000, 1050)...))[49] },
			"counts":               func() bool { return must(g.Counts(ctx, star)).Followers == len(fans)+600 },
			"a first page":         func() bool { return len(must(g.Followers(ctx, star, graph.Query{})).Links) == 100 },
			"followees who follow": func() bool { return len(must(g.FolloweesWhoFollow(ctx, "8", "7"))) == 0 },
			"common followees":     func() bool { return len(must(g.Common(ctx, "7", star))) == 0 },
		} {
			trips.Store(0)
			want(t, what, read(), true)
			want(t, "round trips of "+what, trips.Load(), 1)
		}
		page := append(numbers(1000, 1020), star)
		for what, read := range map[string]func() bool{
			"relations": func() bool { return !must(g.Relations(ctx, "7", page...))[20].Following.IsZero() },
			"counts":    func() bool { return must(g.CountsEach(ctx, page...))[0].Followers == 1 },
			"samples":   func() bool { return must(g.FolloweesWhoFollowEach(ctx, "8", 0, page...))[20].Total == 0 },
		} {
			trips.Store(0)
			want(t, what, read(), true)
			if trips.Load() > 3 {
				t.Errorf("the %s of a page took %d round trips", what, trips.Load())
			}
		}
		const largest = `local most = 0 for _, key in ipairs(redis.call('KEYS', '*')) do most = math.max(most, redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)) end return most`
		if most := must(s.client.Eval(ctx, largest, nil).Int()); most > 1<<20 {
			t.Fatalf("a key takes %d bytes", most)
		}
	})
}
