package bansql

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const (
	// rowsPerSort is how many rows are put in the order of the primary key at a time.
	// They come in the order of another identity's hashes, which is no order here.
	rowsPerSort = 200_000
	// rowsPerLoad keeps a transaction short enough for a ban in another list to wait behind.
	rowsPerLoad = 5 * rowsPerStep
)

// Restore fills a list that has a new identity from the records of Save. Its methods fail
// with ErrNoList if another restore has taken over, and wire.ErrMalformed for a bad record.
type Restore struct {
	*List
	// steps counts its transactions, as the list's row does until Publish. The two differ
	// once a failover has taken one back.
	steps int64
	// imported is the revision of the last staged import.
	imported int64
	Content

	revisions        []any
	changes, entries []numbered
}

// numbered is an entry, with its revision if it is a change.
type numbered struct {
	revision int64
	ban.Hashed
}

const revisionColumnCount = 14

// Fill stores the records where nothing finds them.
func (r *Restore) Fill(ctx context.Context, settings string, records func(visit func([]byte) error) error) error {
	err := NewCatalog(r.DB).DeleteUnfinished(ctx, func(id int64) error { return (&List{DB: r.DB, Identity: id}).deleteWithLog(ctx) })
	if err == nil {
		_, err = r.DB.Exec(ctx, `INSERT INTO {lists} (id, name, live_name, settings, revision, imported, batch, batch_revision, batch_until)
			VALUES (?, ?, NULL, ?, 0, 0, 0, 0, 0)`, r.Identity, sqlx.Unfinished, settings)
	}
	if err != nil {
		return err
	}
	err = records(func(record []byte) error {
		if err := r.add(record); err != nil || len(r.changes)+len(r.entries) < rowsPerSort && len(r.revisions) < rowsPerLoad*revisionColumnCount {
			return err
		}
		return r.flush(ctx)
	})
	if err != nil {
		return err
	}
	if r.Token == "" {
		return wire.ErrMalformed
	}
	return r.flush(ctx)
}

func (r *Restore) add(record []byte) error {
	from := wire.NewReader(record)
	var n numbered
	switch from.Byte() {
	case revisionRecord:
		r.addRevision(readRevision(&from))
	case changeRecord:
		n.revision, n.Entry = from.Varint(), readSavedEntry(&from)
		r.changes = append(r.changes, n)
	case entryRecord:
		n.Entry = readSavedEntry(&from)
		r.entries = append(r.entries, n)
	default:
		from.Fail()
	}
	return from.Close()
}

func (r *Restore) addRevision(saved savedRevision) {
	// Only a copy that replays an import needs its weight, and a new copy starts after the last.
	weight := 0
	if saved.imported {
		weight, r.imported = 1, saved.Revision
	}
	request, s := saved.request, saved.summary
	r.Content.Head = saved.Head
	r.revisions = append(r.revisions, r.Identity, saved.Revision, saved.Token, request.ID, request.Digest, request.Time, request.Caller,
		weight, s.Source, s.Reason, s.Operator, s.Added, s.Changed, s.Removed)
}

func (r *Restore) flush(ctx context.Context) error {
	const head = "INSERT INTO {revisions} (list, revision, token, request, digest, made, caller, staged, source, reason, operator, added, changed, removed)"
	err := r.insert(ctx, head, revisionColumnCount, r.revisions)
	if err == nil {
		err = r.insertEntries(ctx, r.changes, true)
	}
	if err == nil {
		err = r.insertEntries(ctx, r.entries, false)
	}
	r.Changes, r.Entries = r.Changes+int64(len(r.changes)), r.Entries+int64(len(r.entries))
	r.revisions, r.changes, r.entries = r.revisions[:0], r.changes[:0], r.entries[:0]
	return err
}

func (r *Restore) insertEntries(ctx context.Context, rows []numbered, audit bool) error {
	for i := range rows {
		rows[i].Hash = r.Hasher.Hash(rows[i].Key)
	}
	slices.SortFunc(rows, func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.revision, b.revision), cmp.Compare(a.Hash, b.Hash))
	})
	head, columns := "INSERT INTO {entries} (list, "+entryColumns+")", 1+entryColumnCount
	if audit {
		head, columns = "INSERT INTO {audit} (list, revision, "+entryColumns+")", 2+entryColumnCount
	}
	var values []any
	for some := range slices.Chunk(rows, rowsPerLoad) {
		values = values[:0]
		for _, row := range some {
			values = append(values, r.Identity)
			if audit {
				values = append(values, row.revision)
			}
			values = appendEntry(values, row.Hashed)
		}
		if err := r.insert(ctx, head, columns, values); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restore) insert(ctx context.Context, head string, columns int, values []any) error {
	if len(values) == 0 {
		return nil
	}
	return r.step(ctx, func(tx *sqlx.Tx) error { return tx.Insert(ctx, head, columns, values) })
}

// step runs do in a transaction, if the list is still this restore's and has all its steps.
func (r *Restore) step(ctx context.Context, do func(*sqlx.Tx) error) error {
	r.steps++
	return NewCatalog(r.DB).RestoreStep(ctx, r.Identity, "revision", r.steps-1, r.steps, ErrNoList, do)
}

// Publish gives the list its name in one transaction. If it is live, that drops the list
// which had the name. Otherwise it is itself a dropped list, of which only the log is left.
func (r *Restore) Publish(ctx context.Context, name string, live bool) error {
	return r.step(ctx, func(tx *sqlx.Tx) error {
		var liveName *string
		if live {
			liveName = &name
			if err := NewCatalog(r.DB).FreeName(ctx, tx, name); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, "UPDATE {lists} SET name = ?, live_name = ?, revision = ?, imported = ? WHERE id = ?", name, liveName, r.Revision, r.imported, r.Identity)
		return err
	})
}

func (l *List) deleteWithLog(ctx context.Context) error {
	if err := l.deleteRows(ctx); err != nil {
		return err
	}
	if err := l.deleteAll(ctx, nil, "{audit} WHERE list = ?", l.Identity); err != nil {
		return err
	}
	for {
		first, err := sqlx.Column[int64](ctx, l.DB, "SELECT revision FROM {revisions} WHERE list = ? ORDER BY revision LIMIT 1", l.Identity)
		if err != nil || len(first) == 0 {
			return err
		}
		if _, err := l.DB.Exec(ctx, "DELETE FROM {revisions} WHERE list = ? AND revision < ?", l.Identity, first[0]+rowsPerLoad); err != nil {
			return err
		}
	}
}
