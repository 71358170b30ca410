// Package formats_test shows that what each release stored still opens whole. Every folder
// in testdata is one release's, and never changes.
package formats_test

import (
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/series"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

// A version has a folder for each authority: redis, and each SQL dialect.
const (
	inRedis      = "redis"
	keysFile     = "keys.txt.gz"
	tablesFile   = "tables.sql.gz"
	expectedFile = "expected.json.gz"
	coldFolder   = "objects"
	backupFolder = "backups"
)

// present is when every version was written and is opened, so nothing in it ever expires.
var present = time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC)

func TestEveryVersionOpensWhole(t *testing.T) {
	versions := must(os.ReadDir("testdata"))
	if len(versions) == 0 {
		t.Fatal("testdata has no version")
	}
	for _, version := range versions {
		t.Run(version.Name(), func(t *testing.T) {
			folder := filepath.Join("testdata", version.Name())
			openVersion(t, folder, sqltest.Dialects)
			openCases(t, folder)
			openTokens(t, folder)
		})
	}
}

func openVersion(t *testing.T, version string, dialects []sqlx.Dialect) {
	folder := filepath.Join(version, inRedis)
	t.Run("keys and cold files", func(t *testing.T) {
		s, want := newSite(t), readExpected(folder)
		s.loadKeys(folder)
		s.check(os.CopyFS(s.cold, os.DirFS(filepath.Join(folder, coldFolder))))
		s.open()
		s.expect(want.about(deliveries), s.receive())
		s.exercise(want.without(deliveries))
	})
	t.Run("backup", func(t *testing.T) {
		s := newSite(t)
		must(s.backups(folder).Restore(t.Context(), backup.Request{}))
		s.open()
		s.exercise(readExpected(folder).without(deliveries, backlogs, history))
	})
	for _, dialect := range dialects {
		folder := filepath.Join(version, string(dialect))
		for name, withCopies := range map[string]bool{" alone": false, " and its copies in Redis": true} {
			t.Run(string(dialect)+name, func(t *testing.T) {
				s := newSite(t)
				s.SQL = sqltest.New(t, dialect).Open()
				s.loadTables(folder)
				if withCopies {
					s.loadKeys(folder)
				}
				s.open()
				if !withCopies {
					for _, name := range must(s.lists.Lists(t.Context())) {
						must(s.lists.List(name).Verify(t.Context()))
					}
				}
				s.exercise(readExpected(folder))
			})
		}
	}
}

// site is an empty Redis and cold tier, and after open the three stores on them.
type site struct {
	*testing.T
	backup.Config
	cold string
	// files is the folder that has a case's backups, and database is where SQL is open.
	files    string
	database *sqltest.Database

	series *series.DB
	lists  *blocklist.DB
	graphs *graph.DB
}

func newSite(t *testing.T) *site {
	return newSiteOn(t, redistest.Start(t).Client(), "rd")
}

func newSiteOn(t *testing.T, client *redis.Client, prefix string) *site {
	cold := t.TempDir()
	return &site{T: t, cold: cold, Config: backup.Config{
		Redis: client, Prefix: prefix, Objects: must(objects.Open(cold)),
		Clock: func() time.Time { return present }, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
}

func (s *site) open() {
	ctx := s.Context()
	s.series = must(series.Open(ctx, s.Redis, series.Options{Prefix: s.Prefix, Objects: s.Objects, NoUpkeep: true, Clock: s.Clock, Logger: s.Logger}))
	s.lists = must(blocklist.Open(ctx, s.Redis, blocklist.Options{Prefix: s.Prefix, SQL: s.SQL, NoUpkeep: true, Clock: s.Clock, Logger: s.Logger}))
	s.graphs = must(graph.Open(ctx, s.Redis, graph.Options{Prefix: s.Prefix, SQL: s.SQL, NoUpkeep: true, Clock: s.Clock, Logger: s.Logger}))
	s.Cleanup(func() { s.check(errors.Join(s.series.Close(), s.lists.Close(), s.graphs.Close())) })
}

func (s *site) backups(folder string) *backup.Service {
	config := s.Config
	config.Shelf = must(backup.OpenShelf(filepath.Join(folder, backupFolder)))
	return must(backup.New(config))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// expect passes over what only got has, which is what later releases have learnt to tell.
func (s *site) expect(want, got content) {
	s.Helper()
	if len(want) == 0 {
		s.Fatal("nothing is expected")
	}
	for _, section := range slices.Sorted(maps.Keys(want)) {
		if lines := got[section]; !slices.Equal(want[section], lines) {
			s.Errorf("%s (-want +got)\n%.1000s", section, cmp.Diff(want[section], lines))
		}
	}
}

// exercise reads everything as it was saved, again after the upkeep, and again after writes.
func (s *site) exercise(want content) {
	s.expect(want, s.content())
	s.keepUp()
	s.expect(want, s.content())

	added := s.writeToEach()
	s.keepUp()
	got := s.content()
	for section, saved := range want.about(points, entries, edges) {
		s.expect(content{section: sorted(append(saved, added[section]...))}, content{section: sorted(got[section])})
	}
	for section, saved := range want.about(rollups, history) {
		if now := got[section]; len(now) <= len(saved) || !slices.Equal(now[:len(saved)], saved) {
			s.Errorf("%s does not go on from what was saved (-saved +now)\n%.1000s", section, cmp.Diff(saved, now))
		}
	}
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// keepUp folds and sweeps, and expects verification to find nothing to repair.
func (s *site) keepUp() {
	ctx := s.Context()
	for _, name := range must(s.series.Stores(ctx)) {
		s.check(s.series.Store(name).Flush(ctx))
		must(s.series.Store(name).Sweep(ctx))
	}
	for _, name := range must(s.lists.Lists(ctx)) {
		if v := must(s.lists.List(name).Verify(ctx)); v.Missing+v.Extra+v.Changed+v.DamagedPages+v.SetMembers > 0 {
			s.Errorf("list %s needed repairs: %+v", name, v)
		}
		s.expectNewPages(name)
	}
	for _, name := range must(s.graphs.Graphs(ctx)) {
		if v := must(s.graphs.Graph(name).Verify(ctx)); v.Halves+v.Counts+v.Keys > 0 {
			s.Errorf("graph %s needed repairs: %+v", name, v)
		}
	}
}

// writeToEach adds to every series, list and graph, and returns the lines that should come of it.
func (s *site) writeToEach() content {
	ctx, added := s.Context(), content{}
	for _, name := range must(s.series.Stores(ctx)) {
		store := s.series.Store(name)
		var samples []series.Sample
		for _, latest := range must(store.Latest(ctx, series.Selector{})) {
			samples = append(samples, series.Sample{Series: latest.Series, Time: series.At(present), Value: 42})
			added.add(points, name+" "+latest.Series.String(), pointLine(series.At(present), 42))
		}
		newcomer := must(series.ParseID("newcomer"))
		s.check(store.Write(ctx, append(samples, series.Sample{Series: newcomer, Time: series.At(present), Value: 1})))
		if count := must(store.Count(ctx, newcomer.Selector(), series.AllTime())); count != 1 {
			s.Errorf("a new series in %s has %d points", name, count)
		}
	}
	for _, name := range must(s.lists.Lists(ctx)) {
		must(s.lists.List(name).Ban(ctx, blocklist.Change{Kind: blocklist.Device, Value: "newcomer", Source: "test"}))
		added.add(entries, name, entryLine(blocklist.Entry{Kind: blocklist.Device, Value: "newcomer", Action: blocklist.Ban, Source: "test", Created: present}))
	}
	for _, name := range must(s.graphs.Graphs(ctx)) {
		// An old time puts it among the pieces.
		for _, at := range []time.Time{present, present.Add(-300 * time.Minute)} {
			newcomer := "newcomer " + strings.ToLower(at.Format(time.Kitchen))
			must(s.graphs.Graph(name).Apply(ctx, graph.Change{Follower: "hub", Followee: newcomer, At: at}))
			added.add(edges, name, "hub "+linkLine(graph.Link{ID: newcomer, Since: at}))
		}
	}
	return added
}
