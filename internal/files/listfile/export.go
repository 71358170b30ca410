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

const (
	// maxSharedNotes bounds the memory of a file in which every row has its own.
	maxSharedNotes = 1 << 14
	// A spreadsheet turns the digits of a number past this many into zeros.
	spreadsheetDigits = 15
)

// findExport looks for the header that the CSV writer gives. Its columns may have
// been moved, and those after kind and value dropped.
func findExport(head []string, column string) (table, bool) {
	for i, line := range head[:min(len(head), maxTitleLines)] {
		for _, separator := range []byte(separators) {
			t := table{separator: separator, names: textfile.Split(line, separator), above: i + 1}
			at := t.exportIndexes()
			foreign := slices.ContainsFunc(t.names, func(name string) bool { return name != "" && !slices.Contains(exportHeader, textfile.Fold(name)) })
			if at[kindColumn] < 0 || at[valueColumn] < 0 || foreign && at[actionColumn] < 0 {
				continue
			}
			return t, column == "" || textfile.Fold(column) == "value" || column == fmt.Sprint(at[valueColumn]+1)
		}
	}
	return table{}, false
}

func (t table) exportIndexes() (at [exportColumns]int) {
	for i, wanted := range exportHeader {
		at[i] = slices.IndexFunc(t.names, func(name string) bool { return textfile.Fold(name) == wanted })
	}
	return at
}

// export reads the rows of Redoubt's own CSV.
type export struct {
	at       [exportColumns]int
	defaults ban.Note
	// dates reads both columns of times, since a spreadsheet spells them alike.
	dates, serials *timetext.Column
	notes          map[ban.Note]*ban.Note
	// lastCells gave lastNote.
	lastCells [exportColumns]string
	lastNote  *ban.Note
}

func (r *reader) readExport(t table, head []string) error {
	r.Format = "redoubt"
	e := &export{at: t.exportIndexes(), defaults: r.options.Note, notes: map[ban.Note]*ban.Note{}}
	e.dates, _ = timetext.NewColumn("", nil) // Neither format can be refused.
	e.serials, _ = timetext.NewColumn("excel", nil)
	if err := e.learnDayOrder(head[t.above:], t.separator); err != nil {
		return err
	}
	if !slices.Contains(e.at[:], -1) {
		r.guard = nil
	}
	if err := r.skipHeader(t); err != nil {
		return err
	}
	r.unread = Remark{} // An export with no rows is empty, whatever its title.
	err := r.eachRow(t, func(row textfile.Row) {
		entry, err := e.entry(row.Cells)
		switch {
		case errors.Is(err, timetext.ErrDayOrder):
			r.stopped = fault.Invalidf("line %d: %w", row.Line, err)
		case err != nil:
			r.reject(row.Line, err)
		case textfile.Width(row.Cells) > len(t.names), len(row.Cells) < textfile.Width(t.names)-1:
			r.reject(row.Line, fmt.Errorf("the row has %d cells and the header %d; give it every column", len(row.Cells), len(t.names)))
		case r.options.Kind != "" && entry.Key.Kind() != r.options.Kind:
			r.skip(row.Line, fmt.Sprintf("its kind is %s, and --kind is %s", entry.Key.Kind(), r.options.Kind))
		case r.guard != nil && entry.Action == ban.Ban && r.guard.lockout(entry.Key) != "":
			r.skip(row.Line, r.guard.lockout(entry.Key))
		default:
			r.emit(entry)
		}
	})
	if how := cmp.Or(e.serials.String(), e.dates.String()); strings.Contains(how, "UTC") {
		r.notef("times with no offset are read as UTC")
	}
	return err
}

// learnDayOrder lets any date in the head settle the order of day and month, and
// fails before the first entry if none does.
func (e *export) learnDayOrder(head []string, separator byte) (doubt error) {
	for _, line := range head {
		cells := textfile.Split(line, separator)
		for _, column := range []int{createdColumn, expiresColumn} {
			if _, err := e.time(textfile.Cell(cells, e.at[column]), 0); errors.Is(err, timetext.ErrDayOrder) {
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
		cells[i] = textfile.Cell(row, at)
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
	case len(cell) > spreadsheetDigits && isDigits(cell) && strings.Trim(cell[spreadsheetDigits:], "0") == "":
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

func (e *export) share(note ban.Note) *ban.Note {
	if shared := e.notes[note]; shared != nil {
		return shared
	}
	if len(e.notes) == maxSharedNotes {
		clear(e.notes)
	}
	// The texts would otherwise keep their whole line alive.
	note.Source, note.Reason, note.Operator = strings.Clone(note.Source), strings.Clone(note.Reason), strings.Clone(note.Operator)
	e.notes[note] = &note
	return &note
}
