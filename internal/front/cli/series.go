package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

// seriesCommands is what the commands under "series" share.
type seriesCommands struct {
	*app
	store string
}

func (a *app) seriesCommand() *cobra.Command {
	c := &seriesCommands{app: a}
	cmd := group("series", "Store and query time series", `
redoubt series import readings.csv
redoubt series list
redoubt series query 'temp{room="A1"}' --from now-1h`,
		c.create(), c.alter(), c.importFiles(), c.query(), c.export(), c.rename(), c.delete(), c.tail(), c.groups(),
		c.list(), c.latest(), c.count(), c.info(), c.flush(), c.sweep(), c.adopt(), c.migrate(), c.stores(), c.accept(), c.drop())
	cmd.PersistentFlags().StringVar(&c.store, "store", series.DefaultStore, "`name` of the store")
	return cmd
}

// runs makes run the body of cmd. It gets the one argument, or "" for none.
func (c *seriesCommands) runs(cmd *cobra.Command, run func(ctx context.Context, service *seriesapi.Service, arg string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.noUpkeep = onlyReads(cmd)
		return c.withSeries(cmd.Context(), func(service *seriesapi.Service) error {
			return run(cmd.Context(), service, append(args, "")[0])
		})
	}
	return cmd
}

// onlyReads reports whether a command leaves the points as they are. It then does no upkeep,
// which would upgrade an older store under the servers that still use it.
func onlyReads(cmd *cobra.Command) bool {
	dryRun, _ := cmd.Flags().GetBool("dry-run") // Not every command has it.
	return dryRun || slices.Contains([]string{"query", "export", "tail", "groups", "list", "latest", "count", "info", "stores"}, cmd.Name())
}

// explain says why a result is empty, if it is.
func (c *seriesCommands) explain(remark seriesapi.Remark) {
	if remark.PointsElsewhere() {
		c.note("%s; choose it with --store", remark.Note)
	} else if remark.Note != "" {
		c.note("%s", remark.Note)
	}
}

func formatSpan(span seriesapi.Span, zone *time.Location) string {
	return formatTime(span.From, zone) + " to " + formatTime(span.To, zone)
}

func formatTime[T ~int64](t T, zone *time.Location) string {
	return timetext.Format(series.Time(t).UTC().In(zone))
}

func (c *seriesCommands) storeArgument(mustName bool) cobra.PositionalArgs {
	return nameArgument("store", &c.store, mustName)
}
