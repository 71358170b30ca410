package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/sqlurl"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

func (c *blockCommands) importFiles() *cobra.Command {
	cmd := command("import [FILE... | URL...]", "Load plain lists, netsets, deny files, ranges, CSV or JSON Lines", `
redoubt block import feed.txt.gz --source feed --replace
redoubt block import https://feeds.example/drop.txt --source drop
redoubt block import --kind user --column account_id spammers.csv
redoubt block import --allow --for 30d partners.txt`, cobra.ArbitraryArgs)
	cmd.Long = cmd.Short + `.

The content decides the format. All the files take effect at once, or none does.
A file that has allowances needs --with-allowances or --bans-only. Bans that overlap
private addresses or a --trusted-proxy are skipped. Bad lines are listed and passed
over, and the exit code is then 2. With no FILE, or with -, it reads standard input.
A URL is taken only if it downloads whole. It then replaces the bans of its --source
and leaves out allowances, as each fetch of block subscribe does.`
	var request blocklistapi.Import
	var how feeds.Fetching
	addFlags(cmd.Flags(), &request)
	addFlags(cmd.Flags(), &how)
	defaultToLogin(cmd, &request.Operator)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.ContainsFunc(args, feeds.IsURL) || how != (feeds.Fetching{}) {
			if !cmd.Flags().Changed("replace") {
				request.Replace = !feeds.IsSharedSource(request.Source)
			}
			return c.importURLs(cmd.Context(), request, how, args)
		}
		paths, size, err := c.inputPaths(args)
		if err != nil {
			return err
		}
		return c.withBlocklists(cmd.Context(), false, func(b blocklists) error {
			return c.runLoad(&request.Batch, func(progress *progress) (blocklistapi.Loaded, error) {
				return b.service.Import(cmd.Context(), c.list, request, progress.openFiles(cmd.Context(), "Reading", paths, size)...)
			})
		})
	}
	return cmd
}

func (c *blockCommands) importURLs(ctx context.Context, request blocklistapi.Import, how feeds.Fetching, urls []string) (err error) {
	switch {
	case len(urls) == 0 || slices.ContainsFunc(urls, func(url string) bool { return !feeds.IsURL(url) }):
		return fault.Invalidf("an import takes either files or URLs, and the flags of a download go only with URLs")
	case len(urls) > 1 && how.HasSecret():
		return fault.Invalidf("a secret header is for one URL; import each by itself")
	}
	if !request.WithAllowances && !request.Allow {
		request.BansOnly = true
	}
	all := make([]*feeds.Feed, len(urls))
	for i, url := range urls {
		if all[i], err = feeds.Open(url, how, feeds.Secrets{Getenv: c.Getenv, Anywhere: true}); err != nil {
			return err
		}
	}
	return c.withBlocklists(ctx, false, func(b blocklists) error {
		return c.runLoad(&request.Batch, func(*progress) (blocklistapi.Loaded, error) { return b.service.ImportFeeds(ctx, c.list, request, all) })
	})
}

// adoption is the flags of adopt.
type adoption struct {
	blocklistapi.Batch
	url, kind, query, zone string
}

func (c *blockCommands) adopt() *cobra.Command {
	cmd := command("adopt [KEY...]", "Copy in the bans of Redis sets, or of a SQL table, that another program keeps", `
redoubt block adopt blacklist:ip blacklist:user --dry-run
redoubt block adopt banned --kind device --origin redis://127.0.0.1:6380
redoubt block adopt --origin mysql://app@127.0.0.1/shop
redoubt block adopt --origin shop.db --query "SELECT 'ip' AS type, address AS value FROM bans"`, cobra.ArbitraryArgs)
	cmd.Long = cmd.Short + `.

It never changes what it reads. Each KEY's members become the entries of the source
of that name. With no KEY it runs a query, by default
  SELECT type, value, reason, operator, status, created_at FROM blacklist
where type is 1, 2, 3 or ip, user, device, and status 0 means lifted. Run it again
to catch up: what has been lifted there is then lifted here.`
	var request adoption
	flags := cmd.Flags()
	addFlags(flags, &request.Batch, "source", "for", "replace", "with-allowances", "bans-only")
	defaultToLogin(cmd, &request.Operator)
	flags.StringVar(&request.url, "origin", "", "`URL` of the server that has the keys, or of the database (default: that of --redis, or of --sql)")
	flags.StringVar(&request.kind, "kind", "", "`kind` of the keys' members: ip, user or device (default: each key's last part)")
	flags.StringVar(&request.query, "query", "", "`SQL` that returns type and value, and perhaps reason, operator, status, created_at and expires_at")
	flags.StringVar(&request.zone, "tz", "", "IANA `zone` of the query's times that have none, such as UTC or Europe/Berlin")
	flags.StringVar(&request.Source, "source", "sql", "`name` of the source whose entries the query's rows replace")
	cmd.RunE = func(cmd *cobra.Command, keys []string) error {
		switch {
		case len(keys) > 0 && (flags.Changed("query") || flags.Changed("source") || flags.Changed("tz")):
			return fault.Invalidf("--query, --source and --tz are for a database; leave them out, or the keys")
		case len(keys) == 0 && (request.kind != "" || request.url+c.settings.sql == ""):
			return fault.Invalidf("there is nothing to adopt; name the keys of Redis sets or, without --kind, a database with --origin")
		}
		return c.withBlocklists(cmd.Context(), false, func(b blocklists) error {
			return c.runLoad(&request.Batch, func(*progress) (blocklistapi.Loaded, error) {
				if len(keys) == 0 {
					return c.adoptQuery(cmd.Context(), b, request)
				}
				return withOrigin(cmd.Context(), request.url, b.redis, func(source redis.UniversalClient) (blocklistapi.Loaded, error) {
					return b.service.AdoptSets(cmd.Context(), c.list, request.Batch, source, request.kind, keys)
				})
			})
		})
	}
	return cmd
}

func (c *blockCommands) adoptQuery(ctx context.Context, b blocklists, request adoption) (blocklistapi.Loaded, error) {
	if request.zone != "" {
		var err error
		if request.Zone, err = api.ParseZone(request.zone); err != nil {
			return blocklistapi.Loaded{}, err
		}
	}
	source, err := sqlurl.OpenReadOnly(cmp.Or(request.url, c.settings.sql))
	if err != nil {
		return blocklistapi.Loaded{}, fmt.Errorf("--origin: %w", err)
	}
	defer source.Close()
	return b.service.AdoptQuery(ctx, c.list, request.Batch, source, request.query)
}

// runLoad shows the progress of run, which carries out batch, and then its report.
func (c *blockCommands) runLoad(batch *blocklistapi.Batch, run func(*progress) (blocklistapi.Loaded, error)) error {
	progress := c.newProgress()
	batch.Progress = progress.storing
	loaded, err := run(progress)
	progress.finish()
	defer c.warnUnpublished(loaded.Publication, "block sync")
	return show(c.app, loaded, err, func() { c.printLoaded(loaded) })
}

func (c *blockCommands) printLoaded(l blocklistapi.Loaded) {
	for _, in := range l.Inputs {
		c.println("%s: %s, %s skipped, %s bad (%s)", in.Name, amount.Of(in.Read, "entry"), comma(in.Skipped), comma(in.Bad), in.Format)
		c.printChoices(in.Notes, in.Flags)
		unit := cmp.Or(map[string]string{"set": "member", "sql": "row"}[in.Format], "line")
		c.printRemarks("skipped", unit, in.Skips, in.Skipped)
		c.printRemarks("bad", unit, in.Faults, in.Bad)
	}
	summary := fmt.Sprintf("%s added, %s changed, %s removed, %s unchanged", comma(l.Added), comma(l.Changed), comma(l.Removed), comma(l.Unchanged))
	if l.Renewed > 0 {
		summary += fmt.Sprintf(", %s renewed", comma(l.Renewed))
	}
	if l.Repeated > 0 {
		summary += fmt.Sprintf(", %s repeated", comma(l.Repeated))
	}
	if l.Expired > 0 {
		summary += fmt.Sprintf(", %s already expired", comma(l.Expired))
	}
	c.println("List %s: %s.", l.List, summary)
	if l.IgnoredAllowances > 0 {
		c.println("Left out %s.", amount.Of(l.IgnoredAllowances, "allowance"))
	}
	if l.Overruled > 0 {
		c.println("Left out %s of values that the same source allows; to ban those, lift the allowances with block remove.", amount.Of(l.Overruled, "ban"))
	}
	if l.Spared > 0 {
		c.println("Kept %s of the source, of a kind or an action that the input does not have.", amount.Of(l.Spared, "entry"))
	}
	if l.NotInPlainSets > 0 {
		c.note("programs that read the plain sets of list %s will not block %s of this input, since a set cannot hold one; have them ask the gate", l.List, amount.Of(l.NotInPlainSets, "range"))
	}
	if l.Preview != nil {
		c.printAffected("remove", l.Preview.Removals, l.Removed)
		c.printAffected("cut short", l.Preview.Shortenings, l.Preview.Shortened)
		c.println("To store these differences and no others, give --expect %s.", l.Preview.Fingerprint)
	}
	if l.DryRun {
		c.println(dryRunNotice)
	}
}

func (c *blockCommands) printAffected(verb string, some []blocklistapi.Entry, total int) {
	some = some[:min(len(some), 10)]
	for _, e := range some {
		c.println("It would %s the %s.", verb, describeEntry(e))
	}
	if total > len(some) {
		c.println("It would %s %s more.", verb, comma(total-len(some)))
	}
}
