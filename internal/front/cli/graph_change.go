package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

const noRequest = "%s has no request from %s; nothing changed."

// wording has the formats of what a change prints. They take who acts, and then any other user.
type wording struct{ changed, unchanged string }

var wordings = map[graph.Action]wording{
	graph.Follow:   {"%s now follows %s.", "%s already follows %s; nothing changed."},
	graph.Unfollow: {"%s no longer follows %s.", "%s did not follow %s at that time; nothing changed."},
	graph.Block:    {"%s now blocks %s, and neither follows the other.", "%s already blocks %s; nothing changed."},
	graph.Unblock:  {"%s no longer blocks %s.", "%s did not block %s at that time; nothing changed."},
	graph.Mute:     {"%s now mutes %s.", "%s already mutes %s; nothing changed."},
	graph.Unmute:   {"%s no longer mutes %s.", "%s did not mute %s at that time; nothing changed."},
	graph.Private:  {"%[1]s is now private.", "%[1]s is already private; nothing changed."},
	graph.Public:   {"%[1]s is now public.", "%[1]s was not private at that time; nothing changed."},
	graph.Approve:  {"%[2]s now follows %[1]s.", noRequest},
	graph.Reject:   {"%s has rejected the request from %s.", noRequest},
	graph.Withdraw: {"%s no longer asks to follow %s.", "%s has not asked to follow %s; nothing changed."},
}

func (c *graphCommands) printOutcome(action graph.Action, act graphapi.Act, outcome graphapi.Outcome) {
	words := wordings[action]
	if outcome.Requested {
		words = wording{"%s has asked to follow %s, who is private.", "%s has already asked to follow %s; nothing changed."}
	}
	format := words.unchanged
	if outcome.Changed {
		format = words.changed
	}
	c.println(format, formatValue(act.User), formatValue(act.Other))
}

func (c *graphCommands) follow() *cobra.Command {
	cmd := userCommand("follow A B", "Make A follow B, or ask to if B is private", `
redoubt graph follow ada 42
redoubt graph follow --at 2026-03-29T14:30:00Z -- -1001 ada`)
	return c.changes(cmd, graph.Follow, (*graphapi.Service).Follow)
}

func (c *graphCommands) unfollow() *cobra.Command {
	cmd := userCommand("unfollow A B", "Make A stop following B, or asking to", `
redoubt graph unfollow ada 42`)
	cmd.Long = cmd.Short + `.

With --at, it spares a follow that is newer than that.`
	return c.changes(cmd, graph.Unfollow, (*graphapi.Service).Unfollow)
}

func (c *graphCommands) changes(cmd *cobra.Command, action graph.Action, apply func(*graphapi.Service, context.Context, string, string, graphapi.Change) (graphapi.Changed, error)) *cobra.Command {
	var change graphapi.Change
	addFlags(cmd.Flags(), &change)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		change.Follower, change.Followee = graphapi.ID(args[0]), graphapi.ID(args[1])
		result, err := apply(service, ctx, c.graph, "", change)
		defer c.warnUnpublished(result.Publication, "graph verify")
		return show(c.app, result, err, func() {
			c.printOutcome(action, graphapi.Act{User: change.Follower, Other: change.Followee}, result.Outcome)
		})
	})
}

// acts returns the commands for blocks, mutes, privacy and requests.
func (c *graphCommands) acts() []*cobra.Command {
	return []*cobra.Command{
		c.act(graph.Block, "A B", "Make A block B, which ends and forbids follows between them"),
		c.act(graph.Unblock, "A B", "Lift A's block of B, which restores no follow"),
		c.act(graph.Mute, "A B", "Make A mute B, which changes nothing else"),
		c.act(graph.Unmute, "A B", "Make A stop muting B"),
		c.act(graph.Private, "USER", "Make new follows of a user need approval"),
		c.act(graph.Public, "USER", "Let anyone follow a user; requests that wait stay"),
		c.act(graph.Approve, "A B", "Make A approve B's request, so that B follows A"),
		c.act(graph.Reject, "A B", "Make A reject B's request"),
		c.act(graph.Withdraw, "A B", "Make A withdraw the request to follow B"),
	}
}

func (c *graphCommands) act(action graph.Action, users, short string) *cobra.Command {
	example := map[string]string{"USER": "ada", "A B": "ada 42"}[users]
	cmd := userCommand(string(action)+" "+users, short, "\nredoubt graph "+string(action)+" "+example)
	var act graphapi.Act
	addFlags(cmd.Flags(), &act)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		act.User = graphapi.ID(args[0])
		if len(args) > 1 {
			act.Other = graphapi.ID(args[1])
		}
		result, err := service.Act(ctx, c.graph, "", action, act)
		if err == nil { // The error of a block that is not published says so itself.
			defer c.warnUnpublished(result.Publication, "graph verify")
		}
		return show(c.app, result, err, func() { c.printOutcome(action, act, result.Outcome) })
	})
}
