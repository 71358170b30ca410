package banpage

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math/bits"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const (
	version = 1
	// headBytes is the version and the stamp.
	headBytes = 9

	blockIDs    = 1 << ban.BlockBits
	bitmapBytes = blockIDs / 8
	// Fewer ids than this are smaller one by one.
	fewestInBitmap = 48

	// A list's weight sizes its pages. A filter's member weighs 1.
	entryWeight = 4
	// Splitting a page does not part entries that share a hash, so more of them weigh no more.
	hashWeight = 256
)

// Format is how one list's entries lie in pages.
type Format struct {
	ban.Hasher
	// ErrorRate, if not zero, puts permanent exact bans in a filter.
	ErrorRate float64
}

// Page is the entries of a list in one hash range.
type Page struct {
	Entries []ban.Hashed
	Filter  Filter
}

func permanentBan(e ban.Entry) bool { return e.Action == ban.Ban && e.Expires == ban.Never }

// Filtered reports whether an entry is in a filter rather than in Entries.
func (f Format) Filtered(e ban.Entry) bool {
	return f.ErrorRate > 0 && permanentBan(e) && !e.Key.IsRange()
}

// Bare reports whether a page keeps no more of an entry's note than its source.
func (f Format) Bare(e ban.Entry) bool {
	if !f.Blocks || !permanentBan(e) {
		return false
	}
	_, numeric := e.Key.Number()
	return numeric
}

// Weigh returns the weight of entries.
func (f Format) Weigh(entries []ban.Hashed) (weight int64) {
	var here int64
	for i, e := range entries {
		here += entryWeight
		if f.Filtered(e.Entry) {
			here -= entryWeight - 1
		}
		if i+1 == len(entries) || entries[i+1].Hash != e.Hash {
			weight, here = weight+min(here, hashWeight), 0
		}
	}
	return weight
}

// Estimate is Weigh for a list of which only the counts are known.
func (f Format) Estimate(entries, hashes int64) int64 {
	if f.ErrorRate > 0 {
		return entries
	}
	return min(entries*entryWeight, hashes*hashWeight)
}

// Head returns the part of a stored page that changes whenever it is written.
func Head(stored string) string { return stored[:min(len(stored), headBytes)] }

// HasStamp reports whether a stored page was encoded with the given stamp.
func HasStamp(stored string, stamp uint64) bool {
	return len(stored) >= headBytes && binary.LittleEndian.Uint64([]byte(stored[1:headBytes])) == stamp
}

// Alike reports whether two intact pages differ in no more than their stamps.
func Alike(a, b string) bool {
	return len(a) == len(b) && a[headBytes:len(a)-crc32.Size] == b[headBytes:len(b)-crc32.Size]
}

// Encode returns the page of some entries. Equal entries give alike pages.
func (f Format) Encode(stamp uint64, entries []ban.Hashed) string {
	w := pageWriter{notes: newNoteTable(), records: make([]byte, 0, 8*len(entries))}
	var filtered []ban.Hash
	for i, e := range entries {
		switch {
		case f.Filtered(e.Entry):
			filtered = append(filtered, e.Hash)
		case f.Bare(e.Entry):
			w.addToBlock(e.Entry)
		default:
			w.addRecord(e.Entry)
		}
		if i+1 == len(entries) || entries[i+1].Hash != e.Hash {
			w.endBlock()
		}
	}
	buf := make([]byte, 0, 128+len(w.records)+len(w.bitmaps))
	buf = w.appendRecords(binary.LittleEndian.AppendUint64(append(buf, version), stamp))
	buf = append(binary.AppendUvarint(buf, w.bitmapCount), w.bitmaps...)
	buf = newFilter(filtered, f.ErrorRate).Append(buf)
	return string(wire.Seal(buf, 0))
}

type pageWriter struct {
	notes                    noteTable
	records, bitmaps         []byte
	recordCount, bitmapCount uint64
	// block is each source's ids at the present hash.
	block map[string][]uint64
}

func (w *pageWriter) addRecord(e ban.Entry) {
	w.records = binary.AppendUvarint(wire.AppendBytes(w.records, string(e.Key)), w.notes.number(e.Note))
	w.recordCount++
}

func (w *pageWriter) appendRecords(buf []byte) []byte {
	return append(binary.AppendUvarint(w.notes.appendTo(buf), w.recordCount), w.records...)
}

func (w *pageWriter) addToBlock(e ban.Entry) {
	if w.block == nil {
		w.block = map[string][]uint64{}
	}
	id, _ := e.Key.Number()
	w.block[e.Source] = append(w.block[e.Source], id)
}

func (w *pageWriter) endBlock() {
	if w.block == nil {
		return
	}
	for _, source := range slices.Sorted(maps.Keys(w.block)) {
		ids, note := w.block[source], &ban.Note{Action: ban.Ban, Source: source, Expires: ban.Never}
		// Two blocks share a hash only by chance.
		if len(ids) < fewestInBitmap || ids[0]/blockIDs != ids[len(ids)-1]/blockIDs {
			for _, id := range ids {
				w.addRecord(ban.Entry{Key: ban.NumberKey(id), Note: note})
			}
			continue
		}
		bitmap := make([]byte, bitmapBytes)
		for _, id := range ids {
			bitmap[id%blockIDs/8] |= 1 << (id % 8)
		}
		w.bitmaps = binary.AppendUvarint(wire.AppendBytes(binary.AppendUvarint(w.bitmaps, ids[0]/blockIDs), bitmap), w.notes.number(note))
		w.bitmapCount++
	}
	w.block = nil
}

// Decode reads a page: all its entries, or with a key only those that cover it.
// Their texts share stored.
func (f Format) Decode(stored string, only ban.Key) (page Page, err error) {
	r, err := open(stored)
	if err != nil {
		return page, err
	}
	r.Uint64()
	notes := r.notes()
	page.Entries = f.records(&r, notes, only)
	for range r.count() {
		first, bitmap, note := r.Uvarint()*blockIDs, r.text(), pick(&r, notes)
		if len(bitmap) != bitmapBytes {
			return page, wire.ErrMalformed
		}
		page.Entries = f.appendBitmap(page.Entries, first, bitmap, note, only)
	}
	page.Filter = readFilter(&r.Reader, r.text)
	if err := r.Close(); err != nil {
		return Page{}, err
	}
	if f.Blocks {
		slices.SortFunc(page.Entries, ban.Compare)
	}
	return page, nil
}

func (f Format) records(r *reader, notes []ban.Note, only ban.Key) (entries []ban.Hashed) {
	count := r.count()
	if only == "" {
		entries = make([]ban.Hashed, 0, count)
	}
	for range count {
		key, note := r.key(), pick(r, notes)
		if r.Err() != nil {
			return nil
		}
		if only == "" || key.Covers(only) {
			entries = append(entries, ban.Hashed{Hash: f.Hash(key), Entry: ban.Entry{Key: key, Note: note}})
		}
	}
	return entries
}

func (f Format) appendBitmap(entries []ban.Hashed, first uint64, bitmap string, note *ban.Note, only ban.Key) []ban.Hashed {
	at := f.Hash(ban.NumberKey(first))
	if only != "" {
		if id, ok := only.Number(); ok && id-first < blockIDs && bitmap[id%blockIDs/8]&(1<<(id%8)) != 0 {
			entries = append(entries, ban.Hashed{Hash: at, Entry: ban.Entry{Key: only, Note: note}})
		}
		return entries
	}
	for i := range len(bitmap) {
		for set := bitmap[i]; set != 0; set &= set - 1 {
			key := ban.NumberKey(first + uint64(8*i+bits.TrailingZeros8(set)))
			entries = append(entries, ban.Hashed{Hash: at, Entry: ban.Entry{Key: key, Note: note}})
		}
	}
	return entries
}
