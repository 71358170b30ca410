package bansql

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// ErrDiverged means that the database lacks a revision that was published from it.
var ErrDiverged = fault.Damagedf("Redis has changes to this list that the SQL database lacks, so that was restored or is a copy; " +
	"name the right database, or run block sync to make Redis match this one")

// Head returns the list's last revision.
func (l *List) Head(ctx context.Context) (ban.Head, error) { return l.HeadBefore(ctx, 0) }

// HeadBefore returns the revision so many before the last, but none before the
// last staged import.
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
		err = l.changesOf(ctx, plain, "", func(_ int64, change ban.Hashed) { b.Changes = append(b.Changes, change) })
	}
	return b, err
}

// changesOf visits the audit rows of some revisions: all, or those that may cover a key.
func (l *List) changesOf(ctx context.Context, revisions []int64, key ban.Key, visit func(revision int64, change ban.Hashed)) error {
	if len(revisions) == 0 {
		return nil
	}
	condition, args := l.ofKey(key)
	for _, revision := range revisions {
		args = append(args, revision)
	}
	var r row
	query := "SELECT revision, " + entryColumns + " FROM {audit} WHERE " + condition + " AND revision IN (" + sqlx.Marks(len(revisions)) + ")"
	return l.DB.Query(ctx, query, args, func(scan scanner) error {
		if err := r.scan(scan); err != nil {
			return err
		}
		change, err := r.entry(l.Hasher)
		if err == nil {
			visit(r.number, change)
		}
		return err
	})
}

// ofKey picks the audit rows that may cover a key, or all if that is empty.
func (l *List) ofKey(key ban.Key) (condition string, args []any) {
	switch {
	case key == "":
		return "list = ?", []any{l.Identity}
	case key.Kind() == ban.IP:
		condition, args = among(l.Hasher.Covering(nil, key, ban.AllDepths))
		return condition + " AND list = ?", append(args, l.Identity)
	}
	return "list = ? AND place = ? AND kind = ? AND value = ?", []any{l.Identity, int64(l.Hasher.Hash(key)), string(key.Kind()), []byte(key.Value())}
}

// History visits the revisions up to one, newest first. With a key, it gives
// only the changes that cover that, those of staged imports included.
func (l *List) History(ctx context.Context, upTo int64, key ban.Key, visit func(ban.Revision) error) error {
	s, err := l.state(ctx, l.DB)
	if err == nil && key != "" && s.batchRevision > 0 {
		err = l.settleCovering(ctx, key)
	}
	for err == nil && upTo > 0 {
		var revisions []ban.Revision
		revisions, err = l.revisionsBack(ctx, upTo, key)
		if len(revisions) == 0 {
			break
		}
		if err == nil {
			err = l.visitItemised(ctx, revisions, key, visit)
		}
		upTo = revisions[len(revisions)-1].Number - 1
	}
	return err
}

// settleCovering brings into the audit log what a published import did to a key.
func (l *List) settleCovering(ctx context.Context, key ban.Key) error {
	condition, args := among(l.Hasher.Covering(nil, key, ban.AllDepths))
	return l.locked(ctx, func(tx *sqlx.Tx, s state) error {
		if s.batchRevision == 0 {
			return nil
		}
		return l.fold(ctx, tx, s, condition, args...)
	})
}

func (l *List) visitItemised(ctx context.Context, revisions []ban.Revision, key ban.Key, visit func(ban.Revision) error) error {
	var itemised []int64
	for _, r := range revisions {
		if key != "" || r.Import == nil {
			itemised = append(itemised, r.Number)
		}
	}
	changes := map[int64][]ban.Hashed{}
	err := l.changesOf(ctx, itemised, key, func(number int64, change ban.Hashed) {
		if key == "" || change.Key.Covers(key) {
			changes[number] = append(changes[number], change)
		}
	})
	for _, r := range revisions {
		r.Changes = changes[r.Number]
		slices.SortFunc(r.Changes, ban.Compare)
		if err == nil && (key == "" || len(r.Changes) > 0) {
			err = visit(r)
		}
	}
	return err
}

func (l *List) revisionsBack(ctx context.Context, upTo int64, key ban.Key) (revisions []ban.Revision, err error) {
	query := "SELECT revision, made, caller, staged, source, reason, operator, added, changed, removed FROM {revisions} WHERE list = ? AND revision > 0 AND revision <= ?"
	args := []any{l.Identity, upTo}
	if key != "" {
		condition, more := l.ofKey(key)
		query, args = query+" AND revision IN (SELECT revision FROM {audit} WHERE "+condition+")", append(args, more...)
	}
	err = l.DB.Query(ctx, query+" ORDER BY revision DESC LIMIT 100", args, func(scan scanner) error {
		var r ban.Revision
		var i ban.Import
		var staged int64
		err := scan(&r.Number, &r.Time, &r.Caller, &staged, &i.Source, &i.Reason, &i.Operator, &i.Added, &i.Changed, &i.Removed)
		if staged > 0 {
			r.Import = &i
		}
		revisions = append(revisions, r)
		return err
	})
	return revisions, err
}
