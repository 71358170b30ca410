package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
)

// followsInOrderMade returns rows of follower, followee and time, as an application's own
// table would give them. Users are numbered from 1, and a tenth of them get half the follows.
func followsInOrderMade(follows, users int) (rows []byte) {
	r, seen := rand.New(rand.NewPCG(1, 0)), map[[2]int]bool{}
	rank := r.Perm(users)
	for len(seen) < follows {
		x := r.Float64()
		pair := [2]int{1 + r.IntN(users), 1 + rank[int(float64(users)*x*x*x)]}
		if pair[0] != pair[1] && !seen[pair] {
			seen[pair] = true
			rows = fmt.Appendf(rows, "%d\t%d\t%d\n", pair[0], pair[1], 1_600_000_000+10*len(seen))
		}
	}
	return rows
}

func importFollowsInto(dialect sqlx.Dialect) func(*session) {
	return func(s *session) {
		follows := s.followers / 5
		printTitle("Importing %d follows into %s", follows, dialect)
		var table [][]string
		for _, each := range []int{20, 2} {
			rows := followsInOrderMade(follows, follows/each)
			var first, again, waits, theirs []time.Duration
			for range s.rounds {
				s.scoped(func() {
					g := s.newGraphIn(dialect)
					first = append(first, s.importFollows(g, rows, follows))
					again = append(again, s.importFollows(g, rows, 0))
					v, err := g.Verify(s.ctx)
					s.check(err)
					if v.Follows != int64(follows) || v.Repaired() > 0 {
						s.Fatalf("bench: after an import of %d follows, a verification found %+v", follows, v)
					}
				})
				if !s.alone {
					s.scoped(func() { theirs = append(theirs, s.loadFollowsTable(dialect, rows)) })
				}
			}
			s.scoped(func() { waits = s.followDuringImport(s.newGraphIn(dialect), rows, follows) })
			row := []string{strconv.Itoa(each), milliseconds(middle(first)), milliseconds(middle(again)), milliseconds(percentile(waits, 100)), ""}
			if !s.alone {
				row[4] = milliseconds(middle(theirs))
			}
			if !s.alone && dialect == sqlx.SQLite {
				s.report.atMost(fmt.Sprintf("Import of %d follows a user, against the time of %s", each, bulkLoaders[dialect]), ratio(middle(first), middle(theirs)), 4, "×")
			}
			table = append(table, row)
		}
		printTable([]string{"follows a user", "import", "the same again", "slowest live follow", bulkLoaders[dialect]}, table)
	}
}

func (s *session) newGraphIn(dialect sqlx.Dialect) *graph.Graph {
	s.Cleanup(s.removeKeys)
	client := s.dial()
	s.Cleanup(func() { _ = client.Close() })
	db, err := graph.Open(s.ctx, client, graph.Options{Prefix: s.prefix, SQL: s.newDatabase(dialect).Open()})
	s.check(err)
	s.Cleanup(func() { _ = db.Close() })
	g, err := db.Create(s.ctx, graph.DefaultGraph, graph.Settings{Authority: graph.SQL})
	s.check(err)
	return g
}

// importFollows times the reading too.
func (s *session) importFollows(g *graph.Graph, rows []byte, wantNew int) time.Duration {
	runtime.GC()
	return timed(func() {
		im := g.Import(graph.ImportOptions{})
		s.check(im.ReadFile("follows.tsv", bytes.NewReader(rows), graph.FileOptions{FollowerColumn: "1", FolloweeColumn: "2", TimeColumn: "3", Header: "no"}))
		report, err := im.Commit(s.ctx)
		s.check(err)
		if report.Followed != wantNew {
			s.Fatalf("bench: an import stored %d follows, and should have stored %d", report.Followed, wantNew)
		}
	})
}

// followDuringImport returns how long each took.
func (s *session) followDuringImport(g *graph.Graph, rows []byte, follows int) (waits []time.Duration) {
	stop := repeat(20*time.Millisecond, func(i int) {
		waits = append(waits, timed(func() {
			_, err := g.Follow(s.ctx, "live "+strconv.Itoa(i), strconv.Itoa(1+i%100))
			s.check(err)
		}))
	})
	s.importFollows(g, rows, follows)
	stop()
	return waits
}

// loadFollowsTable has a table that can be read in both directions, and no counts.
func (s *session) loadFollowsTable(dialect sqlx.Dialect, rows []byte) time.Duration {
	return s.loadTable(dialect, rows, "follower BIGINT NOT NULL, followee BIGINT NOT NULL, since BIGINT NOT NULL, PRIMARY KEY (follower, followee)", "followee, since")
}
