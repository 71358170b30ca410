// Package listfile reads the blocklists that people download or keep in a
// spreadsheet, and writes a list for other programs. The formats are described in
// docs/reference/blocklist-files.md.
package listfile

import (
	"net/netip"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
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
	// Bans that overlap Protected are skipped, as are private ones.
	Protected []netip.Prefix
	// KeepPrivate skips neither.
	KeepPrivate bool
}

// Summary is what became of a file.
type Summary struct {
	// Format is list, nginx, apache, hosts.deny, ipset, p2p, csv, tsv, table, jsonl
	// or, for an export in CSV, redoubt.
	Format string
	// Read counts the entries handed over, Skipped those left out on purpose, and
	// Bad the lines that could not be read.
	Read, Skipped, Bad int
	// Skips and Faults hold the first 100 of each.
	Skips, Faults []Remark
	// Notes are the choices made for the user, such as which column was taken.
	Notes []string
}

// Remark is about one line, numbered from 1.
type Remark struct {
	Line int
	Text string
}
