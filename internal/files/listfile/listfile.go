// Package listfile reads the blocklists that people download or keep in a
// spreadsheet, and writes a list for other programs. The formats are described in
// docs/reference/blocklist-files.md.
package listfile

import (
	"net/netip"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
)

// Options say what a file leaves unsaid.
type Options struct {
	// Kind is that of the values. Empty means addresses, unless the file has a
	// kind column.
	Kind ban.Kind
	// Column is the header name, JSON field or number from 1 of the value, or two
	// numbers, as in "1-2", for the ends of a range. Empty means to find it.
	Column string
	// Note is that of every entry whose line does not give its own.
	Note ban.Note
	// Zone (--tz) is the zone of times that have no offset. Nil is UTC.
	Zone *time.Location
	// Bans that overlap Protected are skipped, as are private ones.
	Protected []netip.Prefix
	// KeepPrivate skips neither.
	KeepPrivate bool
	// Foreign is set for another party's file. Even as an export, it then names no source, and
	// has its private bans skipped.
	Foreign bool
}

// Summary is what became of a file.
type Summary struct {
	// Format is list, nginx, apache, hosts.deny, ipset, p2p, crowdsec, fail2ban, csv, tsv,
	// table, jsonl or, for an export in CSV, redoubt.
	Format string
	// Read counts the entries handed over, and Skipped those left out on purpose.
	Read, Skipped int
	// Skips explains the first of those.
	Skips []table.Remark
	table.Report
	End End
}
