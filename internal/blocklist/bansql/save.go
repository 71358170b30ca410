package bansql

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Log is a list's audit log, which outlives the list.
type Log struct {
	Record
	Name string
	// Head is its last revision.
	ban.Head
}

// Logs returns those of the lists that exist, or else of those that were dropped, by name.
func (c Catalog) Logs(ctx context.Context, dropped bool) (logs []Log, err error) {
	if found, err := c.DB.HasTables(ctx); !found {
		return nil, err
	}
	condition := "l.live_name IS NOT NULL"
	if dropped {
		condition = "l.live_name IS NULL AND l.name NOT IN ('" + sqlx.Unfinished + "', '" + sqlx.Abandoned + "')"
	}
	query := "SELECT l.id, l.settings, l.name, l.revision, r.token FROM {lists} l JOIN {revisions} r ON r.list = l.id AND r.revision = l.revision WHERE " + condition + " ORDER BY l.name, l.id"
	err = c.DB.Query(ctx, query, nil, func(scan scanner) error {
		var l Log
		err := scan(&l.Identity, &l.Settings, &l.Name, &l.Revision, &l.Token)
		logs = append(logs, l)
		return err
	})
	return logs, err
}

// Reaching returns the lists that have or had a name, and whose logs have a revision.
func (c Catalog) Reaching(ctx context.Context, name string, h ban.Head) (identities []int64, err error) {
	return sqlx.Column[int64](ctx, c.DB, "SELECT l.id FROM {lists} l JOIN {revisions} r ON r.list = l.id AND r.revision = ? WHERE l.name = ? AND r.token = ?", h.Revision, name, h.Token)
}

// Content is how much of a list was saved or restored.
type Content struct {
	ban.Head
	// Changes counts those in the audit log.
	Entries, Changes int64
}

// Save gives the audit log as records and then, unless it is that of a dropped list, the
// entries, all as they were at one instant. write must keep no record.
func (l *List) Save(ctx context.Context, dropped bool, write func(record []byte) error) (Content, error) {
	s := saving{List: l, write: write}
	err := l.DB.Snapshot(ctx, func(tx *sqlx.Tx) error {
		s.tx = tx
		if dropped {
			return s.saveLog(ctx, state{})
		}
		now, err := l.state(ctx, tx)
		if err == nil {
			err = s.saveLog(ctx, now)
		}
		if err != nil {
			return err
		}
		return s.saveEntries(ctx, now)
	})
	return s.Content, err
}

type saving struct {
	*List
	tx     *sqlx.Tx
	write  func([]byte) error
	record []byte
	Content
}

// published is the differences of an import that count, and have yet to be settled.
const published = " FROM {staged} WHERE list = ? AND batch = ?"

func (s *saving) saveLog(ctx context.Context, now state) error {
	query := "SELECT revision, token, request, digest, made, caller, staged, source, reason, operator, added, changed, removed FROM {revisions} WHERE list = ? ORDER BY revision"
	err := s.tx.Query(ctx, query, []any{s.Identity}, func(scan scanner) error {
		var r savedRevision
		var weight int64
		request, summary := &r.request, &r.summary
		err := scan(&r.Revision, &r.Token, &request.ID, &request.Digest, &request.Time, &request.Caller, &weight,
			&summary.Source, &summary.Reason, &summary.Operator, &summary.Added, &summary.Changed, &summary.Removed)
		if err != nil {
			return err
		}
		r.imported, s.Content.Head = weight > 0, r.Head
		s.record = r.appendRecord(s.record[:0])
		return s.write(s.record)
	})
	if err == nil {
		err = s.saveRows(ctx, changeRecord, 0, "revision", " FROM {audit} WHERE list = ?", s.Identity)
	}
	if err != nil || now.batchRevision == 0 {
		return err
	}
	return s.saveRows(ctx, changeRecord, now.batchRevision, "0", published, s.Identity, now.batch)
}

func (s *saving) saveEntries(ctx context.Context, now state) error {
	const settled = " FROM {entries} WHERE list = ?"
	if now.batchRevision == 0 {
		return s.saveRows(ctx, entryRecord, 0, "0", settled, s.Identity)
	}
	// As a join, this is quadratic wherever the statistics are older than the import.
	const unchanged = ` AND (SELECT 1 FROM {staged} s WHERE s.list = {entries}.list AND s.batch = ? AND s.place = {entries}.place
		AND s.kind = {entries}.kind AND s.value = {entries}.value AND s.source = {entries}.source) IS NULL`
	if err := s.saveRows(ctx, entryRecord, 0, "0", settled+unchanged, s.Identity, now.batch); err != nil {
		return err
	}
	return s.saveRows(ctx, entryRecord, 0, "0", published+" AND action <> 'remove'", s.Identity, now.batch)
}

// saveRows writes a record for each of some rows of entries. A change belongs to the given
// revision or, for zero, to the one that the expression number selects.
func (s *saving) saveRows(ctx context.Context, kind byte, revision int64, number, rows string, args ...any) error {
	var r row
	return s.tx.Query(ctx, "SELECT "+number+", "+entryColumns+rows, args, func(scan scanner) error {
		if err := r.scan(scan); err != nil {
			return err
		}
		e, err := r.entry(s.Hasher)
		if err != nil {
			return err
		}
		s.record = append(s.record[:0], kind)
		if kind == changeRecord {
			s.record = binary.AppendVarint(s.record, cmp.Or(revision, r.number))
			s.Changes++
		} else {
			s.Entries++
		}
		s.record = appendSavedEntry(s.record, e.Entry)
		return s.write(s.record)
	})
}
