package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

func (c *graphCommands) following() *cobra.Command {
	return c.pages((*graphapi.Service).Following, userCommand("following USER", "List those whom a user follows, newest first", `
redoubt graph following ada --all`))
}

func (c *graphCommands) followers() *cobra.Command {
	return c.pages((*graphapi.Service).Followers, userCommand("followers USER", "List those who follow a user, newest first", `
redoubt graph followers 42 --limit 20
redoubt graph followers 42 --all | cut -d' ' -f1`))
}

func (c *graphCommands) requests() *cobra.Command {
	return c.pages((*graphapi.Service).Requests, userCommand("requests USER", "List those who wait for a user's approval, newest first", `
redoubt graph requests ada`))
}

func (c *graphCommands) sentRequests() *cobra.Command {
	return c.pages((*graphapi.Service).SentRequests, userCommand("sent-requests USER", "List those for whose approval a user waits, newest first", `
redoubt graph sent-requests 42`))
}

func (c *graphCommands) blocks() *cobra.Command {
	return c.pages((*graphapi.Service).Blocks, userCommand("blocks USER", "List those whom a user blocks, newest first", `
redoubt graph blocks ada`))
}

func (c *graphCommands) mutes() *cobra.Command {
	return c.pages((*graphapi.Service).Mutes, userCommand("mutes USER", "List those whom a user mutes, newest first", `
redoubt graph mutes ada`))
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
