package bansql

import (
	"context"
	"slices"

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
		condition = "l.live_name IS NULL AND l.name NOT IN ('" + sqlx.Unfinished + "', '" + sqlx.Abandoned + "', '" + arriving + "')"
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
		if err := s.saveLog(ctx); err != nil {
			return err
		}
		if dropped {
			return s.saveRetired(ctx, "{imported}")
		}
		return l.walk(ctx, tx, 0, 0, s.saveEntries)
	})
	return s.Content, err
}

type saving struct {
	*List
	tx     *sqlx.Tx
	write  func([]byte) error
	record []byte
	Content
	// unfinished is the batches that do not count.
	unfinished []int64
}

// begin returns the start of a record, for put.
func (s *saving) begin(kind byte, numbers ...int64) []byte {
	return appendNumbers(append(s.record[:0], kind), numbers...)
}

func (s *saving) put(record []byte) error {
	s.record = record
	return s.write(record)
}

func (s *saving) saveLog(ctx context.Context) error {
	id := []any{s.Identity}
	for _, table := range []struct {
		query string
		save  func(scanner) error
	}{
		{"SELECT " + revisionColumns + " FROM {revisions} WHERE list = ? ORDER BY revision", s.saveRevision},
		{"SELECT batch, revision FROM {batches} WHERE list = ?", s.saveBatch},
		{"SELECT " + noteColumns + " FROM {notes} WHERE list = ?", s.saveNote},
		{"SELECT term, revision, operator, created, expires FROM {renewals} WHERE list = ?", s.saveRenewal},
	} {
		if err := s.tx.Query(ctx, table.query, id, table.save); err != nil {
			return err
		}
	}
	err := s.eachEntry(ctx, s.tx, "SELECT revision, "+entryColumns+" FROM {changes} WHERE list = ?", id, func(revision int64, e ban.Hashed) error {
		s.Changes++
		return s.put(appendSavedNote(appendSavedKey(s.begin(changeRecord, revision), e.Key), e.Note))
	})
	if err != nil {
		return err
	}
	return s.saveRetired(ctx, "{retired}")
}

func (s *saving) saveRevision(scan scanner) error {
	r, err := scanRevision(scan)
	if err != nil {
		return err
	}
	s.Content.Head = r.Head
	return s.put(r.appendRecord(s.record[:0]))
}

func (s *saving) saveBatch(scan scanner) error {
	var batch, revision int64
	if err := scan(&batch, &revision); err != nil || revision <= 0 {
		s.unfinished = append(s.unfinished, batch)
		return err
	}
	return s.put(s.begin(batchRecord, batch, revision))
}

func (s *saving) saveNote(scan scanner) error {
	var id int64
	var n storedNote
	if err := scan(n.fields(&id)...); err != nil || slices.Contains(s.unfinished, batchOf(id)) {
		return err
	}
	return s.put(appendSavedNote(s.begin(noteRecord, id, n.term, flag(n.dated), flag(n.kept)), &n.Note))
}

func (s *saving) saveRenewal(scan scanner) error {
	var term, revision int64
	var r renewal
	if err := scan(&term, &revision, &r.operator, &r.created, &r.expires); err != nil {
		return err
	}
	return s.put(appendTexts(s.begin(renewalRecord, term, revision, r.created, r.expires), r.operator))
}

// saveRetired gives all of a table's rows that count as mere audit records.
func (s *saving) saveRetired(ctx context.Context, table string) error {
	return s.eachBatchRow(ctx, s.tx, "SELECT "+batchColumns+" FROM "+table+" WHERE list = ?", []any{s.Identity}, func(r batchRow) error {
		if slices.Contains(s.unfinished, batchOf(r.note)) {
			return nil
		}
		return s.saveRow(retiredRecord, r.note, r.Key)
	})
}

func (s *saving) saveRow(kind byte, note int64, key ban.Key) error {
	s.Changes++
	return s.put(appendSavedKey(s.begin(kind, note), key))
}

// saveEntries gives a list as it would be once its spent rows are retired.
func (s *saving) saveEntries(rows snapshot) (err error) {
	for _, v := range rows.spent {
		if err == nil && v.from != nil {
			err = s.saveRow(retiredRecord, v.from.id, v.Key)
		}
	}
	for _, v := range rows.entries {
		s.Entries++
		switch {
		case err != nil:
		case v.from != nil:
			err = s.saveRow(importedRecord, v.from.id, v.Key)
		default:
			err = s.put(appendSavedNote(appendSavedKey(s.begin(entryRecord), v.Key), v.Note))
		}
	}
	return err
}
