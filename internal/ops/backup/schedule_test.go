package backup_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

var hourly = backup.Schedule{Every: time.Hour, Keep: 2}

func (s *site) tick() error { return s.service().TakeIfDue(s.Context(), hourly) }

func (s *site) outcome() backup.Outcome { return must(backup.LastOutcome(s.Context(), s.Redis, "rd")) }

func TestOneBackupInEachPeriodHoweverManyServersRun(t *testing.T) {
	s := start(t)
	s.check(s.tick())
	idle := s.outcome() // An empty server is no failure, and its backup is not late.
	equal(s, idle, backup.Outcome{ScheduledSince: idle.ScheduledSince})
	equal(s, idle.ScheduledSince.IsZero(), false)
	s.fillSmall()
	byHand := s.take(0).ID
	var newest []string
	for range 8 {
		s.wait(30 * time.Minute)
		var servers sync.WaitGroup
		for range 3 {
			servers.Go(func() {
				if err := s.tick(); err != nil {
					t.Error(err)
				}
			})
		}
		servers.Wait()
		newest = append(newest, s.ids()[0])
	}
	newest = slices.Compact(newest)
	equal(s, len(newest), 5)
	equal(s, s.ids(), []string{newest[4], newest[3], byHand})
	equal(s, s.outcome().Error == "" && !s.outcome().LastGood.IsZero(), true)
}

func TestAnotherServerTakesOverFromOneThatHangs(t *testing.T) {
	s := start(t)
	s.fillSmall()
	var once sync.Once
	s.check(s.spied(func(command string) error {
		if strings.Contains(command, "rd:block:lists") {
			once.Do(func() {
				s.check(s.tick())
				equal(s, len(s.ids()), 0)
				s.wait(time.Minute)
				s.check(s.tick())
				equal(s, len(s.ids()), 1)
			})
		}
		return nil
	}).TakeIfDue(t.Context(), hourly))
}

func TestFailedBackupIsTriedAgainAfterARest(t *testing.T) {
	s := start(t)
	s.fillSmall()
	s.check(os.Remove(s.shelf))
	s.check(os.WriteFile(s.shelf, nil, 0o600))
	s.refused(s.tick(), fault.ErrInvalid, "in the way")
	equal(s, s.outcome().Error != "", true)
	s.check(os.Remove(s.shelf))
	s.check(s.tick())
	equal(s, len(s.ids()), 0)
	s.wait(11 * time.Minute)
	s.check(s.tick())
	equal(s, len(s.ids()), 1)
	equal(s, s.outcome().Error, "")
}

func TestBackupsAfterAFlushPushNoGoodOneOut(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.fillSmall()
	want := s.content()
	older, last := s.take(2).ID, s.take(2).ID
	s.flushAll()
	s.refused(s.tick(), fault.ErrDamaged, "it was flushed")

	// A collector that starts afresh makes the server look alive.
	afresh := s.elsewhere(s.Redis)
	afresh.write(must(afresh.series.Create(ctx, "one", series.Settings{})), 1, time.Second, time.Second)
	equal(s, len(s.take(2).Warnings), 3)
	equal(s, strings.Contains(s.outcome().Error, "vanished"), true)
	s.take(2)
	poor := []string{s.take(2).ID, s.take(2).ID}
	equal(s, s.ids(), []string{poor[1], poor[0], last, older})

	_, err := s.service().Restore(ctx, backup.Request{Overwrite: true})
	s.refused(err, fault.ErrConflict, "such as "+last)
	s.restore(backup.Request{Backup: last[:len(last)-2], Overwrite: true})
	equal(s, s.content(), want)
	first := s.take(2)
	equal(s, first.Lost, nil)
	equal(s, first.Removed, []string{older})
	second := s.take(2).ID
	equal(s, s.ids(), []string{second, first.ID})
}

func TestListThatTakesALostOnesNameHidesNoLoss(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.importBans(must(s.lists.Create(ctx, "one", blocklist.Settings{})), "feed", 0, 20)
	good := s.take(1).ID
	s.flushAll()
	afresh := s.elsewhere(s.Redis)
	must(afresh.series.Create(ctx, "other", series.Settings{}))
	must(must(afresh.lists.Create(ctx, "one", blocklist.Settings{})).Sync(ctx))
	equal(s, len(s.take(1).Lost), 1)
	s.check(afresh.lists.Drop(ctx, "one"))
	must(afresh.lists.Create(ctx, "one", blocklist.Settings{}))
	last := s.take(1)
	equal(s, len(last.Lost), 1) // The one that was dropped is not among them.
	equal(s, s.ids(), []string{last.ID, good})
}

func TestNoBackupIsPushedOutDuringARestore(t *testing.T) {
	s := start(t)
	s.fillSmall()
	old := s.take(1).ID
	var once sync.Once
	var leased atomic.Bool
	must(s.spied(func(command string) error {
		if strings.Contains(command, ":backup:restore") {
			leased.Store(true)
		} else if leased.Load() {
			once.Do(func() { equal(s, s.take(1).Warnings, []string{"no backup was removed: a restore is running"}) })
		}
		return nil
	}).Restore(t.Context(), backup.Request{Overwrite: true}))
	equal(s, s.ids()[1:], []string{old})
}

func TestWrongServerPushesNoGoodBackupOut(t *testing.T) {
	s := start(t)
	s.fillSmall()
	good := s.take(1).ID
	wrong := s.elsewhere(redistest.Start(t).Client())
	wrong.fillSmall()
	wrong.take(1)
	newest := wrong.take(1).ID
	equal(s, s.ids(), []string{newest, good})

	other := s.elsewhere(s.Redis, func(s *site) { s.Prefix = "other" })
	other.fillSmall()
	taken := other.take(1)
	equal(s, len(taken.Removed)+len(taken.Lost), 0)
}

func TestDroppedStoresAndDamagedBackupsHoldNoPlace(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	s.fillSmall()
	oldest, broken := s.take(2).ID, s.take(2).ID
	s.check(os.Remove(must(filepath.Glob(filepath.Join(s.shelf, broken, "*.zst")))[0]))
	s.check(s.lists.Drop(ctx, "one"))
	s.check(s.graphs.Drop(ctx, "one"))
	s.check(s.series.Drop(ctx, "one"))
	must(s.series.Create(ctx, "one", series.Settings{}))
	taken := s.take(2)
	equal(s, len(taken.Removed)+len(taken.Lost), 0)
	equal(s, s.take(2).Removed, []string{broken, oldest})
}

func TestScheduleGoesOnWhileRedisRefusesWrites(t *testing.T) {
	s := start(t)
	s.fillSmall()
	s.check(s.Redis.ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	for period := range 3 {
		s.check(s.tick())
		s.wait(20 * time.Minute)
		s.check(s.tick())
		equal(s, len(s.ids()), period+1)
		s.wait(40 * time.Minute)
	}
}

func TestFailureThatRedisWouldNotNoteStandsUntilALaterOutcome(t *testing.T) {
	s := start(t)
	ctx, service := t.Context(), s.service()
	s.fillSmall()
	s.check(s.Redis.ConfigSet(ctx, "min-replicas-to-write", "1").Err())
	s.check(os.Remove(s.shelf))
	s.check(os.WriteFile(s.shelf, nil, 0o600))
	s.refused(service.TakeIfDue(ctx, hourly), fault.ErrInvalid, "in the way")
	s.check(os.Remove(s.shelf))
	s.check(s.Redis.ConfigSet(ctx, "min-replicas-to-write", "0").Err())
	s.refused(service.UnrecordedFailure(ctx), fault.ErrInvalid, "in the way")
	s.take(0) // By another process.
	s.check(service.UnrecordedFailure(ctx))
}
