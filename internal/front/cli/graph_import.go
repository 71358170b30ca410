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
	addGraphBatchFlags(cmd, &request.Batch)
	flags := cmd.Flags()
	flags.StringVar(&request.FollowerColumn, "follower-column", "", "the followers' `column` or JSON field, by name or number from 1")
	flags.StringVar(&request.FolloweeColumn, "followee-column", "", "the `column` of those who are followed")
	flags.StringVar(&request.TimeColumn, "time-column", "", "the `column` of the follows' times, or none")
	flags.StringVar(&request.ActionColumn, "action-column", "", "the `column` that says follow or unfollow, or none")
	flags.StringVar(&request.TimeFormat, "time-format", "", "`format` of the times: dmy, mdy, s, ms, us, ns, epoch, excel, or a strftime or Go layout")
	flags.StringVar(&request.Header, "header", "", "whether the first row is a header: `yes|no` (default: tell from the rows)")
	addZoneFlag(cmd, &request.TZ)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		paths, size, err := c.inputPaths(args)
		if err != nil {
			return err
		}
		return c.withGraphs(cmd.Context(), false, func(service *graphapi.Service) error {
			progress, files := c.startLoadingFiles(cmd.Context(), paths, size)
			request.Progress = progress.stored
			loaded, err := service.Import(cmd.Context(), c.graph, request, files...)
			progress.finish()
			return showLoaded[*graphapi.LoadError](c.app, loaded, err, c.printLoaded)
		})
	}
	return cmd
}

func addGraphBatchFlags(cmd *cobra.Command, b *graphapi.Batch) {
	flags := cmd.Flags()
	flags.BoolVar(&b.Undirected, "undirected", false, "take each edge for a follow in both directions")
	flags.BoolVar(&b.Replace, "replace", false, "also end the follows that the input lacks")
	flags.BoolVar(&b.Force, "force", false, "replace even if the input has under half as many follows as the graph")
	flags.BoolVar(&b.DryRun, "dry-run", false, "read and report, but write and create nothing")
	flags.BoolVar(&b.SkipBad, "skip-bad", false, "exit with 0 even if some of the input cannot be read")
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
	addGraphBatchFlags(cmd, &request.Batch)
	cmd.Flags().StringVar(&request.Members, "members", "", "which `list` of its user a key holds: following or followers (default: what the pattern says)")
	url := cmd.Flags().String("origin", "", "`URL` of the server that has the keys (default: that of --redis)")
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, patterns []string) error {
		progress := c.startLoading()
		request.Patterns, request.Progress = patterns, progress.stored
		loaded, err := withOrigin(ctx, *url, nil, func(source redis.UniversalClient) (graphapi.Loaded, error) {
			return service.Adopt(ctx, c.graph, request, source)
		})
		progress.finish()
		return showLoaded[*graphapi.LoadError](c.app, loaded, err, c.printLoaded)
	})
}

func (c *graphCommands) printLoaded(l graphapi.Loaded) {
	for _, in := range l.Inputs {
		c.println("%s: %s read, %s bad (%s)", in.Name, amount.Of(in.Read, in.Unit()), comma(in.Bad), in.Format)
		for _, note := range in.Notes {
			c.println("  %s", note)
		}
		if in.SelfFollows > 0 {
			c.println("  skipped %s", amount.Of(in.SelfFollows, "self-follow"))
		}
		if in.Skipped > 0 && in.FromKeys() {
			c.println("  skipped %s of another type", amount.Of(in.Skipped, "key"))
		} else if in.Skipped > 0 {
			c.println("  skipped %s marked as ended", amount.Of(in.Skipped, "line"))
		}
		c.printRemarks("bad", in.Unit(), in.Faults, in.Bad)
	}
	c.println("That comes to %s among %s.", amount.Of(l.Follows, "follow"), amount.Of(l.Users, "user"))
	if l.DryRun {
		c.println("This was a dry run: nothing was written.")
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
	cmd.Flags().StringVar(&request.Format, "format", "", "`name` of the format: csv or jsonl (default: csv, or jsonl with --json)")
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		if c.settings.json && request.Format == "" {
			request.Format = "jsonl"
		}
		return service.Export(ctx, c.graph, request, c.out)
	})
}
