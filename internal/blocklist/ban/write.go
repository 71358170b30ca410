package ban

import (
	"context"
	"iter"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// MaxChanges bounds a Write. An import with more differences is staged.
const MaxChanges = 100

// Request identifies what a caller asked for.
type Request struct {
	// ID recognises a repeat, and Digest tells that from another use of the ID.
	ID, Digest string
	Caller     string
	// Time is in Unix milliseconds.
	Time int64
}

// ErrReusedID is the error of a request whose ID an unlike one has had.
var ErrReusedID = fault.Newf(fault.ErrConflict, "another change has had this id; give each change an id of its own")

// Write is a few changes, in order, that get one revision. A removal with no
// source is of every source's entry.
type Write struct {
	Request
	Changes []Hashed
	// KeepStronger is for a single ban or allowance. See [Write.Admit].
	KeepStronger bool
}

// ErrStronger is the conflict of a Write that Admit refuses.
var ErrStronger = fault.Newf(fault.ErrConflict, "the source has a stronger entry")

// Admit refuses a Write that is to keep stronger entries, and would replace one: an
// allowance by a ban, or a term by a shorter.
func (w Write) Admit(replaced []Hashed) error {
	if !w.KeepStronger || len(replaced) == 0 {
		return nil
	}
	old, e := replaced[0], w.Changes[0]
	switch {
	case old.Action == Allow && e.Action == Ban:
		return fault.Newf(ErrStronger, "source %q allows %s %.100q, and this ban would replace that allowance", old.Source, e.Key.Kind(), e.Key.Value())
	case old.Action == e.Action && old.Expires > e.Expires:
		return fault.Newf(ErrStronger, "source %q already %ss %s %.100q for longer, and this would cut that short", old.Source, old.Action, e.Key.Kind(), e.Key.Value())
	}
	return nil
}

// Receipt is what came of a Write.
type Receipt struct {
	// Revision is zero if nothing changed.
	Revision int64
	Repeated bool
	// Replaced is the entries that were replaced or removed.
	Replaced []Hashed
	// Covering is the entries that now cover the first change's key.
	Covering []Entry
}

// Import sums up the differences that a staged import publishes.
type Import struct {
	Source, Reason, Operator string
	Added, Changed, Removed  int
	// Renewed counts the entries that only got another expiry.
	Renewed int
}

// Revision is an item of a list's history. It has Changes or an Import, or in the
// history of one key an Import and those of its Changes that cover the key.
type Revision struct {
	Number, Time int64
	Caller       string
	Changes      []Hashed
	Import       *Import
}

// Reader reads the entries of a list that have not expired.
type Reader interface {
	// At returns the entries at some hashes, and perhaps others.
	At(ctx context.Context, hashes []Hash) ([]Hashed, error)
	// Scan visits the entries from a hash on, a hash range at a time. It sees once
	// each entry that is there throughout, and may fail with ErrImportedMeanwhile.
	Scan(ctx context.Context, from Hash, visit func([]Hashed) error) error
}

// ErrImportedMeanwhile ends a scan that would have seen only part of an import.
var ErrImportedMeanwhile = fault.TryAgainf("an import was published while the list was being read; try again")

// Apply returns the entries after the changes, the changes that had an effect,
// each with its source, and the entries that those displaced.
func Apply(held, changes []Hashed) (after, applied, replaced []Hashed) {
	after = make([]Hashed, 0, len(held)+len(changes))
	for _, change := range changes {
		compare := Compare
		if change.Action == Remove && change.Source == "" {
			compare = CompareKeys
		}
		for len(held) > 0 && compare(held[0], change) < 0 {
			after, held = append(after, held[0]), held[1:]
		}
		for ; len(held) > 0 && compare(held[0], change) == 0; held = held[1:] {
			replaced = append(replaced, held[0])
			if change.Action == Remove {
				note := *change.Note
				note.Source = held[0].Source
				applied = append(applied, Hashed{change.Hash, Entry{change.Key, &note}})
			}
		}
		if change.Action != Remove {
			after, applied = append(after, change), append(applied, change)
		}
	}
	return append(after, held...), applied, replaced
}

// Overlay is Apply for staged differences, which each name their source.
func Overlay(held, differences []Hashed) []Hashed {
	if len(differences) == 0 {
		return held
	}
	after := make([]Hashed, 0, len(held)+len(differences))
	for old, difference := range Pairs(held, differences) {
		if difference.Note == nil {
			after = append(after, old)
		} else if difference.Action != Remove {
			after = append(after, difference)
		}
	}
	return after
}

// Pairs yields each entry of either list, beside the same entry of the other or a zero one.
func Pairs(a, b []Hashed) iter.Seq2[Hashed, Hashed] {
	return func(yield func(Hashed, Hashed) bool) {
		for len(a) > 0 || len(b) > 0 {
			order := len(b) - len(a) // Right if either is empty.
			if len(a) > 0 && len(b) > 0 {
				order = Compare(a[0], b[0])
			}
			var x, y Hashed
			if order <= 0 {
				x, a = a[0], a[1:]
			}
			if order >= 0 {
				y, b = b[0], b[1:]
			}
			if !yield(x, y) {
				return
			}
		}
	}
}

// Unexpired removes, in place, the entries that have expired by now.
func Unexpired(entries []Hashed, now int64) []Hashed {
	return slices.DeleteFunc(entries, func(e Hashed) bool { return e.Expires <= now })
}

// Before splits entries at a hash.
func Before(entries []Hashed, end Hash) (before, rest []Hashed) {
	n, _ := slices.BinarySearchFunc(entries, end, func(e Hashed, at Hash) int { return int(min(max(e.Hash-at, -1), 1)) })
	return entries[:n:n], entries[n:]
}

// CoveringEntries returns those of the entries that cover k.
func (p Hasher) CoveringEntries(entries []Hashed, k Key) (covering []Entry) {
	for _, at := range p.Covering(nil, k, AllDepths) {
		_, rest := Before(entries, at)
		there, _ := Before(rest, at+1)
		for _, e := range there {
			if e.Key.Covers(k) {
				covering = append(covering, e.Entry)
			}
		}
	}
	return covering
}

// VerdictOf adds up entries.
func VerdictOf(entries []Entry) (v Verdict) {
	for _, e := range entries {
		v = v.And(e.Verdict())
	}
	return v
}

// Verdicts yields each key of the entries with the verdict of that key's own entries.
func Verdicts(entries []Hashed) iter.Seq2[Key, Verdict] {
	return func(yield func(Key, Verdict) bool) {
		var v Verdict
		for i, e := range entries {
			v = v.And(e.Verdict())
			if i+1 == len(entries) || entries[i+1].Key != e.Key {
				if !yield(e.Key, v) {
					return
				}
				v = Verdict{}
			}
		}
	}
}
