package watch

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/ops/backup"
)

func (r *round) lookAtBackups(ctx context.Context, s *scope) error {
	o, err := backup.LastOutcome(ctx, r.Redis, r.Prefix)
	if err != nil {
		return err
	}
	if o.Ended.IsZero() && s.before.has(BackupFailed) {
		s.Found = s.before // Redis may have lost its record, which is no backup.
		return nil
	}
	lastGood := "none has succeeded"
	if !o.LastGood.IsZero() {
		lastGood = "the last good one ended at " + timetext.Format(o.LastGood)
		s.read(backupAge, r.At.Sub(o.LastGood).Seconds())
	}
	if o.Error != "" {
		s.Found.raise(BackupFailed, "backups", "the backup at %s failed, and %s: %s", timetext.Format(o.Ended), lastGood, o.Error)
	} else if o.Overdue(r.At) {
		s.Found.raise(BackupFailed, "backups", "one is due every %s, and %s; check that a server with the schedule runs", roughly(o.Period), lastGood)
	}
	return nil
}

func (w *Watcher) lookAtOwnBackup(ctx context.Context, found *findings) {
	if w.UnrecordedBackup == nil {
		return
	}
	if failure := w.within(ctx, w.UnrecordedBackup); failure != nil {
		found.raise(BackupFailed, "backups, server "+w.Server, "its last backup failed, and Redis would not take a note of that: %v", failure)
	}
}
