package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/backup"
	"github.com/redoubt/redoubt/internal/seriesapi"
)

func describeHolding(h backup.Holding) string {
	switch {
	case h.InSQL:
		return "in SQL"
	case h.Kind == backup.List:
		return fmt.Sprintf("%s, revision %d", seriesapi.Quantity(h.Entries, "entry"), h.Revision)
	case h.Kind == backup.Graph:
		return seriesapi.Quantity(h.Follows, "follow")
	}
	text := fmt.Sprintf("%s series, %s", comma(int(h.Series)), seriesapi.Quantity(h.Points, "point"))
	if h.ColdPoints > 0 {
		text += fmt.Sprintf(" (%s cold)", comma(int(h.ColdPoints)))
	}
	if h.Summaries > 0 {
		text += ", " + seriesapi.Quantity(h.Summaries, "older rollup bucket")
	}
	return text
}

func (a *app) printHoldings(holdings []backup.Holding) {
	t := a.newTable("KIND", "NAME", "SIZE", "CONTENT")
	for _, h := range holdings {
		if h.InSQL {
			t.row(string(h.Kind), h.Name.Name, "-", "left to the SQL database's own backup; after restoring that, run "+h.Afterwards)
		} else {
			t.row(string(h.Kind), h.Name.Name, formatBytes(h.Bytes), describeHolding(h))
		}
	}
	t.flush()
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
		var lost []string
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
