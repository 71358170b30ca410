package backup_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

func in(dialect sqlx.Dialect) func(*site) {
	return func(s *site) { s.SQL = sqltest.New(s.T, dialect).Open() }
}

func withoutSQL(s *site) { s.SQL = nil }

// fillSQL creates a list and a graph called kept, and the log of a dropped list.
func (s *site) fillSQL() {
	ctx := s.Context()
	s.importBans(must(s.lists.Create(ctx, "gone", blocklist.Settings{Authority: blocklist.SQL})), "feed", 0, 3)
	s.check(s.lists.Drop(ctx, "gone"))
	s.importBans(must(s.lists.Create(ctx, "kept", blocklist.Settings{Authority: blocklist.SQL, PlainSets: true})), "feed", 0, 20)
	s.subscribe("kept")
	s.importStar(must(s.graphs.Create(ctx, "kept", graph.Settings{Authority: graph.SQL})), "hub", 5)
}

// auditLog returns the rows of the audit tables, less what depends on a list's identity.
func (s *site) auditLog() (lines []string) {
	for _, query := range []string{
		"SELECT l.name, l.live_name, r.revision, token, request, digest, made, caller, CASE WHEN staged > 0 THEN 1 ELSE 0 END, source, reason, operator, added, changed, removed, renewed FROM rd_block_revisions r",
		"SELECT l.name, r.revision, kind, value, source, action, reason, operator, created, expires FROM rd_block_audit r",
	} {
		rows := must(s.SQL.QueryContext(s.Context(), query+" JOIN rd_block_lists l ON l.id = r.list"))
		for rows.Next() {
			cells := make([]any, len(must(rows.Columns())))
			for i := range cells {
				cells[i] = new(sql.NullString)
			}
			s.check(rows.Scan(cells...))
			lines = append(lines, fmt.Sprint(cells...))
		}
		s.check(errors.Join(rows.Err(), rows.Close()))
	}
	return slices.Sorted(slices.Values(lines))
}

func (s *site) countRows(table string) (n int) {
	s.check(s.SQL.QueryRowContext(s.Context(), "SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

func TestSQLDataMovesThroughEveryDatabase(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSQL()
	for name, structure := range map[string]blocklist.Structure{"bitmap": blocklist.Bitmap, "bloom": blocklist.Bloom} {
		s.importBans(must(s.lists.Create(ctx, name, blocklist.Settings{Authority: blocklist.SQL, Structure: structure})), "feed", 4000, 600)
	}
	list := s.lists.List("kept")
	for _, id := range []string{"DevA", "deva", "DevA ", "d\u00e9va"} {
		must(list.Ban(ctx, blocklist.Change{Kind: blocklist.Device, Value: id, Reason: "it's \U0001F6AB", Operator: "on call", For: time.Hour}))
		must(s.graphs.Graph("kept").Follow(ctx, strings.TrimSpace(id), "hub"))
	}
	must(list.Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: "198.51.100.0/24"}))
	must(list.Allow(ctx, blocklist.Change{Kind: blocklist.IP, Value: "198.51.100.128/25", Source: "office"}))
	s.importBans(list, "feed", 10, 20)
	s.addOtherKinds(s.graphs.Graph("kept"))
	want, log := s.content(), s.auditLog()

	for _, dialect := range []sqlx.Dialect{sqlx.MySQL, sqlx.Postgres, sqlx.SQLite} {
		equal(s, s.take(0).State, backup.Complete)
		s = s.elsewhere(redistest.Start(t).Client(), in(dialect))
		equal(s, actions(s.restore(backup.Request{})), "created created created created created")
		equal(s, must(s.elsewhere(s.Redis, withoutSQL).lists.List("kept").Blocked(ctx, blocklist.Visitor{Device: "DevA "})), true)
		equal(s, s.content(), want)
		equal(s, s.auditLog(), log)
		equal(s, must(s.lists.List("kept").Verify(ctx)), blocklist.Verification{Entries: 26})
		equal(s, must(s.graphs.Graph("kept").Verify(ctx)), graph.Verification{Users: 11, Follows: 13, Requests: 1, Blocks: 1, Mutes: 1, Private: 1})
	}
	equal(s, s.take(0).Lost, nil)
}

func TestSQLIsReadAtOneInstantWhileWritesGoOn(t *testing.T) {
	for _, dialect := range sqltest.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			s := start(t, in(dialect))
			ctx := t.Context()
			s.fillSQL()
			var writer sync.WaitGroup
			var done atomic.Bool
			writer.Go(func() {
				for n := 100; !done.Load(); n++ {
					must(s.lists.List("kept").Ban(ctx, blocklist.Change{Kind: blocklist.User, Value: fmt.Sprint(n)}))
				}
			})
			defer writer.Wait()
			defer done.Store(true)
			first := s.take(0).Stores[0].Counts
			redistest.Eventually(t, "backups among writes", func() bool {
				saved := s.take(0).Stores[0].Counts
				if saved.Entries != saved.Changes || saved.Entries-saved.Revision != first.Entries-first.Revision {
					t.Fatalf("the entries and the log are of different instants: %+v after %+v", saved, first)
				}
				return saved.Revision > first.Revision+20
			})
		})
	}
}

func TestRenewalsAreSavedAndAnUnfinishedImportIsNot(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSQL()
	refresh := func(ctx context.Context, s *site, from int, options blocklist.ImportOptions) error {
		options.Source, options.For = "feed", time.Duration(from)*time.Hour
		im := s.lists.List("kept").Import(options)
		for id := from; id < from+200; id++ {
			s.check(im.Add(blocklist.Entry{Kind: blocklist.User, Value: fmt.Sprint(id)}))
		}
		_, err := im.Commit(ctx)
		return err
	}
	s.check(refresh(ctx, s, 10, blocklist.ImportOptions{}))
	s.check(refresh(ctx, s, 12, blocklist.ImportOptions{Replace: true}))
	s.check(refresh(ctx, s, 14, blocklist.ImportOptions{}))
	cut, cancel := context.WithCancel(ctx)
	defer cancel()
	s.refused(refresh(cut, s, 500, blocklist.ImportOptions{Progress: func(int, int) { cancel() }}), fault.ErrTryAgain, "stopped")
	history := func(s *site) []blocklist.Event {
		return must(s.lists.List("kept").History(ctx, blocklist.HistoryQuery{Kind: blocklist.User, Value: "12"})).Events
	}
	s.take(0)
	target := s.elsewhere(redistest.Start(t).Client(), in(sqlx.SQLite))
	target.restore(backup.Request{})
	equal(s, target.content(), s.content())
	equal(s, target.auditLog(), s.auditLog())
	equal(s, history(target), history(s))
	s.check(refresh(ctx, target, 15, blocklist.ImportOptions{}))
	equal(s, len(target.auditLog()), len(s.auditLog())+2) // A revision, and a user.
}

func TestOverwriteInSQLNeverOpensTheGate(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSQL()
	want := s.content()
	s.take(0)
	s.importBans(s.lists.List("kept"), "later", 100, 1)
	must(s.graphs.Graph("kept").Follow(ctx, "late", "hub"))
	mirror := must(s.lists.List("kept").Mirror(ctx, blocklist.MirrorOptions{}))
	_, err := s.service().Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrConflict, "already has list kept, graph kept;")

	restored := must(s.spied(func(string) error {
		if !mirror.Blocked(ctx, blocklist.Visitor{User: "7"}) || !must(s.Redis.SIsMember(ctx, "rd:block:{kept}:user", "7").Result()) {
			t.Error("a banned user got in")
		}
		// A running server's upkeep must not put the old list back.
		_, _ = s.lists.List("kept").Info(ctx)
		return nil
	}).Restore(ctx, backup.Request{Overwrite: true}))
	equal(s, actions(restored), "overwritten overwritten kept")
	redistest.Eventually(t, "the mirror to go back to the backup", func() bool { return !mirror.Blocked(ctx, blocklist.Visitor{User: "100"}) })
	equal(s, s.content(), want)
	equal(s, [2]int{s.countRows("rd_block_entries"), s.countRows("rd_graph_edges")}, [2]int{20, 10})

	// The log of the list that was replaced stays.
	next := s.take(0)
	equal(s, next.Lost, nil)
	equal(s, fmt.Sprint(next.Stores[3].Name, next.Stores[3].Changes), "audit log of the dropped list kept 21")
}

func TestAGraphInSQLTakesNoChangeThatItsRestoreWouldUndo(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx, g := t.Context(), s.graphs.Graph("kept")
	s.fillSQL()
	s.take(0)
	refused := 0
	must(s.spied(func(string) error {
		if refused == 0 && s.countRows("rd_graph_imports") > 0 {
			refused++
			_, err := g.Unfollow(ctx, "1", "hub")
			s.refused(err, fault.ErrTryAgain, "being replaced")
			im := g.Import(graph.ImportOptions{})
			s.check(im.Add(graph.Change{Follower: "late", Followee: "hub"}))
			_, err = im.Commit(ctx)
			s.refused(err, fault.ErrTryAgain, "being replaced")
		}
		return nil
	}).Restore(ctx, backup.Request{Overwrite: true}))
	equal(s, refused, 1)
	must(g.Unfollow(ctx, "1", "hub"))
}

func TestAGraphInRedisTakesNoChangeThatARestoreIntoSQLWouldUndo(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.importStar(must(s.graphs.Create(ctx, "moved", graph.Settings{Authority: graph.SQL})), "hub", 5)
	s.take(0)
	s.check(s.graphs.Drop(ctx, "moved"))
	g := must(s.graphs.Create(ctx, "moved", graph.Settings{}))

	config, tried := s.Config, 0
	config.Progress = func(what string, _, _ int64) {
		if strings.HasPrefix(what, "Restoring") {
			tried++
			_, err := g.Block(ctx, "hub", "1")
			s.refused(err, fault.ErrTryAgain, "restore")
		}
	}
	must(must(backup.New(config)).Restore(ctx, backup.Request{Overwrite: true}))
	equal(s, tried > 0, true)
	equal(s, must(g.Info(ctx)).Settings.Authority, graph.SQL)
	equal(s, must(g.Block(ctx, "hub", "1")).Changed, true)
}

func TestRestoreStartsAListsHitsFromZero(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSQL()
	must(s.lists.Create(ctx, "plain", blocklist.Settings{Authority: blocklist.Redis}))
	s.importBans(s.lists.List("plain"), "feed", 7, 1)
	s.take(0)
	// denyOnce gives the hits of the list, and of the ban, after one more.
	denyOnce := func(name string) [2]int64 {
		mirror := must(s.lists.List(name).Mirror(ctx, blocklist.MirrorOptions{}))
		equal(s, mirror.Enforce(ctx, blocklist.Visitor{User: "7"}), true)
		mirror.Close()
		report := must(s.lists.List(name).Hits(ctx, blocklist.HitsQuery{}))
		return [2]int64{report.Total.Count, report.Entries[0].Hits.Count}
	}
	for _, name := range []string{"kept", "plain"} {
		denyOnce(name)
		equal(s, denyOnce(name), [2]int64{2, 2})
	}
	s.restore(backup.Request{Overwrite: true})
	for _, name := range []string{"kept", "plain"} {
		equal(s, denyOnce(name), [2]int64{1, 1})
	}
}

func TestMirrorThatFollowsSQLTakesARestoreForNoDrop(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	list := must(s.lists.Create(ctx, blocklist.DefaultList, blocklist.Settings{Authority: blocklist.SQL}))
	s.importBans(list, "feed", 0, 20)
	s.take(0)
	s.importBans(list, "later", 100, 1)
	mirror := must(list.Mirror(ctx, blocklist.MirrorOptions{}))
	var swapped sync.Once
	must(s.spied(func(string) error {
		if s.countRows("rd_block_lists WHERE name = 'default'") == 2 {
			// SQL has the restored list, and Redis has yet to hear of it.
			swapped.Do(func() {
				redistest.Eventually(t, "the mirror to follow SQL", func() bool { return !mirror.Blocked(ctx, blocklist.Visitor{User: "100"}) })
				equal(s, mirror.Blocked(ctx, blocklist.Visitor{User: "7"}), true)
			})
		}
		return nil
	}).Restore(ctx, backup.Request{Overwrite: true}))
	swapped.Do(func() { t.Error("the list was not replaced") })
}

func TestRestoreAfterAFlushKeepsWhatSQLHasSince(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	s.fillSQL()
	s.fillSmall()
	s.take(0)
	s.importBans(s.lists.List("kept"), "later", 100, 1)
	must(s.graphs.Graph("kept").Follow(t.Context(), "late", "hub"))
	want := s.content()
	s.flushAll()
	equal(s, actions(s.restore(backup.Request{})), "rebuilt created rebuilt created created kept")
	equal(s, must(s.elsewhere(s.Redis, withoutSQL).lists.List("kept").Blocked(t.Context(), blocklist.Visitor{User: "100"})), true)
	equal(s, s.content(), want)
}

func TestRunningProcessTakesUpADatabaseThatWasEmptiedAndRestored(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	s.fillSQL()
	want := s.content()
	s.take(0)
	var empty string
	s.check(s.SQL.QueryRowContext(t.Context(),
		"SELECT group_concat('DELETE FROM ' || name, ';') FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%migrations'").Scan(&empty))
	must(s.SQL.ExecContext(t.Context(), empty))
	equal(s, actions(s.restore(backup.Request{Overwrite: true})), "overwritten overwritten created")
	equal(s, s.content(), want)
}

func withoutMembers(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.HasPrefix(line, "member ") })
}

func TestRestoreIntoSQLStoppedAtAnyCallIsNeverHalfAndGoesOn(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	s.fillSQL()
	want, log := s.content(), s.auditLog()
	s.take(0)
	readers := map[string]func(*site, string) ([]string, error){"list kept": (*site).readList, "graph kept": (*site).readGraph}
	refusals := 0
	for stopAt := int64(1); ; stopAt += int64(testproc.Stride()) {
		s.flushAll()
		target := s.elsewhere(s.Redis, in(sqlx.SQLite))
		target.server = s.server
		ctx, stop := context.WithCancel(t.Context())
		var calls atomic.Int64
		_, err := target.spied(func(command string) error {
			writes := strings.HasPrefix(command, "hset") || strings.Contains(command, "epoch") || strings.Contains(command, "rd:g:")
			if writes && calls.Add(1) >= stopAt {
				stop()
				return ctx.Err()
			}
			return nil
		}).Restore(ctx, backup.Request{})
		stop()
		if err == nil {
			break
		}
		for name, read := range readers {
			// The plain sets fill with the copy in Redis, after SQL has the whole list.
			if got, err := read(target, "kept"); err == nil {
				equal(s, withoutMembers(got), withoutMembers(want[name]))
			} else if !errors.Is(err, fault.ErrNotFound) {
				s.refused(err, fault.ErrTryAgain, name+" is being restored")
				refusals++
			}
		}
		s.wait(time.Minute)
		// The stop may have kept a list's lease from being released, and that runs by Redis's clock.
		if marker := "rd:block:{kept}:list"; must(s.Redis.HExists(t.Context(), marker, "job_until").Result()) {
			s.check(s.Redis.HSet(t.Context(), marker, "job_until", 0).Err())
		}
		target.restore(backup.Request{})
		equal(s, target.content(), want)
		restored := target.auditLog()
		equal(s, slices.ContainsFunc(log, func(line string) bool { return !slices.Contains(restored, line) }), false)
		equal(s, [2]int{target.countRows("rd_block_entries"), target.countRows("rd_graph_edges")}, [2]int{20, 10})
	}
	equal(s, refusals > 10/testproc.Stride(), true)
}

func TestBackupWithoutItsDatabaseIsPartialAndPushesNoDataOut(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSQL()
	s.fillSmall()
	want, whole := s.content(), s.take(1).ID
	down := s.elsewhere(s.Redis, in(sqlx.SQLite))
	s.check(down.SQL.Close())
	var last backup.Taken
	for _, lacking := range []*site{down, s.elsewhere(s.Redis, withoutSQL), down} {
		s.wait(time.Second)
		var err error
		last, err = lacking.service().Take(ctx, 1)
		s.refused(err, fault.ErrInvalid, "is partial, since it lacks list kept, graph kept, ")
		s.refused(err, fault.ErrInvalid, "audit log of the dropped list gone")
		equal(s, s.outcome().Error, err.Error())
		equal(s, s.ids(), []string{last.ID, whole})
		equal(s, s.states(), "partial complete")
	}
	_, err := s.Shelf.Verify(ctx, "", "rd", func(string, int64, int64) {})
	s.refused(err, fault.ErrDamaged, "is partial")

	target := s.elsewhere(redistest.Start(t).Client(), withoutSQL)
	restored, err := target.service().Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrDamaged, "list kept is not in this backup; for it, run redoubt restore "+whole+" --list kept")
	equal(s, actions(restored), "created created created left left left left")
	picks := []backup.Name{{Kind: backup.List, Name: "kept"}, {Kind: backup.Graph, Name: "kept"}, {Kind: backup.List, Name: "gone"}}
	_, err = target.service().Restore(ctx, backup.Request{Backup: whole, Only: picks})
	s.refused(err, fault.ErrDamaged, "name one with --sql")
	target = target.elsewhere(target.Redis, in(sqlx.SQLite))
	equal(s, actions(target.restore(backup.Request{Backup: whole, Only: picks})), "created created created")
	equal(s, target.content(), want)

	equal(s, s.take(1).Removed, []string{last.ID, whole})
	equal(s, s.outcome().Error, "")
}

func TestPartialBackupDoesNotMissWhatARestoreReplaced(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	s.fillSQL()
	s.fillSmall()
	s.take(0)
	s.restore(backup.Request{Overwrite: true})
	down := s.elsewhere(s.Redis, in(sqlx.SQLite))
	s.check(down.SQL.Close())
	s.wait(time.Second)
	_, err := down.service().Take(t.Context(), 0)
	s.refused(err, fault.ErrInvalid, "is partial")
	picks := []backup.Name{{Kind: backup.Graph, Name: "kept"}}
	equal(s, actions(s.restore(backup.Request{Only: picks})), "rebuilt")
}

func TestPartialBackupThatIsTheLastToHaveAStoreStays(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSQL()
	s.fillSmall()
	s.check(s.Redis.Unlink(ctx, "rd:block:{one}:p:1").Err())
	holder, err := s.service().Take(ctx, 1)
	s.refused(err, fault.ErrDamaged, "lacks list one")
	for range 2 {
		s.wait(time.Second)
		taken, _ := s.elsewhere(s.Redis, withoutSQL).service().Take(ctx, 1)
		equal(s, s.ids(), []string{taken.ID, holder.ID})
	}
}

func TestFormatOneOnlyNamesStoresInSQL(t *testing.T) {
	s := start(t, in(sqlx.SQLite))
	ctx := t.Context()
	s.fillSmall()
	id := s.take(0).ID
	must(s.graphs.Create(ctx, "social", graph.Settings{Authority: graph.SQL}))
	var identity int64
	s.check(s.SQL.QueryRowContext(ctx, "SELECT id FROM rd_graph_graphs").Scan(&identity))
	s.editManifest(id, `"format": 2`, `"format": 1`)
	s.editManifest(id, `"stores": [`, fmt.Sprintf(`"stores": [{"kind": "graph", "name": "social", "identity": "%016x",
		"settings": {"authority": "sql"}, "in_sql": true, "afterwards": "redoubt graph verify social"},`, uint64(identity)))
	equal(s, s.states(), "partial")

	target := s.elsewhere(redistest.Start(t).Client(), in(sqlx.SQLite))
	restored, err := target.service().Restore(ctx, backup.Request{})
	s.refused(err, fault.ErrDamaged, "graph social is not in this backup")
	equal(s, actions(restored), "created created created left")

	s.flushAll()
	equal(s, actions(s.restore(backup.Request{})), "created created created rebuilt")
	_, err = s.service().Restore(ctx, backup.Request{Overwrite: true})
	s.refused(err, fault.ErrDamaged, "graph social stays as the database has it")
}
