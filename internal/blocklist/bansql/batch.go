package bansql

import (
	"context"
	"math/rand/v2"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// rowsPerStep keeps a transaction short enough for an urgent ban to wait behind in SQLite.
const rowsPerStep = 10_000

const (
	insertBatches  = "INSERT INTO {batches} (list, batch, revision, steps)"
	insertNotes    = "INSERT INTO {notes} (list, " + noteColumns + ")"
	insertRenewals = "INSERT INTO {renewals} (list, term, revision, operator, created, expires)"
	insertImported = "INSERT INTO {imported} (list, " + batchColumns + ")"
	insertRetired  = "INSERT INTO {retired} (list, " + batchColumns + ")"
)

// newBatch returns a random id, which is not zero.
func newBatch() int64 { return batchOf(1<<noteBits + rand.Int64N(1<<62)) }

// batchWriter writes the rows of a batch, and the notes that they need.
type batchWriter struct {
	*List
	step stepper
	// next is the id of the next new note. ids has the recent ones, and last the latest row's.
	next   int64
	ids    map[storedNote]int64
	last   storedNote
	lastID any

	list        any
	notes, rows []any
}

// newBatchWriter takes the id of its first note, which for a new batch is the batch's own.
func (l *List) newBatchWriter(firstNote int64, step stepper) *batchWriter {
	return &batchWriter{List: l, step: step, next: firstNote, ids: map[storedNote]int64{}, list: l.Identity}
}

// add returns the id of the row's note. Rows are quickest in order.
func (w *batchWriter) add(e ban.Hashed, n storedNote) int64 {
	if w.lastID == nil || n != w.last {
		w.last, w.lastID = n, w.idOf(n)
	}
	w.rows = append(appendKey(append(w.rows, w.list), e), w.lastID)
	return w.lastID.(int64)
}

func (w *batchWriter) idOf(n storedNote) int64 {
	const mostRemembered = 1 << 16
	id, known := w.ids[n]
	if known {
		return id
	}
	if len(w.ids) == mostRemembered {
		clear(w.ids)
	}
	id = w.next
	w.next, w.ids[n], w.notes = id+1, id, n.appendValues(append(w.notes, w.list), id)
	return id
}

func (w *batchWriter) full() bool {
	return len(w.rows)+len(w.notes) >= rowsPerStep*(1+batchColumnCount)
}

func (w *batchWriter) flush(ctx context.Context) error {
	if len(w.rows) == 0 {
		return nil
	}
	err := w.step(ctx, func(tx *sqlx.Tx) error {
		if err := tx.Insert(ctx, insertNotes, 1+noteColumnCount, w.notes); err != nil {
			return err
		}
		return tx.Insert(ctx, insertImported, 1+batchColumnCount, w.rows)
	})
	w.notes, w.rows = w.notes[:0], w.rows[:0]
	return err
}

// keep writes entries as they are, but in no term, and returns their rows.
func (w *batchWriter) keep(ctx context.Context, entries []ban.Hashed) (rows []version, err error) {
	notes := map[int64]*note{}
	for _, e := range entries {
		id := w.add(e, storedNote{Note: *e.Note, kept: true})
		if notes[id] == nil {
			notes[id] = &note{id: id}
		}
		rows = append(rows, version{e, notes[id]})
		if !w.full() {
			continue
		}
		if err := w.flush(ctx); err != nil {
			return nil, err
		}
	}
	return rows, w.flush(ctx)
}

// abandonBatches ends those that do not count yet. No row is added to them afterwards.
func (l *List) abandonBatches(ctx context.Context, db sqlx.Runner) error {
	_, err := db.Exec(ctx, "UPDATE {batches} SET revision = -1 WHERE list = ? AND revision = 0", l.Identity)
	return err
}

func (l *List) deleteAbandoned(ctx context.Context, step stepper) error {
	batches, err := sqlx.Column[int64](ctx, l.DB, "SELECT batch FROM {batches} WHERE list = ? AND revision = -1", l.Identity)
	if err != nil {
		return err
	}
	for _, batch := range batches {
		end := batch + 1<<noteBits
		if err := l.deleteAll(ctx, step, "{imported}", filter{}.and("note >= ? AND note < ?", batch, end)); err != nil {
			return err
		}
		if err := l.deleteNumbered(ctx, step, "{notes}", "note", batch, end); err != nil {
			return err
		}
		if err := l.deleteWhere(ctx, step, "{batches}", filter{}.and("batch = ?", batch)); err != nil {
			return err
		}
	}
	return nil
}
