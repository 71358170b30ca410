package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/internal/series/point"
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
	addCopyFlags(cmd, &request.Copy)
	addZoneFlag(cmd, &request.TZ)
	flags := cmd.Flags()
	origin := flags.String("origin", "", "`URL` of the server that has the keys (default: that of --redis)")
	flags.StringVar(&request.From, "from", "", "first `time` to copy")
	flags.StringVar(&request.To, "to", "", "last `time` to copy")
	flags.StringVar(&request.Name, "name", "", "the series' `name`, where the pattern has no {name}")
	flags.StringVar(&request.TimeUnit, "time-unit", "", "`unit` of points' Unix times: s, ms, us or ns")
	flags.StringVar(&request.KeyTime, "key-time", "", "`format` of {time}: a unit, a layout such as %Y%m%d, or 1h if it counts hours since 1970")
	flags.StringVar(&request.OffsetUnit, "offset-unit", "", "hash fields are offsets from {time}, in this `unit`, such as 1s")
	flags.StringVar(&request.TimeField, "time-field", "", "the stream `field` that holds the time")
	flags.StringArrayVar(&request.ValueFields, "value-field", nil, "a stream `field` that becomes a series; repeatable")
	flags.StringArrayVar(&request.LabelFields, "label-field", nil, "a stream `field` that becomes a label; repeatable")
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, pattern string) error {
		request.Pattern = pattern
		return c.runCopy(&request.Copy, func() (seriesapi.Copied, error) {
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
	addCopyFlags(cmd, &request.Copy)
	flags := cmd.Flags()
	flags.StringVar(&request.To, "to", "", "`name` of the new store")
	flags.StringVar(&request.Layout, "layout", "", "`name` of its layout (default: the old store's)")
	flags.IntVar(&request.Shards, "shards", 0, "its shard count (default: the old store's)")
	flags.StringVar(&request.Since, "since", "", "first `time` to copy")
	flags.StringVar(&request.Until, "until", "", "last `time` to copy")
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		return c.runCopy(&request.Copy, func() (seriesapi.Copied, error) { return service.Migrate(ctx, c.store, request) })
	})
}

func addCopyFlags(cmd *cobra.Command, request *seriesapi.Copy) {
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "read, compare and report, but write and create nothing")
	cmd.Flags().IntVar(&request.Rate, "rate", 0, "copy at most this many points a second")
}

// runCopy shows the progress of run, which carries out request, and then its report.
func (c *seriesCommands) runCopy(request *seriesapi.Copy, run func() (seriesapi.Copied, error)) error {
	bar, reading := c.newProgress("Reading", -1, progressbar.OptionShowCount()), true
	request.Progress = func(p series.CopyProgress) {
		if reading && p.Total > 0 {
			_ = bar.Finish()
			bar, reading = c.newProgress("Copying", p.Total), false
		}
		if reading {
			_ = bar.Set64(p.Keys)
		} else {
			_ = bar.Set64(min(p.Done, p.Total))
		}
	}
	copied, err := run()
	_ = bar.Finish()
	if err == nil {
		c.explain(copied.Remark)
		return show(c.app, copied, func() { c.printCopied(copied) })
	}
	if _, began := errors.AsType[*seriesapi.CopyError](err); began && !c.settings.json { // The JSON error carries the same account.
		c.printCopied(copied)
	}
	return err
}

func (c *seriesCommands) printCopied(r seriesapi.Copied) {
	t := c.newTable()
	read := fmt.Sprintf("%s of %s series", amount.Of(r.Points, "point"), humanize.Comma(int64(r.Series)))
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
		c.println("This was a dry run: nothing was written.")
	} else if r.Complete && r.Points > 0 {
		c.println("The copy into store %s is complete and checked.", r.Store)
	}
}

func addCopyCounts(t *table, r seriesapi.Copied) {
	if r.DryRun {
		t.row("To copy", humanize.Comma(r.Copied))
	} else {
		t.row("Copied", humanize.Comma(r.Copied))
	}
	t.row("Present", humanize.Comma(r.Present))
	unusual := func(name string, count int64, meaning string) {
		if count > 0 {
			t.row(name, fmt.Sprintf("%s (%s)", humanize.Comma(count), meaning))
		}
	}
	unusual("Differing", r.Differing, "the store keeps another value; to take the source's, delete the point and run again")
	unusual("Refused", r.Refused, "the store's guards, retention or layout do not admit them")
	unusual("Expired", r.Expired, "the store has only rollups left at their times")
	unusual("Missing", r.Missing, "written, but not read back; run again")
	if e := r.Example; e != nil {
		t.row("Example", fmt.Sprintf("%s at %s is %s in the source", e.Series, formatTime(e.Time, time.UTC), point.FormatValue(float64(e.Value))))
	}
	unusual("Rounded", r.Rounded, "their times were finer than the store's precision")
	unusual("Repeated", r.Repeated, "they share a time, and met the store's duplicate policy")
	unusual("Raced", r.Raced, "a live writer stored the same times during the copy")
	for _, o := range r.Unreadable {
		unusual("Unreadable", o.Count, o.Reason+"; such as "+o.Example)
	}
	for _, o := range r.Ignored {
		unusual("Ignored", o.Count, o.Reason+"; such as "+o.Example)
	}
}

func describeCopyMemory(size *int64, where string) string {
	if size == nil {
		return unknownMemory
	}
	return formatBytes(*size) + " " + where
}
