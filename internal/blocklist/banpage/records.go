package banpage

import (
	"encoding/binary"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Records are entries one after another, behind their distinct texts and notes. Events
// have them, and so have pages of version 1.

func appendRecords(buf []byte, entries []ban.Hashed) []byte {
	var texts distinct[string]
	var notes distinct[ban.Note]
	var noteBytes, records []byte
	for _, e := range entries {
		records = binary.AppendUvarint(wire.AppendBytes(records, string(e.Key)), notes.number(*e.Note))
	}
	for _, n := range notes.items {
		noteBytes = append(noteBytes, byte(slices.Index(actions, n.Action)))
		for _, text := range []string{n.Source, n.Reason, n.Operator} {
			noteBytes = binary.AppendUvarint(noteBytes, texts.number(text))
		}
		noteBytes = appendExpiry(binary.AppendVarint(noteBytes, n.Created), n.Expires)
	}
	buf = binary.AppendUvarint(buf, uint64(len(texts.items)))
	for _, text := range texts.items {
		buf = wire.AppendBytes(buf, text)
	}
	buf = append(binary.AppendUvarint(buf, uint64(len(notes.items))), noteBytes...)
	return append(binary.AppendUvarint(buf, uint64(len(entries))), records...)
}

// appendExpiry spends one byte on ban.Never, and on zero.
func appendExpiry(buf []byte, expires int64) []byte {
	if expires == ban.Never {
		expires = -1
	}
	return binary.AppendVarint(buf, expires)
}

func (r *reader) expiry() int64 {
	if expires := r.Varint(); expires != -1 {
		return expires
	}
	return ban.Never
}

// notes reads those that come before the records.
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

// decodeVersion1 is Decode for the pages that Redis has until a reconciliation, and that
// backups have for good.
func (f Format) decodeVersion1(stored string, only ban.Key) (page Page, err error) {
	r, err := open(stored, 1)
	if err != nil {
		return page, err
	}
	r.Uint64()
	notes := r.notes()
	for range r.count() {
		key, note := r.key(), pick(&r, notes)
		if r.Err() == nil && (only == "" || key.Covers(only)) {
			page.Entries = append(page.Entries, ban.Hashed{Hash: f.Hash(key), Entry: ban.Entry{Key: key, Note: note}})
		}
	}
	for range r.count() {
		b, note := block{first: r.Uvarint() * blockIDs, bitmap: r.Bytes()}, pick(&r, notes)
		if len(b.bitmap) != bitmapBytes {
			return Page{}, wire.ErrMalformed
		}
		b.source = note.Source
		page.Entries = f.appendBlock(page.Entries, &b, only)
	}
	return f.finish(&r, page.Entries)
}
