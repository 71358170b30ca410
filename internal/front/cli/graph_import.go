package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/graphapi"
)

func (c *graphCommands) importFiles() *cobra.Command {
	cmd := command("import [FILE...]", "Load edge lists, or logs of follows and unfollows", `
redoubt graph import edges.csv.gz --undirected
redoubt graph import follows.csv --follower-column fan --followee-column star --dry-run
redoubt graph import blocked_accounts.csv --follower ada@example.org --kind block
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
	cmd := command("adopt [PATTERN...]", "Copy in the Redis sets or the SQL table that another program keeps", `
redoubt graph adopt 'following:{id}' --dry-run
redoubt graph adopt 'user:{id}:in' --members followers --origin redis://127.0.0.1:6380 --replace
redoubt graph adopt --origin app.db --query "SELECT user_id AS follower, target_id AS followee, created_at FROM follows"`, checkAdoption)
	cmd.Long = cmd.Short + `.

It never changes what it reads. Of sets, one direction is enough, and scores that are
Unix times become the follows' times. To catch up with unfollows too, run it again
with --replace.`
	var request graphapi.Adopt
	var origin, query, zone string
	flags := cmd.Flags()
	addFlags(flags, &request)
	flags.StringVar(&origin, "origin", "", "`URL` of the server that has the keys, or of the database (default: that of --redis, or of --sql)")
	flags.StringVar(&query, "query", "", "`SQL` that returns follower and followee, and perhaps kind and created_at")
	flags.StringVar(&zone, "tz", "", "IANA `zone` of the query's times that have none, such as UTC or Europe/Berlin")
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, patterns []string) (err error) {
		progress := c.newProgress()
		request.Patterns, request.Progress = patterns, progress.storing
		var loaded graphapi.Loaded
		if query != "" {
			loaded, err = c.adoptQuery(ctx, service, request.Batch, cmp.Or(origin, c.settings.sql), query, zone)
		} else {
			loaded, err = withOrigin(ctx, origin, nil, func(source redis.UniversalClient) (graphapi.Loaded, error) {
				return service.Adopt(ctx, c.graph, request, source)
			})
		}
		progress.finish()
		return show(c.app, loaded, err, func() { c.printLoaded(loaded) })
	})
}

func checkAdoption(cmd *cobra.Command, patterns []string) error {
	flags := cmd.Flags()
	switch query := flags.Lookup("query").Value.String(); {
	case query == "" && len(patterns) == 0:
		return errors.New("PATTERN is missing; give the keys' name with {id} in the user's place, as in 'following:{id}', or a --query")
	case query == "" && flags.Changed("tz"):
		return errors.New("--tz is for a --query; leave it out")
	case query != "" && (len(patterns) > 0 || flags.Changed("members") || flags.Changed("kind")):
		return errors.New("patterns, --members and --kind are for Redis sets; leave them out. A query says its kind in a column, as in SELECT 'block' AS kind")
	}
	return nil
}

func (c *graphCommands) adoptQuery(ctx context.Context, service *graphapi.Service, b graphapi.Batch, url, query, zone string) (graphapi.Loaded, error) {
	if url == "" {
		return graphapi.Loaded{}, fault.Invalidf("there is no database to run the query on; name one with --origin")
	}
	source, err := sqlurl.OpenReadOnly(url)
	if err != nil {
		return graphapi.Loaded{}, fmt.Errorf("--origin: %w", err)
	}
	defer source.Close()
	return service.AdoptQuery(ctx, c.graph, b, source, query, zone)
}

// describeEdges takes a count for each kind. It names the follows, and the others that there are.
func describeEdges[N int | int64](follows N, others ...N) string {
	parts := []string{amount.Of(follows, "follow")}
	for i, noun := range []string{"request", "block", "mute", "private account"} {
		if others[i] > 0 {
			parts = append(parts, amount.Of(others[i], noun))
		}
	}
	return strings.Join(parts, ", ")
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
	c.println("That comes to %s among %s.", describeEdges(l.Follows, l.Requests, l.Blocks, l.Mutes, l.Private), amount.Of(l.Users, "user"))
	if l.DryRun {
		c.println(dryRunNotice)
		return
	}
	c.println("Graph %s: %s added, %s ended.", l.Graph, amount.Of(l.Followed, "follow"), comma(l.Unfollowed))
	if l.OthersAdded+l.OthersEnded > 0 {
		c.println("Of the other kinds: %s added, %s ended.", comma(l.OthersAdded), comma(l.OthersEnded))
	}
	if l.Overruled > 0 {
		c.println("Left out %s, since users changed those edges or were removed during the import.", amount.Of(l.Overruled, "change"))
	}
	if l.Blocked > 0 {
		c.println("Left out %s between users of whom one blocks the other.", amount.Of(l.Blocked, "follow"))
	}
	if l.Refused > 0 {
		c.println("Refused %s of users who are at the limit, such as %s", amount.Of(l.Refused, "follow"), strings.Join(api.Each(l.AtLimit, formatValue), " "))
	}
}

func (c *graphCommands) export() *cobra.Command {
	cmd := command("export", "Print every follow, request, block and mute, in a form that import reads back", `
redoubt graph export > graph.csv
redoubt graph export --only-follows > follows.csv`, cobra.NoArgs)
	var request graphapi.Export
	addExportFlags(cmd, &request)
	return c.runs(cmd, func(ctx context.Context, service *graphapi.Service, _ []string) error {
		request.Format = c.exportFormat(request.Format)
		return service.Export(ctx, c.graph, request, c.out)
	})
}
