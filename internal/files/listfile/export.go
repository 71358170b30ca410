package listfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

var exportHeader = []string{"kind", "value", "action", "source", "reason", "operator", "created", "expires"}

const (
	kindColumn = iota
	valueColumn
	actionColumn
	sourceColumn
	reasonColumn
	operatorColumn
	createdColumn
	expiresColumn
	exportColumns
)

// isExport reports whether a header is the one that the CSV writer gives. Its columns may
// have been moved, and those after kind and value dropped.
func isExport(c table.Columns) bool {
	foreign := c.Where(func(name string) bool { return !slices.Contains(exportHeader, table.Fold(name)) })
	return !c.IsJSON() && c.Index("kind") >= 0 && c.Index("value") >= 0 && (foreign == nil || c.Index("action") >= 0)
}

func (r *reader) takesValueColumn(c table.Columns) bool {
	column, err := c.Find("--column", cmp.Or(r.options.Column, "value"))
	return err == nil && column == c.Index("value")
}

// export reads the rows of Redoubt's own CSV.
type export struct {
	at       [exportColumns]int
	defaults ban.Note
	// dates reads both columns of times, since a spreadsheet spells them alike.
	dates, serials *timetext.Column
	share          func(ban.Note) *ban.Note
	// lastCells gave lastNote.
	lastCells [exportColumns]string
	lastNote  *ban.Note
}

func (r *reader) readExport(t *table.Reader) error {
	r.Format = "redoubt"
	e := &export{defaults: r.options.Note, share: r.share}
	for i, name := range exportHeader {
		e.at[i] = t.Index(name)
	}
	e.dates, _ = timetext.NewColumn("", r.options.Zone) // Neither format can be refused.
	e.serials, _ = timetext.NewColumn("excel", r.options.Zone)
	if err := e.learnDayOrder(t.Sample); err != nil {
		return err
	}
	if r.options.Foreign {
		e.at[sourceColumn] = -1
	}
	if !slices.Contains(e.at[:], -1) {
		r.guard = nil
	}
	err := r.eachRow(t, func(row table.Row) {
		entry, err := e.entry(row.Cells)
		switch {
		case errors.Is(err, timetext.ErrDayOrder):
			r.stopped = fault.Invalidf("line %d: %w", row.Line, err)
		case err != nil:
			r.Reject(row.Line, err)
		case table.Width(row.Cells) > len(t.Names), len(row.Cells) < table.Width(t.Names)-1:
			r.Reject(row.Line, fmt.Errorf("the row has %d cells and the header %d; give it every column", len(row.Cells), len(t.Names)))
		case r.options.Kind != "" && entry.Key.Kind() != r.options.Kind:
			r.skip(row.Line, fmt.Sprintf("its kind is %s, and --kind is %s", entry.Key.Kind(), r.options.Kind))
		default:
			r.emit(row.Line, entry)
		}
	})
	r.unread = table.Remark{} // An export with no rows is empty, whatever its title.
	if strings.Contains(cmp.Or(e.serials.String(), e.dates.String()), "--tz") {
		r.noteZone()
	}
	return err
}

// learnDayOrder lets any date in the head settle the order of day and month, and
// fails before the first entry if none does.
func (e *export) learnDayOrder(sample [][]string) (doubt error) {
	for _, cells := range sample {
		for _, column := range []int{createdColumn, expiresColumn} {
			if _, err := e.time(table.Cell(cells, e.at[column]), 0); errors.Is(err, timetext.ErrDayOrder) {
				doubt = cmp.Or(doubt, err)
			}
		}
	}
	if doubt == nil || !e.dates.Undecided() {
		return nil
	}
	return fault.Invalidf("%w", doubt)
}

func (e *export) entry(row []string) (entry ban.Entry, err error) {
	var cells [exportColumns]string
	for i, at := range e.at {
		cells[i] = table.Cell(row, at)
	}
	if entry.Key, err = exportedKey(ban.Kind(strings.ToLower(cells[kindColumn])), cells[valueColumn]); err != nil {
		return entry, err
	}
	cells[kindColumn], cells[valueColumn] = "", ""
	if e.lastNote == nil || cells != e.lastCells {
		note, err := e.note(cells)
		if err != nil {
			return entry, err
		}
		e.lastCells, e.lastNote = cells, e.share(note)
	}
	entry.Note = e.lastNote
	return entry, nil
}

func exportedKey(kind ban.Kind, cell string) (ban.Key, error) {
	switch {
	case kind == ban.IP || strings.HasPrefix(cell, textfile.EscapeMark):
		return ban.ParseKey(kind, textfile.Unescape(cell))
	case table.IsRounded(cell):
		return "", fmt.Errorf("%.60q seems to be a long id that a spreadsheet has rounded; if it is right, put a ' before it", cell)
	}
	return parseID(kind, cell)
}

func (e *export) note(cells [exportColumns]string) (note ban.Note, err error) {
	note = e.defaults
	if action := ban.Action(strings.ToLower(cells[actionColumn])); action == ban.Ban || action == ban.Allow {
		note.Action = action
	} else if action != "" {
		return note, fmt.Errorf("%.40q is not an action; use ban or allow", action)
	}
	note.Source = cmp.Or(textfile.Unescape(cells[sourceColumn]), note.Source)
	if e.at[reasonColumn] >= 0 {
		note.Reason = textfile.Unescape(cells[reasonColumn])
	}
	if e.at[operatorColumn] >= 0 {
		note.Operator = textfile.Unescape(cells[operatorColumn])
	}
	if note.Created, err = e.time(cells[createdColumn], note.Created); err != nil {
		return note, err
	}
	if e.at[expiresColumn] >= 0 {
		if note.Expires, err = e.time(cells[expiresColumn], ban.Never); err != nil {
			return note, err
		}
	}
	return note, note.Check()
}

// time has its own messages, since those of timetext name the flags of series.
func (e *export) time(cell string, ifEmpty int64) (int64, error) {
	if cell == "" {
		return ifEmpty, nil
	} else if strings.EqualFold(cell, "never") {
		return ban.Never, nil
	}
	column := e.dates
	if column.Kind(cell) == timetext.Number {
		column = e.serials
	}
	reading, err := column.Parse(cell)
	switch {
	case errors.Is(err, timetext.ErrDayOrder):
		return 0, fmt.Errorf("the order of %w in %.40q is ambiguous; write dates as 2026-03-29T14:30:00Z", timetext.ErrDayOrder, cell)
	case err != nil, column == e.serials && reading.Time.Year() < 1970: // A count of days or seconds is no date.
		return 0, fmt.Errorf("%.40q is not a time; write it as 2026-03-29T14:30:00Z", cell)
	}
	return reading.Time.UnixMilli(), nil
}
