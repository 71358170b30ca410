package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (c *seriesCommands) adopt() *cobra.Command {
	cmd := command("adopt PATTERN", "Copy in the time series of keys that another program wrote", `
redoubt series adopt 'ts:{name}:{id}:*' --store sensors --dry-run
redoubt series adopt 'load:{host}:{time}' --key-time %Y%m%d --offset-unit 1m
redoubt series adopt '{name...}' --origin redis://127.0.0.1:6380`, one("PATTERN", required))
	cmd.Long = cmd.Short + `.

It reads Strings, sorted sets, hashes, streams and RedisTimeSeries keys, and never
changes them. In PATTERN, {name} is the series' name, {time} the key's time, any
other {word} a label, and * is ignored. Run it again to resume or catch up.`
	var request seriesapi.Adopt
	addFlags(cmd.Flags(), &request)
	origin := addOriginFlag(cmd)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, pattern string) error {
		request.Pattern = pattern
		return c.runCopy(&request.CopyOptions, func() (seriesapi.Copied, error) {
			return withOrigin(ctx, *origin, nil, func(source redis.UniversalClient) (seriesapi.Copied, error) {
				return service.Adopt(ctx, c.store, request, source)
			})
		})
	})
}

func (c *seriesCommands) migrate() *cobra.Command {
	cmd := command("migrate [STORE] (--to NEW | --origin URL)", "Copy a store into another layout or shard count, or from another server", `
redoubt series migrate --store sensors --to sensors2 --layout zset
redoubt series migrate sensors --origin redis://old.example:6379 --follow`, c.storeArgument(optional))
	cmd.Long = cmd.Short + `.

The old store stays as it is. The new one has its other settings, unless it was
created first. Run it again to resume or catch up. With --origin, the store is
copied from there to --redis, and then its log is replayed, deletes included.`
	var request seriesapi.Migrate
	addFlags(cmd.Flags(), &request)
	origin := addOriginFlag(cmd)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		return c.runCopy(&request.CopyOptions, func() (seriesapi.Copied, error) {
			return withOrigin(ctx, *origin, nil, func(source redis.UniversalClient) (seriesapi.Copied, error) {
				request.Origin = source
				return service.Migrate(ctx, c.store, request)
			})
		})
	})
}

func (c *seriesCommands) rename() *cobra.Command {
	cmd := command("rename SELECTOR", "Change series' names or labels, with all their history", `
redoubt series rename temp --name temperature --dry-run
redoubt series rename 'temp{room="A1"}' --label room=B1 --label trial=
redoubt series rename '{}' --rename-label host=instance`, one("SELECTOR", required))
	cmd.Long = cmd.Short + `.

If it is interrupted, run it again. Points that arrive for an old name after its
series has moved stay under that name.`
	var request seriesapi.Rename
	addFlags(cmd.Flags(), &request)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		request.Selector = selector
		renamed, err := service.Rename(ctx, c.store, request)
		c.explain(renamed.Remark)
		return show(c.app, renamed, err, func() { c.printRenamed(renamed) })
	})
}

func (c *seriesCommands) printRenamed(r seriesapi.Renamed) {
	for _, example := range r.Examples {
		c.println("%s -> %s", example.From, example.To)
	}
	if more := r.Series - len(r.Examples); more > 0 {
		c.println("and %s more", comma(more))
	}
	verb := "Renamed"
	if r.DryRun {
		verb = "Would rename"
	}
	content := amount.Of(r.Points, "point")
	if r.RolledUp > 0 && r.Points == 0 {
		content = "rollups only"
	} else if r.RolledUp > 0 {
		content += " and the rollups of older times"
	}
	c.println("%s %s series, with %s.", verb, comma(r.Series), content)
	if r.Rewritten > 0 {
		c.note("points are still arriving for %s of the old names; change their writers, then run this again with --merge", comma(r.Rewritten))
	}
}

// runCopy shows the progress of run, which has these options, and then its report.
func (c *seriesCommands) runCopy(options *series.CopyOptions, run func() (seriesapi.Copied, error)) error {
	progress := c.newProgress(withCount)
	caughtUp := false
	options.Progress = func(p series.CopyProgress) {
		switch {
		case p.CaughtUp && !caughtUp:
			progress.finish()
			c.note("caught up with the origin; its writers may now move here")
		case p.CaughtUp:
		case p.Total == 0:
			progress.report("Reading", p.Keys, unknownTotal)
		default:
			progress.report("Copying", p.Done, p.Total)
		}
		caughtUp = p.CaughtUp
	}
	copied, err := run()
	progress.finish()
	c.explain(copied.Remark)
	return show(c.app, copied, err, func() { c.printCopied(copied) })
}

func (c *seriesCommands) printCopied(r seriesapi.Copied) {
	t := c.newTable()
	read := fmt.Sprintf("%s of %s series", amount.Of(r.Points, "point"), comma(r.Series))
	if r.Keys != nil {
		read += " in " + amount.Of(*r.Keys, "key")
	}
	t.row("Read", read)
	if r.Points > 0 {
		t.row("Times", formatSpan(seriesapi.Span{From: *r.First, To: *r.Last}, time.UTC))
	}
	addCopyCounts(t, r)
	t.row("Memory before", describeCopyMemory(r.SourceBytes, "in the source"))
	if r.TargetBytes != nil {
		t.row("Memory after", describeCopyMemory(r.TargetBytes, "in all of store "+r.Store))
	}
	t.flush()
	switch {
	case r.DryRun:
		c.println(dryRunNotice)
	case r.CaughtUp:
		c.println("Store %s has caught up with the origin. Once nothing writes there, run this once more, and then drop the old store.", r.Store)
	case r.Complete && r.Points > 0:
		c.println("The copy into store %s is complete and checked.", r.Store)
	}
}

func addCopyCounts(t *table, r seriesapi.Copied) {
	if r.DryRun {
		t.row("To copy", comma(r.Copied))
	} else {
		t.row("Copied", comma(r.Copied))
	}
	t.row("Present", comma(r.Present))
	t.finding("Replayed", r.Replayed, "written to the origin since the copy began")
	t.finding("Deletes", r.Deletes, "made there since then")
	t.finding("Gaps", int64(r.Gaps), "the origin's log could not bring a shard up to date, so it was copied again")
	t.finding("Differing", r.Differing, "the store keeps another value; to take the source's, delete the point and run again")
	t.finding("Refused", r.Refused, "the store's guards, retention or layout do not admit them")
	t.finding("Expired", r.Expired, "the store's rollups have them, or may have them")
	t.finding("Missing", r.Missing, "written, but not read back; run again")
	if e := r.Example; e != nil {
		t.row("Example", fmt.Sprintf("%s at %s is %s in the source", e.Series, formatTime(e.Time, time.UTC), series.FormatValue(float64(e.Value))))
	}
	t.finding("Rounded", r.Rounded, "their times were finer than the store's precision")
	t.finding("Repeated", r.Repeated, "they share a time, and met the store's duplicate policy")
	t.finding("Raced", r.Raced, "a live writer stored the same times during the copy")
	for _, o := range r.Unreadable {
		t.finding("Unreadable", o.Count, o.Reason+"; such as "+o.Example)
	}
	for _, o := range r.Ignored {
		t.finding("Ignored", o.Count, o.Reason+"; such as "+o.Example)
	}
}

func describeCopyMemory(size *int64, where string) string {
	if size == nil {
		return unknownMemory
	}
	return formatBytes(*size) + " " + where
}
