package graph_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// allEdges returns the edges of every kind in order, with times as seconds from now.
func (s *site) allEdges(g *graph.Graph) string {
	var edges []string
	wantError(s.t, g.AllEdges(s.t.Context(), func(e graph.Edge) error {
		edges = append(edges, fmt.Sprintf("%s:%s>%s@%d", e.Kind, e.From, e.To, e.Since.Unix()-s.now().Unix()))
		return nil
	}), nil)
	slices.Sort(edges)
	return strings.Join(edges, " ")
}

func TestImportsAndExportsCarryEveryKind(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		ctx, g := t.Context(), s.create(graph.Settings{Shards: 3})
		must(g.Follow(ctx, "eve", "ada"))
		must(g.Block(ctx, "cy", "bob"))
		must(g.SetPrivate(ctx, "dee", true))
		must(g.Follow(ctx, "bob", "dee"))
		report := importText(t, g, graph.ImportOptions{}, "follower,followee,kind\n"+
			"ada,,private\nbob,ada,follow\ncy,ada,request\nada,eve,block\nada,eve,follow\nbob,cy,follow\nbob,dee,follow\nbob,ada,mute\n")
		const whole = "block:ada>eve@0 block:cy>bob@0 follow:bob>ada@0 follow:bob>dee@0 mute:bob>ada@0 private:ada>@0 private:dee>@0 request:cy>ada@0"
		want(t, "the graph", s.allEdges(g), whole)
		want(t, "the report", [...]int{report.Follows, report.Followed, report.Blocked, report.OthersAdded}, [...]int{4, 2, 2, 4})
		wantSound(t, g, 2)

		var all, follows strings.Builder
		wantError(t, g.Export(ctx, &all), nil)
		wantError(t, g.ExportFollows(ctx, &follows), nil)
		copied := must(s.open().Create(ctx, "copy", graph.Settings{}))
		importText(t, copied, graph.ImportOptions{}, all.String())
		want(t, "the copy", s.allEdges(copied), whole)

		importText(t, g, graph.ImportOptions{Replace: true}, follows.String())
		want(t, "after a replacement of the follows", s.allEdges(g), whole)
		importText(t, g, graph.ImportOptions{Replace: true}, "blocker,blocked\nada,eve\n")
		want(t, "after one of the blocks", s.allEdges(g), strings.Replace(whole, "block:cy>bob@0 ", "", 1))
	})
}

// A log of what a graph has taken must give that graph, whichever way round it is.
func TestALogGivesTheGraphThatItIsOf(t *testing.T) {
	s, _ := alone(t, "")
	ctx, db, random := t.Context(), s.open(), rand.New(rand.NewPCG(1, 2))
	actions := []graph.Action{graph.Follow, graph.Follow, graph.Follow, graph.Unfollow, graph.Block, graph.Unblock, graph.Unblock, graph.Mute, graph.Unmute}
	live, rows := must(db.Create(ctx, "live", graph.Settings{})), []string(nil)
	for range 600 {
		s.pass(time.Duration(random.IntN(20)/19) * time.Second)
		c := graph.NewChange(actions[random.IntN(len(actions))], fmt.Sprint(random.IntN(8)), fmt.Sprint(random.IntN(8)))
		if _, err := live.Apply(ctx, c); err == nil {
			rows = append(rows, fmt.Sprintf("%d,%s,%s,%s\n", s.now().Unix(), c.Action, c.Follower, c.Followee))
		}
	}
	const header = "time,action,follower,followee\n"
	for _, name := range []string{"forwards", "backwards"} {
		g := must(db.Create(ctx, name, graph.Settings{Shards: 2}))
		importText(t, g, graph.ImportOptions{}, header+strings.Join(rows, ""))
		want(t, name, s.allEdges(g), s.allEdges(live))
		slices.Reverse(rows)
	}
}

func TestAnImportRefusesTheNewestPastTheLimit(t *testing.T) {
	forBothAuthorities(t, func(t *testing.T, s *site, _ *redistest.Server) {
		g := s.create(graph.Settings{MaxFollowing: 2})
		must(g.Follow(t.Context(), "2", "9"))
		report := importText(t, g, graph.ImportOptions{}, "follower,followee,time\n"+
			"1,3,1799999999\n1,4,1799999998\n1,5,1799999996\n1,6,1799999997\n2,3,1799999999\n2,4,1799999998\n")
		want(t, "the graph", s.edges(g), "1>5@-4 1>6@-3 2>4@-2 2>9@0")
		want(t, "refused", fmt.Sprint(report.Refused, report.AtLimit), "3 [1 2]")
	})
}

func TestOnlyALargeImportNeedsTheDisk(t *testing.T) {
	s, _ := alone(t, "")
	missing := filepath.Join(t.TempDir(), "missing")
	g := s.create(graph.Settings{}, func(o *graph.Options) { o.TempDir = missing })
	followAll(t, g, longIDs(0, 1000), []string{"star"})

	var reserved int64
	im := g.Import(graph.ImportOptions{Reserve: func(bytes int64) error { reserved = bytes; return nil }})
	for ids := longIDs(0, 2); im.Add(graph.Change{Follower: ids[0], Followee: ids[1]}) == nil; {
		continue
	}
	_, err := im.Commit(t.Context())
	wantError(t, err, graph.ErrTryAgain)
	want(t, "the folder is named, and the memory is bounded", strings.Contains(err.Error(), missing) && reserved < 100<<20, true)
}

func TestAnImportStopsWhenItIsRefusedTheDisk(t *testing.T) {
	s, _ := alone(t, "")
	g, ids, rows := s.create(graph.Settings{}), longIDs(0, 2), 0
	im := g.Import(graph.ImportOptions{ReserveDisk: func(bytes int64) error {
		if bytes > 1<<20 {
			return graph.ErrTryAgain
		}
		return nil
	}})
	for im.Add(graph.Change{Follower: ids[0], Followee: ids[1]}) == nil {
		rows++
	}
	wantError(t, errorOf(im.Commit(t.Context())), graph.ErrTryAgain)
	want(t, "three copies of the rows fit", rows > 0 && 3*rows*len(ids[0]+ids[1]) < 1<<20, true)
	want(t, "the graph", s.edges(g), "")
}

func TestAdoptingAQuery(t *testing.T) {
	s, _ := alone(t, sqlx.SQLite)
	ctx, g, theirs := t.Context(), s.create(graph.Settings{}), s.database.Open()
	adopt := func(query string) (graph.ImportReport, error) {
		im := g.Import(graph.ImportOptions{Replace: true})
		_ = im.ReadQuery(ctx, theirs, query, time.FixedZone("", 3600)) // Commit returns its error.
		return im.Commit(ctx)
	}
	must(theirs.ExecContext(ctx, "CREATE TABLE ties (a, b, kind, made DATETIME)"))
	must(theirs.ExecContext(ctx, `INSERT INTO ties VALUES (1, 9007199254740993, 'follow', '2027-01-15 08:59:50'), (1, 'eve', 'Block', NULL),
		(1, NULL, 'private', NULL), (1, 1, 'follow', NULL), (1, NULL, 'follow', NULL), (1, 2, NULL, NULL), (1, 12345678.0, 'follow', NULL), (1, 3, 'follow', 'soon')`))
	input := must(adopt("SELECT a AS follower, b AS Followee, kind, made AS created_at FROM ties")).Inputs[0]
	want(t, "the graph", s.allEdges(g), "block:1>eve@0 follow:1>9007199254740993@-10 private:1>@0")
	want(t, "what was read", [...]int{input.Read, input.SelfFollows, input.Bad, input.Faults[0].Line}, [...]int{3, 1, 4, 5})

	for _, query := range []string{
		"SELECT a AS follower FROM ties", "SELECT a AS follower, b AS followee, 0 AS status FROM ties",
		"SELECT 1 AS follower, NULL AS followee", "SELECT a AS follower, b AS followee FROM ties WHERE kind = 'Block'",
	} {
		wantError(t, errorOf(adopt(query)), graph.ErrInvalid)
	}
}
