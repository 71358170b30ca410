package cli

import (
	"context"
	"database/sql"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/ops/backup"
)

// backupFlags are serve's flags for backups.
type backupFlags struct {
	to    shelfFlag
	every string
	keep  int
}

const defaultKeep = 7

func (f *backupFlags) add(cmd *cobra.Command) {
	f.to.add(cmd, "backup-to")
	cmd.Flags().StringVar(&f.every, "backup-every", "", "take one backup in each such `duration`, however many servers run; off also stops the alerts of an earlier schedule")
	cmd.Flags().IntVar(&f.keep, "backup-keep", defaultKeep, "how many scheduled backups to keep")
}

func (f *backupFlags) schedule() (backup.Schedule, error) {
	schedule := backup.Schedule{Keep: f.keep}
	switch {
	case f.keep < 1:
		return schedule, fault.Invalidf("--backup-keep cannot be %d; give 1 or more", f.keep)
	case f.every == "" && f.keep != defaultKeep:
		return schedule, fault.Invalidf("--backup-keep is for a schedule, and there is none; add one, as in --backup-every 1d")
	case f.every == "" || f.every == "off":
		return schedule, nil
	}
	var err error
	schedule.Every, err = timetext.ParseDuration(f.every)
	if err != nil || schedule.Every < time.Second {
		return schedule, fault.Invalidf("--backup-every cannot be %.40q; give a second or more, such as 6h or 1d, or off", f.every)
	}
	return schedule, nil
}

// openBackups returns what the routes need, and the schedule, which runs until its context ends.
func (s *serving) openBackups(client redis.UniversalClient, database *sql.DB) (*backup.Service, func(context.Context), error) {
	schedule, err := s.backup.schedule()
	if err != nil {
		return nil, nil, err
	}
	shelf, err := s.openShelf(s.backup.to)
	if err != nil {
		return nil, nil, err
	}
	service, err := s.newBackups(shelf, client, database, nil)
	return service, func(ctx context.Context) {
		// A server that was told nothing leaves the schedule to the others.
		if s.backup.every != "" {
			service.Follow(ctx, schedule)
		}
	}, err
}
