package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

func (c *blockCommands) sources() *cobra.Command {
	cmd := command("sources", "List the sources, with their sizes, ages and subscriptions", `
redoubt block sources`, cobra.NoArgs)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		all, err := service.Sources(ctx, c.list)
		return show(c.app, all, err, func() {
			t := c.newTable("SOURCE", "BANS", "ALLOWANCES", "UPDATED", "AGE", "SUBSCRIPTION")
			for _, s := range all.Sources {
				age, subscription := "-", "-"
				if s.Updated != nil {
					age = humanize.RelTime(*s.Updated, c.now(), "ago", "ahead")
				}
				if f := s.Subscription; f != nil {
					subscription = fmt.Sprintf("%s every %s, %s", f.Host, f.Every, feedState(f.Error, f.Overdue))
				}
				t.row(formatValue(s.Source), comma(s.Bans), comma(s.Allowances), formatMoment(s.Updated, "-"), age, subscription)
			}
			t.flush()
		})
	})
}

func (c *blockCommands) removeSource() *cobra.Command {
	cmd := command("remove-source SOURCE", "Remove a source's entries, and end its subscription", `
redoubt block remove-source drop --dry-run
redoubt block remove-source partners --with-allowances`, one("SOURCE", required))
	var request blocklist.SourceRemoval
	addFlags(cmd.Flags(), &request)
	defaultToLogin(cmd, &request.Operator)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		request.Source = args[0]
		removed, err := service.RemoveSource(ctx, c.list, request)
		defer c.warnUnpublished(removed.Publication, "block sync")
		return show(c.app, removed, err, func() { c.printSourceRemoved(removed) })
	})
}

func (c *blockCommands) printSourceRemoved(r blocklistapi.SourceRemoved) {
	removes, keeps, ends := "Removed", "Kept", "Ended"
	if r.DryRun {
		removes, keeps, ends = "Would remove", "Would keep", "Would end"
	}
	c.println("%s %s and %s of source %s from list %s.", removes, amount.Of(r.Bans, "ban"), amount.Of(r.Allowances, "allowance"), formatValue(r.Source), r.List)
	if r.KeptAllowances > 0 {
		c.println("%s %s.", keeps, amount.Of(r.KeptAllowances, "allowance"))
	}
	if r.Unsubscribed {
		c.println("%s its subscription.", ends)
	}
	if r.DryRun {
		c.println(dryRunNotice)
	}
}
