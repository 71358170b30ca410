package blocklist_test

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/expect"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

func TestMain(m *testing.M) { os.Exit(sqltest.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// clock moves only when told to.
type clock struct{ ms atomic.Int64 }

func newClock() *clock {
	c := &clock{}
	c.ms.Store(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	return c
}

func (c *clock) now() time.Time        { return time.UnixMilli(c.ms.Load()).UTC() }
func (c *clock) pass(by time.Duration) { c.ms.Add(by.Milliseconds()) }

// journal keeps what is logged.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// site is a Redis, perhaps a database, and the processes that share them.
type site struct {
	t        testing.TB
	client   redis.UniversalClient
	database *sqltest.Database
	clock    *clock
	log      journal
}

// newSite has no database if the dialect is empty.
func newSite(t testing.TB, client redis.UniversalClient, dialect sqlx.Dialect) *site {
	s := &site{t: t, client: client, clock: newClock()}
	if dialect != "" {
		s.database = sqltest.New(t, dialect)
	}
	return s
}

// open starts another process. Its upkeep is off unless a change to the options turns it on.
func (s *site) open(changes ...func(*blocklist.Options)) *blocklist.DB {
	return s.openWith(s.client, changes...)
}

// openBehind starts a process that reaches Redis through a proxy. Its client still sends a failed
// command again, but with no pause, which would be most of the time of each test of an outage.
func (s *site) openBehind(proxy *redistest.Proxy, changes ...func(*blocklist.Options)) *blocklist.DB {
	client := proxy.Client()
	client.Options().MinRetryBackoff, client.Options().MaxRetryBackoff = 0, 0
	return s.openWith(client, changes...)
}

func (s *site) openWith(client redis.UniversalClient, changes ...func(*blocklist.Options)) *blocklist.DB {
	options := blocklist.Options{Clock: s.clock.now, NoUpkeep: true, Logger: slog.New(slog.NewTextHandler(&s.log, nil))}
	if s.database != nil {
		options.SQL = s.database.Open()
	}
	for _, change := range changes {
		change(&options)
	}
	db := must(blocklist.Open(s.t.Context(), client, options))
	s.t.Cleanup(func() { db.Close() })
	return db
}

// variant is one way to keep a list.
type variant struct {
	name     string
	dialect  sqlx.Dialect
	settings blocklist.Settings
}

var variants = []variant{
	{"redis", "", blocklist.Settings{}},
	{"redis with plain sets", "", blocklist.Settings{PlainSets: true}},
	{"redis bitmap", "", blocklist.Settings{Structure: blocklist.Bitmap}},
	{"sqlite with plain sets", sqlx.SQLite, blocklist.Settings{Authority: blocklist.SQL, PlainSets: true}},
	{"sqlite bloom", sqlx.SQLite, blocklist.Settings{Authority: blocklist.SQL, Structure: blocklist.Bloom, ErrorRate: 0.1}},
	{"mariadb", sqlx.MySQL, blocklist.Settings{Authority: blocklist.SQL}},
	{"postgres bitmap", sqlx.Postgres, blocklist.Settings{Authority: blocklist.SQL, Structure: blocklist.Bitmap}},
}

// forEachVariant runs a test on a new list called "bans" of each variant.
func forEachVariant(t *testing.T, test func(*testing.T, *site, variant, *blocklist.List)) {
	t.Parallel()
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, redistest.Start(t).Client(), v.dialect)
			test(t, s, v, must(s.open().Create(t.Context(), "bans", v.settings)))
		})
	}
}

// awaitRevision waits until a mirror has all that a list has.
func awaitRevision(t testing.TB, mirror *blocklist.Mirror, list *blocklist.List) {
	t.Helper()
	revision := must(list.Info(t.Context())).Revision
	redistest.Eventually(t, "the mirror to catch up", func() bool {
		status := mirror.Status()
		return status.Loaded && status.Err == nil && status.Revision == revision
	})
}

func withUpkeep(o *blocklist.Options) { o.NoUpkeep = false }
func withoutSQL(o *blocklist.Options) { o.SQL = nil }
func impatient(o *blocklist.Options)  { o.Patience = 50 * time.Millisecond }

// create makes the list "bans" in a new process. Its authority is SQL if the site has that.
func (s *site) create(settings blocklist.Settings, changes ...func(*blocklist.Options)) *blocklist.List {
	if s.database != nil {
		settings.Authority = blocklist.SQL
	}
	return must(s.open(changes...).Create(s.t.Context(), "bans", settings))
}

// list returns "bans" in a new process.
func (s *site) list(changes ...func(*blocklist.Options)) *blocklist.List {
	return s.open(changes...).List("bans")
}

// mirror follows "bans" in a new process.
func (s *site) mirror(changes ...func(*blocklist.Options)) *blocklist.Mirror {
	return must(s.list(changes...).Mirror(s.t.Context(), blocklist.MirrorOptions{}))
}

const keyPrefix = "rd:block:{bans}:"

func (s *site) keys(pattern string) []string {
	return must(s.client.Keys(s.t.Context(), keyPrefix+pattern).Result())
}

func (s *site) do(command ...any) {
	must(s.client.Do(s.t.Context(), command...).Result())
}

func (s *site) rows(table string) (count int) {
	s.t.Helper()
	wantError(s.t, s.database.Open().QueryRowContext(s.t.Context(), "SELECT COUNT(*) FROM rd_block_"+table).Scan(&count), nil)
	return count
}

func (s *site) wantQuietLog() {
	s.t.Helper()
	if logged := s.log.String(); logged != "" {
		s.t.Errorf("logged:\n%s", logged)
	}
}

// forBothAuthorities runs a test with Redis alone, and with SQLite behind it.
func forBothAuthorities(t *testing.T, test func(*testing.T, *site, *redistest.Server)) {
	forDialects(t, []sqlx.Dialect{"", sqlx.SQLite}, test)
}

func forDialects(t *testing.T, dialects []sqlx.Dialect, test func(*testing.T, *site, *redistest.Server)) {
	t.Parallel()
	for _, dialect := range dialects {
		t.Run(cmp.Or(string(dialect), "redis"), func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			test(t, newSite(t, server.Client(), dialect), server)
		})
	}
}

// alone returns a site with a server of its own, for a test that runs beside others.
func alone(t *testing.T, dialect sqlx.Dialect) (*site, *redistest.Server) {
	t.Parallel()
	server := redistest.Start(t)
	return newSite(t, server.Client(), dialect), server
}

// address returns the i-th of many public addresses.
func address(i int) string {
	return netip.AddrFrom4([4]byte{11, byte(i >> 16), byte(i >> 8), byte(i)}).String()
}

func ip(value string) blocklist.Change { return blocklist.Change{Kind: blocklist.IP, Value: value} }

// feed returns an import, yet to be committed, that makes some addresses all of source "feed".
func feed(list *blocklist.List, from, until int) *blocklist.Import {
	return fill(list.Import(blocklist.ImportOptions{Source: "feed", Replace: true}), from, until)
}

func fill(im *blocklist.Import, from, until int) *blocklist.Import {
	for i := from; i < until; i++ {
		_ = im.Add(blocklist.Entry{Kind: blocklist.IP, Value: address(i)}) // Commit reports it.
	}
	return im
}

func blocked(t testing.TB, list *blocklist.List, address string) bool {
	return must(list.Blocked(t.Context(), visitorOf(blocklist.IP, address)))
}

func mirrored(t testing.TB, mirror *blocklist.Mirror, address string) bool {
	return mirror.Blocked(t.Context(), visitorOf(blocklist.IP, address))
}

func size(t testing.TB, list *blocklist.List, filter blocklist.Filter) (entries int) {
	for _, count := range must(list.Count(t.Context(), filter)) {
		entries += count.Bans + count.Allowances
	}
	return entries
}

func errorOf[T any](_ T, err error) error { return err }

var wantError = expect.Error

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	expect.Equal(t, what, got, wanted)
}

// wantSound fails unless a verification finds so many entries, and nothing to repair.
func wantSound(t testing.TB, list *blocklist.List, entries int) {
	t.Helper()
	if v := must(list.Verify(t.Context())); v.Entries != entries || drift(v) > 0 {
		t.Fatalf("with %d entries, verify gave %+v", entries, v)
	}
}

func drift(v blocklist.Verification) int {
	return v.Missing + v.Extra + v.Changed + v.DamagedPages + v.SetMembers
}

// having matches the requests that have a text.
func having(text string) func([]byte) bool {
	return func(request []byte) bool { return bytes.Contains(request, []byte(text)) }
}

// repeatedly runs work in the background, again and again, until stop is called.
func repeatedly(t testing.TB, work func(round int)) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; round == 0 || !stopped.Load() && !t.Failed(); round++ {
			work(round)
		}
	})
	return func() { stopped.Store(true); running.Wait() }
}

// published is for goroutines: it reports a change that failed or did not reach Redis.
func published(t testing.TB) func(blocklist.Outcome, error) {
	return func(outcome blocklist.Outcome, err error) {
		t.Helper()
		if err := errors.Join(err, outcome.Unpublished); err != nil {
			t.Error(err)
		}
	}
}
