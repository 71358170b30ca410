package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

func (c *blockCommands) hits() *cobra.Command {
	cmd := command("hits", "Show the bans that have denied the most visitors", `
redoubt block hits
redoubt block hits --source feed --limit 100
redoubt block hits --by-source`, cobra.NoArgs)
	var query blocklist.HitsQuery
	addFlags(cmd.Flags(), &query)
	bySource := cmd.Flags().Bool("by-source", false, "show each source's hits instead")
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		report, err := service.Hits(ctx, c.list, query)
		return show(c.app, report, err, func() {
			switch {
			case report.Hits == 0 && query.Source != "":
				c.note("list %s has no hits of source %s; --by-source names those that have some", c.list, query.Source)
			case report.Hits == 0:
				c.note("list %s has no hits; the gate and Go's middleware count them, and block check does not", c.list)
			case *bySource:
				c.printSourceHits(report)
			default:
				c.printEntryHits(report)
			}
		})
	})
}

func (c *blockCommands) printSourceHits(report blocklistapi.HitsReport) {
	t := c.newTable("HITS", "LAST HIT", "SOURCE")
	for _, s := range report.Sources {
		t.row(comma(s.Hits), formatMoment(&s.LastHit, ""), cmp.Or(s.Source, "-"))
	}
	t.flush()
}

func (c *blockCommands) printEntryHits(report blocklistapi.HitsReport) {
	var shown, unattributed int64
	t := c.newTable("HITS", "LAST HIT", "KIND", "VALUE", "SOURCE", "EXPIRES", "REASON")
	for _, e := range report.Entries {
		expires := formatMoment(e.Expires, "never")
		if e.Ended {
			expires = "ended"
		}
		t.row(comma(e.Hits), formatMoment(e.LastHit, ""), string(e.Kind), formatValue(e.Value), cmp.Or(e.Source, "-"), expires, cmp.Or(e.Reason, "-"))
		shown += e.Hits
	}
	t.flush()
	for _, s := range report.Sources {
		unattributed += s.Unattributed
	}
	if shown+unattributed < report.Hits {
		c.note("these are %s of %s; a higher --limit shows more", comma(shown), amount.Of(report.Hits, "hit"))
	}
	if unattributed > 0 {
		c.note("too many entries were hit to keep a count for each, so only --by-source shows %s", amount.Of(unattributed, "hit"))
	}
}

// describeHits is empty for an entry that has had none.
func describeHits(e blocklistapi.Entry) string {
	if e.Hits == 0 {
		return ""
	}
	return "; " + amount.Of(e.Hits, "hit") + ", the last at " + formatMoment(e.LastHit, "")
}
