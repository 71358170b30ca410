package graph_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// importWithPause makes each of some users follow each of others, at times in no order. It calls
// between once the followers have their halves, and before the followees have theirs.
func (s *site) importWithPause(ctx context.Context, g *graph.Graph, followers, followees []string, between func()) (graph.ImportReport, error) {
	im := g.Import(graph.ImportOptions{Progress: func(done, total int) {
		if done == total {
			between()
		}
	}})
	for i, follower := range followers {
		for j, followee := range followees {
			_ = im.Add(graph.Change{Follower: follower, Followee: followee, At: s.now().Add(-time.Duration((i+j)*7919%10_000) * time.Second)}) // Commit returns its error.
		}
	}
	return im.Commit(ctx)
}

func TestChangesBetweenAnImportsHalvesAreKept(t *testing.T) {
	for name, killed := range map[string]bool{"whole": false, "killed": true} {
		t.Run(name, func(t *testing.T) {
			s, _ := alone(t, "")
			ctx, g, live, fans := t.Context(), s.create(twoShards), s.graph(), longIDs(0, 600)
			importing, kill := context.WithCancel(ctx)
			defer kill()
			_, err := s.importWithPause(importing, g, fans, []string{"star", "leaver"}, func() {
				want(t, "followers between the halves", must(live.Counts(ctx, "star")).Followers, 0)
				for i := 0; i < 20; i += 5 {
					must(live.Unfollow(ctx, fans[i], "star"))
					must(live.Block(ctx, "star", fans[i+1]))
					must(live.Remove(ctx, fans[i+2], nil))
					must(live.Unfollow(ctx, fans[i+3], "star"))
					must(live.Follow(ctx, fans[i+3], "star"))
				}
				must(live.Remove(ctx, "leaver", nil))
				s.pass(time.Second)
				must(live.Follow(ctx, "newcomer", "leaver"))
				if killed {
					kill()
				}
			})
			want(t, "the import failed", err != nil, killed)
			if killed {
				s.pass(time.Minute)
				s.open(withUpkeep)
				redistest.Eventually(t, "the upkeep", func() bool { return len(s.keys(".load*")) == 0 })
			}
			wantUser(t, g, "star", 0, 600-12)
			wantUser(t, g, "leaver", 0, 1)
			wantSound(t, g, 600-12+1)
			want(t, "what the import leaves behind", len(s.keys(".load*")), 0)
		})
	}
}

func TestAKilledImportCanBeRunAgain(t *testing.T) {
	s, _ := alone(t, "")
	g, fans, stars := s.create(twoShards), numbers(0, 100), []string{"a", "b"}
	importing, kill := context.WithCancel(t.Context())
	wantError(t, errorOf(s.importWithPause(importing, g, fans, stars, kill)), context.Canceled)
	want(t, "followed", must(s.importWithPause(t.Context(), g, fans, stars, func() {})).Followed, 0)
	wantUser(t, g, "a", 0, 100)
	wantSound(t, g, 200)
}

func TestAnImportMergesWithBusyAccounts(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g, live, fans := t.Context(), s.create(twoShards), s.graph(), longIDs(0, 900)
	var everyThird []string
	for some := range slices.Chunk(fans, 3) {
		everyThird = append(everyThird, some[0])
	}
	must(s.importWithPause(ctx, g, everyThird, []string{"star"}, func() {}))
	must(s.importWithPause(ctx, g, []string{"star"}, everyThird, func() {}))
	rounds := 0
	stop := repeatedly(func(round int) {
		must(live.Follow(ctx, strconv.Itoa(round), "star"))
		must(live.Follow(ctx, "star", strconv.Itoa(round)))
		rounds++
	})
	in, out := must(s.importWithPause(ctx, g, fans, []string{"star"}, func() {})), must(s.importWithPause(ctx, g, []string{"star"}, fans, func() {}))
	stop()
	want(t, "followed", [2]int{in.Followed, out.Followed}, [2]int{600, 600})
	wantUser(t, g, "star", 900+rounds, 900+rounds)
	wantSound(t, g, 2*(900+rounds))
}

func TestAnImportThatAFailoverCutsIntoSaysSo(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	noReplica := func(o *graph.Options) { o.Ack.Primary = true }
	g := f.create(twoShards, noReplica)
	f.cut()
	wantError(t, errorOf(f.importWithPause(ctx, g, numbers(0, 100), []string{"star"}, f.Promote)), graph.ErrTryAgain)
	wantSound(t, f.graph(noReplica), 0)
}

func TestAConfirmedImportGoesOnThroughAFailover(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	g := f.create(twoShards)
	want(t, "followed", must(f.importWithPause(ctx, g, numbers(0, 100), []string{"star"}, func() { f.Link.Cut(); f.Promote() })).Followed, 100)
	wantSound(t, g, 100)
}

func TestAnImportsStepCountsOnceIfItsReplyIsLost(t *testing.T) {
	s, server := alone(t, "")
	s.create(graph.Settings{})
	proxy, fans := redistest.StartProxy(t, server.Addr), longIDs(0, 100)
	g := s.openWith(proxy.Client()).Graph("g")
	must(s.importWithPause(t.Context(), g, fans, []string{"first"}, func() {})) // Redis now has the script.
	proxy.DropReply(having("second"))
	want(t, "followed", must(s.importWithPause(t.Context(), g, fans, []string{"second"}, func() {})).Followed, 100)
	wantSound(t, g, 200)
}
