package watch

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
	"github.com/redoubt/redoubt/series"
)

// site is two servers on one Redis, with a webhook and a clock that only rounds move.
type site struct {
	*testing.T
	client   redis.UniversalClient
	series   *series.DB
	lists    *blocklist.DB
	watchers []*Watcher
	clock    atomic.Int64

	mu sync.Mutex
	// refuse is the status that the webhook answers, if not 0.
	refuse int
	posted []post
	log    bytes.Buffer
	// heard is how many posts expect has seen.
	heard int
}

type post struct {
	Event
	Text string
}

func start(t *testing.T) *site {
	t.Parallel()
	return startOn(t, redistest.Start(t).Client())
}

func startOn(t *testing.T, client redis.UniversalClient) *site {
	s := &site{T: t, client: client}
	s.clock.Store(time.Now().UnixMilli())
	logger := slog.New(slog.NewTextHandler(s, nil))
	s.series = must(series.Open(t.Context(), client, series.Options{Clock: s.now, NoUpkeep: true, Logger: logger}))
	s.lists = must(blocklist.Open(t.Context(), client, blocklist.Options{
		Clock: s.now, NoUpkeep: true, Logger: logger, SQL: sqltest.New(t, sqlx.SQLite).Open(), Patience: 100 * time.Millisecond,
	}))
	graphs := must(graph.Open(t.Context(), client, graph.Options{NoUpkeep: true, Logger: logger}))
	hook := httptest.NewServer(s)
	t.Cleanup(func() { hook.Close(); s.series.Close(); s.lists.Close(); graphs.Close() })
	for _, name := range []string{"a", "b"} {
		s.watchers = append(s.watchers, New(Config{
			Redis: client, Prefix: "rd", Series: func() *series.DB { return s.series }, Lists: s.lists, Graphs: graphs,
			Mirrors: func() map[string]blocklist.MirrorStatus { return nil }, Losses: func() int64 { return 0 },
			Server: name, Webhook: must(NewWebhook(hook.URL + "/secret")), Logger: logger, Clock: s.now,
		}))
	}
	return s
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

func (s *site) now() time.Time { return time.UnixMilli(s.clock.Load()) }

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var p post
	if s.refuse != 0 {
		w.WriteHeader(s.refuse)
	} else if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
		s.Error(err)
	} else {
		s.posted = append(s.posted, p)
	}
}

func (s *site) refuseWith(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = status
}

// rounds has all servers do n rounds at the same moment, each after the chores.
func (s *site) rounds(n int, chores ...func()) {
	for range n {
		s.clock.Add(DefaultEvery.Milliseconds())
		for _, chore := range chores {
			chore()
		}
		var servers sync.WaitGroup
		for _, w := range s.watchers {
			servers.Go(func() { w.Round(s.Context()) })
		}
		servers.Wait()
	}
}

// expect checks that exactly these events, each the start of "STATE KIND SUBJECT: SUMMARY"
// with * for any text, have reached the webhook since the last call, and the log once.
func (s *site) expect(want ...string) {
	s.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	var got []string
	for _, e := range s.posted[s.heard:] {
		got = append(got, fmt.Sprintf("%s %s %s: %s", e.State, e.Kind, e.Subject, e.Summary))
		logged := 0
		for line := range strings.Lines(s.log.String()) {
			if strings.Contains(line, "an alert "+string(e.State)) && strings.Contains(line, e.ID) {
				logged++
			}
		}
		if logged != 1 {
			s.Errorf("%s was logged %d times", got[len(got)-1], logged)
		}
	}
	s.heard = len(s.posted)
	if !slices.EqualFunc(got, want, matches) {
		s.Fatalf("the events are:\n%s\nwant:\n%s\nthe log is:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"), &s.log)
	}
}

func matches(text, pattern string) bool {
	for i, part := range strings.Split(pattern, "*") {
		before, rest, found := strings.Cut(text, part)
		text = rest
		if !found || i == 0 && before != "" {
			return false
		}
	}
	return true
}

// checkStream checks that the stream has just what the webhook has had.
func (s *site) checkStream() {
	s.Helper()
	events := must(s.watchers[0].Status(s.Context())).Events
	slices.Reverse(events)
	if !slices.EqualFunc(events, s.posted, func(e Event, p post) bool { return e == p.Event }) {
		s.Errorf("the stream has %+v\nand the webhook had %+v", events, s.posted)
	}
}

func device(n int) series.ID {
	return must(series.NewID("temp", map[string]string{"device": fmt.Sprint("d", n)}))
}

// send returns a chore in which ten devices have each sent a point at every interval of a round.
func (s *site) send(store *series.Store, interval time.Duration) func() {
	return func() {
		var samples []series.Sample
		for age := time.Duration(0); age < DefaultEvery; age += interval {
			for n := range 10 {
				samples = append(samples, series.Sample{Series: device(n), Time: series.At(s.now().Add(-age)), Value: 20})
			}
		}
		s.check(store.Write(s.Context(), samples))
	}
}
