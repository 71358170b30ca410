package cli

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

func (c *seriesCommands) list() *cobra.Command {
	cmd := command("list [SELECTOR]", "List series, or their labels", `
redoubt series list 'temp{floor="2"}'
redoubt series list --label room`, one("SELECTOR", optional))
	var request seriesapi.List
	var labels bool
	var label string
	flags := cmd.Flags()
	addFlags(flags, &request)
	flags.BoolVar(&labels, "labels", false, "list the names of the series' labels")
	flags.StringVar(&label, "label", "", "list the values of the label with this `name`; __name__ gives the series' names")
	cmd.MarkFlagsMutuallyExclusive("labels", "label", "limit")
	cmd.MarkFlagsMutuallyExclusive("labels", "label", "cursor")
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		request.Selector = selector
		switch {
		case labels:
			names, err := service.LabelNames(ctx, c.store, request.Scope)
			return showWords(c, names, names.Labels, names.Remark, err)
		case flags.Changed("label"):
			values, err := service.LabelValues(ctx, c.store, label, request.Scope)
			return showWords(c, values, values.Values, values.Remark, err)
		}
		return c.listSeries(ctx, service, request)
	})
}

func (c *seriesCommands) stores() *cobra.Command {
	cmd := command("stores", "List the stores", `
redoubt series stores`, cobra.NoArgs)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, _ string) error {
		all, err := service.Stores(ctx)
		return showWords(c, all, all.Stores, seriesapi.Remark{}, err)
	})
}

// showWords shows a result whose text is a word a line.
func showWords[T any](c *seriesCommands, result T, words []string, remark seriesapi.Remark, err error) error {
	c.explain(remark)
	return show(c.app, result, err, func() { c.printLines(words) })
}

func (c *seriesCommands) listSeries(ctx context.Context, service *seriesapi.Service, request seriesapi.List) error {
	zone, err := api.ParseZone(request.TZ)
	if err != nil {
		return err
	}
	listing, err := service.List(ctx, c.store, request)
	c.explain(listing.Remark)
	defer c.offerNext(listing.Next)
	return show(c.app, listing, err, func() { c.printExtents(listing.Series, zone) })
}

func (c *seriesCommands) printExtents(extents []seriesapi.Extent, zone *time.Location) {
	header := []string{"SERIES", "POINTS", "FIRST", "LAST"}
	if slices.ContainsFunc(extents, func(e seriesapi.Extent) bool { return e.RolledUp != nil }) {
		header = append(header, "ONLY ROLLUPS")
	}
	t := c.newTable(header...)
	for _, e := range extents {
		cells := []string{e.Series, strconv.FormatInt(e.Points, 10), "-", "-", "-"}
		if e.Points > 0 {
			cells[2], cells[3] = formatTime(*e.First, zone), formatTime(*e.Last, zone)
		}
		if e.RolledUp != nil {
			cells[4] = formatSpan(*e.RolledUp, zone)
		}
		t.row(cells[:len(header)]...)
	}
	t.flush()
}

func (c *seriesCommands) latest() *cobra.Command {
	cmd := command("latest [SELECTOR]", "Show each series' last point", `
redoubt series latest 'temp{room="A1"}'`, one("SELECTOR", optional))
	var zoneName string
	cmd.Flags().StringVar(&zoneName, "tz", "", "IANA `zone` in which to show times (default UTC)")
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		zone, err := api.ParseZone(zoneName)
		if err != nil {
			return err
		}
		latest, err := service.Latest(ctx, c.store, selector)
		c.explain(latest.Remark)
		return show(c.app, latest, err, func() {
			t := c.newTable("SERIES", "TIME", "VALUE")
			for _, p := range latest.Series {
				t.row(p.Series, formatTime(p.Time, zone), series.FormatValue(float64(p.Value)))
			}
			t.flush()
		})
	})
}

func (c *seriesCommands) count() *cobra.Command {
	cmd := command("count [SELECTOR]", "Count points", `
redoubt series count temp --from now-1d`, one("SELECTOR", optional))
	var scope seriesapi.Scope
	addFlags(cmd.Flags(), &scope)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		scope.Selector = selector
		count, err := service.Count(ctx, c.store, scope)
		return showWords(c, count, []string{strconv.FormatInt(count.Points, 10)}, count.Remark, err)
	})
}

func (c *seriesCommands) delete() *cobra.Command {
	cmd := command("delete SELECTOR (--all | --from TIME --to TIME)", "Delete points", `
redoubt series delete 'temp{room="A1"}' --from 2026-03-01 --to 2026-03-02T12:00:00Z
redoubt series delete '{file="trial"}' --all --dry-run`, one("SELECTOR", required))
	var request seriesapi.Delete
	addFlags(cmd.Flags(), &request)
	return c.runs(cmd, func(ctx context.Context, service *seriesapi.Service, selector string) error {
		request.Selector = selector
		deleted, err := service.Delete(ctx, c.store, request)
		c.explain(deleted.Remark)
		return show(c.app, deleted, err, func() {
			counts := series.Removal{Series: deleted.Series, Points: deleted.Points, Buckets: deleted.Buckets}
			if deleted.DryRun {
				c.println("Would delete %s.", counts)
			} else {
				c.println("Deleted %s.", counts)
			}
		})
	})
}
