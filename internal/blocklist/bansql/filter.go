package bansql

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// A list is often newer than the database's statistics, which then say that it has no rows. A
// planner that believes them reads the whole list where it could look up a few keys. This
// file spells look-ups so that it cannot.

// mostListed bounds the keys of a look-up. From 200 on, MySQL goes by its statistics.
const mostListed = 100

// filter picks some of a list's rows. The zero filter picks them all.
type filter struct {
	// column, if set, must have one of some distinct keys, and follows the list in an index.
	column string
	keys   []any

	condition string
	args      []any
}

func between(start, end ban.Hash) filter {
	return filter{}.and("place >= ? AND place < ?", int64(start), int64(end))
}

func among(hashes []ban.Hash) filter { return oneOf(filter{}, "place", hashes) }

// oneOf narrows a filter to the rows that have one of some numbers in a column.
func oneOf[T ~int64](f filter, column string, numbers []T) filter {
	keys := make([]any, 0, len(numbers))
	for _, n := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		keys = append(keys, int64(n))
	}
	if f.column != "" {
		return f.and(column+" IN ("+sqlx.Marks(len(keys))+")", keys...)
	}
	f.column, f.keys = column, keys
	return f
}

func (f filter) and(condition string, args ...any) filter {
	f.condition, f.args = f.condition+" AND "+condition, slices.Concat(f.args, args)
	return f
}

// where returns what follows FROM to pick the rows of a table, which it calls t, and its arguments.
func (l *List) where(table string, f filter) (rows string, args []any) {
	if !l.looksUpLaterally(f) {
		condition, args := l.conditionOf(f)
		return table + " t WHERE " + condition, args
	}
	// OFFSET keeps PostgreSQL from making a join of this, which it might run the other way round.
	return "unnest(ARRAY[" + sqlx.Marks(len(f.keys)) + "]::bigint[]) k, LATERAL (SELECT ctid AS row_id, * FROM " + table +
		" WHERE list = ? AND " + f.column + " = k" + f.condition + " OFFSET 0) t", slices.Concat(f.keys, []any{l.Identity}, f.args)
}

func (l *List) looksUpLaterally(f filter) bool {
	return f.column != "" && l.DB.KnownToBe(sqlx.Postgres)
}

func (l *List) conditionOf(f filter) (condition string, args []any) {
	condition = "list = ?"
	if f.column != "" {
		condition += " AND " + f.column + " IN (" + sqlx.Marks(len(f.keys)) + ")"
	}
	return condition + f.condition, slices.Concat([]any{l.Identity}, f.keys, f.args)
}

// delete returns how many of a table's rows it has removed.
func (l *List) delete(ctx context.Context, tx *sqlx.Tx, table string, f filter) (int64, error) {
	condition, args := l.conditionOf(f)
	if l.looksUpLaterally(f) {
		var rows string
		rows, args = l.where(table, f)
		condition = "ctid = ANY (ARRAY(SELECT row_id FROM " + rows + "))"
	}
	return tx.Exec(ctx, "DELETE FROM "+table+" WHERE "+condition, args...)
}
