package backup_test

import (
	"errors"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestOutcomeFollowsBackupsAndTheSchedule(t *testing.T) {
	ctx, client := t.Context(), redistest.Start(t).Client()
	after := func(err error) backup.Outcome {
		t.Helper()
		last, readErr := backup.LastOutcome(ctx, client, "rd")
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		return last
	}
	if none := after(nil); none != (backup.Outcome{}) || none.Overdue(time.Now()) {
		t.Errorf("before any backup: %+v", none)
	}
	due := after(backup.RecordSchedule(ctx, client, "rd", time.Hour))
	if since := due.ScheduledSince; due.Overdue(since.Add(2*time.Hour)) || !due.Overdue(since.Add(2*time.Hour+time.Second)) {
		t.Errorf("a schedule that never ran must be overdue after two periods: %+v", due)
	}
	good := after(backup.RecordOutcome(ctx, client, "rd", nil))
	if good.Ended.IsZero() || good.LastGood != good.Ended || good.Error != "" {
		t.Errorf("after a good backup: %+v", good)
	}
	failed := after(backup.RecordOutcome(ctx, client, "rd", errors.New("the disk is full")))
	if failed.Error != "the disk is full" || failed.LastGood != good.LastGood || failed.Period != time.Hour {
		t.Errorf("after a failure: %+v", failed)
	}
	if recovered := after(backup.RecordOutcome(ctx, client, "rd", nil)); recovered.Error != "" {
		t.Errorf("after another good backup: %+v", recovered)
	}
	if off := after(backup.RecordSchedule(ctx, client, "rd", 0)); off.Overdue(time.Now().AddDate(1, 0, 0)) {
		t.Errorf("with no schedule: %+v", off)
	}
}
