package graph_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var twoShards = graph.Settings{Shards: 2}

// inShard returns the first ids that are in one of two shards.
func inShard(shard, count int) (ids []string) {
	for i := 0; len(ids) < count; i++ {
		if id := strconv.Itoa(i); int(wire.Checksum([]byte(must(follow.ParseUser(id))))%2) == shard {
			ids = append(ids, id)
		}
	}
	return ids
}

// shardKeys returns the pattern of one of two shards' keys.
func shardKeys(shard int) string { return "rd:g:g:{" + redisx.SpreadTags(2)[shard] + "}*" }

// isWrite and isDelivery match the two halves of a change.
var isWrite, isDelivery = having(".lanes"), having("from:")

func TestAChangeIsAppliedOnceAfterALostReply(t *testing.T) {
	s, server := alone(t, "")
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	s.create(twoShards)
	g, star := s.openWith(proxy.Client()).Graph("g"), inShard(1, 1)[0]
	fans := inShard(0, 3)
	must(g.Follow(ctx, fans[0], star))
	must(g.Unfollow(ctx, fans[0], star))
	for i, half := range []func([]byte) bool{isWrite, isDelivery} {
		proxy.DropReply(half)
		want(t, "a follow", must(g.Follow(ctx, fans[i], star)), graph.Outcome{Changed: true})
		wantUser(t, g, star, 0, i+1)
	}
	proxy.DropReply(isWrite)
	want(t, "an unfollow", must(g.Unfollow(ctx, fans[0], star)), graph.Outcome{Changed: true})
	wantUser(t, g, star, 0, 1)

	// A write that arrives after its caller has given up and gone on undoes nothing.
	held, release := proxy.Hold(isWrite)
	short, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	wantError(t, errorOf(g.Follow(short, fans[2], star)), graph.ErrOutcomeUnknown)
	<-held
	must(g.Unfollow(ctx, fans[2], star))
	release()
	wantSound(t, g, 1)
	want(t, "the log", s.log(), "")
}

func TestAChangeThatWasGivenUpInLineIsNotSent(t *testing.T) {
	s, server := alone(t, "")
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	direct, g := s.create(graph.Settings{}), s.openWith(proxy.Client()).Graph("g")
	must(g.Follow(ctx, "ann", "star"))
	held, release := proxy.Hold(isWrite)
	together(2, func(worker int) {
		if worker == 0 {
			must(g.Follow(ctx, "bob", "star"))
			return
		}
		<-held
		short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		if err := errorOf(g.Follow(short, "cy", "star")); !errors.Is(err, graph.ErrTryAgain) {
			t.Errorf("a follow behind a slow one gave %v", err)
		}
		must(direct.Unfollow(ctx, "cy", "star"))
		release()
		must(g.Follow(ctx, "dee", "star"))
	})
	want(t, "the graph", s.edges(g), "ann>star@0 bob>star@0 dee>star@0")
}

func TestAChangeWithAnIDCanBeRepeated(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, g := t.Context(), s.create(twoShards)
		change := graph.Change{Follower: "ann", Followee: "bob", ID: "click 7"}
		want(t, "the first", must(g.Apply(ctx, change)).Changed, true)
		must(g.Unfollow(ctx, "ann", "bob"))
		s.do("script", "flush")
		s.pass(9 * time.Minute)
		want(t, "the repeat", must(s.graph().Apply(ctx, change)).Changed, true)
		wantUser(t, g, "bob", 0, 0)
		wantError(t, errorOf(g.Apply(ctx, graph.Change{Follower: "ann", Followee: "cy", ID: change.ID})), graph.ErrInvalid)
		for range 2 {
			s.pass(11 * time.Minute)
			wantSound(t, g, 0)
		}
		must(g.Apply(ctx, change))
		wantUser(t, g, "bob", 0, 1)
	})
}

// cutOffBeforeDelivery returns "g" in a process that loses Redis between the halves of its first change.
func cutOffBeforeDelivery(s *site, server *redistest.Server) *graph.Graph {
	proxy := redistest.StartProxy(s.t, server.Addr)
	g := s.openWith(proxy.Client(), impatient).Graph("g")
	must(g.Info(s.t.Context()))
	held, _ := proxy.Hold(isDelivery)
	go func() {
		<-held
		proxy.Cut()
	}()
	return g
}

func dieBetweenHalves(s *site, server *redistest.Server, change graph.Change) {
	outcome := must(cutOffBeforeDelivery(s, server).Apply(s.t.Context(), change))
	want(s.t, "changed", outcome.Changed, true)
	wantError(s.t, outcome.Unpublished, graph.ErrTryAgain)
}

func TestAnotherProcessFinishesAKilledOnesEdge(t *testing.T) {
	s, server := alone(t, "")
	ctx, g, fans, star := t.Context(), s.create(twoShards), inShard(0, 4), inShard(1, 1)[0]
	followers := func() int { return must(g.Counts(ctx, star)).Followers }
	kill := func(fan int) { dieBetweenHalves(s, server, graph.Change{Follower: fans[fan], Followee: star}) }

	kill(0)
	want(t, "pending", must(g.Info(ctx)).Pending, 1)
	must(g.Follow(ctx, fans[1], star))
	want(t, "followers after the next write", followers(), 2)

	kill(2)
	wantUser(t, s.graph(), star, 0, 3)

	kill(3)
	want(t, "edges removed with the account", must(g.Remove(ctx, star, nil)), 4)

	must(g.Follow(ctx, fans[0], star))
	dieBetweenHalves(s, server, graph.Change{Follower: fans[0], Followee: star, Unfollow: true})
	want(t, "followers before the upkeep", followers(), 1)
	s.open(withUpkeep)
	redistest.Eventually(t, "the upkeep", func() bool { return followers() == 0 })
	wantSound(t, g, 0)
}

func TestABlockThatIsCutShortSaysSoAndIsFinished(t *testing.T) {
	s, server := alone(t, "")
	ctx, g, star, trolls := t.Context(), s.create(twoShards), inShard(0, 1)[0], inShard(1, 2)
	for i, troll := range trolls {
		must(g.Follow(ctx, troll, star))
		block := graph.NewChange(graph.Block, star, troll)
		results, err := cutOffBeforeDelivery(s, server).ApplyEach(ctx, block, graph.NewChange(graph.Mute, troll, star))
		wantError(t, err, graph.ErrOutcomeUnknown)
		wantError(t, results[0].Err, graph.ErrOutcomeUnknown)
		wantError(t, results[1].Err, graph.ErrTryAgain)
		want(t, "stored", [2]bool{results[0].Changed, results[1].Changed}, [2]bool{true, false})
		if i == 0 {
			want(t, "a repeat", must(g.Apply(ctx, block)), graph.Outcome{})
		} else {
			s.open(withUpkeep)
			redistest.Eventually(t, "the upkeep", func() bool { return must(g.Counts(ctx, star)).Followers == 0 && !must(g.Follows(ctx, troll, star)) })
		}
		wantApart(t, g, star, troll)
		wantError(t, errorOf(g.Follow(ctx, troll, star)), graph.ErrBlocked)
	}
	wantSound(t, g, 0)
}

func TestAFullOutboxRefusesWritesAndLosesNone(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g, fans, star := t.Context(), s.create(twoShards), inShard(0, 6000), inShard(1, 1)[0]
	// Nothing can be delivered to a head that cannot be read.
	head := strings.TrimSuffix(shardKeys(1), "*") + "h" + s.digest(star)
	s.do("set", head, "junk")
	var followed int
	var err error
	for some := range slices.Chunk(fans, graph.MaxBatch) {
		var changes []graph.Change
		for _, fan := range some {
			changes = append(changes, graph.Change{Follower: fan, Followee: star})
		}
		var results []graph.Result
		results, err = g.ApplyEach(ctx, changes...)
		followed += len(slices.DeleteFunc(results, func(r graph.Result) bool { return !r.Changed }))
		if err != nil {
			break
		}
	}
	wantError(t, err, graph.ErrDamaged)
	if pending := must(g.Info(ctx)).Pending; pending != int64(followed) || pending > 5200 {
		t.Fatalf("%d halves wait, of %d follows", pending, followed)
	}
	s.do("del", head)
	must(g.Follow(ctx, fans[len(fans)-1], star))
	wantUser(t, g, star, 0, followed+1)

	followAll(t, g, fans, []string{star})
	s.pass(time.Minute)
	wantSound(t, g, len(fans))
	want(t, "entries kept", must(s.client.LLen(ctx, s.keys(".out:1")[0]).Result()), 1)
}

func TestAtMaxmemoryOnlyGrowthIsRefused(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, g, fans := t.Context(), s.create(twoShards), longIDs(0, 300)
		followAll(t, g, fans, []string{"star", "leaver"})
		wantUser(t, g, "star", 0, 300)
		wantUser(t, g, fans[0], 2, 0)
		s.do("config", "set", "maxmemory", 1)

		edges := 300
		if outcome, err := g.Follow(ctx, "late", "star"); s.database != nil {
			want(t, "a follow in SQL", must(outcome, err), graph.Outcome{Changed: true})
			edges++
		} else if !errors.Is(err, graph.ErrTryAgain) || errors.Is(err, graph.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "maxmemory") {
			t.Fatalf("a follow gave %v", err)
		}
		for _, fan := range fans[:10] {
			want(t, "an unfollow", must(g.Unfollow(ctx, fan, "star")), graph.Outcome{Changed: true})
		}
		want(t, "edges removed", must(g.Remove(ctx, "leaver", nil)), 300)
		wantUser(t, s.graph(), "star", 0, edges-10)
		wantUser(t, g, fans[0], 0, 0)
		wantSound(t, g, edges-10)
	})
}

func TestTheUpkeepFinishesAnInterruptedRemoval(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		g := s.create(twoShards)
		followAll(t, g, numbers(0, 1300), []string{"leaver"})
		followAll(t, g, []string{"leaver", "stayer"}, numbers(0, 10))
		ctx, cancel := context.WithCancel(t.Context())
		left := 0
		removed, err := g.Remove(ctx, "leaver", func(_, more int) { left = more; cancel() })
		wantError(t, err, graph.ErrTryAgain)
		want(t, "removed and left", removed+left, 1310)
		wantUser(t, g, "leaver", 0, left)
		removing := func() string { return strings.Join(must(g.Info(t.Context())).Removing, " ") }
		want(t, "under way", removing(), "leaver")

		s.pass(time.Minute)
		s.open(withUpkeep)
		redistest.Eventually(t, "the upkeep", func() bool { return removing() == "" })
		wantUser(t, g, "leaver", 0, 0)
		wantSound(t, g, 10)
	})
}

func TestALossOfKeysIsNeverAnEmptyGraph(t *testing.T) {
	s, _ := alone(t, "")
	ctx, db := t.Context(), s.open()
	g, user := must(db.Create(ctx, "g", twoShards)), inShard(1, 1)[0]
	followAll(t, g, inShard(0, 5), []string{user})
	wantLoss := func(text string) {
		t.Helper()
		for _, err := range []error{errorOf(g.Counts(ctx, user)), errorOf(g.Follow(ctx, user, "x")), errorOf(g.Verify(ctx)), g.Export(ctx, &strings.Builder{})} {
			wantError(t, err, graph.ErrDamaged)
			if !strings.Contains(err.Error(), text) {
				t.Fatalf("%q does not say %q", err, text)
			}
		}
	}
	for _, key := range must(s.client.Keys(ctx, shardKeys(1)).Result()) {
		s.do("del", key)
	}
	wantLoss("lost a shard")
	s.do("flushall")
	wantLoss("vanished")
	s.create(twoShards)
	wantError(t, errorOf(g.Counts(ctx, user)), graph.ErrDamaged)
	wantUser(t, g, user, 0, 0)
	want(t, "announcements", strings.Count(s.log(), "a graph was lost"), 1)
}

func TestAServerThatEvictsIsNeverTheOnlyCopy(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite, "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
	wantError(t, errorOf(graph.Open(t.Context(), s.client, graph.Options{})), graph.ErrInvalid)
	wantError(t, errorOf(s.open().Create(t.Context(), "alone", graph.Settings{})), graph.ErrInvalid)
	must(s.open(func(o *graph.Options) { o.AllowEviction = true }).Create(t.Context(), "alone", graph.Settings{}))
	must(s.create(graph.Settings{}).Follow(t.Context(), "ann", "bob"))
}

func TestAdminCommandsAreNotNeeded(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		s.do("acl", "setuser", "default", "-config", "-memory", "-object", "-keys", "-debug", "-function")
		g := s.create(twoShards)
		followAll(t, g, longIDs(0, 200), []string{"star"})
		wantUser(t, g, "star", 0, 200)
		wantSound(t, g, 200)
		want(t, "memory", must(g.Memory(t.Context())), -1)
	})
}
