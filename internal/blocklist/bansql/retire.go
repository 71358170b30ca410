package bansql

import (
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// expiryGrace, in milliseconds, is how long an expired row stays. Another process, whose
// clock is a little behind, must not miss what it takes to be in force.
const expiryGrace = 60_000

// Sweep is Between, and also retires the rows there that are of no more use to a read.
func (l *List) Sweep(ctx context.Context, start, end ban.Hash) ([]ban.Hashed, error) {
	s, err := l.read(ctx, l.DB, new(notes), between(start, end))
	if err == nil {
		err = l.tidy(ctx, s)
	}
	return s.unexpired(l.Now()), err
}

// Tidy is Sweep for the whole list. It changes no answer, and may stop at any step.
func (l *List) Tidy(ctx context.Context) error {
	return l.walk(ctx, l.DB, 0, 0, func(s snapshot) error { return l.tidy(ctx, s) })
}

// expired returns the entries that expired a while ago.
func (s snapshot) expired(now int64) (rows []version) {
	for _, v := range s.entries {
		if v.Expires < now-expiryGrace {
			rows = append(rows, v)
		}
	}
	return rows
}

// tidy looks again, under the lock, wherever a snapshot has rows to retire.
func (l *List) tidy(ctx context.Context, seen snapshot) error {
	// This keeps a transaction short enough for an urgent ban to wait behind.
	hashesPerStep := 10 * mostListed
	if l.Hasher.Blocks {
		hashesPerStep = 2
	}
	for hashes := range slices.Chunk(hashesOf(slices.Concat(seen.spent, seen.expired(l.Now()))), hashesPerStep) {
		began := time.Now()
		if err := l.locked(ctx, func(tx *sqlx.Tx, s state) error { return l.tidyAt(ctx, tx, s, hashes) }); err != nil {
			return err
		}
		l.DB.Yield(ctx, time.Since(began))
	}
	return nil
}

func (l *List) tidyAt(ctx context.Context, tx *sqlx.Tx, s state, hashes []ban.Hash) error {
	var ns notes
	var rows, expired []version
	for some := range slices.Chunk(hashes, mostListed) {
		here, err := l.read(ctx, tx, &ns, among(some))
		if err != nil {
			return err
		}
		rows = append(rows, here.spent...)
		expired = append(expired, here.expired(l.Now())...)
	}
	// An import under way may yet renew what has expired since it looked. If it has stalled, it is stopped.
	if len(expired) == 0 || l.leased(s) {
		return l.retire(ctx, tx, rows)
	}
	if _, err := tx.Exec(ctx, "UPDATE {lists} SET batch = 0 WHERE id = ?", l.Identity); err != nil {
		return err
	}
	return l.retire(ctx, tx, append(rows, expired...))
}

// hashesOf returns the distinct hashes of some rows, in order.
func hashesOf(rows []version) []ban.Hash {
	hashes := make([]ban.Hash, len(rows))
	for i, v := range rows {
		hashes[i] = v.Hash
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// retire takes rows out of the reads' way. Those of batches are audit records, so they move.
// A single change has its record already.
func (l *List) retire(ctx context.Context, tx *sqlx.Tx, rows []version) error {
	var values []any
	for _, v := range rows {
		if v.from != nil {
			values = append(appendKey(append(values, l.Identity), v.Hashed), v.from.id)
		}
	}
	if err := tx.Insert(ctx, insertRetired, 1+batchColumnCount, values); err != nil {
		return err
	}
	return l.deleteRows(ctx, tx, rows)
}

// deleteRows takes one statement for up to a hundred rows that differ only in their values.
func (l *List) deleteRows(ctx context.Context, tx *sqlx.Tx, rows []version) error {
	type group struct {
		kind   ban.Kind
		source string
		note   int64
	}
	groups := map[group][]version{}
	for _, v := range rows {
		g := group{kind: v.Key.Kind(), source: v.Source}
		if v.from != nil {
			g.note = v.from.id
		}
		groups[g] = append(groups[g], v)
	}
	for g, members := range groups {
		for some := range slices.Chunk(members, mostListed) {
			values := make([]any, len(some))
			for i, v := range some {
				values[i] = []byte(v.Key.Value())
			}
			// SUBSTR keeps a planner from looking up every value at every place.
			f := among(hashesOf(some)).and("kind = ?", string(g.kind)).and("SUBSTR(value, 1) IN ("+sqlx.Marks(len(values))+")", values...)
			table, origin := "{imported}", f.and("note = ?", g.note)
			if some[0].from == nil {
				table, origin = "{singles}", f.and("source = ?", g.source)
			}
			if _, err := l.delete(ctx, tx, table, origin); err != nil {
				return err
			}
		}
	}
	return nil
}

// stepper runs one of the many transactions of a long job.
type stepper func(context.Context, func(*sqlx.Tx) error) error

// deleteAll removes the rows of a table that a filter picks, a hash range at a time.
func (l *List) deleteAll(ctx context.Context, step stepper, table string, f filter) error {
	for at := ban.Hash(0); at < ban.End; {
		end, err := l.hashRangeEnd(ctx, l.DB, table, at, rowsPerStep)
		if err != nil {
			return err
		}
		if err := l.deleteWhere(ctx, step, table, f.and("place >= ? AND place < ?", int64(at), int64(end))); err != nil {
			return err
		}
		at = end
	}
	return nil
}

// deleteNumbered removes the rows of a table that have a column from one number until before another.
func (l *List) deleteNumbered(ctx context.Context, step stepper, table, column string, start, end int64) error {
	for {
		within := filter{}.and(column+" >= ? AND "+column+" < ?", start, end)
		from, args := l.where(table, within)
		last, err := sqlx.Column[int64](ctx, l.DB, "SELECT "+column+" FROM "+from+" ORDER BY "+column+" LIMIT 1 OFFSET ?", append(args, rowsPerStep)...)
		if err != nil {
			return err
		}
		if len(last) == 0 {
			return l.deleteWhere(ctx, step, table, within)
		}
		if err := l.deleteWhere(ctx, step, table, within.and(column+" <= ?", last[0])); err != nil {
			return err
		}
		start = last[0] + 1
	}
}

func (l *List) deleteWhere(ctx context.Context, step stepper, table string, f filter) error {
	return step(ctx, func(tx *sqlx.Tx) error {
		_, err := l.delete(ctx, tx, table, f)
		return err
	})
}

// step is the stepper of a job that is safe to do twice at once.
func (l *List) step(ctx context.Context, do func(*sqlx.Tx) error) error {
	began := time.Now()
	err := l.DB.Write(ctx, do)
	l.DB.Yield(ctx, time.Since(began))
	return err
}
