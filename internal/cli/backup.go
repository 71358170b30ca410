package cli

import (
	"context"
	"database/sql"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/server"
)

func (a *app) backupCommand() *cobra.Command  { return &cobra.Command{Use: "backup"} }
func (a *app) restoreCommand() *cobra.Command { return &cobra.Command{Use: "restore"} }

// backupFlags are serve's flags for backups.
type backupFlags struct{}

func (*backupFlags) add(*cobra.Command) {}

// openBackups returns what the routes need, and the schedule, which runs until its context ends.
func (s *serving) openBackups(redis.UniversalClient, *sql.DB) (server.Backups, func(context.Context), error) {
	return server.Backups{}, func(context.Context) {}, nil
}
