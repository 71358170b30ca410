package cli

import (
	"cmp"
	"context"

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
	cmd := userCommand("relations A B...", "Show since when A follows each B, and is followed by them", `
redoubt graph relations ada 42 43`)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		related, err := service.Relations(ctx, c.graph, graphapi.CheckOf(args[0], args[1:]))
		return show(c.app, related, err, func() {
			t := c.newTable("USER", "FOLLOWING", "FOLLOWED BY")
			for _, other := range related.Others {
				t.row(formatValue(other.ID), formatMoment(other.Following, "-"), formatMoment(other.FollowedBy, "-"))
			}
			t.flush()
		})
	})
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

func (c *graphCommands) following() *cobra.Command {
	return c.pages((*graphapi.Service).Following, userCommand("following USER", "List those whom a user follows, newest first", `
redoubt graph following ada --all`))
}

func (c *graphCommands) followers() *cobra.Command {
	return c.pages((*graphapi.Service).Followers, userCommand("followers USER", "List those who follow a user, newest first", `
redoubt graph followers 42 --limit 20
redoubt graph followers 42 --all | cut -d' ' -f1`))
}

func (c *graphCommands) pages(fetch func(*graphapi.Service, context.Context, string, string, api.Page) (graphapi.Listing, error), cmd *cobra.Command) *cobra.Command {
	var pages paging
	pages.addFlags(cmd)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) (err error) {
		all := graphapi.Listing{Users: []graph.Link{}}
		all.Next, err = pages.walk(func(p api.Page) (string, error) {
			page, err := fetch(service, ctx, c.graph, args[0], p)
			all.Total = page.Total
			if c.settings.json {
				all.Users = append(all.Users, page.Users...)
				return page.Next, err
			}
			c.printLinks(page.Users) // Millions of followers need not wait in memory.
			return page.Next, cmp.Or(err, c.out.Flush())
		})
		if err != nil {
			return err
		}
		defer c.offerNext(all.Next)
		return c.showUsers(all)
	})
}

func (c *graphCommands) mutuals() *cobra.Command {
	cmd := userCommand("mutuals USER", "List those whom a user follows and who follow back", `
redoubt graph mutuals ada`)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		listing, err := service.Mutuals(ctx, c.graph, args[0])
		if err != nil {
			return err
		}
		return c.showUsers(listing)
	})
}

func (c *graphCommands) common() *cobra.Command {
	return c.intersects((*graphapi.Service).Common, userCommand("common A B", "List those whom both A and B follow", `
redoubt graph common ada 42`))
}

func (c *graphCommands) followeesWhoFollow() *cobra.Command {
	return c.intersects((*graphapi.Service).FolloweesWhoFollow, userCommand("followees-who-follow A B", "List those whom A follows and who follow B", `
redoubt graph followees-who-follow ada 42`))
}

func (c *graphCommands) intersects(intersect func(*graphapi.Service, context.Context, string, string, string) (graphapi.Listing, error), cmd *cobra.Command) *cobra.Command {
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, args []string) error {
		listing, err := intersect(service, ctx, c.graph, args[0], args[1])
		if err != nil {
			return err
		}
		return c.showUsers(listing)
	})
}

func (c *graphCommands) showUsers(listing graphapi.Listing) error {
	return show(c.app, listing, nil, func() {
		c.printLinks(listing.Users)
		if listing.Total == 0 {
			c.note("that list is empty in graph %s", c.graph)
		}
	})
}

func (c *graphCommands) printLinks(links []graph.Link) {
	for _, link := range links {
		c.println("%s %s", formatValue(link.ID), formatMoment(&link.Since, ""))
	}
}
