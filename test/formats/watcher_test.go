package formats_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/ops/watch"
	"github.com/redoubt/redoubt/series"
)

func (s *site) watcher(mirrors map[string]blocklist.MirrorStatus) *watch.Watcher {
	return watch.New(watch.Config{
		Redis: s.Redis, Prefix: s.Prefix, Series: func() *series.DB { return s.series }, Lists: s.lists, Graphs: s.graphs, Server: "web-1",
		Mirrors: func() map[string]blocklist.MirrorStatus { return mirrors }, Losses: func() int64 { return 0 }, Logger: s.Logger, Clock: s.Clock,
	})
}

// fillWatcher leaves alerts that are open, one that has ended, a server's own, and the
// history of the readings.
func (s *site) fillWatcher() {
	ctx := s.Context()
	s.fillList("set", blocklist.Settings{}, 5)
	s.fillGraph("social", graph.Settings{}, 1, 1)
	store := must(s.series.Create(ctx, "sensors", series.Settings{}))
	must(store.Consumer("stalled", time.Hour).Receive(ctx, 0))
	must(s.Redis.SetRange(ctx, s.Prefix+":large", 200_000, "x").Result())
	for round, failure := range []error{errors.New("the first failure"), nil, errors.New("the second failure")} {
		age := time.Duration(9-3*round) * time.Minute
		s.write(store, age, age-time.Minute, time.Minute)
		s.check(backup.RecordOutcome(ctx, s.Redis, s.Prefix, failure))
		s.earlier(age).watcher(map[string]blocklist.MirrorStatus{"set": {Loaded: true, Age: time.Hour}}).Round(ctx)
	}
	s.need("watch:{w}:state", "watch:{w}:alerts", "watch:{w}:servers", "ts:"+watch.HistoryStore+":*")
}

func (s *site) readWatcher(c content) {
	status := must(s.watcher(nil).Status(s.Context()))
	line := func(a watch.Alert) string { return fmt.Sprintln(a.ID, a.Kind, a.Subject, a.Since.UTC(), a.Summary) }
	for _, a := range status.Open {
		c.add(records, "alert "+a.ID, line(a))
	}
	for _, e := range status.Events {
		c.add(records, "events", fmt.Sprint(e.State, " ", e.At.UTC(), " ", line(e.Alert)))
	}
}

// watchOn expects the next round to go on with an alert, and not to announce it again.
func (s *site) watchOn() {
	w := s.watcher(nil)
	backupAlert := func(status watch.Status) string {
		return status.Open[slices.IndexFunc(status.Open, func(a watch.Alert) bool { return a.Kind == watch.BackupFailed })].ID
	}
	before := must(w.Status(s.Context()))
	w.Round(s.Context())
	if after := must(w.Status(s.Context())); !after.Looked.Equal(present) || backupAlert(after) != backupAlert(before) {
		s.Errorf("a round turned %+v into %+v", before, after)
	}
}
