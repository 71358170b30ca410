package banpage

import (
	"slices"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Decode reads a page: all its entries, or with a key only those that cover it, which it
// finds without unpacking the others. Their texts share stored.
func (f Format) Decode(stored string, only ban.Key) (Page, error) {
	if stored != "" && stored[0] == 1 {
		return f.decodeVersion1(stored, only)
	}
	r, err := open(stored, pageVersion)
	if err != nil {
		return Page{}, err
	}
	r.Uint64()
	var notes noteTable
	notes.read(&r)
	var entries []ban.Hashed
	if only == "" {
		entries = f.unpackRuns(&r, &notes)
	} else {
		entries = f.searchRuns(&r, &notes, only)
	}
	for range r.count() {
		b := r.block()
		entries = f.appendBlock(entries, &b, only)
	}
	if only != "" {
		slices.SortFunc(entries, ban.Compare)
	}
	return f.finish(&r, entries)
}

// finish reads the end of a page of either version.
func (f Format) finish(r *reader, entries []ban.Hashed) (Page, error) {
	filter := readFilter(&r.Reader, r.text)
	if err := r.Close(); err != nil {
		return Page{}, err
	}
	if f.Blocks {
		slices.SortFunc(entries, ban.Compare)
	}
	return Page{entries, filter}, nil
}

func (f Format) searchRuns(r *reader, notes *noteTable, only ban.Key) (entries []ban.Hashed) {
	s := sought{key: only}
	s.form = s.numbers.split(only)
	var u run
	for before := 0; before < notes.entries; before += u.count {
		u.read(r, notes.entries-before)
		whole := r.Err() == nil && u.find(&s, func(i int, key ban.Key) {
			entries = append(entries, ban.Hashed{Hash: f.Hash(key), Entry: ban.Entry{Key: key, Note: notes.of(r, before+i)}})
		})
		if !whole {
			r.Fail()
			return nil
		}
	}
	return entries
}

// unpackRuns returns their entries in order.
func (f Format) unpackRuns(r *reader, table *noteTable) []ban.Hashed {
	if r.Err() != nil {
		return nil
	}
	notes := table.all(r)
	joined := joinedKeys{make([]byte, 0, 8*table.entries), make([]int, 1, 1+table.entries)}
	var u run
	for left := table.entries; left > 0; left -= u.count {
		u.read(r, left)
		if r.Err() != nil || !u.unpack(&joined) {
			r.Fail()
			return nil
		}
	}
	keys := ban.Key(joined.bytes)
	key := func(i int) ban.Key { return keys[joined.ends[i]:joined.ends[i+1]] }
	hashes := make([]uint64, len(joined.ends)-1)
	for i := range hashes {
		if !key(i).Valid() || table.numberOf(i) >= uint64(len(notes)) {
			r.Fail()
			return nil
		}
		hashes[i] = uint64(f.Hash(key(i)))
	}
	entries := make([]ban.Hashed, len(hashes))
	for to, i := range order(hashes) {
		entries[to] = ban.Hashed{Hash: ban.Hash(hashes[i]), Entry: ban.Entry{Key: key(int(i)), Note: &notes[table.numberOf(int(i))]}}
	}
	sortTies(entries)
	return entries
}

// sortTies finishes the sorting of entries that are in the order of their hashes.
func sortTies(entries []ban.Hashed) {
	for len(entries) > 1 {
		n := 1
		for n < len(entries) && entries[n].Hash == entries[0].Hash {
			n++
		}
		if n > 1 {
			slices.SortFunc(entries[:n], ban.Compare)
		}
		entries = entries[n:]
	}
}
