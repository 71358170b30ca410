// Package rules evaluates Prometheus's alerting and recording rules on series stores.
// docs/reference/rules.md is its manual.
//
// Every server runs a Manager. A group's state is in Redis, and whichever server takes the
// group's lease first does the next evaluation. Each server also keeps a copy of every
// group's alerts, so that it can go on sending them to Alertmanager while Redis is down.
package rules

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/url"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/semaphore"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/series"
)

// Query evaluates PromQL at one time. Its caller may keep and change the value.
type Query func(ctx context.Context, store *series.Store, text string, at time.Time) (parser.Value, error)

// Config is what a Manager evaluates, and whom it tells.
type Config struct {
	Redis  redis.UniversalClient
	Prefix string
	// Series returns nil until the stores are open.
	Series func() *series.DB
	Files  *Files
	Query  Query
	// Timeout bounds a rule's query, and again its templates. The default is 30 seconds.
	Timeout time.Duration
	// Memory is charged for each rule while it is evaluated.
	Memory        *budget.Budget
	Watcher       *watch.Watcher
	Alertmanagers []*Alertmanager
	// ExternalURL, if set, is where people reach the console. Templates can use it.
	ExternalURL url.URL
	// OwnURL stands in for it in links. Templates cannot use it, since a label must not vary by server.
	OwnURL string
	Logger *slog.Logger
	// Clock replaces Redis's, for tests.
	Clock func() time.Time
}

// Manager is one server's part in evaluating rules. It is safe for concurrent use.
type Manager struct {
	config  Config
	ledger  ledger
	clock   *redisx.Clock
	metrics metrics
	// slots are the rules' own, so that no crowd of dashboards keeps an alert waiting.
	slots *semaphore.Weighted
	// announcing keeps two groups from both counting on the same room in the watcher's stream.
	announcing sync.Mutex
	// saved is the fingerprint of the alerts on disk. Only upkeep uses it.
	saved uint64

	mu sync.Mutex
	// known has the latest evaluation that this server has seen of each group. None is changed in place.
	known map[groupID]*Group
	// reachableSince is zero while Redis does not answer.
	reachableSince time.Time
	// failing has the last error of each task, which is logged when it changes.
	failing map[string]string
}

// New returns a Manager that has not yet evaluated anything.
func New(config Config) *Manager {
	config.Timeout = cmp.Or(config.Timeout, 30*time.Second)
	client := &redisx.Client{Redis: config.Redis, Patience: 2 * time.Second}
	m := &Manager{
		config: config, ledger: ledger{client, config.Prefix}, clock: redisx.NewClock(client, config.Clock),
		metrics: newMetrics(config.Files), slots: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0), 4))),
		known: map[groupID]*Group{}, failing: map[string]string{},
	}
	m.note(context.Background(), "read the saved alerts", m.readSaved())
	return m
}

// Run evaluates the groups and sends their alerts until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	for _, a := range m.config.Alertmanagers {
		work.Go(func() { m.keepSending(ctx, a) })
	}
	// A server with nothing to do looks only for groups that others have left behind.
	period := 2 * time.Second
	if len(m.config.Files.paths) == 0 && len(m.config.Alertmanagers) == 0 {
		period = time.Minute
	}
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	loops := map[groupID]signal{}
	for {
		reloaded := m.upkeep(ctx)
		ids := m.groupIDs()
		for id, wake := range loops {
			if _, wanted := slices.BinarySearch(ids, id); !wanted {
				close(wake)
				delete(loops, id)
			} else if reloaded {
				wake.raise()
			}
		}
		for _, id := range ids {
			if loops[id] == nil {
				wake := newSignal()
				loops[id] = wake
				work.Go(func() { m.keepEvaluating(ctx, id, wake) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// upkeep catches up with the files and with other servers, and reports whether the files have changed.
func (m *Manager) upkeep(ctx context.Context) (reloaded bool) {
	reloaded = m.config.Files.reload()
	if reloaded {
		m.config.Logger.Info("changed rule files are in force")
	}
	m.note(ctx, "use the changed rule files, so the last good rules stay in force", m.config.Files.failure())
	reading, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := m.clock.Sync(reading)
	m.noteContact(err)
	if err == nil {
		m.note(ctx, "read the rules' state", m.Refresh(reading))
	}
	m.wakeSenders()
	m.note(ctx, "save the rules' alerts", m.save(ctx))
	return reloaded
}

// groupIDs returns, in order, the groups that are in this server's files or that it knows of.
func (m *Manager) groupIDs() []groupID {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(m.config.Files.inForce())), maps.Keys(m.snapshot()))
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (m *Manager) now() time.Time {
	return time.UnixMicro(m.clock.Now()).UTC().Truncate(time.Millisecond)
}

// note logs a failure when it begins or changes, and not at every attempt.
func (m *Manager) note(ctx context.Context, task string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		delete(m.failing, task)
	} else if ctx.Err() == nil && m.failing[task] != err.Error() {
		m.failing[task] = err.Error()
		m.config.Logger.Warn("cannot "+task, "error", err)
	}
}

func (m *Manager) lastFailure(task string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failing[task]
}

// signal wakes a goroutine once, however often it was raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
