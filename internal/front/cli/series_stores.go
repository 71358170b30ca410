package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (c *seriesCommands) create() *cobra.Command {
	cmd := command("create STORE", "Create a store", `
redoubt series create sensors --retention 7d --rollup 1m:30d --rollup 1h:forever
redoubt series create ticks --duplicates keep --precision us --cold-after 1d`, c.storeArgument(required))
	var changes seriesapi.Changes
	addFlags(cmd.Flags(), &changes)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		created, err := service.Create(ctx, c.store, changes)
		return show(c.app, created, err, func() {
			c.println("Store %s is ready.", created.Store)
			c.printSettings(created.Settings)
		})
	})
}

func (c *seriesCommands) alter() *cobra.Command {
	cmd := command("alter STORE", "Change a store's retention, rollups, cold tier or guards", `
redoubt series alter sensors --retention 6mo --rollup 1d:forever --dry-run
redoubt series alter sensors --rate-limit 10/s --rate-label device
redoubt series alter sensors --rollup 1m:off --rate-limit off`, c.storeArgument(required))
	cmd.Long = cmd.Short + `.

Only what is given changes, and the value off clears a setting. --rollup adds or
changes the tier of its step; STEP:off removes that tier, and off removes all.
Data follows at the next sweep. For another layout or shard count, use migrate.

Settings that would remove stored points or rollups need --force, or a yes at
the terminal. In a duration, m is minutes and mo is months.`
	var changes seriesapi.Changes
	var options series.AlterOptions
	addFlags(cmd.Flags(), &changes, "duplicates", "precision", "shards")
	addFlags(cmd.Flags(), &options)
	cmd.Flags().Lookup("layout").Hidden = true // Taken only so that the store can say what to do instead.
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		altered, err := service.Alter(ctx, c.store, changes, options)
		refusal, refused := errors.AsType[*series.RemovalError](err)
		if refused && c.confirm(ctx, fmt.Sprintf("These settings remove %s of store %s, for good. Go on?", refusal.Removal, c.store)) {
			altered, err = service.Alter(ctx, c.store, changes, series.AlterOptions{Force: true})
		}
		return show(c.app, altered, err, func() { c.printAltered(altered) })
	})
}

func (c *seriesCommands) printAltered(altered seriesapi.Altered) {
	switch {
	case altered.DryRun && altered.Removal == nil:
		c.println("Store %s would have these settings, which remove nothing that it holds now.", altered.Store)
	case altered.DryRun:
		c.println("Store %s would have these settings, which remove %s and so need --force.", altered.Store, altered.Removal)
	case altered.Removal == nil:
		c.println("Store %s is altered.", altered.Store)
	default:
		c.println("Store %s is altered. The next sweep removes %s.", altered.Store, altered.Removal)
	}
	c.printSettings(altered.Settings)
}

func (c *seriesCommands) printSettings(settings seriesapi.Settings) {
	t := c.newTable()
	addSettings(t, settings)
	t.flush()
}

func (c *seriesCommands) sweep() *cobra.Command {
	cmd := command("sweep [STORE]", "Apply a store's retention, rollups and cold tier now", `
redoubt series sweep sensors`, c.storeArgument(optional))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		swept, err := service.Sweep(ctx, c.store)
		return show(c.app, swept, err, func() {
			c.println("Swept store %s: %s expired, %s moved to the cold tier, %d series retired.", c.store,
				amount.Of(swept.Expired, "point"), comma(swept.Archived), swept.Retired)
			if swept.FilesWritten+swept.FilesDeleted > 0 {
				c.println("Cold files: %d written, %d deleted.", swept.FilesWritten, swept.FilesDeleted)
			}
			if swept.Doubted {
				c.note("the clock is far past the last sweep's, so what has aged since was kept; if the time is right, sweep again, in ten minutes if it has just been set")
			}
			if swept.Held {
				c.note("old points were kept, since an import, adopt or migrate has not completed; if it stopped, run it again or wait up to 24 hours")
			}
		})
	})
}

func (c *seriesCommands) flush() *cobra.Command {
	cmd := command("flush [STORE]", "Fold a store's log now, which settles its memory use", `
redoubt series flush demo`, c.storeArgument(optional))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		flushed, err := service.Flush(ctx, c.store)
		return show(c.app, flushed, err, func() { c.println("Flushed store %s.", c.store) })
	})
}

func (c *seriesCommands) drop() *cobra.Command {
	cmd := command("drop STORE", "Remove a store and all its points", `
redoubt series drop demo`, c.storeArgument(required))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		dropped, err := service.Drop(ctx, c.store)
		return show(c.app, dropped, err, func() { c.println("Dropped store %s.", c.store) })
	})
}

func (c *seriesCommands) accept() *cobra.Command {
	cmd := command("accept STORE", "Accept that Redis has lost a store, which ends its damage alert", `
redoubt series accept default`, c.storeArgument(required))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		accepted, err := service.AcceptLoss(ctx, c.store)
		return show(c.app, accepted, err, func() { c.println("Accepted the loss of store %s.", c.store) })
	})
}
