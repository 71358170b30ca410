package sqlx

import (
	"cmp"
	"context"
	"time"
)

// Catalog is the table that has a row for each list or graph that a database has ever had.
// Its columns include id, name, and live_name, which is unique, and NULL once it is dropped.
type Catalog struct {
	DB    *DB
	Table string
}

// No store can have these names. A restore fills a store under the first, where nothing
// finds it. The next restore gives what that has left the second, and deletes it.
const Unfinished, Abandoned = "-unfinished", "-abandoned"

// Names returns the names of all stores.
func (c Catalog) Names(ctx context.Context) ([]string, error) {
	return Column[string](ctx, c.DB, "SELECT name FROM "+c.Table+" WHERE live_name IS NOT NULL")
}

// Status reports whether a store is or was this database's, and whether it still exists.
func (c Catalog) Status(ctx context.Context, id int64) (known, live bool, err error) {
	rows, err := Column[int](ctx, c.DB, "SELECT CASE WHEN live_name IS NULL THEN 0 ELSE 1 END FROM "+c.Table+" WHERE id = ?", id)
	return len(rows) > 0, len(rows) > 0 && rows[0] == 1, err
}

// FreeName drops the store that has a name, if any, and leaves its other rows.
func (c Catalog) FreeName(ctx context.Context, on Runner, name string) error {
	_, err := on.Exec(ctx, "UPDATE "+c.Table+" SET live_name = NULL WHERE live_name = ?", name)
	return err
}

// EachDropped visits the dropped stores that have had a name, and stops at an error.
func (c Catalog) EachDropped(ctx context.Context, name string, visit func(id int64) error) error {
	ids, err := Column[int64](ctx, c.DB, "SELECT id FROM "+c.Table+" WHERE name = ? AND live_name IS NULL", name)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = visit(ids[i])
	}
	return err
}

// DeleteUnfinished stops any restore that is under way, and removes all that it and those
// which were cut short have stored. deleteRows does that for one store's other tables.
func (c Catalog) DeleteUnfinished(ctx context.Context, deleteRows func(id int64) error) error {
	if _, err := c.DB.Exec(ctx, "UPDATE "+c.Table+" SET name = ? WHERE name = ?", Abandoned, Unfinished); err != nil {
		return err
	}
	return c.EachDropped(ctx, Abandoned, func(id int64) error {
		if err := deleteRows(id); err != nil {
			return err
		}
		_, err := c.DB.Exec(ctx, "DELETE FROM "+c.Table+" WHERE id = ?", id)
		return err
	})
}

// RestoreStep runs do in a transaction that also takes a column of an unfinished store's
// row from one count of steps to the next. It fails with overtaken if another restore has
// taken over, or if the count shows that a failover has taken a step back.
func (c Catalog) RestoreStep(ctx context.Context, id int64, column string, from, to any, overtaken error, do func(*Tx) error) error {
	began := time.Now()
	err := c.DB.Write(ctx, func(tx *Tx) error {
		found, err := tx.Exec(ctx, "UPDATE "+c.Table+" SET "+column+" = ? WHERE id = ? AND name = ? AND "+column+" = ?", to, id, Unfinished, from)
		if err != nil || found == 0 {
			return cmp.Or(err, overtaken)
		}
		return do(tx)
	})
	c.DB.Yield(ctx, time.Since(began))
	return err
}
