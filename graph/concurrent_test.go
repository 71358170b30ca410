package graph_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
)

// Each race has users of its own, so that they can share the servers.
func TestRaces(t *testing.T) {
	forEachVariant(t, 0, func(t *testing.T, s *site, g *graph.Graph) {
		processes := [2]*graph.Graph{g, s.graph(withUpkeep)}
		edges := raceOverFewEdges(s, processes) + raceOverAHub(t, processes) + pageWhileEdgesChange(s, processes) + removeTwice(t, processes)
		raceBlocks(s, processes)
		wantSound(t, g, edges)
		want(t, "the log", s.log(), "")
	})
}

// The outcomes of an edge's changes must add up to whether it exists, also beside a verification.
func raceOverFewEdges(s *site, processes [2]*graph.Graph) (edges int) {
	t, ctx, users := s.t, s.t.Context(), []string{"ann", "bob", "cy"}
	var net [3][3]atomic.Int64
	stop := repeatedly(func(int) { must(processes[1].Verify(ctx)) })
	together(6, func(worker int) {
		random, g := rand.New(rand.NewPCG(*seed, uint64(worker))), processes[worker%2]
		for range s.fewerOnSQLite(40) {
			a := random.IntN(3)
			b, unfollow := (a+1+random.IntN(2))%3, random.IntN(2)
			if must(g.Apply(ctx, graph.Change{Follower: users[a], Followee: users[b], Unfollow: unfollow == 1})).Changed {
				net[a][b].Add(int64(1 - 2*unfollow))
			}
			must(g.Counts(ctx, users[b]))
		}
	})
	stop()
	for a, user := range users {
		var counts [2]int64
		for b, follows := range must(processes[0].FollowsEach(ctx, user, users...)) {
			want(t, "the net of an edge's changes", net[a][b].Load(), map[bool]int64{true: 1}[follows])
			counts[0], counts[1] = counts[0]+net[a][b].Load(), counts[1]+net[b][a].Load()
		}
		wantUser(t, processes[a%2], user, int(counts[0]), int(counts[1]))
		edges += int(counts[0])
	}
	return edges
}

func raceOverAHub(t *testing.T, processes [2]*graph.Graph) (edges int) {
	ctx, fans := t.Context(), longIDs(1000, 1100)
	for _, round := range []struct {
		fans     []string
		unfollow bool
	}{{fans, false}, {fans[:50], true}} {
		var changes atomic.Int64
		together(6, func(worker int) {
			g := processes[worker%2]
			for i := worker / 2; i < len(round.fans); i += 3 {
				if must(g.Apply(ctx, graph.Change{Follower: fans[i], Followee: "hub", Unfollow: round.unfollow})).Changed {
					changes.Add(1)
				}
				if page := must(g.Followers(ctx, "hub", graph.Query{Limit: 1})); page.Total > len(fans) {
					t.Errorf("the hub has %d followers", page.Total)
				}
			}
		})
		want(t, "changes, each of which was sent twice", int(changes.Load()), len(round.fans))
	}
	wantUser(t, processes[0], "hub", 0, 50)
	return 50
}

func pageWhileEdgesChange(s *site, processes [2]*graph.Graph) (edges int) {
	t, ctx := s.t, s.t.Context()
	fans, at := longIDs(0, s.fewerOnSQLite(900)), func(i int) time.Time { return s.now().Add(-time.Duration(i%7) * time.Second) }
	im := processes[0].Import(graph.ImportOptions{})
	for i, fan := range fans {
		wantError(t, im.Add(graph.Change{Follower: fan, Followee: "star", At: at(i)}), nil)
	}
	must(im.Commit(ctx))

	// Every third comes and goes, all over the list, and the newest are ever more.
	left, added := len(fans), 0
	stop := repeatedly(func(round int) {
		i := round * 51 % len(fans)
		unfollow := must(processes[1].Follows(ctx, fans[i], "star"))
		must(processes[1].Apply(ctx, graph.Change{Follower: fans[i], Followee: "star", Unfollow: unfollow, At: at(i)}))
		must(processes[1].Follow(ctx, "late"+strconv.Itoa(round), "star"))
		left, added = left+map[bool]int{true: -1, false: 1}[unfollow], added+1
	})
	var walks [][]string
	for _, size := range []int{11, 37, 250} {
		walks = append(walks, slices.Sorted(slices.Values(ids(everyPage(t, processes[0].Followers, "star", size)))))
	}
	stop()
	for _, seen := range walks {
		want(t, "users seen once", len(slices.Compact(slices.Clone(seen))), len(seen))
		for i, fan := range fans {
			if _, found := slices.BinarySearch(seen, fan); !found && i%3 != 0 {
				t.Fatalf("paging skipped %s", fan)
			}
		}
	}
	wantUser(t, processes[0], "star", 0, left+added)
	return left + added
}

func removeTwice(t *testing.T, processes [2]*graph.Graph) (edges int) {
	others := numbers(0, 70)
	followAll(t, processes[0], others, []string{"leaver", "stayer"})
	followAll(t, processes[0], []string{"leaver"}, others)
	var ended atomic.Int64
	together(3, func(worker int) {
		if worker < 2 {
			ended.Add(int64(must(processes[worker].Remove(t.Context(), "leaver", nil))))
			return
		}
		for _, other := range others[:20] {
			if must(processes[0].Unfollow(t.Context(), other, "leaver")).Changed {
				ended.Add(1)
			}
		}
	})
	want(t, "edges ended", ended.Load(), 140)
	wantUser(t, processes[1], "leaver", 0, 0)
	wantUser(t, processes[1], "7", 1, 0)
	return len(others)
}

// Each round races a block with all that could make a follow or a request between its two users.
func raceBlocks(s *site, processes [2]*graph.Graph) {
	t, ctx := s.t, s.t.Context()
	together(4, func(worker int) {
		for round := range s.fewerOnSQLite(*steps) / 5 {
			blocker, other := fmt.Sprint("blocker ", worker, round), fmt.Sprint("blocked ", worker, round)
			rivals := []graph.Change{graph.NewChange(graph.Follow, other, blocker), graph.NewChange(graph.Follow, blocker, other)}
			if round%3 > 0 {
				must(processes[0].ApplyEach(ctx, graph.NewChange(graph.Private, blocker, ""), graph.NewChange(graph.Private, other, "")))
			}
			if round%3 > 1 {
				must(processes[0].ApplyEach(ctx, rivals...))
				rivals = []graph.Change{graph.NewChange(graph.Approve, blocker, other), graph.NewChange(graph.Approve, other, blocker)}
			}
			together(3, func(racer int) {
				if racer != round/3%3 {
					_, err := processes[1].Apply(ctx, rivals[(racer+2-round/3%3)%3])
					if err != nil && !errors.Is(err, graph.ErrBlocked) {
						t.Error(err)
					}
					return
				}
				must(processes[0].Block(ctx, blocker, other))
				wantApart(t, processes[worker%2], blocker, other)
			})
			wantApart(t, processes[round%2], blocker, other)
		}
	})
}

// wantApart fails if any read shows a follow or a request of two users who know nobody else.
func wantApart(t testing.TB, g *graph.Graph, a, b string) {
	for user, other := range map[string]string{a: b, b: a} {
		r := must(g.Relations(t.Context(), user, other))[0]
		if !r.Blocked() || !cmp.Or(r.Following, r.FollowedBy, r.Requested, r.RequestedBy).IsZero() {
			t.Errorf("after a block, %s stands to %s as %+v", user, other, r)
		}
		for name, list := range map[string]pager{"followees": g.Following, "followers": g.Followers, "requests": g.Requests, "sent requests": g.SentRequests} {
			if page := must(list(t.Context(), user, graph.Query{})); page.Total+len(page.Links) > 0 {
				t.Errorf("after a block, the %s of %s are %+v", name, user, page)
			}
		}
	}
}
