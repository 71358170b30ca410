package rules_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/promapi"
	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/ops/rules"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

var query = promapi.RuleQuery(0)

// The tests mostly wait for other programs, so more of them can run at once than there are processors.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is servers on one Redis, with a webhook and a clock that only the test moves.
type site struct {
	*testing.T
	client  redis.UniversalClient
	db      *series.DB
	watch   watch.Config
	servers []*server
	// memory, timeout and alertmanager, unless it is "", are given to the servers that start.
	memory       *budget.Budget
	timeout      time.Duration
	alertmanager string
	clock        atomic.Int64
	queries      atomic.Int64
	// duringQuery is called, and removed, by the next query.
	duringQuery atomic.Pointer[func(context.Context)]
	// webhookDown has the webhook answer 503.
	webhookDown atomic.Bool

	mu     sync.Mutex
	log    bytes.Buffer
	posted []watch.Event
}

type server struct {
	*rules.Manager
	watcher *watch.Watcher
	files   *rules.Files
	path    string
}

func start(t *testing.T) *site {
	t.Parallel()
	return startOn(t, redistest.Start(t).Client())
}

// startOn sets the clock to a tick of the group "g".
func startOn(t *testing.T, client redis.UniversalClient) *site {
	s := &site{T: t, client: client, memory: budget.New(32<<20, 1)}
	s.clock.Store(rules.Tick(series.DefaultStore, "g", time.Now()).UnixMilli())
	logger := slog.New(slog.NewTextHandler(s, nil))
	s.db = must(series.Open(t.Context(), client, series.Options{Clock: s.now, NoUpkeep: true, Logger: logger, Patience: time.Millisecond}))
	lists := must(blocklist.Open(t.Context(), client, blocklist.Options{NoUpkeep: true, Logger: logger}))
	graphs := must(graph.Open(t.Context(), client, graph.Options{NoUpkeep: true, Logger: logger}))
	hook := httptest.NewServer(s)
	t.Cleanup(func() { hook.Close(); s.db.Close(); lists.Close(); graphs.Close() })
	s.watch = watch.Config{
		Redis: client, Prefix: "rd", Series: func() *series.DB { return s.db }, Lists: lists, Graphs: graphs,
		Mirrors: func() map[string]blocklist.MirrorStatus { return nil }, Losses: func() int64 { return 0 },
		Webhook: must(watch.NewWebhook(hook.URL)), Logger: logger, Clock: s.now,
	}
	return s
}

// serve starts a server with a rule file of its own, or with none if text is "".
func (s *site) serve(text string) *server {
	if text == "" {
		return s.serveFrom(s.TempDir())
	}
	path := filepath.Join(s.TempDir(), "rules.yml")
	s.writeFile(path, text)
	return s.serveFrom(filepath.Dir(path), path)
}

func (s *site) serveFrom(folder string, paths ...string) *server {
	watching := s.watch
	watching.Server, watching.Folder = filepath.Base(folder), folder
	v := &server{watcher: watch.New(watching), files: must(rules.ReadFiles(paths, promparse.Expr)), path: filepath.Join(folder, "rules.yml")}
	config := rules.Config{
		Redis: s.client, Prefix: "rd", Series: watching.Series, Files: v.files, Query: s.query, Memory: s.memory, Timeout: s.timeout,
		Watcher: v.watcher, Logger: watching.Logger, Clock: s.now, OwnURL: "http://" + watching.Server,
	}
	if s.alertmanager != "" {
		config.Alertmanagers = append(config.Alertmanagers, must(rules.NewAlertmanager(s.alertmanager)))
	}
	v.Manager = rules.New(config)
	v.Impatient()
	v.watcher.Rules, s.servers = v.Manager, append(s.servers, v)
	return v
}

func (s *site) stop(v *server) {
	s.servers = slices.DeleteFunc(s.servers, func(other *server) bool { return other == v })
}

func (s *site) restart(v *server) *server {
	s.stop(v)
	return s.serveFrom(filepath.Dir(v.path), v.path)
}

func (s *site) writeFile(path, text string) {
	s.check(os.WriteFile(path, []byte(text), 0o600))
	s.check(os.Chtimes(path, s.now(), s.now()))
}

func (s *site) edit(v *server, text string) {
	s.writeFile(v.path, text)
	v.files.Reload()
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) now() time.Time { return time.UnixMilli(s.clock.Load()).UTC() }

func (s *site) advance(d time.Duration) { s.clock.Add(d.Milliseconds()) }

func (s *site) query(ctx context.Context, store *series.Store, text string, at time.Time) (parser.Value, error) {
	s.queries.Add(1)
	if do := s.duringQuery.Swap(nil); do != nil {
		(*do)(ctx)
	}
	return query(ctx, store, text, at)
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var e watch.Event
	if s.webhookDown.Load() || json.NewDecoder(r.Body).Decode(&e) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.posted = append(s.posted, e)
}

// round has all servers do what is due, at the same moment.
func (s *site) round() {
	var servers sync.WaitGroup
	for _, v := range s.servers {
		servers.Go(func() { v.Round(s.Context()) })
	}
	servers.Wait()
}

// minutes lets n pass. In each, the points are written, such as `temp{room="A"} 20`, and there is a round.
func (s *site) minutes(n int, points ...string) {
	for range n {
		s.advance(time.Minute)
		s.write(series.DefaultStore, points...)
		s.round()
	}
}

func (s *site) write(store string, points ...string) {
	var samples []series.Sample
	for _, p := range points {
		name, value, _ := strings.Cut(p, " ")
		samples = append(samples, series.Sample{Series: must(series.ParseID(name)), Time: series.At(s.now()), Value: must(series.ParseValue(value))})
	}
	if len(samples) > 0 {
		s.check(s.db.Store(store).Write(s.Context(), samples))
	}
}

func (s *site) vector(text string) promql.Vector {
	return must(query(s.Context(), s.db.Store(series.DefaultStore), text, s.now())).(promql.Vector)
}

func (s *site) equal(what string, got, want []string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("%s:\n%s\nwant:\n%s\nthe log is:\n%.3000s", what, strings.Join(got, "\n"), strings.Join(want, "\n"), &s.log)
	}
}

func (s *site) expectSeries(text string, want ...string) {
	s.Helper()
	var got []string
	for _, sample := range s.vector(text) {
		got = append(got, fmt.Sprint(sample.Metric, " ", sample.F))
	}
	slices.Sort(got)
	s.equal(text+" gives", got, want)
}

// expectAlerts checks that every server lists the same, each as "STATE ALERTNAME ROOM".
func (s *site) expectAlerts(want ...string) {
	s.Helper()
	for _, v := range s.servers {
		var got []string
		for _, g := range must(v.Groups(s.Context(), series.DefaultStore)) {
			for _, r := range g.Rules {
				for _, a := range r.Alerts {
					got = append(got, a.State()+" "+r.Name+" "+a.Labels.Get("room"))
				}
			}
		}
		s.equal("the alerts are", got, want)
	}
}

// events has the watchers do a round, and returns the webhook's new events of some kinds.
func (s *site) events(kinds ...watch.Kind) []watch.Event {
	for _, v := range s.servers {
		v.watcher.Round(s.Context())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	events := slices.DeleteFunc(s.posted, func(e watch.Event) bool { return !slices.Contains(kinds, e.Kind) })
	s.posted = nil
	return events
}

// expectEvents checks the start of each new event about rules, as "STATE KIND SUBJECT: SUMMARY".
func (s *site) expectEvents(want ...string) {
	s.Helper()
	var got []string
	for i, e := range s.events(watch.Rule, watch.RuleFailed, watch.RuleFile, watch.Delivery) {
		text := fmt.Sprintf("%s %s %s: %s", e.State, e.Kind, e.Subject, e.Summary)
		if i < len(want) && strings.HasPrefix(text, want[i]) {
			text = want[i]
		}
		got = append(got, text)
	}
	s.equal("the webhook had", got, want)
}

// group returns a file with the group "g", whose rules are in YAML's flow style.
func group(rules ...string) string {
	return "groups:\n- name: g\n  rules:\n  - " + strings.Join(rules, "\n  - ") + "\n"
}

const (
	hot        = `{alert: Hot, expr: temp > 30, annotations: {summary: "it is {{ $value }}"}}`
	slowlyHot  = `{alert: Hot, expr: temp > 30, for: 3m}`
	warm, cool = `temp{room="A"} 35`, `temp{room="A"} 20`
	hotStarted = `started rule store default, Hot{room="A"}`
	hotEnded   = `ended rule store default, Hot{room="A"}`
)
