package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

func (c *graphCommands) create() *cobra.Command {
	cmd := command("create GRAPH", "Create a graph", `
redoubt graph create friends
redoubt graph create social --authority sql --hot-followers 2000`, c.graphArgument(required))
	var settings graphapi.Settings
	addFlags(cmd.Flags(), &settings)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withGraphs(cmd.Context(), settings.NeedsSQL(), func(service *graphapi.Service) error {
			info, err := service.Create(cmd.Context(), c.graph, settings)
			return show(c.app, info, err, func() {
				c.println("Graph %s is ready.", info.Graph)
				t := c.newTable()
				c.addSettings(t, info.Settings)
				t.flush()
			})
		})
	}
	return cmd
}

func (c *graphCommands) addSettings(t *table, s graphapi.Settings) {
	t.row("Authority", c.describeAuthority(s.Authority, s.NeedsSQL()))
	t.row("Max following", comma(s.MaxFollowing))
	if s.NeedsSQL() {
		t.row("Hot followers", comma(s.HotFollowers))
		t.row("Idle after", s.IdleAfter)
	}
	t.row("Shards", comma(s.Shards))
}

func (c *graphCommands) info() *cobra.Command {
	cmd := command("info [GRAPH]", "Show a graph's settings and unfinished work", `
redoubt graph info social --memory`, c.graphArgument(optional))
	cmd.Long = cmd.Short + `.

graph verify counts its users and follows.`
	var measure api.Measure
	addFlags(cmd.Flags(), &measure)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		info, err := service.Info(ctx, c.graph, measure.Memory)
		return show(c.app, info, err, func() {
			t := c.newTable()
			t.row("Graph", info.Graph)
			c.addSettings(t, info.Settings)
			if measure.Memory {
				t.row("Memory", formatMemory(info.Bytes))
			}
			if info.Follows != nil {
				t.row("Follows", comma(*info.Follows))
			}
			if info.Pending > 0 {
				t.row("Pending", amount.Of(info.Pending, "update")+"; a running serve sees to them, as does graph verify")
			}
			if info.NeedsRepair {
				t.row("Needs repair", "Redis has been rolled back; a running serve repairs that, as does graph verify")
			}
			if len(info.Removing) > 0 {
				t.row("Removing", strings.Join(api.Each(info.Removing, formatValue), " "))
			}
			t.flush()
		})
	})
}

func (c *graphCommands) graphs() *cobra.Command {
	cmd := command("graphs", "List the graphs", `
redoubt graph graphs`, cobra.NoArgs)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		all, err := service.Graphs(ctx)
		return show(c.app, all, err, func() { c.printLines(all.Graphs) })
	})
}

func (c *graphCommands) drop() *cobra.Command {
	cmd := command("drop GRAPH", "Remove a graph and its follows", `
redoubt graph drop demo`, c.graphArgument(required))
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		dropped, err := service.Drop(ctx, c.graph)
		return show(c.app, dropped, err, func() { c.println("Dropped graph %s.", c.graph) })
	})
}

func (c *graphCommands) accept() *cobra.Command {
	cmd := command("accept GRAPH", "Accept that Redis has lost a graph, which ends its damage alert", `
redoubt graph accept default`, c.graphArgument(required))
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		accepted, err := service.AcceptLoss(ctx, c.graph)
		return show(c.app, accepted, err, func() { c.println("Accepted the loss of graph %s.", c.graph) })
	})
}

func (c *graphCommands) verify() *cobra.Command {
	cmd := command("verify [GRAPH]", "Compare both directions, the counts and SQL, and repair what differs", `
redoubt graph verify social`, c.graphArgument(optional))
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		v, err := service.Verify(ctx, c.graph)
		return show(c.app, v, err, func() {
			t := c.newTable()
			t.finding("Halves", v.Halves, "edges that only one direction had")
			t.finding("Counts", v.Counts, "counts that differed from their lists")
			t.finding("Keys", v.Keys, "keys that were missing or unreadable")
			t.finding("Copies", v.Copies, "users of whom Redis had something else than SQL")
			t.finding("Forbidden", v.Forbidden, "follows and requests that a block forbids")
			outcome := "nothing differed"
			t.flush()
			if v.Repaired > 0 {
				outcome = "what differed is repaired"
			}
			c.println("Graph %s has %s among %s, and %s.", v.Graph, amount.Of(v.Follows, "follow"), amount.Of(v.Users, "user"), outcome)
			if v.Requests+v.Blocks+v.Mutes+v.Private > 0 {
				c.println("It also has %s, %s, %s and %s.",
					amount.Of(v.Requests, "request"), amount.Of(v.Blocks, "block"), amount.Of(v.Mutes, "mute"), amount.Of(v.Private, "private account"))
			}
		})
	})
}
