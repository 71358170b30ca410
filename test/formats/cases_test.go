package formats_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// savedCase is a folder of a version, for states that the ordinary stores are not in.
type savedCase struct {
	name string
	// prefix is "rd" if it is empty.
	prefix  string
	dialect sqlx.Dialect
	module  bool
	// fill puts an empty site into the state to save.
	fill func(*site)
	// resume, if set, does what a user would do first with the saved state. It adds to
	// the content whatever only this case has.
	resume func(*site, content)
	// finish, if set, runs last, so it may change anything.
	finish func(*site)
}

func cases(dialects []sqlx.Dialect) []savedCase {
	all := []savedCase{
		{name: "series-values", fill: (*site).fillValues},
		{name: "series-records", fill: (*site).fillRecords, resume: (*site).readRecords},
		{name: "series-cut-short", fill: (*site).cutSeriesShort, resume: (*site).resumeSeries},
		{name: pagesCase, fill: (*site).fillPages},
		{name: "series-module", prefix: "compat-module", module: true, fill: (*site).fillModule},
		{name: "series-module-stuck", prefix: "compat-stuck", module: true, fill: (*site).fillStuck},
		{name: "series-keyed", fill: (*site).fillKeyed, resume: (*site).readKeyed, finish: (*site).writeKeyed},
		{name: "lists-mirror", fill: (*site).fillMirror, resume: (*site).readMirror},
		{name: "lists-history", fill: (*site).fillHistory, resume: (*site).readHistory},
		{name: "lists-cut-short", fill: (*site).cutListsShort, resume: (*site).resumeLists},
		{name: "graphs-cut-short", fill: (*site).cutGraphsShort, resume: (*site).resumeGraphs},
		{name: "restore-cut-in-a-list", fill: (*site).cutRestoreInAList, resume: (*site).resumeRestore},
		{name: "restore-cut-in-a-store", fill: (*site).cutRestoreInAStore, resume: (*site).resumeRestore},
		{name: "backups", prefix: "Team-A.prod", dialect: sqlx.SQLite, fill: (*site).fillBackups, resume: (*site).readBackups, finish: (*site).restoreWithoutSQL},
		{name: "watcher", fill: (*site).fillWatcher, resume: (*site).readWatcher, finish: (*site).watchOn},
		{name: "rules", fill: (*site).fillRules, resume: (*site).readRules},
	}
	for _, dialect := range dialects {
		all = append(all, savedCase{name: string(dialect) + "-cut-short", dialect: dialect, fill: (*site).cutSQLShort, resume: (*site).resumeSQL})
	}
	return all
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// openCases passes over those that came after the version.
func openCases(t *testing.T, version string) {
	for _, c := range cases(sqltest.Dialects) {
		folder := filepath.Join(version, c.name)
		if !exists(folder) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s, own := c.load(t, folder)
			want := readExpected(folder)
			if c.resume != nil {
				s.expect(want, merged(own, s.content()))
			}
			s.exercise(want.without(records))
			if c.finish != nil {
				c.finish(s)
			}
		})
		if c.module && exists(filepath.Join(folder, backupFolder)) {
			t.Run(c.name+" restored without the module", func(t *testing.T) {
				t.Parallel()
				s := newSiteOn(t, redistest.Start(t).Client(), c.prefix)
				must(s.backups(folder).Restore(t.Context(), backup.Request{Repack: true}))
				s.open()
				s.exercise(readExpected(folder).about(points, labels, rollups))
			})
		}
	}
}

func merged(a, b content) content {
	maps.Copy(a, b)
	return a
}

func (c savedCase) newSite(t *testing.T) (s *site) {
	if c.module {
		s = newSiteOn(t, redistest.TimeSeries(t, c.prefix), c.prefix)
	} else {
		s = newSite(t)
		if c.prefix != "" {
			s.Prefix = c.prefix
		}
	}
	if c.dialect != "" {
		s.database = sqltest.New(t, c.dialect)
		s.SQL = s.database.Open()
	}
	return s
}

// save expects of later releases what this one reads from the files.
func (c savedCase) save(t *testing.T, folder string) {
	filled := t.Run("fill", func(t *testing.T) {
		s := c.newSite(t)
		s.files = folder
		s.open()
		c.fill(s)
		s.saveKeys(folder)
		s.check(os.CopyFS(filepath.Join(folder, coldFolder), os.DirFS(s.cold)))
		if c.dialect != "" {
			s.saveTables(folder, c.dialect)
		}
	})
	if filled && exists(filepath.Join(folder, keysFile)) {
		s, own := c.load(t, folder)
		s.saveExpected(folder, merged(own, s.content()))
	}
}

func (c savedCase) load(t *testing.T, folder string) (*site, content) {
	s, own := c.newSite(t), content{}
	s.files = t.TempDir()
	s.check(os.CopyFS(s.files, os.DirFS(folder)))
	s.loadKeys(folder)
	if cold := filepath.Join(folder, coldFolder); exists(cold) {
		s.check(os.CopyFS(s.cold, os.DirFS(cold)))
	}
	if c.dialect != "" {
		s.loadTables(folder)
	}
	s.open()
	if c.resume != nil {
		c.resume(s, own)
	}
	return s, own
}

// earlier returns another process on the site, whose clock is behind by so much.
func (s *site) earlier(by time.Duration) *site {
	p := *s
	options := *s.Redis.(*redis.Client).Options()
	options.PushNotificationProcessor = nil // Two clients cannot share one.
	client := redis.NewClient(&options)
	s.Cleanup(func() { _ = client.Close() })
	p.Redis, p.Clock = client, func() time.Time { return present.Add(-by) }
	if s.database != nil {
		p.SQL = s.database.Open()
	}
	p.open()
	return &p
}

// kill leaves a process from earlier no way to reach what is stored.
func (s *site) kill() {
	_ = s.Redis.Close()
	if s.SQL != nil {
		_ = s.SQL.Close()
	}
}

// cutShort runs work in another process, which is killed at its first call to Redis
// after the state has been reached. That was a minute ago, so its leases have lapsed.
func (s *site) cutShort(state string, reached func() bool, work func(*site)) {
	s.Helper()
	p := s.earlier(time.Minute)
	p.Redis.AddHook(beforeEachCall(func() {
		if reached() {
			p.kill()
		}
	}))
	work(p)
	if !reached() {
		s.Fatalf("no process was killed with %s", state)
	}
}

type beforeEachCall func()

func (beforeEachCall) DialHook(next redis.DialHook) redis.DialHook { return next }

func (do beforeEachCall) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error { do(); return next(ctx, command) }
}

func (do beforeEachCall) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error { do(); return next(ctx, commands) }
}

// keys returns those that match a pattern after the prefix.
func (s *site) keys(pattern string) []string {
	return sorted(must(s.Redis.Keys(s.Context(), s.Prefix+":"+pattern).Result()))
}

// field returns that of the first hash that matches a pattern, or "".
func (s *site) field(pattern, name string) string {
	for _, key := range s.keys(pattern) {
		return s.Redis.HGet(s.Context(), key, name).Val()
	}
	return ""
}

// need fails unless there is a key for each pattern.
func (s *site) need(patterns ...string) {
	s.Helper()
	if lacking := slices.DeleteFunc(patterns, func(pattern string) bool { return len(s.keys(pattern)) > 0 }); len(lacking) > 0 {
		s.Fatalf("the data has no key like %q", lacking)
	}
}
