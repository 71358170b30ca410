package bansql

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// storedRevision is a revision without its changes.
type storedRevision struct {
	ban.Head
	request ban.Request
	// weight is what a batch may add to a copy. Any other revision has none, and only summary.Changed.
	weight  int64
	summary ban.Import
}

func newRevision(number int64, r ban.Request, weight int64, summary ban.Import) storedRevision {
	return storedRevision{ban.Head{Revision: number, Token: redisx.NewToken()}, r, weight, summary}
}

const (
	revisionColumns     = "revision, token, request, digest, made, caller, staged, source, reason, operator, added, changed, removed, renewed"
	revisionColumnCount = 14
	insertRevisions     = "INSERT INTO {revisions} (list, " + revisionColumns + ")"
)

func (r storedRevision) appendValues(values []any) []any {
	q, s := r.request, r.summary
	return append(values, r.Revision, r.Token, q.ID, q.Digest, q.Time, q.Caller, r.weight,
		s.Source, s.Reason, s.Operator, int64(s.Added), int64(s.Changed), int64(s.Removed), int64(s.Renewed))
}

func scanRevision(scan scanner) (r storedRevision, err error) {
	q, s := &r.request, &r.summary
	err = scan(&r.Revision, &r.Token, &q.ID, &q.Digest, &q.Time, &q.Caller, &r.weight,
		&s.Source, &s.Reason, &s.Operator, &s.Added, &s.Changed, &s.Removed, &s.Renewed)
	return r, err
}

// addRevision makes a revision a list's last.
func addRevision(ctx context.Context, tx *sqlx.Tx, list int64, r storedRevision) error {
	err := tx.Insert(ctx, insertRevisions, 1+revisionColumnCount, r.appendValues([]any{list}))
	if err == nil {
		_, err = tx.Exec(ctx, "UPDATE {lists} SET revision = ? WHERE id = ?", r.Revision, list)
	}
	return err
}

// ErrDiverged means that the database lacks a revision that was published from it.
var ErrDiverged = fault.Damagedf("Redis has changes to this list that the SQL database lacks, so that was restored or is a copy; " +
	"name the right database, or run block sync to make Redis match this one")

// Head returns the list's last revision.
func (l *List) Head(ctx context.Context) (ban.Head, error) { return l.HeadBefore(ctx, 0) }

// HeadBefore returns the revision so many before the last, but none before the
// last batch.
func (l *List) HeadBefore(ctx context.Context, back int64) (h ban.Head, err error) {
	err = l.DB.Query(ctx, `SELECT revision, token FROM {revisions} WHERE list = ? AND revision = (
		SELECT CASE WHEN revision - ? > imported THEN revision - ? ELSE imported END FROM {lists} WHERE id = ? AND live_name IS NOT NULL)`,
		[]any{l.Identity, back, back, l.Identity}, func(scan scanner) error { return scan(&h.Revision, &h.Token) })
	if err == nil && h.Token == "" {
		err = ErrNoList
	}
	return h, err
}

// Since returns the next revisions after a head, as many as suit one step.
func (l *List) Since(ctx context.Context, after ban.Head) (b ban.Backlog, err error) {
	const most = ban.MaxChanges
	var plain []int64
	var seen, changes int64
	err = l.DB.Query(ctx, "SELECT revision, token, staged, changed FROM {revisions} WHERE list = ? AND revision >= ? ORDER BY revision LIMIT ?",
		[]any{l.Identity, after.Revision, most + 1}, func(scan scanner) error {
			var h ban.Head
			var staged, changed int64
			switch err := scan(&h.Revision, &h.Token, &staged, &changed); {
			case err != nil:
				return err
			case seen == 0 && h != after:
				return ErrDiverged
			case changes >= most, b.Imported > 0:
				b.More = true
				return nil
			case seen > 0 && staged > 0:
				b.Imported, b.Weight = h.Revision, staged
			case seen > 0:
				plain, changes = append(plain, h.Revision), changes+changed
			}
			b.Head, seen = h, seen+1
			return nil
		})
	if err == nil && seen == 0 {
		_, err = l.Head(ctx)
		if err == nil {
			err = ErrDiverged
		}
	}
	b.More = b.More || seen > most
	if err == nil {
		err = l.changesOf(ctx, plain, filter{}, func(_ int64, change ban.Hashed) { b.Changes = append(b.Changes, change) })
	}
	return b, err
}

// changesOf visits the single changes of some revisions: all, or those that a filter picks.
func (l *List) changesOf(ctx context.Context, revisions []int64, f filter, visit func(revision int64, change ban.Hashed)) error {
	if len(revisions) == 0 {
		return nil
	}
	from, args := l.where("{changes}", oneOf(f, "revision", revisions))
	return l.eachEntry(ctx, l.DB, "SELECT revision, "+entryColumns+" FROM "+from, args, func(revision int64, change ban.Hashed) error {
		visit(revision, change)
		return nil
	})
}
