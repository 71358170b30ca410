package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

func (c *graphCommands) importFiles() *cobra.Command {
	cmd := command("import [FILE...]", "Load edge lists, or logs of follows and unfollows", `
redoubt graph import edges.csv.gz --undirected
redoubt graph import follows.csv --follower-column fan --followee-column star --dry-run
redoubt graph export --graph old | redoubt graph import --replace`, cobra.ArbitraryArgs)
	cmd.Long = cmd.Short + `.

The content decides the format, and the report says who was taken to follow whom.
All the files are read before anything is stored. If storing is interrupted, import
the same again. Bad lines are listed and passed over, and the exit code is then 2.
With no FILE, or with -, it reads standard input.`
	var request graphapi.Import
	addFlags(cmd.Flags(), &request)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, size, err := c.inputPaths(args)
		if err != nil {
			return err
		}
		return c.withGraphs(cmd.Context(), false, func(service *graphapi.Service) error {
			progress := c.newProgress()
			request.Progress = progress.storing
			loaded, err := service.Import(cmd.Context(), c.graph, request, progress.openFiles(cmd.Context(), "Reading", paths, size)...)
			progress.finish()
			return show(c.app, loaded, err, func() { c.printLoaded(loaded) })
		})
	}
	return cmd
}

func (c *graphCommands) adopt() *cobra.Command {
	cmd := command("adopt PATTERN...", "Copy in the Redis sets or sorted sets that another program keeps", `
redoubt graph adopt 'following:{id}' --dry-run
redoubt graph adopt 'user:{id}:in' --members followers --origin redis://127.0.0.1:6380 --replace`, func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("PATTERN is missing; give the keys' name with {id} in the user's place, as in 'following:{id}'")
		}
		return nil
	})
	cmd.Long = cmd.Short + `.

It never changes what it reads. One direction is enough. Scores that are Unix times
become the follows' times. To catch up with unfollows too, run it again with --replace.`
	var request graphapi.Adopt
	addFlags(cmd.Flags(), &request)
	origin := addOriginFlag(cmd)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, patterns []string) error {
		progress := c.newProgress()
		request.Patterns, request.Progress = patterns, progress.storing
		loaded, err := withOrigin(ctx, *origin, nil, func(source redis.UniversalClient) (graphapi.Loaded, error) {
			return service.Adopt(ctx, c.graph, request, source)
		})
		progress.finish()
		return show(c.app, loaded, err, func() { c.printLoaded(loaded) })
	})
}

func (c *graphCommands) printLoaded(l graphapi.Loaded) {
	for _, in := range l.Inputs {
		unit := graphapi.UnitOf(in)
		c.println("%s: %s read, %s bad (%s)", in.Name, amount.Of(in.Read, unit), comma(in.Bad), in.Format)
		c.printChoices(in.Notes, in.Flags)
		if in.SelfFollows > 0 {
			c.println("  skipped %s", amount.Of(in.SelfFollows, "self-follow"))
		}
		if in.Skipped > 0 && unit == "member" {
			c.println("  skipped %s of another type", amount.Of(in.Skipped, "key"))
		} else if in.Skipped > 0 {
			c.println("  skipped %s marked as ended", amount.Of(in.Skipped, "line"))
		}
		c.printRemarks("bad", unit, in.Faults, in.Bad)
	}
	c.println("That comes to %s among %s.", amount.Of(l.Follows, "follow"), amount.Of(l.Users, "user"))
	if l.DryRun {
		c.println(dryRunNotice)
		return
	}
	c.println("Graph %s: %s added, %s ended.", l.Graph, amount.Of(l.Followed, "follow"), comma(l.Unfollowed))
	if l.Refused > 0 {
		c.println("Refused %s of users who are at the limit, such as %s", amount.Of(l.Refused, "follow"), strings.Join(api.Each(l.AtLimit, formatValue), " "))
	}
}

func (c *graphCommands) export() *cobra.Command {
	cmd := command("export", "Print every follow, in a form that import reads back", `
redoubt graph export > follows.csv`, cobra.NoArgs)
	var request graphapi.Export
	addExportFlags(cmd, &request)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		request.Format = c.exportFormat(request.Format)
		return service.Export(ctx, c.graph, request, c.out)
	})
}
