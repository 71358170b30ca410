package formats_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// fillEachKind makes small stores that have Redis as their authority.
func (s *site) fillEachKind() {
	ctx := s.Context()
	for _, name := range []string{"first", "second"} {
		s.fillList(name, blocklist.Settings{}, 5)
	}
	s.fillGraph("social", graph.Settings{}, 5, 5)
	store := must(s.series.Create(ctx, "sensors", series.Settings{Duplicates: series.KeepSum, ColdAfter: time.Hour}))
	s.write(store, 3*time.Hour, 0, 20*time.Minute)
	must(store.Sweep(ctx))
}

func (s *site) cutRestoreShort(state string, reached func() bool) {
	source := newSite(s.T)
	source.open()
	source.fillEachKind()
	must(source.backups(s.files).Take(s.Context(), 0))
	s.cutShort(state, reached, func(p *site) { _, _ = p.backups(s.files).Restore(s.Context(), backup.Request{}) })
}

func (s *site) cutRestoreInAList() {
	s.cutRestoreShort("one list restored and one begun", func() bool {
		return s.field("block:{first}:list", "state") == "ready" && s.field("block:{second}:list", "state") == "restoring"
	})
}

func (s *site) cutRestoreInAStore() {
	s.cutRestoreShort("a store partly restored", func() bool { return len(s.keys("ts:sensors:*:p:*")) > 0 })
}

func (s *site) resumeRestore(content) {
	if _, err := s.series.Store("sensors").Info(s.Context()); err == nil {
		s.Error("a store that is partly restored can be read")
	}
	must(s.backups(s.files).Restore(s.Context(), backup.Request{}))
}

// fillBackups takes two that rotate. Both list stores in SQL, and the second a store
// that was lost.
func (s *site) fillBackups() {
	ctx := s.Context()
	s.fillEachKind()
	s.fillList("in-sql", blocklist.Settings{Authority: blocklist.SQL}, 5)
	s.fillGraph("in-sql", graph.Settings{Authority: graph.SQL}, 5, 5)
	must(s.earlier(time.Hour).series.Create(ctx, "lost", series.Settings{}))
	must(s.earlier(time.Hour).backups(s.files).Take(ctx, 5))
	must(s.Redis.Del(ctx, s.keys("ts:lost:*")...).Result())
	must(s.Redis.HDel(ctx, s.keys("ts:{stores}")[0], "lost").Result())
	_, _ = s.earlier(time.Minute).backups(s.files).Take(ctx, 5)
	s.check(backup.RecordSchedule(ctx, s.Redis, s.Prefix, time.Hour))
	s.check(backup.RecordOutcome(ctx, s.Redis, s.Prefix, errors.New("the disk is full")))
}

func (s *site) readBackups(c content) {
	ctx := s.Context()
	last := must(backup.LastOutcome(ctx, s.Redis, s.Prefix))
	c.add(records, "outcome", fmt.Sprint(last.Ended, last.LastGood, last.Period, last.ScheduledSince, last.Error))
	if _, err := s.backups(s.files).Restore(ctx, backup.Request{DryRun: true, Overwrite: true}); !errors.Is(err, fault.ErrConflict) {
		s.Errorf("restoring the backup that was taken after a loss gives %v", err)
	}
}

// restoreWithoutSQL expects all that Redis was the authority of.
func (s *site) restoreWithoutSQL() {
	empty := newSiteOn(s.T, redistest.Start(s).Client(), s.Prefix)
	_, err := empty.backups(s.files).Restore(s.Context(), backup.Request{Backup: "20260401-1159"})
	for _, left := range []string{"list in-sql", "graph in-sql"} {
		// Version 1 did not back up what SQL kept.
		if !regexp.MustCompile(left + " (is not in this backup|belongs in a SQL database)").MatchString(fmt.Sprint(err)) {
			s.Errorf("a restore that leaves out %s gives %v", left, err)
		}
	}
	empty.open()
	want := readExpected(s.files).about(points, entries, verdicts, edges, users)
	maps.DeleteFunc(want, func(section string, _ []string) bool { return strings.Contains(section, "in-sql") })
	empty.exercise(want)
}
