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
	cmd := command("migrate [STORE] --to NEW", "Copy a store into another layout or shard count", `
redoubt series migrate --store sensors --to sensors2 --layout zset`, c.storeArgument(optional))
	cmd.Long = cmd.Short + `.

The old store stays as it is. The new one has its other settings, unless it was
created first. Run it again to resume or catch up.`
	var request seriesapi.Migrate
	addFlags(cmd.Flags(), &request)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		return c.runCopy(&request.CopyOptions, func() (seriesapi.Copied, error) { return service.Migrate(ctx, c.store, request) })
	})
}

// runCopy shows the progress of run, which has these options, and then its report.
func (c *seriesCommands) runCopy(options *series.CopyOptions, run func() (seriesapi.Copied, error)) error {
	progress := c.newProgress(withCount)
	options.Progress = func(p series.CopyProgress) {
		if p.Total == 0 {
			progress.report("Reading", p.Keys, unknownTotal)
		} else {
			progress.report("Copying", p.Done, p.Total)
		}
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
	if r.DryRun {
		c.println(dryRunNotice)
	} else if r.Complete && r.Points > 0 {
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
