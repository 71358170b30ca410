package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
	"github.com/redoubt/redoubt/internal/ops/feeds"
)

// newFeeds returns this process's part in the subscriptions. memory may be nil.
func (a *app) newFeeds(lists *blocklist.DB, memory *budget.Budget) *feeds.Service {
	return feeds.New(feeds.Config{
		Lists: lists, Proxies: a.settings.trustedProxies, Memory: memory, Logger: a.logger(),
		Secrets: feeds.Secrets{Getenv: a.Getenv, Folder: a.settings.feedSecrets},
	})
}

func (c *blockCommands) subscribe() *cobra.Command {
	cmd := command("subscribe URL", "Keep a source up to date from a URL", `
redoubt block subscribe https://feeds.example/drop.txt --source drop --every 1h
redoubt block subscribe https://api.example/bans --source api --every 6h --header Key --header-env REDOUBT_SECRET_API`, oneURL)
	cmd.Long = cmd.Short + `.

It fetches the feed now. After that, a running serve fetches it once in each period.
Each whole download replaces the source's bans, under the guards of block import.
One that fails, is cut short or has shrunk leaves the old bans, and raises an alert.
To change a subscription, subscribe again with all its flags.

Only the name of a secret's variable or file is stored, so every server needs it too.
The variable's name starts with REDOUBT_SECRET_, and the file is in --feed-secrets.`
	var request feeds.Subscribing
	addFlags(cmd.Flags(), &request)
	defaultToLogin(cmd, &request.Operator)
	_, _ = cmd.MarkFlagRequired("source"), cmd.MarkFlagRequired("every") // Both exist.
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		request.URL = args[0]
		fetched, err := service.Subscribe(ctx, c.list, request)
		return c.showFetched(fetched, err)
	})
}

// oneURL does not repeat an argument in its error, since that may hold a secret.
func oneURL(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give one URL, in quotes if it has a query")
	}
	return nil
}

func (c *blockCommands) refresh() *cobra.Command {
	cmd := command("refresh SOURCE", "Fetch a subscription now", `
redoubt block refresh drop
redoubt block refresh drop --force`, one("SOURCE", required))
	var request blocklistapi.Refresh
	addFlags(cmd.Flags(), &request)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		request.Source = args[0]
		fetched, err := service.Refresh(ctx, c.list, request)
		return c.showFetched(fetched, err)
	})
}

func (c *blockCommands) showFetched(f blocklistapi.Fetched, err error) error {
	defer c.warnUnpublished(f.Publication, "block sync")
	return show(c.app, f, err, func() {
		c.printLoaded(f.Loaded)
		if s := f.Subscription; !f.DryRun {
			c.println("Source %s is subscribed to %s. A running serve fetches it every %s.", formatValue(s.Source), s.URL, s.Every)
		}
	})
}

func (c *blockCommands) unsubscribe() *cobra.Command {
	cmd := command("unsubscribe SOURCE", "Stop fetching a source, and keep its entries", `
redoubt block unsubscribe drop`, one("SOURCE", required))
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		ended, err := service.Unsubscribe(ctx, c.list, args[0])
		return show(c.app, ended, err, func() {
			c.println("Source %s is no longer fetched. Its bans stay until they expire; block remove-source lifts them.", formatValue(ended.Source))
		})
	})
}

func (c *blockCommands) subscriptions() *cobra.Command {
	cmd := command("subscriptions", "List the subscriptions, and how their fetches have gone", `
redoubt block subscriptions`, cobra.NoArgs)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		all, err := service.Subscriptions(ctx, c.list)
		return show(c.app, all, err, func() { c.printSubscriptions(all.Subscriptions) })
	})
}

func (c *blockCommands) printSubscriptions(all []feeds.Subscription) {
	t := c.newTable("SOURCE", "EVERY", "BANS", "FETCHED", "NEXT", "STATE", "URL")
	for _, s := range all {
		next := s.Due.Format(time.RFC3339)
		if s.Running {
			next = "running"
		}
		t.row(formatValue(s.Source), s.Every, comma(s.Bans), formatMoment(api.TimeOf(s.Succeeded), "never"), next, feedState(s.Error, s.Overdue), s.URL)
	}
	t.flush()
	for _, s := range all {
		switch {
		case s.Error != "":
			c.println("Source %s has failed %s: %s", formatValue(s.Source), amount.Of(s.Failures, "time"), s.Error)
		case s.Overdue:
			c.println("Source %s is overdue; check that a server runs.", formatValue(s.Source))
		case s.Bad > 0:
			c.println("Source %s had %s, which block refresh lists.", formatValue(s.Source), amount.Of(s.Bad, "bad line"))
		}
	}
}

func feedState(failure string, overdue bool) string {
	switch {
	case failure != "":
		return "failing"
	case overdue:
		return "overdue"
	}
	return "ok"
}
