// Package pointfile reads time-series points from tables, JSON Lines and Influx
// line protocol, and writes the export format. docs/reference/series-files.md has the rules.
package pointfile

import (
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// MaxBatch is the most points that Read emits at once.
const MaxBatch = 20_000

// Point is one value of one series.
type Point struct {
	ID labels.ID
	// Time is in Unix microseconds, rounded down, in the years 0001 to 9999.
	Time  int64
	Value float64
}

// Options overrule what Read would work out from the file. Errors call each by
// the flag named here.
type Options struct {
	// Name is the file's path, or "" for standard input. It gives a table's
	// series their file label.
	Name string
	// Format (--format) is csv, tsv, jsonl or lp.
	Format string
	// Labels (--label) go on every series. One named file replaces a table's
	// file label, or removes it if empty. One that contradicts a label in the
	// data is an error, as it would merge series.
	Labels map[string]string
	// TimeColumn (--time-column) is a column's name or its number from 1, or
	// several with commas between them.
	TimeColumn string
	// TimeFormat (--time-format) is dmy, mdy, unix or s, ms, us, ns, epoch,
	// excel, or a strftime or Go layout.
	TimeFormat string
	// Zone (--tz) is the zone of times that have no offset. Nil is UTC, unless a column names another.
	Zone *time.Location
	// Now is the time of line protocol that has none. Zero is the present.
	Now time.Time
	// ClaimDatabase reports whether the points that an Influx dump has under a database name
	// go without a label. If it is nil, those of the file's first name do.
	ClaimDatabase func(name string) (bool, error)
	// Decimal (--decimal) is point or comma.
	Decimal string
	// LabelColumns (--label-column) are all the columns that become labels, by
	// name or number, or the one word none.
	LabelColumns []string
	// ValueColumns (--value-column) are all the columns that become series, by name or number.
	ValueColumns []string
	// SkipBad (--skip-bad) counts unreadable rows and values instead of failing.
	SkipBad bool
	// Memory, if not nil, is charged for what the reading holds.
	Memory *budget.Meter
}

// Summary says what Read did. After an error, the points of the rows up to Line
// were all emitted, and no others.
type Summary struct {
	// Format is csv, tsv, jsonl or lp.
	Format string `json:"format"`
	// Rows counts the rows of data, and Points the points emitted from them.
	Rows   int64 `json:"rows"`
	Points int64 `json:"points"`
	// Line is the line on which the last of those rows starts.
	Line int `json:"line"`
	// Skipped has an entry for each reason that applied.
	Skipped []Skip `json:"skipped,omitempty"`
	// Notes tell a person how the file was read, one decision each.
	Notes []string `json:"notes,omitempty"`
	// Flags are the words of a command line that makes the same decisions.
	Flags []string `json:"flags,omitempty"`
	// Missing has an entry for each column of readings that had empty or NA cells.
	Missing []Missing `json:"missing,omitempty"`
	// Faults explain the first of the rows and values that SkipBad left out.
	Faults []table.Remark `json:"faults,omitempty"`
}

// Missing counts the empty or NA cells of one column.
type Missing struct {
	Column string `json:"column"`
	Count  int64  `json:"count"`
}

// Skip counts what was left out for one reason.
type Skip struct {
	// Reason is a plural that can follow the count, such as "empty or NA cells".
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
}
