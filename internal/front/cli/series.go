package cli

import (
	"context"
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
		c.create(), c.alter(), c.importFiles(), c.query(), c.export(), c.delete(), c.tail(), c.groups(),
		c.list(), c.latest(), c.count(), c.info(), c.flush(), c.sweep(), c.adopt(), c.migrate(), c.stores(), c.accept(), c.drop())
	cmd.PersistentFlags().StringVar(&c.store, "store", series.DefaultStore, "`name` of the store")
	return cmd
}

// runs makes run the body of cmd. It gets the one argument, or "" for none.
func (c *seriesCommands) runs(cmd *cobra.Command, run func(ctx context.Context, service *seriesapi.Service, arg string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withSeries(cmd.Context(), func(service *seriesapi.Service) error {
			return run(cmd.Context(), service, append(args, "")[0])
		})
	}
	return cmd
}

func addScopeFlags(cmd *cobra.Command, scope *seriesapi.Scope) {
	flags := cmd.Flags()
	flags.StringVar(&scope.From, "from", "", "first `time`, included: RFC 3339, a date, a Unix epoch or now-1h")
	flags.StringVar(&scope.To, "to", "", "last `time`, included")
	flags.BoolVar(&scope.All, "all", false, "all times, instead of --from and --to")
	addZoneFlag(cmd, &scope.TZ)
}

func addZoneFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "tz", "", "IANA `zone` of times with no offset, such as Europe/Berlin (default UTC)")
}

// explain says why a result is empty, if it is.
func (c *seriesCommands) explain(remark seriesapi.Remark) {
	if remark.PointsElsewhere() {
		c.note("%s; choose it with --store", remark.Note)
	} else if remark.Note != "" {
		c.note("%s", remark.Note)
	}
}

// pointFormat returns the value of an export's --format, whose default follows --json.
func (c *seriesCommands) pointFormat(flag string) string {
	if flag == "" && c.settings.json {
		return "jsonl"
	}
	return flag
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
