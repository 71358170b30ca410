package banpage

import (
	"encoding/binary"
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// The order is stored.
var actions = []ban.Action{ban.Ban, ban.Allow, ban.Remove}

// distinct numbers items in the order in which they first come.
type distinct[T comparable] struct {
	items   []T
	numbers map[T]int
}

func (d *distinct[T]) number(item T) uint64 {
	// Most pages have so few that a search is quicker than a map.
	const mostSearched = 8
	if n := slices.Index(d.items[:min(len(d.items), mostSearched)], item); n >= 0 {
		return uint64(n)
	}
	if n, known := d.numbers[item]; known {
		return uint64(n)
	}
	if len(d.items) == mostSearched {
		d.numbers = map[T]int{}
	}
	if d.numbers != nil {
		d.numbers[item] = len(d.items)
	}
	d.items = append(d.items, item)
	return uint64(len(d.items) - 1)
}

// The columns of a page's notes, in their stored order.
const (
	flagsColumn = iota
	sourceColumn
	reasonColumn
	operatorColumn
	createdColumn
	termColumn
	noteColumns
)

// A note's flags are twice the number of its action, plus this.
const expiresFlag = 1

// appendNotes appends the notes of a page's entries, which are in the order of its runs.
func appendNotes(buf []byte, ofEntries []*ban.Note) []byte {
	var table distinct[ban.Note]
	numbers := make([]uint64, len(ofEntries))
	for i, note := range ofEntries {
		if i > 0 && note == ofEntries[i-1] {
			numbers[i] = numbers[i-1]
		} else {
			numbers[i] = table.number(*note)
		}
	}
	notes := table.items
	// Where few entries share a note, a note for each is smaller than their numbers.
	if 4*len(notes) > 3*len(ofEntries) {
		notes = make([]ban.Note, len(ofEntries))
		for i, note := range ofEntries {
			notes[i] = *note
		}
	}
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(len(ofEntries))), uint64(len(notes)))
	if len(notes) < len(ofEntries) {
		buf = appendColumn(buf, numbers)
	}
	return appendNoteColumns(buf, notes)
}

func appendNoteColumns(buf []byte, notes []ban.Note) []byte {
	var texts distinct[string]
	rows := make([][noteColumns]uint64, len(notes))
	// A permanent note borrows another's term, so as not to widen that column.
	var term int64
	if i := slices.IndexFunc(notes, func(n ban.Note) bool { return n.Expires != ban.Never }); i >= 0 {
		term = notes[i].Expires - notes[i].Created
	}
	for i, n := range notes {
		flags := 2 * slices.Index(actions, n.Action)
		if n.Expires != ban.Never {
			flags, term = flags+expiresFlag, n.Expires-n.Created
		}
		rows[i] = [noteColumns]uint64{flagsColumn: uint64(flags), createdColumn: uint64(n.Created), termColumn: uint64(term)}
	}
	// Each column's texts are numbered in a row, so that many reasons do not widen the others.
	for i, n := range notes {
		rows[i][sourceColumn] = texts.number(n.Source)
	}
	for i, n := range notes {
		rows[i][operatorColumn] = texts.number(n.Operator)
	}
	for i, n := range notes {
		rows[i][reasonColumn] = texts.number(n.Reason)
	}
	buf = appendTexts(binary.AppendUvarint(buf, uint64(len(texts.items))), texts.items)
	column := make([]uint64, len(rows))
	for c := range noteColumns {
		for i := range rows {
			column[i] = rows[i][c]
		}
		buf = appendColumn(buf, column)
	}
	return buf
}

// noteTable is the stored notes of a page's entries. Reading it unpacks none of them.
type noteTable struct {
	entries, count int
	// numbers has each entry's note, unless there is a note for each.
	numbers column
	texts   textColumn
	columns [noteColumns]column
}

func (t *noteTable) read(r *reader) {
	// No two entries or texts are the same, so each takes a bit at least.
	most := 8 * len(r.Rest())
	t.entries = r.Count(most)
	t.count = r.Count(t.entries)
	if t.count < t.entries {
		t.numbers = r.column(t.entries)
	}
	t.texts = r.textColumn(r.Count(most))
	for c := range t.columns {
		t.columns[c] = r.column(t.count)
	}
}

// numberOf returns the number of an entry's note, which may be past the last.
func (t *noteTable) numberOf(entry int) uint64 {
	if t.count == t.entries {
		return uint64(entry)
	}
	return t.numbers.at(entry)
}

// note unpacks one. It gets its texts by their numbers, which it has checked.
func (t *noteTable) note(r *reader, number uint64, text func(int) string) (n ban.Note) {
	if number >= uint64(t.count) {
		r.Fail()
		return n
	}
	field := func(column int) uint64 { return t.columns[column].at(int(number)) }
	flags, source, reason, operator := field(flagsColumn), field(sourceColumn), field(reasonColumn), field(operatorColumn)
	if flags/2 >= uint64(len(actions)) || max(source, reason, operator) >= uint64(t.texts.count) {
		r.Fail()
		return n
	}
	n = ban.Note{
		Action: actions[flags/2], Source: text(int(source)), Reason: text(int(reason)), Operator: text(int(operator)),
		Created: int64(field(createdColumn)), Expires: ban.Never,
	}
	if flags&expiresFlag != 0 {
		n.Expires = n.Created + int64(field(termColumn))
	}
	return n
}

// of unpacks the note of one entry.
func (t *noteTable) of(r *reader, entry int) *ban.Note {
	return new(t.note(r, t.numberOf(entry), func(number int) (last string) {
		if !t.texts.each(number+1, func(_ int, text string) { last = text }) {
			r.Fail()
		}
		return last
	}))
}

// all unpacks every note.
func (t *noteTable) all(r *reader) []ban.Note {
	texts := make([]string, t.texts.count)
	if !t.texts.each(len(texts), func(i int, text string) { texts[i] = text }) {
		r.Fail()
	}
	notes := make([]ban.Note, t.count)
	for i := range notes {
		notes[i] = t.note(r, uint64(i), func(number int) string { return texts[number] })
	}
	return notes
}
