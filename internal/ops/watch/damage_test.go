package watch

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// newcomer returns a server that has had nothing open, and keeps its files in a folder.
func (s *site) newcomer(name, folder string) *Watcher {
	config := s.watchers[0].Config
	stores := must(series.Open(s.Context(), s.client, series.Options{Clock: s.now, NoUpkeep: true, Logger: config.Logger}))
	config.Lists = must(blocklist.Open(s.Context(), s.client, blocklist.Options{Clock: s.now, NoUpkeep: true, Logger: config.Logger}))
	config.Graphs = must(graph.Open(s.Context(), s.client, graph.Options{NoUpkeep: true, Logger: config.Logger}))
	config.Series, config.Server, config.Folder = func() *series.DB { return stores }, name, folder
	s.Cleanup(func() { stores.Close(); config.Lists.Close(); config.Graphs.Close() })
	return New(config)
}

// useDefaults makes a change to the default store, list and graph, which creates them.
func (s *site) useDefaults(w *Watcher) {
	s.send(w.Series().Store("default"), DefaultEvery)()
	must(w.Lists.List("default").Ban(s.Context(), blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1"}))
	must(w.Graphs.Graph("default").Follow(s.Context(), "a", "b"))
}

func (s *site) loseDefaults() {
	s.useDefaults(s.watchers[0])
	s.rounds(2)
	s.check(s.client.FlushAll(s.Context()).Err())
}

func (s *site) expectDamage(state string) {
	s.Helper()
	s.expect(state+" damage graph default", state+" damage list default", state+" damage store default")
}

func TestDamageOutlastsOtherServersAndNewStores(t *testing.T) {
	s := start(t)
	s.loseDefaults()
	s.rounds(1)
	s.expectDamage("started")

	second := s.newcomer("c", "")
	s.watchers = []*Watcher{second}
	s.rounds(2)
	s.useDefaults(second)
	s.rounds(2)
	s.expect()
	for _, a := range must(second.Status(t.Context())).Open {
		if !strings.Contains(a.Summary, "has taken its name") {
			t.Errorf("%s: %s", a.Subject, a.Summary)
		}
	}

	s.check(second.Series().AcceptLoss(t.Context(), "default"))
	s.check(second.Graphs.AcceptLoss(t.Context(), "default"))
	must(second.Lists.List("default").Sync(t.Context()))
	s.rounds(2)
	s.expectDamage("ended")
	if points := must(s.series.Store("default").Count(t.Context(), series.Selector{}, series.AllTime())); points != 10 {
		t.Errorf("the new store has %d points", points)
	}
	if err := s.series.AcceptLoss(t.Context(), "default"); !errors.Is(err, series.ErrNotFound) {
		t.Errorf("with nothing lost, accepting gave %v", err)
	}
}

func TestALossBetweenTwoRunsIsDamageUntilDropped(t *testing.T) {
	s, folder := start(t), t.TempDir()
	s.watchers = []*Watcher{s.newcomer("a", folder)}
	s.loseDefaults()
	s.watchers = []*Watcher{s.newcomer("a", folder)}
	s.rounds(2)
	s.expectDamage("started")

	// The alerts themselves outlast the same again.
	s.check(s.client.FlushAll(t.Context()).Err())
	s.watchers = []*Watcher{s.newcomer("a", folder)}
	s.rounds(2)
	s.expect()

	command := s.newcomer("", "")
	s.check(command.Series().Drop(t.Context(), "default"))
	s.check(command.Lists.Drop(t.Context(), "default"))
	s.check(command.Graphs.Drop(t.Context(), "default"))
	s.rounds(1)
	s.expectDamage("ended")
	s.watchers = []*Watcher{s.newcomer("a", folder)}
	s.rounds(2)
	s.expect()
}

func TestAnAlertEndsThoughItsServerRestartedInTheOutage(t *testing.T) {
	t.Parallel()
	proxy, folder := redistest.StartProxy(t, redistest.Start(t).Addr), t.TempDir()
	s := startOn(t, proxy.Client())
	first := s.newcomer("a", folder)
	first.ledger.client.Patience, s.watchers = 0, []*Watcher{first}
	s.rounds(1)
	proxy.Cut()
	s.rounds(2)
	s.expect("started redis_down server a")

	s.watchers[0] = New(first.Config)
	s.watchers[0].ledger.client.Patience = 0
	s.rounds(1)
	s.expect()
	s.watchers[0].ledger.client.Patience = first.Every
	proxy.Restore()
	s.rounds(2)
	s.expect("ended redis_down server a")
	s.checkStream()
}

func TestAServerWithoutTheDatabaseEndsNoAlertOnIt(t *testing.T) {
	s := start(t)
	list := must(s.lists.Create(t.Context(), "edge", blocklist.Settings{Authority: blocklist.SQL}))
	s.rounds(1)
	s.check(s.client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	must(list.Ban(t.Context(), blocklist.Change{Kind: blocklist.IP, Value: "192.0.2.1"}))
	s.check(s.client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	s.rounds(5)
	s.expect("started stale_feed list edge")
	s.watchers = []*Watcher{s.newcomer("c", "")}
	s.rounds(2)
	s.expect()
}

// readOnly is an object store whose writes can be made to fail.
type readOnly struct {
	objects.Store
	on atomic.Bool
}

func (r *readOnly) Put(ctx context.Context, name string, data []byte) error {
	if r.on.Load() {
		return os.ErrPermission
	}
	return r.Store.Put(ctx, name, data)
}

// awaitAlert does rounds, as time passes for the chores too, until a kind is open or is not.
func (s *site) awaitAlert(kind Kind, open bool) {
	s.Helper()
	redistest.Eventually(s, "the alert to start or end", func() bool {
		time.Sleep(100 * time.Millisecond) // Chores run by the second, and each round ages a note.
		s.rounds(1)
		return findings(must(s.watchers[0].Status(s.Context())).Open).has(kind) == open
	})
}

func TestASweepThatFailsRaisesAnAlertUntilOneSucceeds(t *testing.T) {
	s := start(t)
	cold := &readOnly{Store: must(objects.Open(t.TempDir()))}
	open := func() *series.DB {
		db := must(series.Open(t.Context(), s.client, series.Options{Clock: s.now, Objects: cold, Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { db.Close() })
		return db
	}
	first := open()
	store := must(first.Create(t.Context(), "sensors", series.Settings{ColdAfter: 24 * time.Hour}))
	s.send(store, time.Second)()
	s.check(store.Flush(t.Context()))
	cold.on.Store(true)
	s.clock.Add((72 * time.Hour).Milliseconds())
	s.awaitAlert(Upkeep, true)
	s.expect("started upkeep store sensors, chore sweep: *permission denied")

	// The next sweep is an hour away, but one that failed stays due.
	first.Close()
	cold.on.Store(false)
	store = open().Store("sensors")
	redistest.Eventually(t, "a sweep", func() bool { return must(store.Info(t.Context())).ColdPoints == 150 })
	s.rounds(window + 2)
	s.expect("ended upkeep store sensors, chore sweep")
}

func TestAChoreThatKeepsFailingRaisesAnAlert(t *testing.T) {
	s := start(t)
	p := must(peer.New(t.Context(), s.client, peer.Config{Clock: s.now, Logger: slog.New(slog.DiscardHandler)}))
	defer p.Close()
	var repaired atomic.Bool
	p.KeepUp(peer.Chore{
		Noun: "graph", Name: "reconcile",
		Stores: func(context.Context, bool) ([]string, error) { return []string{"sound", "social"}, nil },
		Do: func(_ context.Context, name string) error {
			if name == "social" && !repaired.Load() {
				return errors.New("the database is read-only")
			}
			return nil
		},
	})
	s.awaitAlert(Upkeep, true)
	s.expect("started upkeep graph social, chore reconcile: *the database is read-only")
	repaired.Store(true)
	redistest.Eventually(t, "the note to go", func() bool { return len(must(peer.Failures(p.Client, p.Prefix).Read(t.Context()))) == 0 })
	s.rounds(1)
	s.expect("ended upkeep graph social, chore reconcile")
}
