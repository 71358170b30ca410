package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (c *seriesCommands) create() *cobra.Command {
	cmd := command("create STORE", "Create a store", `
redoubt series create sensors --retention 7d --rollup 1m:30d --rollup 1h:forever
redoubt series create ticks --duplicates keep --precision us --cold-after 1d`, c.storeArgument(required))
	var changes seriesapi.Changes
	flags := cmd.Flags()
	flags.StringVar((*string)(&changes.Layout), "layout", "packed", "`name` of how points lie in Redis: packed, zset, hash, stream, string or module")
	flags.StringVar((*string)(&changes.Duplicates), "duplicates", "last", "`policy` for points at one time: last, first, min, max, sum or keep")
	flags.StringVar((*string)(&changes.Precision), "precision", "ms", "`unit` to which times are rounded down: ms or us")
	flags.IntVar(&changes.Shards, "shards", 0, "cluster slots to spread over (default: by the number of primaries)")
	addRuleFlags(flags, &changes)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		created, err := service.Create(ctx, c.store, changes)
		if err != nil {
			return err
		}
		return show(c.app, created, func() {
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
	flags := cmd.Flags()
	// Taken only so that the store can say what to do instead.
	flags.StringVar((*string)(&changes.Layout), "layout", "", "")
	flags.Lookup("layout").Hidden = true
	addRuleFlags(flags, &changes)
	var options seriesapi.AlterOptions
	flags.BoolVar(&options.Force, "force", false, "accept settings that remove stored points or rollups")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the settings and what they would remove, but change nothing")
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		altered, err := service.Alter(ctx, c.store, changes, options)
		refusal, refused := errors.AsType[*series.RemovalError](err)
		if refused && c.confirm(ctx, fmt.Sprintf("These settings remove %s of store %s, for good. Go on?", refusal.Removal, c.store)) {
			altered, err = service.Alter(ctx, c.store, changes, seriesapi.AlterOptions{Force: true})
		}
		if err != nil {
			return err
		}
		return show(c.app, altered, func() { c.printAltered(altered) })
	})
}

func (c *seriesCommands) printAltered(altered seriesapi.Altered) {
	switch {
	case altered.DryRun && altered.Removal == nil:
		c.println("Store %s would have these settings, which remove nothing that it holds now.", altered.Store)
	case altered.DryRun:
		c.println("Store %s would have these settings, which remove %s and so need --force.", altered.Store, series.Removal(*altered.Removal))
	case altered.Removal == nil:
		c.println("Store %s is altered.", altered.Store)
	default:
		c.println("Store %s is altered. The next sweep removes %s.", altered.Store, series.Removal(*altered.Removal))
	}
	c.printSettings(altered.Settings)
}

// addRuleFlags adds the settings that a store can change.
func addRuleFlags(flags *pflag.FlagSet, changes *seriesapi.Changes) {
	add := func(setting *api.Scalar, name, usage string) {
		flags.StringVar((*string)(setting), name, "", usage)
	}
	add(&changes.Retention, "retention", "remove points at this `age`, such as 30d or 6mo")
	add(&changes.KeepLast, "keep-last", "keep only about the last `N` points of each series")
	flags.StringArrayVar(&changes.Rollups, "rollup", nil, "keep summaries, as `STEP:KEEP`: 1m:30d or 1h:forever; repeatable")
	add(&changes.ColdAfter, "cold-after", "move points to --objects at this `age`")
	add(&changes.MaxAhead, "max-ahead", "refuse points further in the future than this `duration`, or off (5m in a new store)")
	add(&changes.MaxAge, "max-age", "refuse points that arrive older than this `age`")
	add(&changes.RateLimit, "rate-limit", "refuse a series' points past this `rate`, such as 10/s or 60/m")
	add(&changes.RateBurst, "rate-burst", "let `N` points past the rate limit at once (at first, a minute's worth)")
	add(&changes.RateLabel, "rate-label", "limit the rate for each value of this `label`, instead of each series")
	add(&changes.MaxSeries, "max-series", "refuse points that would make more than `N` series")
	add(&changes.PointBudget, "point-budget", "refuse queries whose answer has over `N` points or buckets (at most 5000000)")
	add(&changes.MemoryBudget, "memory-budget", "refuse writes when the store nears this `size` in Redis, such as 64MB")
	flags.BoolFunc("age-out", "near the memory budget, let the oldest points leave instead; --age-out=false ends that", func(text string) error {
		on, err := strconv.ParseBool(text)
		changes.AgeOut = &on
		return err
	})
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
		if err != nil {
			return err
		}
		return show(c.app, swept, func() {
			c.println("Swept store %s: %s expired, %s moved to the cold tier, %d series retired.", c.store,
				amount.Of(swept.Expired, "point"), humanize.Comma(swept.Archived), swept.Retired)
			if swept.FilesWritten+swept.FilesDeleted > 0 {
				c.println("Cold files: %d written, %d deleted.", swept.FilesWritten, swept.FilesDeleted)
			}
			if swept.Held {
				c.note("old points were kept, since an adopt or migrate has not completed; if it stopped, run it again or wait 24 hours")
			}
		})
	})
}

func (c *seriesCommands) flush() *cobra.Command {
	cmd := command("flush [STORE]", "Fold a store's log now, which settles its memory use", `
redoubt series flush demo`, c.storeArgument(optional))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		flushed, err := service.Flush(ctx, c.store)
		if err != nil {
			return err
		}
		return show(c.app, flushed, func() { c.println("Flushed store %s.", c.store) })
	})
}

func (c *seriesCommands) drop() *cobra.Command {
	cmd := command("drop STORE", "Remove a store and all its points", `
redoubt series drop demo`, c.storeArgument(required))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		dropped, err := service.Drop(ctx, c.store)
		if err != nil {
			return err
		}
		return show(c.app, dropped, func() { c.println("Dropped store %s.", c.store) })
	})
}

func (c *seriesCommands) accept() *cobra.Command {
	cmd := command("accept STORE", "Accept that Redis has lost a store, which ends its damage alert", `
redoubt series accept default`, c.storeArgument(required))
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		accepted, err := service.AcceptLoss(ctx, c.store)
		if err != nil {
			return err
		}
		return show(c.app, accepted, func() { c.println("Accepted the loss of store %s.", c.store) })
	})
}
