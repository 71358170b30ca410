// Package watch looks over Redis and the stores at intervals, keeps what it sees as
// time series, and raises alerts. docs/reference/watching.md is its manual.
//
// Every server runs a Watcher. Whichever commits a round to the ledger first
// announces what that round found, so each alert starts once and ends once. What
// only one server can know, such as the age of its mirrors, is that server's alert.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/banhttp"
	"github.com/redoubt/redoubt/series"
)

// DefaultEvery is the usual time between rounds.
const DefaultEvery = 15 * time.Second

// Config is what a Watcher looks at, and whom it tells.
type Config struct {
	Redis  redis.UniversalClient
	Prefix string
	// Series returns nil until the stores are open.
	Series  func() *series.DB
	Lists   *blocklist.DB
	Graphs  *graph.DB
	Mirrors func() map[string]blocklist.MirrorStatus
	// GateFaults may be nil.
	GateFaults *banhttp.Faults
	// Losses counts the times that this process has found acknowledged writes missing.
	Losses func() int64
	// UnrecordedBackup, if not nil, returns the failure of a backup that Redis could not be told of.
	UnrecordedBackup func(context.Context) error
	// Server names this server in its own alerts.
	Server string
	// Folder, if set, is where this server saves what must outlast both Redis and a restart.
	// It must be another for each Redis and key prefix.
	Folder string
	// Every is the time between rounds.
	Every time.Duration
	// Webhook may be nil.
	Webhook *Webhook
	Logger  *slog.Logger
	// Clock replaces Redis's, for tests.
	Clock func() time.Time
}

// Watcher is one server's part in the watch.
type Watcher struct {
	Config
	// Rules may be set before the first round.
	Rules  Rules
	ledger ledger
	clock  *redisx.Clock
	// shared is the latest state that this server has seen, as stored.
	shared atomic.Pointer[version]
	own    own
	// delivered is the entry that the webhook has had, until the ledger knows.
	delivered string
	// added is signalled when rules have added events to the stream.
	added chan struct{}
	// failing is the last error of each chore, which is logged when it changes.
	failing map[string]string
	// saved is what each file in Folder holds, and recalled what they said at the start,
	// until that is in the shared state.
	saved    map[string][]byte
	recalled *known
	// redactedAt is when this server last removed old summaries from the events.
	redactedAt time.Time
}

// New returns a Watcher that has not yet looked.
func New(config Config) *Watcher {
	config.Every = cmp.Or(config.Every, DefaultEvery)
	// The next round is the retry.
	client := &redisx.Client{Redis: config.Redis, Patience: min(config.Every/4, 2*time.Second)}
	w := &Watcher{
		Config: config, Rules: noRules{}, added: make(chan struct{}, 1), ledger: ledger{client, config.Prefix, redisx.NewToken()},
		clock: redisx.NewClock(client, config.Clock), failing: map[string]string{}, saved: map[string][]byte{},
	}
	w.shared.Store(&version{})
	if w.Folder != "" {
		w.resume(context.Background())
	}
	return w
}

// Run does a round at each interval until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	ticker := time.NewTicker(w.Every)
	defer ticker.Stop()
	w.Round(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.Round(ctx)
		case <-w.added:
			w.note(ctx, "call its webhook", w.deliver(ctx))
		}
	}
}

// Round looks once, unless another server just has, and announces what has started
// or ended. Calls must not overlap.
func (w *Watcher) Round(ctx context.Context) {
	outage := w.within(ctx, w.clock.Sync)
	unusable := outage
	if outage == nil {
		if w.Webhook != nil {
			// A new webhook starts from here, so that it hears of this round.
			_, _, _ = w.ledger.claim(ctx, "", w.now(), 0)
		}
		err := w.survey(ctx)
		w.note(ctx, "do its round", err)
		if err == nil {
			w.note(ctx, "remove old details from its events", w.within(ctx, w.redactIfDue))
		}
		// No round can be stored, so no other alert would tell of it.
		if redisx.RefusesWrites(err) {
			unusable = fmt.Errorf("it has taken no write, so only the servers' own alerts can start or end: %w", err)
		}
	}
	if ctx.Err() != nil {
		return
	}
	w.lookAtSelf(ctx, unusable)
	if outage == nil {
		outage = w.reportSelf(ctx)
		w.note(ctx, "store its own alerts", outage)
	}
	deliver := w.deliver
	if outage != nil {
		deliver = w.deliverOwn
	}
	w.note(ctx, "call its webhook", deliver(ctx))
	if w.Folder != "" {
		// What was just posted must be saved even if the server is stopping.
		w.note(ctx, "save its files", w.save(context.WithoutCancel(ctx)))
	}
}

func (w *Watcher) now() time.Time {
	return time.UnixMicro(w.clock.Now()).UTC().Truncate(time.Millisecond)
}

// quiet is how long something must not have happened for its alert to end.
func (w *Watcher) quiet() time.Duration { return window * w.Every }

// within keeps one store that hangs from blinding the watch.
func (w *Watcher) within(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return do(ctx)
}

// note logs a failure when it begins or changes, and not at every round.
func (w *Watcher) note(ctx context.Context, what string, err error) {
	if err == nil {
		delete(w.failing, what)
	} else if ctx.Err() == nil && w.failing[what] != err.Error() {
		w.failing[what] = err.Error()
		w.Logger.Warn("the watcher cannot "+what, "error", err)
	}
}

func (w *Watcher) log(events []Event) {
	for _, e := range events {
		level := slog.LevelWarn
		if e.State == Ended {
			level = slog.LevelInfo
		}
		w.Logger.Log(context.Background(), level, "an alert "+string(e.State), "kind", e.Kind, "subject", e.Subject, "summary", e.Summary, "id", e.ID)
	}
}
