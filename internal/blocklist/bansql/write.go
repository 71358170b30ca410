package bansql

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Every change to a list's entries runs in a transaction that has locked the list's row.
// That lock guards these invariants:
//
//  1. Revisions have no gaps, and commit in the order of their numbers. Each has a random token.
//  2. A single change, its audit rows and its revision are one transaction. A request has at
//     most one revision.
//  3. Staged rows count from the transaction that gives their batch a revision, and not
//     before. Only the holder of the import's lease may do that.
//  4. A change first folds in the published rows at its hashes, so that no older import
//     can overwrite it.

// state is a list's row.
type state struct {
	revision int64
	// batch is the import under way, if any. It holds its lease until batchUntil,
	// and has a batchRevision once it is published.
	batch, batchRevision, batchUntil int64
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
	err = db.Query(ctx, "SELECT revision, batch, batch_revision, batch_until FROM {lists} WHERE id = ? AND live_name IS NOT NULL", []any{l.Identity},
		func(scan scanner) error {
			gone = nil
			return scan(&s.revision, &s.batch, &s.batchRevision, &s.batchUntil)
		})
	if err != nil {
		return s, err
	}
	return s, gone
}

// addRevision records a revision. staged is the weight of a staged import, and else zero.
func addRevision(ctx context.Context, tx *sqlx.Tx, list, revision int64, r ban.Request, staged int64, i ban.Import) error {
	_, err := tx.Exec(ctx, `INSERT INTO {revisions} (list, revision, token, request, digest, made, caller, staged, source, reason, operator, added, changed, removed)
		VALUES (`+sqlx.Marks(14)+`)`,
		list, revision, redisx.NewToken(), r.ID, r.Digest, r.Time, r.Caller, staged, i.Source, i.Reason, i.Operator, i.Added, i.Changed, i.Removed)
	if err == nil {
		_, err = tx.Exec(ctx, "UPDATE {lists} SET revision = ? WHERE id = ?", revision, list)
	}
	return err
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
	condition, args := among(slices.Compact(hashes))
	// A published import comes before this write, so its rows here go in first.
	if s.batchRevision > 0 {
		if err := l.fold(ctx, tx, s, condition, args...); err != nil {
			return receipt, err
		}
	}
	before, err := l.read(ctx, tx, condition, args...)
	if err != nil {
		return receipt, err
	}
	held := ban.Unexpired(before.entries, w.Time)
	receipt.Revision, err = l.revisionOf(ctx, tx, w.Request)
	if err != nil || receipt.Revision > 0 {
		receipt.Repeated, receipt.Covering = true, l.Hasher.CoveringEntries(held, first)
		return receipt, err
	}
	after, applied, replaced := ban.Apply(held, w.Changes)
	receipt.Replaced, receipt.Covering = replaced, l.Hasher.CoveringEntries(after, first)
	if len(applied) == 0 {
		return receipt, nil
	}
	receipt.Revision = s.revision + 1
	if err := l.store(ctx, tx, receipt.Revision, applied); err != nil {
		return receipt, err
	}
	return receipt, addRevision(ctx, tx, l.Identity, receipt.Revision, w.Request, 0, ban.Import{Changed: len(applied)})
}

func (l *List) store(ctx context.Context, tx *sqlx.Tx, revision int64, changes []ban.Hashed) error {
	var entries, audit []any
	for _, e := range changes {
		_, err := tx.Exec(ctx, "DELETE FROM {entries} WHERE list = ? AND place = ? AND kind = ? AND value = ? AND source = ?", appendEntry([]any{l.Identity}, e)[:5]...)
		if err != nil {
			return err
		}
		audit = appendEntry(append(audit, l.Identity, revision), e)
		if e.Action != ban.Remove {
			entries = appendEntry(append(entries, l.Identity), e)
		}
	}
	if err := tx.Insert(ctx, "INSERT INTO {entries} (list, "+entryColumns+")", 1+entryColumnCount, entries); err != nil {
		return err
	}
	return tx.Insert(ctx, "INSERT INTO {audit} (list, revision, "+entryColumns+")", 2+entryColumnCount, audit)
}
