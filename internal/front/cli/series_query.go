package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (c *seriesCommands) query() *cobra.Command {
	cmd := command("query SELECTOR (--all | --from TIME [--to TIME])", "Show points, or buckets of them", `
redoubt series query 'temp{room="A1"}' --from now-1h
redoubt series query temp --from now-1h --step 1m --by building --format chart
redoubt series query temp --from now-30d --max-points 100
redoubt series query temp --all --step 1d --agg min,max,p95 --tz Europe/Berlin`, one("SELECTOR", required))
	cmd.Long = `Show points as they were written or, with --step, --max-points, --agg or --by,
buckets of them. Buckets come from the coarsest rollups that answer exactly.

--to defaults to now, and buckets widen the range to their edges. A line on standard
error says which step and range were answered. --tz also sets the calendar of steps
from 1d up, and the zone of the times in tables and charts.

The aggregations are avg, sum, min, max, range, count, first, last, stddev,
variance, stddev_sample, variance_sample, twa (time-weighted average), rate,
increase, and percentiles such as p50 and p99.9.`
	var q seriesapi.Query
	var format string
	flags := cmd.Flags()
	addFlags(flags, &q)
	flags.StringVar(&format, "format", "table", "table, csv, chart or json")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		// An explicit format beats a standing REDOUBT_JSON.
		if flags.Changed("format") {
			c.settings.json = format == "json"
		}
		return nil
	}
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		q.Selector = selector
		zone, err := api.ParseZone(q.TZ)
		if err != nil {
			return err
		}
		printAnswer, err := c.newPrinter(ctx, format, q, zone)
		if err != nil {
			return err
		}
		answer, err := service.Query(ctx, c.store, q)
		if err != nil {
			return err
		}
		if err := printAnswer(answer); err != nil {
			return err
		}
		c.noteSource(answer, zone)
		c.explain(answer.Remark)
		c.offerNext(answer.Next)
		return nil
	})
}

// noteSource says which step, tier and range gave an answer's buckets.
func (c *seriesCommands) noteSource(answer seriesapi.Answer, zone *time.Location) {
	if answer.Tier == "" || len(answer.Series) == 0 || c.settings.json {
		return
	}
	step, tier := "one bucket", "raw points"
	if answer.Step != "" {
		step = "step " + string(answer.Step)
	}
	if answer.Tier != seriesapi.RawTier {
		tier = "the " + answer.Tier + " rollups"
	}
	c.note("%s, from %s, for %s", step, tier, formatSpan(*answer.Span, zone))
	if answer.Approximate {
		c.note("approximate: some of those rollups do not say how often a counter was reset")
	}
}

func (c *seriesCommands) newPrinter(ctx context.Context, format string, q seriesapi.Query, zone *time.Location) (func(seriesapi.Answer) error, error) {
	switch {
	case c.settings.json:
		return func(a seriesapi.Answer) error { return a.WriteJSON(untilDone{ctx, c.out}) }, nil
	case format == "table":
		return func(a seriesapi.Answer) error { return c.printTable(ctx, a, q.Aggregations(), zone) }, nil
	case format == "csv" && q.Aggregations() == nil:
		return func(a seriesapi.Answer) error { return a.WriteCSV(untilDone{ctx, c.out}) }, nil
	case format == "csv":
		return func(a seriesapi.Answer) error { return c.printBucketsCSV(ctx, a, q.Aggregations()) }, nil
	case format == "chart":
		return func(a seriesapi.Answer) error { c.printChart(a, zone, q.Reverse); return nil }, nil
	}
	return nil, fault.Invalidf("--format %.40q is unknown; use table, csv, chart or json", format)
}

func (c *seriesCommands) export() *cobra.Command {
	cmd := command("export [SELECTOR] (--all | --from TIME [--to TIME])", "Print points in a form that import reads back exactly", `
redoubt series export --all > points.csv
redoubt series export --all --format dump > sensors.dump
redoubt series export temp --from now-1d | redoubt series import --store copy`, one("SELECTOR", optional))
	var request seriesapi.Export
	addExportFlags(cmd, &request)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		request.Selector, request.Format = selector, c.exportFormat(request.Format)
		if _, isTerminal := terminalWidth(c.Stdout); isTerminal && request.Format == seriesapi.DumpFormat {
			return fault.Invalidf("a dump is not text; send it to a file or a pipe")
		}
		request.LeftOut = func(count int, within series.Span) {
			c.note("left out: the history of %s series that only rollups hold, from %s; --all --format dump carries it",
				comma(count), formatSpan(seriesapi.Span{From: seriesapi.Time(within.From), To: seriesapi.Time(within.To)}, time.UTC))
		}
		remark, err := service.Export(ctx, c.store, request, c.out)
		c.explain(remark)
		return err
	})
}
