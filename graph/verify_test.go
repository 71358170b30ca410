package graph_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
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

var harms = []harm{
	{"a deleted head", func(s *site) { s.do("del", s.keys(":hub")[0]) }, true},
	{"an overwritten head", func(s *site) { s.do("set", s.keys(":hub")[0], "junk") }, false},
	{"a head cut short", func(s *site) {
		key := s.keys(":hub")[0]
		s.do("set", key, must(s.client.GetRange(s.t.Context(), key, 0, -10).Result()))
	}, false},
	{"wrong counts", func(s *site) { s.do("setrange", s.keys(":hub")[0], 8, "\x00\x10\x00\x00\x00\x10\x00") }, true},
	{"counts of zero", func(s *site) { s.do("setrange", s.keys(":hub")[0], 8, strings.Repeat("\x00", 7)) }, false},
	{"a deleted directory", func(s *site) { s.do("del", s.keys(".d:hub")[0]) }, false},
	{"a deleted piece", func(s *site) { s.do("del", s.keys(".1:hub")[0]) }, false},
	{"all pieces deleted", func(s *site) {
		for _, key := range s.keys(".[0-9]*:hub") {
			s.do("del", key)
		}
	}, false},
	{"an overwritten piece", func(s *site) { s.do("set", s.keys(".2:hub")[0], "junk") }, false},
	{"a piece in another's place", func(s *site) { s.do("copy", s.keys(".2:hub")[0], s.keys(".1:hub")[0], "replace") }, false},
}

func TestVerifyMendsKeys(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]graph.Settings{"one shard": {}, "three": {Shards: 3}, "copies": {Authority: graph.SQL}} {
		t.Run(name, func(t *testing.T) {
			s, _ := alone(t, map[graph.Authority]sqlx.Dialect{graph.SQL: sqlx.MySQL}[settings.Authority])
			ctx, g := t.Context(), s.create(settings)
			following := 100
			if settings.Shards == 0 && s.database == nil {
				following = 560 // These fill two pieces.
			}
			followAll(t, g, []string{"hub"}, longIDs(0, following))
			s.pass(time.Second)
			followAll(t, g, longIDs(50, 150), []string{"hub"})
			s.pass(time.Second)
			lists := func() []graph.Link {
				return append(everyPage(t, g.Following, "hub", 400), everyPage(t, g.Followers, "hub", 400)...)
			}
			before := lists()
			rollBack := s.save("*")
			for i := 0; i < len(harms); i += testproc.Stride() {
				h := harms[i]
				t.Log(h.name)
				rollBack()
				h.do(s)
				if s.database != nil && !h.unseen {
					want(t, "lists read past the damage", slices.Equal(lists(), before), true)
					rollBack()
					h.do(s)
				} else if !h.unseen {
					all := graph.Query{Limit: 1000}
					wantError(t, cmp.Or(errorOf(g.Following(ctx, "hub", all)), errorOf(g.Followers(ctx, "hub", all))), graph.ErrDamaged)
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

func TestVerifyMendsAShortHead(t *testing.T) {
	s, _ := alone(t, "")
	g := s.create(graph.Settings{})
	followAll(t, g, []string{"hub"}, numbers(0, 3))
	followAll(t, g, numbers(0, 2), []string{"hub"})
	for _, offset := range []int{0, 1, 2, 7} { // Each count, the length and a record.
		s.do("setrange", s.keys(":hub")[0], offset, "\xf0")
		wantError(t, errorOf(g.Counts(t.Context(), "hub")), graph.ErrDamaged)
		want(t, "something was repaired", must(g.Verify(t.Context())).Repaired() > 0, true)
		wantUser(t, g, "hub", 3, 2)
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
