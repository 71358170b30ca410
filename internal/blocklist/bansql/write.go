package bansql

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Every change to what a list holds runs in a transaction that has locked the list's row.
// That lock guards these invariants:
//
//  1. Revisions have no gaps, and commit in the order of their numbers. Each has a random token.
//  2. A single change, its audit rows and its revision are one transaction. A request has at
//     most one revision.
//  3. A batch's rows count from the transaction that gives it a revision, and not before.
//     Only the holder of the import's lease may do that.
//  4. Of an entry's rows that count, the latest batch's decides, and else the single change's.
//     So a single change retires the others, and a row is never retired without the older ones.

// state is a list's row.
type state struct {
	// imported is the revision of the last batch.
	revision, imported int64
	// batch is the import under way, if any. It holds its lease until batchUntil.
	batch, batchUntil int64
}

// locked runs do in a transaction that holds the list's row.
func (l *List) locked(ctx context.Context, do func(*sqlx.Tx, state) error) error {
	return l.DB.Write(ctx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE {lists} SET revision = revision WHERE id = ?", l.Identity); err != nil {
			return err
		}
		s, err := l.state(ctx, tx)
		if err != nil {
			return err
		}
		return do(tx, s)
	})
}

func (l *List) state(ctx context.Context, db sqlx.Runner) (s state, err error) {
	gone := ErrNoList
	err = db.Query(ctx, "SELECT revision, imported, batch, batch_until"+ofLiveList, []any{l.Identity}, func(scan scanner) error {
		gone = nil
		return scan(&s.revision, &s.imported, &s.batch, &s.batchUntil)
	})
	if err != nil {
		return s, err
	}
	return s, gone
}

// revisionOf returns the revision that a request has had, or zero.
func (l *List) revisionOf(ctx context.Context, tx *sqlx.Tx, r ban.Request) (revision int64, err error) {
	err = tx.Query(ctx, "SELECT revision, digest FROM {revisions} WHERE list = ? AND request = ?", []any{l.Identity, r.ID}, func(scan scanner) error {
		var digest string
		if err := scan(&revision, &digest); err != nil || digest == r.Digest {
			return err
		}
		return ban.ErrReusedID
	})
	return revision, err
}

// Apply makes changes and audits them, in one transaction.
func (l *List) Apply(ctx context.Context, w ban.Write) (receipt ban.Receipt, err error) {
	err = l.locked(ctx, func(tx *sqlx.Tx, s state) error {
		receipt, err = l.apply(ctx, tx, s, w)
		return err
	})
	return receipt, err
}

func (l *List) apply(ctx context.Context, tx *sqlx.Tx, s state, w ban.Write) (receipt ban.Receipt, err error) {
	first := w.Changes[0].Key
	hashes := append(l.Hasher.Covering(nil, first, ban.AllDepths), ban.HashesOf(w.Changes[1:])...)
	before, err := l.read(ctx, tx, new(notes), among(hashes))
	if err != nil {
		return receipt, err
	}
	held := before.unexpired(w.Time)
	receipt.Revision, err = l.revisionOf(ctx, tx, w.Request)
	if err != nil || receipt.Revision > 0 {
		receipt.Repeated, receipt.Covering = true, l.Hasher.CoveringEntries(held, first)
		return receipt, err
	}
	after, applied, replaced := ban.Apply(held, w.Changes)
	if err := w.Admit(replaced); err != nil {
		return receipt, err
	}
	receipt.Replaced, receipt.Covering = replaced, l.Hasher.CoveringEntries(after, first)
	if len(applied) == 0 {
		return receipt, nil
	}
	receipt.Revision = s.revision + 1
	untouched := func(v version) bool {
		_, found := slices.BinarySearchFunc(applied, v.Hashed, ban.Compare)
		return !found
	}
	if err := l.retire(ctx, tx, slices.DeleteFunc(append(before.entries, before.spent...), untouched)); err != nil {
		return receipt, err
	}
	if err := l.store(ctx, tx, receipt.Revision, applied); err != nil {
		return receipt, err
	}
	return receipt, addRevision(ctx, tx, l.Identity, newRevision(receipt.Revision, w.Request, 0, ban.Import{Changed: len(applied)}))
}

const (
	insertSingles = "INSERT INTO {singles} (list, " + entryColumns + ")"
	insertChanges = "INSERT INTO {changes} (list, revision, " + entryColumns + ")"
)

func (l *List) store(ctx context.Context, tx *sqlx.Tx, revision int64, changes []ban.Hashed) error {
	var entries, audit []any
	for _, e := range changes {
		audit = appendEntry(append(audit, l.Identity, revision), e)
		if e.Action != ban.Remove {
			entries = appendEntry(append(entries, l.Identity), e)
		}
	}
	if err := tx.Insert(ctx, insertSingles, 1+entryColumnCount, entries); err != nil {
		return err
	}
	return tx.Insert(ctx, insertChanges, 2+entryColumnCount, audit)
}
