package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/ops/backup"
)

func describeHolding(h backup.Holding) string {
	switch {
	case h.Kind == backup.Audit:
		return fmt.Sprintf("%s to a dropped list, revision %d", amount.Of(h.Changes, "change"), h.Revision)
	case h.Kind == backup.List && h.InSQL:
		return fmt.Sprintf("%s, revision %d, %s in its audit log", amount.Of(h.Entries, "entry"), h.Revision, amount.Of(h.Changes, "change"))
	case h.Kind == backup.List:
		return fmt.Sprintf("%s, revision %d", amount.Of(h.Entries, "entry"), h.Revision)
	case h.Kind == backup.Graph:
		return describeEdges(h.Follows, h.Requests, h.Blocks, h.Mutes, h.Private)
	}
	text := fmt.Sprintf("%s series, %s", comma(h.Series), amount.Of(h.Points, "point"))
	if h.ColdPoints > 0 {
		text += fmt.Sprintf(" (%s cold)", comma(h.ColdPoints))
	}
	if h.Summaries > 0 {
		text += ", " + amount.Of(h.Summaries, "older rollup bucket")
	}
	return text
}

func (a *app) printHoldings(b backup.Backup) {
	t := a.newTable("KIND", "NAME", "SIZE", "CONTENT")
	for _, h := range b.Stores {
		t.row(string(h.Kind), h.Name.Name, formatBytes(h.Bytes), describeHolding(h))
	}
	for _, o := range b.Missing {
		t.row(string(o.Kind), cmp.Or(o.Name.Name, "-"), "-", "not saved: "+o.Reason)
	}
	t.flush()
}

func (a *app) printTaken(taken backup.Taken) {
	a.printHoldings(taken.Backup)
	noun := "Backup"
	if taken.State == backup.Partial {
		noun = "The partial backup"
	}
	a.println("%s %s is in %s: %s, in %s.", noun, taken.ID, taken.Location, formatBytes(taken.Bytes), taken.Ended.Sub(taken.Began).Round(10*time.Millisecond))
	if len(taken.Removed) > 0 {
		a.println("Removed %s.", strings.Join(taken.Removed, ", "))
	}
	for _, warning := range taken.Warnings {
		a.note("warning: %s", warning)
	}
}

func (a *app) printInventory(listing backup.Inventory) {
	if len(listing.Backups) == 0 {
		a.note("There is no backup in %s.", listing.Location)
	}
	t := a.newTable("ID", "BEGAN", "PREFIX", "STORES", "SIZE", "ROTATES", "STATE")
	for _, b := range listing.Backups {
		state, rotates := string(b.State), "no"
		if b.Rotates {
			rotates = "yes"
		}
		var missing, lost []string
		for _, o := range b.Missing {
			missing = append(missing, o.String())
		}
		if len(missing) > 0 {
			state += ", without " + strings.Join(missing, ", ")
		}
		for _, loss := range b.Lost {
			lost = append(lost, loss.String())
		}
		if len(lost) > 0 {
			state += ", but after the loss of " + strings.Join(lost, ", ")
		}
		t.row(b.ID, b.Began.Format(time.RFC3339), cmp.Or(b.Prefix, "-"), comma(len(b.Stores)), formatBytes(b.Bytes), rotates, state)
	}
	t.flush()
	for _, b := range listing.Backups {
		if b.Damage != "" {
			a.note("warning: %s", b.Damage)
		}
	}
}
