package bansql

import (
	"context"
	"errors"
	"slices"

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

// snapshot is the rows that count, at some hashes.
type snapshot struct {
	// entries has the newest version of each, even if that has expired.
	entries []version
	// spent is the older versions, and the removals.
	spent []version
	// imported is the revision of the last batch.
	imported int64
}

func (s snapshot) unexpired(now int64) []ban.Hashed {
	entries := make([]ban.Hashed, 0, len(s.entries))
	for _, v := range s.entries {
		if v.Expires > now {
			entries = append(entries, v.Hashed)
		}
	}
	return entries
}

// read needs no transaction, and gives each entry as it was at some moment of the call.
// The rows of batches are read first: a single change that takes one away before then has
// left its own row for the second statement. If a batch comes between the two, it starts again.
func (l *List) read(ctx context.Context, db sqlx.Runner, ns *notes, f filter) (snapshot, error) {
	for {
		rows, imported, err := l.readImported(ctx, db, f)
		if err != nil {
			return snapshot{}, err
		}
		singles, importedNow, err := l.readSingles(ctx, db, f)
		if err != nil {
			return snapshot{}, err
		}
		if importedNow != imported {
			continue
		}
		ns.reset(imported)
		versions, err := l.withNotes(ctx, db, ns, rows)
		s := resolve(append(versions, singles...))
		s.imported = imported
		return s, err
	}
}

// The list's own row comes with each statement, so that one that is gone does not pass for an empty one.
const ofLiveList = " FROM {lists} WHERE id = ? AND live_name IS NOT NULL"

func (l *List) readImported(ctx context.Context, db sqlx.Runner, f filter) (rows []batchRow, imported int64, err error) {
	from, args := l.where("{imported}", f)
	var key storedKey
	var note int64
	fields, gone := []any{&key.place, &key.kind, &key.value, &note}, ErrNoList
	query := "SELECT " + batchColumns + " FROM " + from + " UNION ALL SELECT imported, '', '', -1" + ofLiveList
	err = db.Query(ctx, query, append(args, l.Identity), func(scan scanner) error {
		if err := scan(fields...); err != nil {
			return err
		}
		if note == -1 {
			imported, gone = key.place, nil
			return nil
		}
		e, err := key.parse(l.Hasher)
		rows = append(rows, batchRow{e, note})
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return rows, imported, gone
}

func (l *List) readSingles(ctx context.Context, db sqlx.Runner, f filter) (singles []version, imported int64, err error) {
	from, args := l.where("{singles}", f)
	var r row
	gone := ErrNoList
	query := "SELECT 0, " + entryColumns + " FROM " + from + " UNION ALL SELECT 1, imported, '', '', '', '', '', '', 0, 0" + ofLiveList
	err = db.Query(ctx, query, append(args, l.Identity), func(scan scanner) error {
		if err := r.scan(scan); err != nil {
			return err
		}
		if r.number == 1 {
			imported, gone = r.place, nil
			return nil
		}
		e, err := r.entry(l.Hasher)
		singles = append(singles, version{Hashed: e})
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return singles, imported, gone
}

// withNotes returns those of some rows whose batches count.
func (l *List) withNotes(ctx context.Context, db sqlx.Runner, ns *notes, rows []batchRow) ([]version, error) {
	versions := make([]version, len(rows))
	for i, r := range rows {
		n := ns.get(r.note)
		r.Note = &n.present
		versions[i] = version{r.Hashed, n}
	}
	if err := l.loadNotes(ctx, db, ns); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(versions, func(v version) bool { return v.from.revision == 0 }), nil
}

func resolve(versions []version) snapshot {
	slices.SortFunc(versions, compareVersions)
	s := snapshot{entries: versions[:0]}
	for i, v := range versions {
		replaced := i+1 < len(versions) && ban.Compare(v.Hashed, versions[i+1].Hashed) == 0
		if replaced || v.Action == ban.Remove {
			s.spent = append(s.spent, v)
		} else {
			s.entries = append(s.entries, v)
		}
	}
	return s
}

// Between returns the unexpired entries from one hash until before another.
func (l *List) Between(ctx context.Context, start, end ban.Hash) ([]ban.Hashed, error) {
	s, err := l.read(ctx, l.DB, new(notes), between(start, end))
	return s.unexpired(l.Now()), err
}

// At implements ban.Reader.
func (l *List) At(ctx context.Context, hashes []ban.Hash) (entries []ban.Hashed, err error) {
	var ns notes
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(hashes))), mostListed) {
		s, err := l.read(ctx, l.DB, &ns, among(some))
		if err != nil {
			return nil, err
		}
		entries = append(entries, s.unexpired(l.Now())...)
	}
	return entries, nil
}

// Size returns about how many entries there are, and in how many hashes.
func (l *List) Size(ctx context.Context) (entries, hashes int64, err error) {
	distinct := "COUNT(*)"
	if l.Hasher.Blocks {
		distinct = "COUNT(DISTINCT place)"
	}
	for _, table := range []string{"{singles}", "{imported}"} {
		var n, in int64
		err := l.DB.Query(ctx, "SELECT COUNT(*), "+distinct+" FROM "+table+" WHERE list = ?", []any{l.Identity}, func(scan scanner) error { return scan(&n, &in) })
		if err != nil {
			return 0, 0, err
		}
		entries, hashes = entries+n, hashes+in
	}
	return entries, hashes, nil
}
