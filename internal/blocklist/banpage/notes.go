package banpage

import (
	"encoding/binary"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// The order is stored.
var actions = []ban.Action{ban.Ban, ban.Allow, ban.Remove}

// noteTable gathers the distinct notes of a page, and their distinct texts.
type noteTable struct {
	texts, notes []byte
	textNumbers  map[string]uint64
	noteNumbers  map[ban.Note]uint64
	// Most entries have the note of the one before.
	last       *ban.Note
	lastNumber uint64
}

func newNoteTable() noteTable {
	return noteTable{textNumbers: map[string]uint64{}, noteNumbers: map[ban.Note]uint64{}}
}

func (t *noteTable) number(note *ban.Note) uint64 {
	if note == t.last {
		return t.lastNumber
	}
	n, known := t.noteNumbers[*note]
	if !known {
		n = uint64(len(t.noteNumbers))
		t.noteNumbers[*note] = n
		t.notes = append(t.notes, byte(slices.Index(actions, note.Action)))
		for _, text := range []string{note.Source, note.Reason, note.Operator} {
			t.notes = binary.AppendUvarint(t.notes, t.textNumber(text))
		}
		t.notes = appendExpiry(binary.AppendVarint(t.notes, note.Created), note.Expires)
	}
	t.last, t.lastNumber = note, n
	return n
}

func (t *noteTable) textNumber(text string) uint64 {
	n, known := t.textNumbers[text]
	if !known {
		n = uint64(len(t.textNumbers))
		t.textNumbers[text], t.texts = n, wire.AppendBytes(t.texts, text)
	}
	return n
}

func (t *noteTable) appendTo(buf []byte) []byte {
	buf = append(binary.AppendUvarint(buf, uint64(len(t.textNumbers))), t.texts...)
	return append(binary.AppendUvarint(buf, uint64(len(t.noteNumbers))), t.notes...)
}

// appendExpiry spends one byte on ban.Never, and on zero.
func appendExpiry(buf []byte, expires int64) []byte {
	if expires == ban.Never {
		expires = -1
	}
	return binary.AppendVarint(buf, expires)
}

// reader is a wire.Reader whose texts share the string that it reads.
type reader struct {
	wire.Reader
	body string
}

func open(data string) (reader, error) {
	r, err := wire.Open([]byte(data), version)
	if err != nil {
		return reader{}, err
	}
	return reader{r, data[:1+len(r.Rest())]}, nil
}

func (r *reader) text() string {
	n := len(r.Bytes())
	end := len(r.body) - len(r.Rest())
	return r.body[end-n : end]
}

// count reads how many items follow, each of a byte at least.
func (r *reader) count() int { return r.Count(len(r.Rest())) }

func (r *reader) key() ban.Key {
	key := ban.Key(r.text())
	if !key.Valid() {
		r.Fail()
	}
	return key
}

func (r *reader) expiry() int64 {
	if expires := r.Varint(); expires != -1 {
		return expires
	}
	return ban.Never
}

// pick reads an index into a table.
func pick[T any](r *reader, table []T) *T {
	if i := r.Uvarint(); i < uint64(len(table)) {
		return &table[i]
	}
	r.Fail()
	return new(T)
}

func (r *reader) notes() []ban.Note {
	texts := make([]string, r.count())
	for i := range texts {
		texts[i] = r.text()
	}
	notes := make([]ban.Note, r.count())
	for i := range notes {
		notes[i] = ban.Note{
			Action: *pick(r, actions), Source: *pick(r, texts), Reason: *pick(r, texts), Operator: *pick(r, texts),
			Created: r.Varint(), Expires: r.expiry(),
		}
	}
	return notes
}
