package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

func (c *graphCommands) check() *cobra.Command {
	cmd := userCommand("check A B...", "Say whether A follows each B", `
redoubt graph check ada 42
redoubt graph check ada 42 43 44 | grep ^yes`)
	cmd.Long = cmd.Short + `.

It prints one line for each B, which starts with "yes" or "no", and exits with 0
either way.`
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		checked, err := service.Check(ctx, c.graph, graphapi.CheckOf(args[0], args[1:]))
		return show(c.app, checked, err, func() {
			for _, other := range checked.Others {
				if other.Follows {
					c.println("yes %s follows %s", formatValue(checked.User), formatValue(other.ID))
				} else {
					c.println("no %s does not follow %s", formatValue(checked.User), formatValue(other.ID))
				}
			}
		})
	})
}

func (c *graphCommands) relations() *cobra.Command {
	cmd := userCommand("relations A B...", "Show how A stands to each B: follows, requests, blocks, mutes and privacy", `
redoubt graph relations ada 42 43`)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		related, err := service.Relations(ctx, c.graph, graphapi.CheckOf(args[0], args[1:]))
		return show(c.app, related, err, func() {
			columns := 3
			if slices.ContainsFunc(related.Others, func(r graphapi.Relation) bool { return otherStates(r) != "" }) {
				columns++
			}
			t := c.newTable([]string{"USER", "FOLLOWING", "FOLLOWED BY", "ALSO"}[:columns]...)
			for _, r := range related.Others {
				t.row([]string{formatValue(r.ID), formatMoment(r.Following, "-"), formatMoment(r.FollowedBy, "-"), cmp.Or(otherStates(r), "-")}[:columns]...)
			}
			t.flush()
		})
	})
}

// otherStates names what a relation has besides follows.
func otherStates(r graphapi.Relation) string {
	var names []string
	add := func(name string, holds bool) {
		if holds {
			names = append(names, name)
		}
	}
	add("private", r.Private)
	add("requested", r.Requested != nil)
	add("requested-by", r.RequestedBy != nil)
	add("blocking", r.Blocking != nil)
	add("blocked-by", r.BlockedBy != nil)
	add("muting", r.Muting != nil)
	return strings.Join(names, ",")
}

func (c *graphCommands) counts() *cobra.Command {
	cmd := userCommand("counts USER", "Count a user's followees and followers", `
redoubt graph counts 42 --json`)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		counts, err := service.Counts(ctx, c.graph, args[0])
		return show(c.app, counts, err, func() {
			c.println("following %d", counts.Following)
			c.println("followers %d", counts.Followers)
		})
	})
}

func (c *graphCommands) countsEach() *cobra.Command {
	cmd := userCommand("counts-each USER...", "Count the followees and followers of each of some users", `
redoubt graph counts-each ada 42 43`)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		counted, err := service.CountsEach(ctx, c.graph, graphapi.Users{Users: graphapi.IDs(args)})
		return show(c.app, counted, err, func() {
			t := c.newTable("USER", "FOLLOWING", "FOLLOWERS")
			for _, user := range counted.Users {
				t.row(formatValue(user.ID), comma(user.Following), comma(user.Followers))
			}
			t.flush()
		})
	})
}

func (c *graphCommands) followeesWhoFollowEach() *cobra.Command {
	cmd := userCommand("followees-who-follow-each A B...", "For each B, name a few whom A follows and who follow B, and count all", `
redoubt graph followees-who-follow-each ada 42 43 --limit 2`)
	var size graphapi.SampleSize
	addFlags(cmd.Flags(), &size)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		sampled, err := service.FolloweesWhoFollowEach(ctx, c.graph, graphapi.Sampling{Check: graphapi.CheckOf(args[0], args[1:]), SampleSize: size})
		return show(c.app, sampled, err, func() {
			t := c.newTable("USER", "TOTAL", "FOLLOWED BY")
			for _, other := range sampled.Others {
				names := api.Each(other.Users, func(link graph.Link) string { return formatValue(link.ID) })
				t.row(formatValue(other.ID), comma(other.Total), cmp.Or(strings.Join(names, " "), "-"))
			}
			t.flush()
		})
	})
}
