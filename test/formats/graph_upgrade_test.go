package formats_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// graphUpgrade is a site that has only the graphs "pieces" and "sharded", in format 1.
type graphUpgrade struct {
	upgrade
}

func newGraphUpgrade(t *testing.T) graphUpgrade {
	t.Parallel()
	s, folder := newSite(t), filepath.Join("testdata", "v1", inRedis)
	s.loadKeys(folder)
	s.check(s.Redis.Del(t.Context(), slices.DeleteFunc(s.keys("*"), func(key string) bool { return strings.HasPrefix(key, "rd:g:") })...).Err())
	s.open()
	return graphUpgrade{upgrade{site: s, want: readExpected(folder).about(edges)}}
}

var keyOfFormat1 = regexp.MustCompile(`\}(\.d|\.\d+)?:`)

func (u graphUpgrade) oldKeys() []string {
	return slices.DeleteFunc(u.keys("g:*"), func(key string) bool { return !keyOfFormat1.MatchString(key) })
}

func (u graphUpgrade) dump() dump {
	ctx, keys, d := u.Context(), u.keys("*"), dump{}
	replies := must(u.Redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range keys {
			pipe.Dump(ctx, key)
		}
		return nil
	}))
	for i, key := range keys {
		d[key] = replies[i].(*redis.StringCmd).Val()
	}
	return d
}

// hub reads one user, which converts no other.
func (u graphUpgrade) hub(p *site) string {
	g, all := p.graphs.Graph("pieces"), graph.Query{Limit: 1000}
	return fmt.Sprint(must(g.Following(u.Context(), "hub", all)), must(g.Followers(u.Context(), "hub", all)))
}

func (u graphUpgrade) finish(p *site) {
	u.Helper()
	if v := must(p.graphs.Graph("pieces").Verify(u.Context())); v.Repaired() > 0 {
		u.Errorf("the graph needed repairs: %+v", v)
	}
}

// Each state that a call leaves is one that a killed process can leave, or a failover bring back.
func TestAGraphsUpgradeGoesOnFromEveryStep(t *testing.T) {
	u := newGraphUpgrade(t)
	var steps []dump
	first := u.earlier(0)
	first.Redis.AddHook(beforeEachCall(func() {
		// Of the steps that convert small users, a few will do.
		if len(steps) < 7 {
			if now := u.dump(); len(steps) == 0 || !maps.Equal(now, steps[len(steps)-1]) {
				steps = append(steps, now)
			}
		}
	}))
	hub := u.hub(first)
	u.finish(first)
	u.expect(u.want, u.content())
	if left := u.oldKeys(); len(left) > 0 {
		t.Fatalf("the upgrade has left %q", left)
	}

	for i, step := range steps {
		// A process of format 1 checks a marker in every call, and then reads in the record why it has changed.
		marker, record := u.keys("g:pieces:*.marker")[0], "rd:g:{graphs}"
		changed := func(key string) bool { return step[key] != steps[0][key] }
		if slices.ContainsFunc(u.oldKeysOf(steps[0]), changed) && !changed(marker) || changed(marker) && !changed(record) {
			t.Fatalf("at step %d, format 1 is not fenced", i)
		}
		// The first process has seen the end of the upgrade, and a new one has not.
		p := first
		if i%2 == 1 {
			p = u.earlier(0)
		}
		u.rollBack(step)
		if u.hub(p) != hub {
			t.Fatalf("from step %d, the lists differ", i)
		}
		u.finish(p)
	}
}

func (graphUpgrade) oldKeysOf(d dump) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(d)), func(key string) bool { return !keyOfFormat1.MatchString(key) })
}

func TestAGraphTakesWritesDuringItsUpgradeWhichTheUpkeepFinishes(t *testing.T) {
	u := newGraphUpgrade(t)
	for _, name := range []string{"pieces", "sharded"} {
		must(u.graphs.Graph(name).Follow(t.Context(), "hub", "newcomer"))
		u.want.add(edges, name, "hub "+linkLine(graph.Link{ID: "newcomer", Since: present}))
	}
	if len(u.oldKeys()) == 0 {
		t.Fatal("the writes have waited for the whole upgrade")
	}
	u.check(u.Redis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	db := must(graph.Open(t.Context(), u.Redis, graph.Options{Clock: u.Clock, Logger: u.Logger}))
	defer db.Close()
	redistest.Eventually(t, "the upgrade", func() bool { return len(u.oldKeys()) == 0 })
	got := u.content()
	for section, lines := range u.want {
		u.expect(content{section: sorted(lines)}, content{section: sorted(got[section])})
	}
}

func TestDamageFromBeforeAGraphsUpgradeStaysAnError(t *testing.T) {
	u := newGraphUpgrade(t)
	u.check(u.Redis.Del(t.Context(), u.keys("g:pieces:*.1:hub")...).Err())
	u.check(u.Redis.Set(t.Context(), u.keys("g:sharded:*}:hub")[0], "junk", 0).Err())
	for _, name := range []string{"pieces", "sharded"} {
		g := u.graphs.Graph(name)
		_, followingErr := g.Following(t.Context(), "hub", graph.Query{Limit: 1000})
		_, followersErr := g.Followers(t.Context(), "hub", graph.Query{Limit: 1000})
		if err := errors.Join(followingErr, followersErr); !errors.Is(err, graph.ErrDamaged) {
			t.Errorf("graph %s answers %v", name, err)
		}
		must(g.Verify(t.Context()))
	}
	u.expect(u.want, u.content())
}
