package graph_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// wantNoImport fails if any key or row is left of one.
func (s *site) wantNoImport() {
	s.t.Helper()
	for name, content := range s.dump() {
		left := strings.Contains(name+content, "import:") || content != "" && (name == "rd_graph_imports" || name == "rd_graph_notes")
		want(s.t, "something of an import is in "+name, left, false)
	}
}

func TestWhatUsersDoDuringAnImportWins(t *testing.T) {
	forEachVariant(t, 0, func(t *testing.T, s *site, g *graph.Graph) {
		ctx, live, change := t.Context(), s.graph(), graph.NewChange
		// A few rows go to Redis as single changes, and more in bulk.
		for _, padding := range []int{0, 100} {
			id := func(name string) string { return fmt.Sprint(name, "-", padding) }
			star, vault := id("star"), id("vault")
			must(live.Follow(ctx, id("loyal"), star))
			must(live.Block(ctx, star, id("pest")))
			must(live.SetPrivate(ctx, vault, true))
			s.pass(time.Second)

			im, lastWeek := g.Import(graph.ImportOptions{}), s.now().AddDate(0, 0, -7)
			rows := []graph.Change{
				change(graph.Follow, id("quitter"), star), change(graph.Follow, id("leaver"), star), change(graph.Follow, star, id("leaver")),
				change(graph.Block, id("foe"), id("leaver")), change(graph.Private, id("leaver"), ""),
				change(graph.Follow, id("ex"), star), change(graph.Follow, star, id("ex")), change(graph.Follow, id("returner"), star),
				change(graph.Block, star, id("pardoned")), change(graph.Mute, star, id("bore")), change(graph.Private, star, ""),
				change(graph.Unfollow, id("loyal"), star), change(graph.Unblock, star, id("pest")), change(graph.Public, vault, ""),
			}
			for _, fan := range numbers(0, padding) {
				rows = append(rows, change(graph.Follow, fan, star))
			}
			for _, row := range rows {
				wantError(t, im.Add(row), nil)
			}
			requests := id("rejected") + "," + vault + "\n" + id("withdrawn") + "," + vault + "\n" + id("patient") + "," + vault
			wantError(t, im.ReadFile("asks", strings.NewReader(requests), graph.FileOptions{Kind: "request", Header: "no"}), nil)

			must(live.Remove(ctx, id("leaver"), nil))
			for _, act := range []graph.Change{
				change(graph.Unfollow, id("quitter"), star), change(graph.Block, star, id("ex")), change(graph.Unblock, star, id("ex")),
				{Follower: id("returner"), Followee: star, Unfollow: true, At: lastWeek},
				change(graph.Unblock, star, id("pardoned")), change(graph.Unmute, star, id("bore")), change(graph.Public, star, ""),
				change(graph.Follow, id("loyal"), star), change(graph.Block, star, id("pest")), change(graph.Private, vault, ""),
				change(graph.Reject, vault, id("rejected")), change(graph.Withdraw, id("withdrawn"), vault),
			} {
				must(live.Apply(ctx, act))
			}
			report := must(im.Commit(ctx))

			want(t, "followed, blocked and overruled", [3]int{report.Followed, report.Blocked, report.Overruled}, [3]int{padding + 1, 2, 13})
			wantUser(t, g, star, 0, padding+2)
			lists := fmt.Sprint(ids(everyPage(t, g.Blocks, star, 9)), ids(everyPage(t, g.Mutes, star, 9)), ids(everyPage(t, g.Requests, vault, 9)))
			want(t, "blocks, mutes and requests", lists, fmt.Sprintf("[%s] [] [%s]", id("pest"), id("patient")))
			want(t, "who is private", [2]bool{must(g.IsPrivate(ctx, star)), must(g.IsPrivate(ctx, vault))}, [2]bool{false, true})
			want(t, "a trace", traceOf(id("leaver"), s.dump()), "")
			s.wantNoImport()
		}
	})
}

func TestAnImportNeverOvertakesWhatRacesWithIt(t *testing.T) {
	forEachVariant(t, 0, func(t *testing.T, s *site, g *graph.Graph) {
		ctx, live, fans := t.Context(), s.graph(), numbers(1000, 1300)
		im := g.Import(graph.ImportOptions{})
		for _, fan := range fans {
			wantError(t, im.Add(graph.NewChange(graph.Follow, fan, "star")), nil)
			wantError(t, im.Add(graph.NewChange(graph.Mute, "star", fan)), nil)
		}
		order, gone := rand.New(rand.NewPCG(1, 2)).Perm(len(fans)), 0
		stop := repeatedly(func(round int) {
			if round >= len(fans) {
				return
			}
			fan := fans[order[round]]
			if round%8 == 7 {
				must(live.Remove(ctx, fan, nil))
			} else {
				must(live.ApplyEach(ctx, graph.NewChange(graph.Unmute, "star", fan), graph.NewChange(graph.Unfollow, fan, "star")))
			}
			gone++
		})
		must(im.Commit(ctx))
		stop()
		wantUser(t, g, "star", 0, len(fans)-gone)
		want(t, "mutes", len(everyPage(t, g.Mutes, "star", 500)), len(fans)-gone)
		wantSound(t, g, len(fans)-gone)
	})
}

func TestAnUnfollowWinsOverAWriteThatIsOnItsWay(t *testing.T) {
	s, server := alone(t, "")
	ctx, live, proxy := t.Context(), s.create(graph.Settings{}), redistest.StartProxy(t, server.Addr)
	g := s.openWith(proxy.Client()).Graph("g")
	for _, n := range []int{3, 100} {
		for act, do := range map[string]func(fan, star string){
			"unfollow": func(fan, star string) { must(live.Unfollow(ctx, fan, star)) },
			"remove":   func(fan, _ string) { must(live.Remove(ctx, fan, nil)) },
		} {
			star, fans := fmt.Sprint("star-", act, n), numbers(0, n)
			held, release := proxy.Hold(having(star))
			imported := make(chan graph.ImportReport)
			go func() { imported <- must(s.importWithPause(ctx, g, fans, []string{star}, func() {})) }()
			<-held
			do(fans[1], star)
			release()
			want(t, "overruled", (<-imported).Overruled, 1)
			wantUser(t, live, star, 0, n-1)
		}
	}
}

func TestAnImportThatIsTakenForDeadLeavesNothingAndStops(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, live, began := t.Context(), s.create(graph.Settings{}), s.now()
		im := s.graph(func(o *graph.Options) { o.Clock = func() time.Time { return began } }).Import(graph.ImportOptions{})
		wantError(t, im.Add(graph.Change{Follower: "leaver", Followee: "star"}), nil)
		must(live.Remove(ctx, "leaver", nil))
		s.pass(2 * time.Minute)
		must(live.Verify(ctx))
		s.wantNoImport()
		wantError(t, errorOf(im.Commit(ctx)), graph.ErrTryAgain)
		want(t, "a trace", traceOf("leaver", s.dump()), "")
	})
}

func TestAnImportCreatesTheDefaultGraphOnlyToStoreInIt(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g := t.Context(), s.open().Graph(graph.DefaultGraph)
	failed, whole := g.Import(graph.ImportOptions{}), g.Import(graph.ImportOptions{})
	wantError(t, failed.Add(graph.Change{Follower: "fan"}), graph.ErrInvalid)
	wantError(t, whole.Add(graph.Change{Follower: "fan", Followee: "star"}), nil)
	wantError(t, errorOf(g.Info(ctx)), graph.ErrInvalid)
	want(t, "followed", must(whole.Commit(ctx)).Followed, 1)
	wantUser(t, g, "star", 0, 1)
}

func TestAnImportDoesNotGoOnInAGraphThatTookNoNotesForIt(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, im := t.Context(), s.create(graph.Settings{}).Import(graph.ImportOptions{})
		wantError(t, im.Add(graph.Change{Follower: "leaver", Followee: "star"}), nil)
		wantError(t, s.open().Drop(ctx, "g"), nil)
		live := s.create(graph.Settings{})
		must(live.Remove(ctx, "leaver", nil))
		wantError(t, errorOf(im.Commit(ctx)), graph.ErrTryAgain)
		wantUser(t, live, "star", 0, 0)
	})
}

func TestClosingTheDBEndsAnImportThatWasNeverCommitted(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		live, db := s.create(graph.Settings{}), s.open()
		im := db.Graph("g").Import(graph.ImportOptions{})
		must(live.Follow(t.Context(), "ann", "bob"))
		wantError(t, db.Close(), nil)
		s.wantNoImport()
		runtime.KeepAlive(im)
	})
}

// stringBytes returns the size of the strings that a command was given.
func stringBytes(command redis.Cmder) (size int64) {
	for _, arg := range command.Args() {
		if text, ok := arg.(*string); ok {
			size += int64(len(*text))
		}
	}
	return size
}

func TestALongListOfFolloweesIsImportedInSmallCalls(t *testing.T) {
	s, _ := alone(t, "")
	ctx, g, followees := t.Context(), s.create(graph.Settings{}), longIDs(0, 8000)
	var largest atomic.Int64
	s.client.AddHook(redistest.Observer(func(commands ...redis.Cmder) {
		for _, command := range commands {
			largest.Store(max(largest.Load(), stringBytes(command)))
		}
	}))
	// The second import's follows fall between those of the first, in every piece.
	for _, some := range [][]string{followees[:7000], followees} {
		must(s.importWithPause(ctx, g, []string{"hub"}, some, func() {}))
		got := ids(everyPage(t, g.Following, "hub", 5000))
		slices.Sort(got)
		want(t, "the followees are all there", slices.Equal(got, some), true)
	}
	want(t, fmt.Sprint("a call of ", largest.Load(), " bytes is small"), largest.Load() > 100<<10 && largest.Load() < 400<<10, true)
	wantSound(t, g, len(followees))
}
