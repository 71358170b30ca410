package graph_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// harm is what another program, or an eviction, does to the keys of the user "hub".
type harm struct {
	name string
	do   func(s *site)
	// unseen is set if a read cannot tell.
	unseen bool
}

// own returns the keys of the user "hub" whose names have a letter, and end like a pattern.
func (s *site) own(letter, pattern string) []string {
	return s.keys(letter + s.digest("hub") + pattern)
}

// firstCount returns where a head has the count of its first side.
func (s *site) firstCount() int {
	const header, copyHeader = 7 + len("\x8bhub") + 1, 36
	if s.database != nil {
		return header + copyHeader
	}
	return header
}

var harms = []harm{
	{"a deleted head", func(s *site) { s.do("del", s.head("hub")) }, false},
	{"an overwritten head", func(s *site) { s.do("set", s.head("hub"), "junk") }, false},
	{"a head cut short", func(s *site) {
		s.do("set", s.head("hub"), must(s.client.GetRange(s.t.Context(), s.head("hub"), 0, -10).Result()))
	}, false},
	{"a wrong count", func(s *site) { s.do("setrange", s.head("hub"), s.firstCount(), "\x00\x00\x10\x00") }, true},
	{"a count of zero", func(s *site) { s.do("setrange", s.head("hub"), s.firstCount(), strings.Repeat("\x00", 4)) }, false},
	{"a deleted body", func(s *site) { s.do("del", s.own("b", "")[0]) }, false},
	{"an overwritten body", func(s *site) { s.do("setrange", s.own("b", "")[0], 0, strings.Repeat("\xfe", 300)) }, false},
	{"a deleted directory", func(s *site) { s.do("del", s.own("d", "")[0]) }, false},
	{"all pieces deleted", func(s *site) {
		for _, key := range s.own("p", "*") {
			s.do("del", key)
		}
	}, false},
}

// These are of one piece, and so also have a case in which its side has another.
var harmsToAPiece = []harm{
	{"a deleted piece", func(s *site) { s.do("del", s.own("p", "*")[0]) }, false},
	{"an overwritten piece", func(s *site) { s.do("set", s.own("p", "*")[1], "junk") }, false},
	{"a piece in another's place", func(s *site) { s.do("copy", s.own("p", "*")[1], s.own("p", "*")[0], "replace") }, false},
}

func TestVerifyMendsKeys(t *testing.T) {
	t.Parallel()
	all := slices.Concat(harms, harmsToAPiece)
	for name, c := range map[string]struct {
		settings  graph.Settings
		following int
		harms     []harm
	}{
		"one shard":  {graph.Settings{}, 100, all},
		"two pieces": {graph.Settings{}, 560, harmsToAPiece},
		"three":      {graph.Settings{Shards: 3}, 100, all},
		"copies":     {graph.Settings{Authority: graph.SQL}, 100, all},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := alone(t, map[graph.Authority]sqlx.Dialect{graph.SQL: sqlx.MySQL}[c.settings.Authority])
			ctx, g, following := t.Context(), s.create(c.settings), c.following
			followAll(t, g, []string{"hub"}, longIDs(0, following))
			s.pass(time.Second)
			followAll(t, g, longIDs(50, 150), []string{"hub"})
			s.pass(time.Second)
			lists := func() []graph.Link {
				return append(everyPage(t, g.Following, "hub", 400), everyPage(t, g.Followers, "hub", 400)...)
			}
			before := lists()
			rollBack := s.save("*")
			for i := 0; i < len(c.harms); i += testproc.Stride() {
				h := c.harms[i]
				t.Log(h.name)
				rollBack()
				h.do(s)
				if s.database != nil && !h.unseen {
					want(t, "lists read past the damage", slices.Equal(lists(), before), true)
					rollBack()
					h.do(s)
				} else if !h.unseen {
					whole := graph.Query{Limit: 1000}
					wantError(t, cmp.Or(errorOf(g.Following(ctx, "hub", whole)), errorOf(g.Followers(ctx, "hub", whole))), graph.ErrDamaged)
				}
				if v := must(g.Verify(ctx)); v.Repaired() == 0 && (s.database == nil || h.name != "a deleted head") {
					t.Fatalf("verify gave %+v", v)
				}
				want(t, "the lists are as before", slices.Equal(lists(), before), true)
				wantUser(t, g, "hub", following, 100)
				wantSound(t, g, following+100)
			}
		})
	}
}

func TestALostBucketIsAnErrorUntilVerifyMendsIt(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g, hub := t.Context(), s.create(twoShards), inShard(0, 1)[0]
	others := inShard(1, 4)
	followAll(t, g, []string{hub}, others[:3])
	followAll(t, g, others[:2], []string{hub})
	must(g.Block(ctx, hub, others[3]))
	large := inShard(0, 2)[1]
	followAll(t, g, []string{large}, inShard(1, 100)[4:])
	s.pass(time.Second)
	bucket := s.keys("u0")[0]
	entry := func() int { return strings.Index(s.get("u0"), string(must(follow.ParseUser(hub)))+"\x01\x03") }
	for name, harm := range map[string]func(){
		"deleted":            func() { s.do("del", bucket) },
		"overwritten":        func() { s.do("set", bucket, "junk") },
		"with a long entry":  func() { s.do("setrange", bucket, entry()-1, "\xf0") },
		"with a wrong count": func() { s.do("setrange", bucket, entry()+len(must(follow.ParseUser(hub)))+1, "\xf0") },
	} {
		t.Log(name)
		harm()
		wantError(t, errorOf(g.Counts(ctx, hub)), graph.ErrDamaged)
		wantError(t, g.Export(ctx, &strings.Builder{}), graph.ErrDamaged)
		want(t, "something was repaired", must(g.Verify(ctx)).Repaired() > 0, true)
		wantUser(t, g, hub, 3, 2)
		wantError(t, errorOf(g.Follow(ctx, hub, others[3])), graph.ErrBlocked)
		wantSound(t, g, 5+96)
		s.pass(time.Second)
	}
}

func TestAListIsAnErrorWhileVerifyRestoresIt(t *testing.T) {
	s, server := alone(t, "")
	ctx, g, proxy := t.Context(), s.create(graph.Settings{}), redistest.StartProxy(t, server.Addr)
	verifier, fans := s.openWith(proxy.Client()).Graph("g"), longIDs(0, 100)
	followAll(t, g, fans, []string{"hub"})
	followAll(t, g, []string{"hub", "small"}, fans[:5])
	s.pass(time.Second)
	buckets, rollBack := len(s.keys("u*")), s.save("*")
	for name, c := range map[string]struct {
		user string
		lost []string
	}{"a head": {"hub", []string{s.head("hub")}}, "a piece": {"hub", s.own("p", "*")}, "the buckets": {"small", s.keys("u*")}} {
		t.Log(name)
		rollBack()
		must(s.client.Del(ctx, c.lost...).Result())
		// It has made the keys readable when it goes through the spares, and has restored no record.
		held, release := proxy.Hold(func(request []byte) bool {
			return len(s.keys("u*")) == buckets && having(".spares:0")(request) && having(".spares:255")(request)
		})
		cut, kill := context.WithCancel(ctx)
		verified := make(chan error)
		go func() { verified <- errorOf(verifier.Verify(cut)) }()
		<-held
		kill()
		release()
		wantError(t, <-verified, context.Canceled)
		wantError(t, errorOf(g.Counts(ctx, c.user)), graph.ErrDamaged)
		wantError(t, errorOf(g.Following(ctx, c.user, graph.Query{})), graph.ErrDamaged)
		wantError(t, errorOf(g.Relations(ctx, fans[0], c.user)), graph.ErrDamaged)
		wantError(t, errorOf(g.Remove(ctx, c.user, nil)), graph.ErrDamaged)
		must(g.Verify(ctx))
		wantUser(t, g, "hub", 5, 100)
	}
}

func TestWhatALostKeyLedToDoesNotKeepARemovedID(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g, fans := t.Context(), s.create(graph.Settings{}), longIDs(0, 100)
	followAll(t, g, fans, []string{"hub"})
	s.pass(time.Second)
	rollBack := s.save("*")
	for _, lost := range [][]string{s.own("d", ""), append(s.keys("u*"), s.head("hub"))} {
		rollBack()
		// With fewer followers, the restored list needs no piece in the place of the old one.
		for _, fan := range fans[80:] {
			must(g.Unfollow(ctx, fan, "hub"))
		}
		must(s.client.Del(ctx, lost...).Result())
		must(g.Verify(ctx))
		must(g.Remove(ctx, "hub", nil))
		want(t, "a trace", traceOf(fans[0], s.dump()), "")
		want(t, "users' own keys", len(s.keys("[hbdp]*")), 0)
	}
}

func TestNoOneLostKeyLetsAnybodyIn(t *testing.T) {
	s, server := alone(t, "")
	ctx, g, proxy := t.Context(), s.create(graph.Settings{}), redistest.StartProxy(t, server.Addr)
	verifier := s.openWith(proxy.Client()).Graph("g")
	followAll(t, g, longIDs(0, 5), []string{"hub"})
	for _, user := range []string{"hub", "hermit", "open"} {
		must(g.SetPrivate(ctx, user, true))
	}
	must(g.SetPrivate(ctx, "open", false))
	s.pass(time.Second)
	for _, pest := range numbers(0, 5) {
		must(g.Block(ctx, "ada", pest))
		must(g.Block(ctx, "open", pest))
		must(g.Unblock(ctx, "open", pest))
	}
	want(t, "buckets", len(s.keys("u*")), 1)
	blocks, rollBack := everyPage(t, g.Blocks, "ada", 50), s.save("*")
	for name, lost := range map[string][][]string{
		"the buckets":                  {s.keys("u*")},
		"a head":                       {{s.head("hub")}},
		"the spares, and then buckets": {s.keys(".spares:*"), s.keys("u*")},
	} {
		t.Log(name)
		rollBack()
		s.pass(time.Minute)
		for _, keys := range lost {
			must(s.client.Del(ctx, keys...).Result())
			// The keys are readable again by the time that it goes through all the spares.
			held, release := proxy.Hold(func(request []byte) bool {
				return len(s.keys("u*")) > 0 && having(".spares:0")(request) && having(".spares:255")(request)
			})
			verified := make(chan graph.Verification)
			go func() { verified <- must(verifier.Verify(ctx)) }()
			<-held
			for _, user := range []string{"hub", "hermit"} {
				want(t, "a follow of "+user+" is a request", must(g.Follow(ctx, "stranger", user)).Requested, true)
			}
			release()
			want(t, "something was repaired", (<-verified).Repaired() > 0, true)
		}
		want(t, "the blocks are as before", slices.Equal(everyPage(t, g.Blocks, "ada", 50), blocks), true)
		wantError(t, errorOf(g.Follow(ctx, "0", "ada")), graph.ErrBlocked)
		found := must(g.Verify(ctx))
		want(t, "marks, blocks and repairs", [3]int64{found.Private, found.Blocks, found.Repaired()}, [3]int64{2, 5, 0})
	}
}

func TestVerifyFollowsRowsThatWereChangedByHand(t *testing.T) {
	t.Parallel()
	for _, dialect := range sqltest.Dialects {
		t.Run(fmt.Sprint(dialect), func(t *testing.T) {
			t.Parallel()
			s, ctx := newSite(t, redistest.Start(t).Client(), dialect), t.Context()
			g, pool := s.create(graph.Settings{}), s.database.Open()
			followAll(t, g, numbers(0, 10), []string{"star"})
			for _, c := range []struct {
				statement        string
				followers, edges int
			}{
				{"DELETE FROM rd_graph_edges WHERE follower = '0'", 9, 9},
				{"UPDATE rd_graph_edges SET followee = 'other' WHERE follower = '1'", 8, 9},
				{"UPDATE rd_graph_edges SET since = 1000 WHERE follower = '9'", 8, 9},
				{"INSERT INTO rd_graph_edges SELECT id, 'new', 'star', 2000, '', '' FROM rd_graph_graphs", 9, 10},
				{"UPDATE rd_graph_users SET followers = 77 WHERE id = 'star'", 9, 10},
				{"DELETE FROM rd_graph_users WHERE id = 'star'", 9, 10},
			} {
				must(g.Counts(ctx, "star"))
				must(pool.Exec(c.statement))
				if v := must(g.Verify(ctx)); v.Repaired() == 0 {
					t.Fatalf("after %s, verify gave %+v", c.statement, v)
				}
				wantUser(t, g, "star", 0, c.followers)
				wantSound(t, g, c.edges)
			}
			want(t, "the oldest follower", everyPage(t, g.Followers, "star", 50)[8], graph.Link{ID: "9", Since: time.Unix(1000, 0).UTC()})

			// Until then, neither a load nor a removal takes such rows for the truth.
			must(pool.Exec("DELETE FROM rd_graph_edges WHERE follower = '3'"))
			wantError(t, errorOf(g.Counts(ctx, "3")), graph.ErrDamaged)
			must(pool.Exec("UPDATE rd_graph_edges SET followee = 'other' WHERE follower = '2'"))
			wantError(t, errorOf(g.Remove(ctx, "star", nil)), graph.ErrDamaged)
			must(g.Verify(ctx))
			must(g.Remove(ctx, "star", nil))
			wantSound(t, g, 2)
		})
	}
}
