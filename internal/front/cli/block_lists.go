package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

func (c *blockCommands) create() *cobra.Command {
	cmd := command("create LIST", "Create a list", `
redoubt block create edge
redoubt block create accounts --authority sql --structure bitmap`, c.listArgument(required))
	var settings blocklist.Settings
	addFlags(cmd.Flags(), &settings)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withBlocklists(cmd.Context(), blocklistapi.NeedsSQL(settings), func(b blocklists) error {
			info, err := b.service.Create(cmd.Context(), c.list, settings)
			return show(c.app, info, err, func() {
				c.println("List %s is ready.", info.List)
				t := c.newTable()
				c.addListSettings(t, info)
				t.flush()
			})
		})
	}
	return cmd
}

func (c *blockCommands) addListSettings(t *table, info blocklistapi.ListInfo) {
	s := info.Settings
	structure := string(s.Structure)
	if s.Structure == blocklist.Bloom {
		structure += fmt.Sprintf(", error rate %v", s.ErrorRate)
	}
	if s.Unconfirmed {
		structure += ", unconfirmed"
	}
	t.row("Authority", c.describeAuthority(string(s.Authority), s.Authority == blocklist.SQL))
	t.row("Structure", structure)
	for _, kind := range slices.Sorted(maps.Keys(info.PlainSets)) {
		t.row("Plain set", fmt.Sprintf("%s: %s", kind, info.PlainSets[kind]))
	}
}

func (c *blockCommands) info() *cobra.Command {
	cmd := command("info [LIST]", "Show a list's settings, revision and last verification", `
redoubt block info edge --memory`, c.listArgument(optional))
	var measure api.Measure
	addFlags(cmd.Flags(), &measure)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		info, err := service.Info(ctx, c.list, measure.Memory)
		return show(c.app, info, err, func() {
			t := c.newTable()
			t.row("List", info.List)
			c.addListSettings(t, info)
			t.row("Revision", fmt.Sprint(*info.Revision))
			if c.outage != nil {
				t.row("Redis", "down: "+c.outage.Error())
			} else if info.Unpublished > 0 {
				t.row("Unpublished", amount.Of(info.Unpublished, "revision")+"; a running serve publishes them, as does block sync")
			}
			if info.Verified != nil {
				t.row("Verified", formatMoment(info.Verified, ""))
				t.row("Drift repaired", comma(info.Drift))
			}
			if measure.Memory {
				t.row("Memory", formatMemory(info.Bytes))
			}
			t.flush()
		})
	})
}

func (c *blockCommands) lists() *cobra.Command {
	cmd := command("lists", "List the lists", `
redoubt block lists`, cobra.NoArgs)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		all, err := service.Lists(ctx)
		return show(c.app, all, err, func() { c.printLines(all.Lists) })
	})
}

func (c *blockCommands) drop() *cobra.Command {
	cmd := command("drop LIST", "Remove a list and its entries", `
redoubt block drop demo`, c.listArgument(required))
	var how blocklistapi.Dropping
	addFlags(cmd.Flags(), &how)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		dropped, err := service.Drop(ctx, c.list, how)
		return show(c.app, dropped, err, func() { c.println("Dropped list %s.", c.list) })
	})
}

func (c *blockCommands) verify() *cobra.Command {
	return c.compares((*blocklistapi.Service).Verify, command("verify [LIST]", "Compare a list's copies by content, and repair what differs", `
redoubt block verify accounts`, c.listArgument(optional)))
}

func (c *blockCommands) sync() *cobra.Command {
	cmd := command("sync [LIST]", "Verify a list, and accept what cannot be repaired", `
redoubt block sync accounts`, c.listArgument(optional))
	cmd.Long = cmd.Short + `.

That is a list that has taken the name of a lost one, a database restored from a
backup, or the loss of damaged pages. Until then, gates keep their last good list.`
	return c.compares((*blocklistapi.Service).Sync, cmd)
}

func (c *blockCommands) compares(compare func(*blocklistapi.Service, context.Context, string) (blocklistapi.Verified, error), cmd *cobra.Command) *cobra.Command {
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		verified, err := compare(service, ctx, c.list)
		return show(c.app, verified, err, func() { c.printVerified(verified) })
	})
}

func (c *blockCommands) printVerified(v blocklistapi.Verified) {
	t := c.newTable()
	if v.Rebuilt {
		t.row("Rebuilt", "Redis had lost the list")
	}
	t.finding("Replayed", v.Replayed, "revisions that Redis had missed")
	t.finding("Missing", int64(v.Missing), "entries that SQL had and Redis lacked")
	t.finding("Extra", int64(v.Extra), "entries that only Redis had")
	t.finding("Changed", int64(v.Changed), "entries that differed")
	t.finding("Damaged", int64(v.DamagedPages), "keys that were lost or unreadable")
	t.finding("Plain sets", int64(v.SetMembers), "members that were missing or extra")
	for _, e := range v.Examples {
		t.row("Example", describeEntry(e))
	}
	outcome := "nothing differed"
	t.flush()
	if t.rows > 0 {
		outcome = "its copies now agree"
	}
	c.println("List %s has %s, and %s.", v.List, amount.Of(v.Entries, "entry"), outcome)
}
