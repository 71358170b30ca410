package banpage

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const (
	pageVersion = 2
	// headBytes is the version and the stamp.
	headBytes = 9

	// A list's weight sizes its pages. A filter's member weighs 1.
	entryWeight = 2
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

// Alike reports whether a stored page is intact, and differs from one that was just
// encoded in no more than its stamp.
func Alike(stored, encoded string) bool {
	end := len(encoded) - crc32.Size
	if len(stored) != len(encoded) || stored[headBytes:end] != encoded[headBytes:end] {
		return false
	}
	_, err := open(stored, pageVersion)
	return err == nil
}
