package feeds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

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

// site is two servers that share the list "bans" and a clock, and a feed's server on loopback.
type site struct {
	*testing.T
	redis   *redistest.Server
	servers [2]*Service
	list    *blocklist.List
	elapsed atomic.Int64
	url     string

	mu      sync.Mutex
	handler http.HandlerFunc
	// requests has the headers of each that the feed has had.
	requests []http.Header
}

// start has no database if the dialect is empty.
func start(t *testing.T, dialect sqlx.Dialect) *site {
	t.Parallel()
	s := &site{T: t, redis: redistest.Start(t)}
	options := blocklist.Options{Clock: s.now, NoUpkeep: true, Patience: 100 * time.Millisecond, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	var settings blocklist.Settings
	if dialect != "" {
		options.SQL, settings.Authority = sqltest.New(t, dialect).Open(), blocklist.SQL
	}
	for i := range s.servers {
		db := must(blocklist.Open(t.Context(), s.redis.Client(), options))
		t.Cleanup(func() { db.Close() })
		s.servers[i], s.list = New(Config{Lists: db, Logger: options.Logger}), must(db.Create(t.Context(), "bans", settings))
		s.servers[i].network.proxy = nil
	}
	feed := httptest.NewServer(s)
	t.Cleanup(feed.Close)
	s.url = feed.URL + "/feed.txt"
	return s
}

func forDialects(t *testing.T, dialects []sqlx.Dialect, test func(*site)) {
	t.Parallel()
	for _, dialect := range dialects {
		t.Run(cmp.Or(string(dialect), "redis"), func(t *testing.T) { test(start(t, dialect)) })
	}
}

func (s *site) now() time.Time {
	return time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(s.elapsed.Load()))
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	handler := s.handler
	s.requests = append(s.requests, r.Header)
	s.mu.Unlock()
	handler(w, r)
}

func (s *site) answer(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

// file answers as a web server does, with a length and an ETag.
func file(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE([]byte(text))))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

// raw sends some bytes, and closes the connection.
func raw(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, reply)
	}
}

// addresses returns lines of one length.
func addresses(from, until int) string {
	var text strings.Builder
	for i := from; i < until; i++ {
		fmt.Fprintf(&text, "11.0.%d.%d\n", 100+i/100, 100+i%100)
	}
	return text.String()
}

// asked spells the requests since the last call: "get" for each, or "if" if it was conditional.
func (s *site) asked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var words []string
	for _, header := range s.requests {
		words = append(words, map[bool]string{false: "get", true: "if"}[header.Get("If-None-Match") != ""])
	}
	s.requests = nil
	return strings.Join(words, " ")
}

func (s *site) subscribe(changes ...func(*Subscribing)) (Fetched, error) {
	request := Subscribing{Terms: Terms{URL: s.url, Source: "feed", Every: "1h"}}
	for _, change := range changes {
		change(&request)
	}
	return s.servers[0].Subscribe(s.Context(), "bans", "", request)
}

// look has a server do all that is due.
func look(ctx context.Context, server *Service) {
	var fetches errgroup.Group
	server.startDue(ctx, &fetches)
	_ = fetches.Wait()
}

// after moves the clock, and has both servers look at the same moment.
func (s *site) after(d time.Duration) {
	s.elapsed.Add(int64(d))
	var servers sync.WaitGroup
	for _, server := range s.servers {
		servers.Go(func() { look(s.Context(), server) })
	}
	servers.Wait()
}

func (s *site) subscriptions() []Subscription {
	return must(Subscriptions(s.Context(), s.servers[1].Lists, "bans"))
}

func (s *site) bans() (n int) {
	for _, c := range must(s.list.Count(s.Context(), blocklist.Filter{Source: "feed"})) {
		n += c.Bans
	}
	return n
}

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	expect.Equal(t, what, got, wanted)
}

func errorOf[T any](_ T, err error) error { return err }

func wantError(t testing.TB, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want %v with %q", err, kind, words)
	}
}
