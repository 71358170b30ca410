package cli

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/objects"
	"github.com/redoubt/redoubt/internal/ops/backup"
)

const shelfHelp = "`folder` or s3:// URL that has a folder for each backup (default: backups in --objects)"

// shelfFlag is where backups are, under the name that a command gives that flag.
type shelfFlag struct{ name, location string }

func (f *shelfFlag) add(cmd *cobra.Command, name string) {
	f.name = name
	cmd.Flags().StringVar(&f.location, name, "", shelfHelp)
}

func (a *app) objectsLocation() string {
	return cmp.Or(a.settings.objects, filepath.Join(a.settings.data, "objects"))
}

func (a *app) openShelf(f shelfFlag) (*backup.Shelf, error) {
	if f.location == "" {
		f = shelfFlag{"objects", objects.Below(a.objectsLocation(), "backups")}
	}
	shelf, err := backup.OpenShelf(f.location)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", f.name, err)
	}
	return shelf, nil
}

// newBackups takes a database and a progress that may be nil.
func (a *app) newBackups(shelf *backup.Shelf, client redis.UniversalClient, database *sql.DB, progress func(string, int64, int64)) (*backup.Service, error) {
	cold, err := objects.Open(a.objectsLocation())
	if err != nil {
		return nil, fmt.Errorf("--objects: %w", err)
	}
	return backup.New(backup.Config{
		Shelf: shelf, Redis: client, Prefix: a.settings.prefix, SQL: database, NoMigrate: a.settings.noMigrate, Objects: cold,
		Ack: a.settings.ack.Ack, Sentinel: a.sentinel(), AllowEviction: a.settings.allowEviction, Progress: progress, Logger: a.logger(),
	})
}

// withBackups returns what use does, whose progress it shows.
func withBackups[T any](ctx context.Context, a *app, shelf *backup.Shelf, needsSQL bool, use func(*backup.Service) (T, error)) (result T, err error) {
	err = a.withRedisAndSQL(ctx, needsSQL, func(client redis.UniversalClient, database *sql.DB, outage error) error {
		progress := a.newProgress(inBytes)
		defer progress.finish()
		service, err := a.newBackups(shelf, client, database, progress.report)
		err = cmp.Or(outage, err)
		if err == nil {
			result, err = use(service)
		}
		return err
	})
	return result, err
}

func (a *app) backupCommand() *cobra.Command {
	cmd := group("backup", "Copy all stores, lists and graphs to a folder or a bucket, while they are in use", `
redoubt backup
redoubt backup --to s3://my-bucket/redoubt --keep 14
redoubt backup list`, a.backupList(), a.backupVerify(), a.backupDelete())
	cmd.Long = cmd.Short + `.

A backup has every write that was acknowledged before it began, cold files and SQL
included. If it cannot read something, it saves the rest as a partial backup, and fails.
For a schedule, see serve --backup-every.`
	var to shelfFlag
	to.add(cmd, "to")
	keep := cmd.Flags().Int("keep", 0, "then remove all but the newest `N` of the backups taken with --keep or on a schedule (default: remove none)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("keep") && *keep < 1 {
			return fault.Invalidf("--keep cannot be %d; give 1 or more, or leave it out to remove no backup", *keep)
		}
		shelf, err := a.openShelf(to)
		if err != nil {
			return err
		}
		taken, err := withBackups(cmd.Context(), a, shelf, false, func(s *backup.Service) (backup.Taken, error) { return s.Take(cmd.Context(), *keep) })
		if err != nil && taken.State == backup.Partial && !a.settings.json {
			a.printTaken(taken)
		}
		return show(a, taken, err, func() { a.printTaken(taken) })
	}
	return cmd
}

// onShelf makes cmd one that needs no Redis.
func (a *app) onShelf(cmd *cobra.Command, run func(ctx context.Context, shelf *backup.Shelf, id string) error) *cobra.Command {
	var from shelfFlag
	from.add(cmd, "from")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		shelf, err := a.openShelf(from)
		if err != nil {
			return err
		}
		return run(cmd.Context(), shelf, strings.Join(args, ""))
	}
	return cmd
}

func (a *app) backupList() *cobra.Command {
	return a.onShelf(command("list", "List the backups, newest first", `
redoubt backup list --from /mnt/backups`, cobra.NoArgs), func(ctx context.Context, shelf *backup.Shelf, _ string) error {
		listing, err := shelf.List(ctx)
		return show(a, listing, err, func() { a.printInventory(listing) })
	})
}

func (a *app) backupVerify() *cobra.Command {
	return a.onShelf(command("verify [ID]", "Read a backup, by default the newest, and check every checksum", `
redoubt backup verify
redoubt backup verify 20260401-030000`, one("ID", optional)), func(ctx context.Context, shelf *backup.Shelf, id string) error {
		progress := a.newProgress(inBytes)
		b, err := shelf.Verify(ctx, id, a.settings.prefix, progress.report)
		progress.finish()
		if b.State == backup.Partial && !a.settings.json {
			a.printHoldings(b)
		}
		return show(a, b, err, func() {
			a.printHoldings(b)
			a.println("Backup %s is whole: every checksum matches.", b.ID)
		})
	})
}

func (a *app) backupDelete() *cobra.Command {
	return a.onShelf(command("delete ID", "Remove a backup", `
redoubt backup delete 20260401-030000.012-9f3c`, one("ID", required)), func(ctx context.Context, shelf *backup.Shelf, id string) error {
		b, err := shelf.Delete(ctx, id)
		return show(a, b, err, func() { a.println("Deleted backup %s.", b.ID) })
	})
}
