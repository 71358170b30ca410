package bansql

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// ErrNoList means that the database lacks the list, or that it has been dropped.
var ErrNoList = errors.New("no such list in SQL")

// List is one identity of a list. Any of its methods may return ErrNoList.
type List struct {
	DB       *sqlx.DB
	Identity int64
	Hasher   ban.Hasher
	// Now returns Unix milliseconds.
	Now func() int64
}

// entryColumns are in every table of entries.
const entryColumns, entryColumnCount = "place, kind, value, source, action, reason, operator, created, expires", 9

func appendEntry(values []any, e ban.Hashed) []any {
	return append(values, int64(e.Hash), string(e.Key.Kind()), []byte(e.Key.Value()), e.Source, string(e.Action), e.Reason, e.Operator, e.Created, e.Expires)
}

// row reads a number and then entryColumns.
type row struct {
	number              int64
	hash                int64
	kind, value, action string
	note                ban.Note
	// shared is the last row's note, which most rows repeat.
	shared *ban.Note
}

func (r *row) scan(scan scanner) error {
	return scan(&r.number, &r.hash, &r.kind, &r.value, &r.note.Source, &r.action, &r.note.Reason, &r.note.Operator, &r.note.Created, &r.note.Expires)
}

func (r *row) entry(hasher ban.Hasher) (ban.Hashed, error) {
	r.note.Action = ban.Action(r.action)
	if r.shared == nil || *r.shared != r.note {
		r.shared = new(r.note)
	}
	key, err := ban.ParseKey(ban.Kind(r.kind), r.value)
	if err != nil || hasher.Hash(key) != ban.Hash(r.hash) || r.action != "ban" && r.action != "allow" && r.action != "remove" {
		return ban.Hashed{}, fault.Damagedf("SQL has a row for %.40q %.80q at place %d that Redoubt did not write; delete it, and use block add", r.kind, r.value, r.hash)
	}
	return ban.Hashed{Hash: ban.Hash(r.hash), Entry: ban.Entry{Key: key, Note: r.shared}}, nil
}

// snapshot is entries as one statement saw them, the expired too.
type snapshot struct {
	entries []ban.Hashed
	// imported is the revision of the last staged import.
	imported int64
}

// read returns the entries whose hashes meet a condition. It is one statement, so
// that rows on their way from staged to entries are seen once, and a list that
// is gone does not pass for an empty one.
func (l *List) read(ctx context.Context, db sqlx.Runner, condition string, args ...any) (s snapshot, err error) {
	query := `SELECT 0, ` + entryColumns + ` FROM {entries} WHERE list = ? AND ` + condition + `
		UNION ALL SELECT 1, ` + entryColumns + ` FROM {staged}
			WHERE list = ? AND batch = (SELECT batch FROM {lists} WHERE id = ? AND batch_revision > 0) AND ` + condition + `
		UNION ALL SELECT 2, imported, '', '', '', '', '', '', 0, 0 FROM {lists} WHERE id = ? AND live_name IS NOT NULL`
	id := []any{l.Identity}
	var r row
	var tables [2][]ban.Hashed
	live := false
	err = db.Query(ctx, query, slices.Concat(id, args, id, id, args, id), func(scan scanner) error {
		if err := r.scan(scan); err != nil {
			return err
		}
		if r.number == 2 {
			live, s.imported = true, r.hash
			return nil
		}
		e, err := r.entry(l.Hasher)
		tables[r.number] = append(tables[r.number], e)
		return err
	})
	if err != nil {
		return s, err
	}
	if !live {
		return s, ErrNoList
	}
	slices.SortFunc(tables[0], ban.Compare)
	slices.SortFunc(tables[1], ban.Compare)
	s.entries = ban.Overlay(tables[0], tables[1])
	return s, nil
}

const inHashRange = "place >= ? AND place < ?"

func among(hashes []ban.Hash) (condition string, args []any) {
	for _, at := range hashes {
		args = append(args, int64(at))
	}
	return "place IN (" + sqlx.Marks(len(args)) + ")", args
}

// Between returns the unexpired entries from one hash until before another.
func (l *List) Between(ctx context.Context, start, end ban.Hash) ([]ban.Hashed, error) {
	s, err := l.read(ctx, l.DB, inHashRange, int64(start), int64(end))
	return ban.Unexpired(s.entries, l.Now()), err
}

// Sweep is Between, and also deletes the entries there that expired a while ago.
func (l *List) Sweep(ctx context.Context, start, end ban.Hash) ([]ban.Hashed, error) {
	// Another process, whose clock is a little behind, must not miss what it takes to be in force.
	const grace = 60_000
	now := l.Now()
	s, err := l.read(ctx, l.DB, inHashRange, int64(start), int64(end))
	if err == nil && slices.ContainsFunc(s.entries, func(e ban.Hashed) bool { return e.Expires < now-grace }) {
		err = l.locked(ctx, func(tx *sqlx.Tx, _ state) error {
			_, err := tx.Exec(ctx, "DELETE FROM {entries} WHERE list = ? AND expires < ? AND "+inHashRange, l.Identity, now-grace, int64(start), int64(end))
			return err
		})
	}
	return ban.Unexpired(s.entries, now), err
}

// At implements ban.Reader.
func (l *List) At(ctx context.Context, hashes []ban.Hash) (entries []ban.Hashed, err error) {
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(hashes))), 100) {
		condition, args := among(some)
		s, err := l.read(ctx, l.DB, condition, args...)
		if err != nil {
			return nil, err
		}
		entries = append(entries, ban.Unexpired(s.entries, l.Now())...)
	}
	return entries, nil
}

// Scan implements ban.Reader.
func (l *List) Scan(ctx context.Context, from ban.Hash, visit func([]ban.Hashed) error) error {
	const rows = 4000
	var imported int64
	for at := from; at < ban.End; {
		end, err := l.hashRangeEnd(ctx, l.DB, at, rows, "{entries} WHERE list = ?", l.Identity)
		if err != nil {
			return err
		}
		stagedEnd, err := l.hashRangeEnd(ctx, l.DB, at, rows, "{staged} WHERE list = ? AND batch = (SELECT batch FROM {lists} WHERE id = ? AND batch_revision > 0)", l.Identity, l.Identity)
		if err != nil {
			return err
		}
		end = min(end, stagedEnd)
		s, err := l.read(ctx, l.DB, inHashRange, int64(at), int64(end))
		if err != nil {
			return err
		}
		if at != from && s.imported != imported {
			return ban.ErrImportedMeanwhile
		}
		if err := visit(ban.Unexpired(s.entries, l.Now())); err != nil {
			return err
		}
		at, imported = end, s.imported
	}
	return nil
}

// hashRangeEnd returns where a hash range with about so many of some rows ends.
func (l *List) hashRangeEnd(ctx context.Context, db sqlx.Runner, start ban.Hash, count int, rows string, args ...any) (ban.Hash, error) {
	last, err := sqlx.Column[int64](ctx, db, "SELECT place FROM "+rows+" AND place >= ? ORDER BY place LIMIT 1 OFFSET ?", append(args, int64(start), count-1)...)
	if len(last) == 0 {
		return ban.End, err
	}
	return ban.Hash(last[0]) + 1, err
}

// Size returns about how many entries there are, and in how many hashes.
func (l *List) Size(ctx context.Context) (entries, hashes int64, err error) {
	for _, rows := range []string{"{entries} WHERE list = ?", "{staged} WHERE list = ?"} {
		distinct := "COUNT(*)"
		if l.Hasher.Blocks {
			distinct = "COUNT(DISTINCT place)"
		}
		var n, in int64
		if err := l.DB.Query(ctx, "SELECT COUNT(*), "+distinct+" FROM "+rows, []any{l.Identity}, func(scan scanner) error { return scan(&n, &in) }); err != nil {
			return 0, 0, err
		}
		entries, hashes = entries+n, hashes+in
	}
	return entries, hashes, nil
}
