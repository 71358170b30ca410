package bansql

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// A refresh gives most of a source's entries a new expiry and nothing else. It does that
// with one row, which renews their term. Invariants, under the import's lease:
//
//  1. A term is renewed only after a scan has met all of its entries, unexpired.
//  2. Each of them is to be renewed, or gets a row in the same batch. That row changes or
//     removes it, or else keeps it as it is, in no term.
//  3. A single change retires its entry's rows, so the entry leaves its term. If it comes during
//     the import, the commit takes back any row that would keep what it has replaced, and adds
//     one for an entry that was to be renewed.

// terms works out which term an import can renew.
type terms struct {
	// note is the import's own.
	note ban.Note
	byID map[int64]*term
	// visited is the entries of the scan's present step, and compared how many differences came before it.
	visited   []version
	compared  int
	scanEnded int64
}

// term is what an import would have to do to renew one.
type term struct {
	id, expires int64
	// renewable has the indexes of the differences that need no row then.
	renewable []int32
	// lacking is the entries that it leaves as they are, unless those are too many.
	lacking []ban.Hashed
	tooMany bool
}

// noteOf returns how an entry's note is stored. It joins the term if it has the import's expiry.
func (t *terms) noteOf(n *ban.Note, term int64) storedNote {
	own := &t.note
	if n.Expires == ban.Never || n.Expires != own.Expires || n.Source != own.Source || n.Operator != own.Operator {
		return storedNote{Note: *n}
	}
	return storedNote{Note: *n, term: term, dated: n.Created != own.Created}
}

func (t *terms) renewal() renewal { return renewal{t.note.Operator, t.note.Created, t.note.Expires} }

// compare pairs the visited entries with their differences, in an import of so many entries.
func (t *terms) compare(differences []ban.Hashed, entries int) {
	next := t.compared
	for _, old := range t.visited {
		if old.from == nil || old.from.term == 0 || old.Source != t.note.Source || t.note.Expires == ban.Never {
			continue
		}
		for next < len(differences) && ban.Compare(differences[next], old.Hashed) < 0 {
			next++
		}
		term := t.of(old)
		switch differs := next < len(differences) && ban.Compare(differences[next], old.Hashed) == 0; {
		case differs && *differences[next].Note == old.from.renewed(t.renewal()):
			term.renewable = append(term.renewable, int32(next))
		case differs:
		case len(term.lacking) < entries:
			term.lacking = append(term.lacking, old.Hashed)
		default:
			term.tooMany = true
		}
	}
	t.visited, t.compared = nil, len(differences)
}

func (t *terms) of(v version) *term {
	if t.byID == nil {
		t.byID = map[int64]*term{}
	}
	if t.byID[v.from.term] == nil {
		t.byID[v.from.term] = &term{id: v.from.term, expires: v.Expires}
	}
	return t.byID[v.from.term]
}

// choose returns the term whose renewal saves the most rows, or the zero term. The renewed
// entries of any other get rows, and so join that one.
func (t *terms) choose() (best term) {
	saving := func(t *term) int { return len(t.renewable) - len(t.lacking) }
	for _, candidate := range t.byID {
		if !candidate.tooMany && candidate.expires > t.scanEnded && saving(candidate) > saving(&best) {
			best = *candidate
		}
	}
	return best
}

// renewInPlace is part of the commit. It does nothing for the zero term. nextNote is the batch's first unused id.
func (i *Import) renewInPlace(ctx context.Context, tx *sqlx.Tx, revision int64, t term, differences []ban.Hashed, kept []version, nextNote int64) error {
	if t.id == 0 {
		return nil
	}
	r := i.terms.renewal()
	if err := tx.Insert(ctx, insertRenewals, 6, []any{i.Identity, t.id, revision, r.operator, r.created, r.expires}); err != nil {
		return err
	}
	changed, err := i.changedMeanwhile(ctx, tx)
	if err != nil {
		return err
	}
	var outdated []version
	late := i.newBatchWriter(nextNote, func(_ context.Context, do func(*sqlx.Tx) error) error { return do(tx) })
	for _, e := range changed {
		if at, found := slices.BinarySearchFunc(kept, e, func(v version, e ban.Hashed) int { return ban.Compare(v.Hashed, e) }); found {
			outdated = append(outdated, kept[at])
		}
		if at, found := slices.BinarySearchFunc(t.renewable, e, func(n int32, e ban.Hashed) int { return ban.Compare(differences[n], e) }); found {
			renewed := differences[t.renewable[at]]
			late.add(renewed, i.terms.noteOf(renewed.Note, t.id))
		}
	}
	if err := late.flush(ctx); err != nil {
		return err
	}
	return i.deleteRows(ctx, tx, outdated)
}

// changedMeanwhile returns one single change of each entry that has had any since the import began.
func (i *Import) changedMeanwhile(ctx context.Context, tx *sqlx.Tx) (changed []ban.Hashed, err error) {
	query := "SELECT revision, " + entryColumns + " FROM {changes} WHERE list = ? AND revision > ?"
	err = i.eachEntry(ctx, tx, query, []any{i.Identity, i.Began.Revision}, func(_ int64, change ban.Hashed) error {
		changed = append(changed, change)
		return nil
	})
	slices.SortFunc(changed, ban.Compare)
	return slices.CompactFunc(changed, func(a, b ban.Hashed) bool { return ban.Compare(a, b) == 0 }), err
}
