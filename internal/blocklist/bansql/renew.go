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
//     the import, the commit takes back any row that would keep what it has replaced.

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

// renewInPlace is part of the commit. It does nothing for the term zero.
func (i *Import) renewInPlace(ctx context.Context, tx *sqlx.Tx, revision, term int64, kept []version) error {
	if term == 0 {
		return nil
	}
	r := i.terms.renewal()
	err := tx.Insert(ctx, insertRenewals, 6, []any{i.Identity, term, revision, r.operator, r.created, r.expires})
	if err != nil || len(kept) == 0 {
		return err
	}
	var outdated []version
	query := "SELECT revision, " + entryColumns + " FROM {changes} WHERE list = ? AND revision > ?"
	err = i.eachEntry(ctx, tx, query, []any{i.Identity, i.Began.Revision}, func(_ int64, change ban.Hashed) error {
		if at, found := slices.BinarySearchFunc(kept, change, func(v version, e ban.Hashed) int { return ban.Compare(v.Hashed, e) }); found {
			outdated = append(outdated, kept[at])
		}
		return nil
	})
	if err != nil {
		return err
	}
	return i.deleteRows(ctx, tx, outdated)
}
