package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/internal/front/api/blocklistapi"
)

func (c *blockCommands) entries() *cobra.Command {
	cmd := command("list", "List entries", `
redoubt block list --source manual
redoubt block list --search 192.0.2.0/24 --all`, cobra.NoArgs)
	var filter blocklist.Filter
	var pages paging
	addFlags(cmd.Flags(), &filter)
	pages.addFlags(cmd)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) (err error) {
		listing := blocklistapi.Listing{Entries: []blocklistapi.Entry{}}
		listing.Next, err = pages.walk(func(p api.Page) (string, error) {
			page, err := service.List(ctx, c.list, filter, p)
			listing.Entries = append(listing.Entries, page.Entries...)
			return page.Next, err
		})
		defer c.offerNext(listing.Next)
		return show(c.app, listing, err, func() {
			t := c.newTable("KIND", "VALUE", "ACTION", "SOURCE", "EXPIRES", "OPERATOR", "REASON")
			for _, e := range listing.Entries {
				t.row(string(e.Kind), formatValue(e.Value), string(e.Action), e.Source, formatMoment(e.Expires, "never"), cmp.Or(e.Operator, "-"), cmp.Or(e.Reason, "-"))
			}
			t.flush()
			if len(listing.Entries) == 0 {
				c.explainNoEntries(filter)
			}
		})
	})
}

func (c *blockCommands) explainNoEntries(filter blocklist.Filter) {
	if filter == (blocklist.Filter{}) {
		c.note("list %s has no entries; block lists names all the lists", c.list)
	} else {
		c.note("no entry of list %s matches", c.list)
	}
}

func (c *blockCommands) count() *cobra.Command {
	cmd := command("count", "Count entries; a range is one", `
redoubt block count --kind ip --action ban
redoubt block count --by-source`, cobra.NoArgs)
	var filter blocklist.Filter
	addFlags(cmd.Flags(), &filter)
	bySource := cmd.Flags().Bool("by-source", false, "show each source's bans and allowances of each kind")
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, _ []string) error {
		counted, err := service.Count(ctx, c.list, filter)
		return show(c.app, counted, err, func() {
			if !*bySource {
				c.println("%d", counted.Entries)
				return
			}
			t := c.newTable("SOURCE", "KIND", "BANS", "ALLOWANCES")
			for _, s := range counted.Sources {
				t.row(s.Source, string(s.Kind), strconv.Itoa(s.Bans), strconv.Itoa(s.Allowances))
			}
			t.flush()
		})
	})
}

func (c *blockCommands) history() *cobra.Command {
	cmd := command("history [KIND VALUE]", "Show who changed what, when and why, newest first", `
redoubt block history --limit 20
redoubt block history ip 192.0.2.1`, func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return kindAnd(false)(cmd, args)
	})
	var pages paging
	pages.addFlags(cmd)
	return c.runs(cmd, func(ctx context.Context, service *blocklistapi.Service, args []string) error {
		var subject blocklistapi.Subject
		if len(args) > 0 {
			subject = blocklistapi.Subject{Kind: args[0], Value: args[1]}
		}
		var history blocklistapi.History
		events := []blocklistapi.Event{}
		next, err := pages.walk(func(p api.Page) (string, error) {
			page, err := service.History(ctx, c.list, subject, p)
			events = append(events, page.Events...)
			history = page
			return page.Next, err
		})
		if err != nil {
			return err
		}
		history.Events, history.Next = events, next
		defer c.offerNext(next)
		return show(c.app, history, nil, func() { c.printEvents(history.Events); c.explainHistory(history) })
	})
}

func (c *blockCommands) printEvents(events []blocklistapi.Event) {
	t := c.newTable("REVISION", "TIME", "ACTION", "WHAT", "SOURCE", "EXPIRES", "OPERATOR", "REASON")
	for _, e := range events {
		what := fmt.Sprintf("%s %s", e.Kind, formatValue(e.Value))
		totals := fmt.Sprintf("%s added, %s changed, %s removed", comma(e.Added), comma(e.Changed), comma(e.Removed))
		if e.Renewed > 0 {
			totals += fmt.Sprintf(", %s renewed", comma(e.Renewed))
		}
		switch differences := e.Added + e.Changed + e.Renewed + e.Removed; {
		case e.Uncertain:
			what = "perhaps among " + totals
		case e.Action == blocklist.Imported:
			what = totals
		case differences > 0:
			what += ", in an import of " + amount.Of(differences, "change")
		}
		operator := cmp.Or(e.Operator, "-")
		if e.Caller != "" {
			operator += " via " + e.Caller
		}
		t.row(strconv.FormatInt(e.Revision, 10), formatMoment(e.Created, "-"), string(e.Action), what,
			cmp.Or(e.Source, "-"), formatMoment(e.Expires, "-"), operator, cmp.Or(e.Reason, "-"))
	}
	t.flush()
}

// explainHistory says where the value stands, and what the record cannot tell.
func (c *blockCommands) explainHistory(h blocklistapi.History) {
	if len(h.Events) == 0 && len(h.Covering) == 0 && h.Forgotten == 0 && h.OtherImports == 0 {
		c.note("the history of list %s is whole, and has no such change", c.list)
	}
	for _, e := range h.Covering {
		c.note("it is covered by the %s, made %s", describeEntry(e), formatMoment(e.Created, "at a time that the list does not keep"))
	}
	if h.OtherImports > 0 {
		c.note("Redis has only the totals of %s, so a ban from there that has expired is not shown", amount.Of(h.OtherImports, "other large import"))
	}
	if h.Forgotten == 0 {
		return
	}
	cause := "were trimmed from Redis; a list keeps all that it gets under the sql authority"
	if h.Restored {
		cause = "came before the list was restored from a backup"
	}
	if h.Since == nil {
		c.note("the record is empty: the changes up to revision %d %s", h.Forgotten, cause)
	} else {
		c.note("the record ends at %s: the changes up to revision %d %s", formatMoment(h.Since, ""), h.Forgotten, cause)
	}
}
