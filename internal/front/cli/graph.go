package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

// graphCommands is what the commands under "graph" share.
type graphCommands struct {
	*app
	graph string
}

func (a *app) graphCommand() *cobra.Command {
	c := &graphCommands{app: a}
	cmd := group("graph", "Keep who follows, blocks and mutes whom", `
redoubt graph follow ada 42
redoubt graph followers 42
redoubt graph import edges.csv`,
		c.create(), c.follow(), c.unfollow())
	cmd.AddCommand(c.acts()...)
	cmd.AddCommand(c.apply(), c.check(), c.relations(), c.following(), c.followers(), c.requests(), c.sentRequests(), c.blocks(), c.mutes(),
		c.counts(), c.countsEach(), c.mutuals(), c.common(), c.followeesWhoFollow(), c.followeesWhoFollowEach(),
		c.importFiles(), c.export(), c.adopt(), c.remove(), c.verify(), c.info(), c.graphs(), c.accept(), c.drop())
	cmd.PersistentFlags().StringVar(&c.graph, "graph", graph.DefaultGraph, "`name` of the graph")
	return cmd
}

// runs makes run the body of cmd.
func (c *graphCommands) runs(cmd *cobra.Command, run func(ctx context.Context, service *graphapi.Service, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.withGraphs(cmd.Context(), false, func(service *graphapi.Service) error { return run(cmd.Context(), service, args) })
	}
	return cmd
}

func (c *graphCommands) graphArgument(mustName bool) cobra.PositionalArgs {
	return nameArgument("graph", &c.graph, mustName)
}

// userCommand returns a command whose arguments are the ids that use names. The last
// may end in "...".
func userCommand(use, short, examples string) *cobra.Command {
	names := strings.Fields(strings.TrimSuffix(use, "..."))[1:]
	cmd := command(use, short, examples, func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", names[len(args)])
		case len(args) > len(names) && !strings.HasSuffix(use, "..."):
			return fmt.Errorf("%.80q is one argument too many: an id with spaces needs quotes, and flags go before --", args[len(names)])
		}
		return nil
	})
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			return fmt.Errorf("%w; if that is an id, put -- before the ids", err)
		}
		return err
	})
	return cmd
}

func (c *graphCommands) remove() *cobra.Command {
	cmd := userCommand("remove USER", "End all of a user's follows, requests, blocks and mutes, and erase the id", `
redoubt graph remove 42`)
	cmd.Long = cmd.Short + `.

It works in small steps. If it is interrupted, a running serve finishes it, as does
running it again. The id can be used again afterwards, as that of a new user whom
nobody blocks.`
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		progress := c.newProgress()
		removed, err := service.Remove(ctx, c.graph, args[0], func(done, left int) { progress.report("Removing", int64(done), int64(done+left)) })
		progress.finish()
		return show(c.app, removed, err, func() {
			c.println("Removed %s from graph %s, which ended %s.", formatValue(removed.User), c.graph, amount.Of(removed.Removed, "follow"))
		})
	})
}
