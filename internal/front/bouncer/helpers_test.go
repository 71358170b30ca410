package bouncer

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// site is one Redis, a clock, and a default list that is changed by a process of its own.
type site struct {
	*testing.T
	redis   *redistest.Server
	client  *redis.Client
	options blocklist.Options
	ms      atomic.Int64
	db      *blocklist.DB
	list    *blocklist.List
}

func newSite(t *testing.T, authority blocklist.Authority) *site {
	t.Parallel()
	s := &site{T: t, redis: redistest.Start(t)}
	s.client = s.redis.Client()
	s.ms.Store(time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC).UnixMilli())
	s.options = blocklist.Options{Clock: s.now, NoUpkeep: true, Patience: 50 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	if authority == blocklist.SQL {
		s.options.SQL = sqltest.New(t, sqlx.SQLite).Open()
	}
	s.create(authority)
	return s
}

func (s *site) create(authority blocklist.Authority) {
	s.db = s.open()
	s.list = must(s.db.Create(s.Context(), blocklist.DefaultList, blocklist.Settings{Authority: authority}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *site) now() time.Time       { return time.UnixMilli(s.ms.Load()) }
func (s *site) pass(d time.Duration) { s.ms.Add(d.Milliseconds()) }

func (s *site) open() *blocklist.DB {
	db := must(blocklist.Open(s.Context(), s.client, s.options))
	s.Cleanup(func() { db.Close() })
	return db
}

// server starts one that has no mirrors.
func (s *site) server() *Handler {
	return New(s.open(), (*blocklistapi.Mirrors)(nil), s.options.Logger)
}

// gate starts a server that has mirrors, and keeps them in dir unless that is empty.
func (s *site) gate(dir string) *Handler {
	db := s.open()
	return New(db, must(blocklistapi.LoadMirrors(s.Context(), db, blocklist.MirrorOptions{Dir: dir})), s.options.Logger)
}

func (s *site) lift(value string) {
	must(s.list.Remove(s.Context(), blocklist.Change{Kind: blocklist.IP, Value: value}))
}

func (s *site) ban(value string, change blocklist.Change) {
	change.Kind, change.Value = blocklist.IP, value
	must(s.list.Ban(s.Context(), change))
}

// replaceFeed gives the source feed so many addresses, and the given values.
func (s *site) replaceFeed(addresses int, values ...string) {
	s.replaceFeedFor(0, addresses, values...)
}

func (s *site) replaceFeedFor(term time.Duration, addresses int, values ...string) {
	im := s.list.Import(blocklist.ImportOptions{Source: "feed", For: term, Replace: true, Force: true})
	for i := range addresses {
		values = append(values, fmt.Sprintf("11.%d.%d.%d", i>>16, i>>8&255, i&255))
	}
	for _, value := range values {
		if err := im.Add(blocklist.Entry{Kind: blocklist.IP, Value: value, Action: blocklist.Ban}); err != nil {
			s.Fatal(err)
		}
	}
	must(im.Commit(s.Context()))
}

func (s *site) get(h *Handler, target, agent string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(s.Context(), http.MethodGet, target, nil)
	r.Header.Set("User-Agent", agent)
	for _, route := range h.Routes() {
		if route.Path == r.URL.Path {
			route.Serve(w, Request{r, blocklist.DefaultList})
		}
	}
	return w
}

type decision struct{ Scope, Value, Duration, Scenario string }

type changes struct{ New, Deleted []decision }

func (s *site) poll(h *Handler, query, agent string) (c changes) {
	s.Helper()
	w := s.get(h, "/v1/decisions/stream?"+query, agent)
	if err := json.Unmarshal(w.Body.Bytes(), &c); err != nil || w.Code != http.StatusOK {
		s.Fatalf("got %d %.300s (%v)", w.Code, w.Body, err)
	}
	return c
}

// count is poll for many decisions.
func (s *site) count(h *Handler, query string) int {
	return strings.Count(s.get(h, "/v1/decisions/stream?"+query, "").Body.String(), `"id"`)
}

func (s *site) want(what string, got, wanted any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(wanted) {
		s.Errorf("%s: got %.400s, want %v", what, fmt.Sprint(got), wanted)
	}
}
