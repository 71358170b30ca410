package bansql

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// rowsPerSort is how many rows are put in the order of the primary key at a time.
// They come in the order of another identity's hashes, which is no order here.
const rowsPerSort = 200_000

// Restore fills a list that has a new identity from the records of Save. Its methods fail
// with ErrNoList if another restore has taken over, and wire.ErrMalformed for a bad record.
type Restore struct {
	*List
	// steps counts its transactions, as the list's row does until Publish. The two differ
	// once a failover has taken one back.
	steps int64
	// imported is the revision of the last batch.
	imported int64
	Content

	// values and keyed are the records that have yet to be stored, by their kind.
	values  [retiredRecord + 1][]any
	keyed   [retiredRecord + 1][]numbered
	pending int
}

// numbered is an entry with its revision if it is a change, or with its note if it is of a batch.
type numbered struct {
	number int64
	ban.Hashed
}

// restoredTables says where each kind of record goes.
var restoredTables = [...]struct {
	insert  string
	columns int
}{
	revisionRecord: {insertRevisions, 1 + revisionColumnCount},
	changeRecord:   {insertChanges, 2 + entryColumnCount},
	entryRecord:    {insertSingles, 1 + entryColumnCount},
	batchRecord:    {insertBatches, 4},
	noteRecord:     {insertNotes, 1 + noteColumnCount},
	renewalRecord:  {insertRenewals, 6},
	importedRecord: {insertImported, 1 + batchColumnCount},
	retiredRecord:  {insertRetired, 1 + batchColumnCount},
}

// Fill stores the records where nothing finds them.
func (r *Restore) Fill(ctx context.Context, settings string, records func(visit func([]byte) error) error) error {
	err := NewCatalog(r.DB).DeleteUnfinished(ctx, func(id int64) error {
		unfinished := &List{DB: r.DB, Identity: id}
		return unfinished.deleteWithLog(ctx, unfinished.step)
	})
	if err == nil {
		err = addList(ctx, r.DB, Record{r.Identity, settings}, sqlx.Unfinished, nil)
	}
	if err != nil {
		return err
	}
	err = records(func(record []byte) error {
		if err := r.add(record); err != nil || r.pending < rowsPerSort {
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
	kind := from.Byte()
	if kind < revisionRecord || kind > retiredRecord {
		return wire.ErrMalformed
	}
	r.pending++
	switch kind {
	case changeRecord, entryRecord, importedRecord, retiredRecord:
		r.keyed[kind] = append(r.keyed[kind], r.readKeyed(kind, &from))
	default:
		r.values[kind] = r.appendUnkeyed(append(r.values[kind], r.Identity), kind, &from)
	}
	return from.Close()
}

func (r *Restore) readKeyed(kind byte, from *wire.Reader) (n numbered) {
	if kind != entryRecord {
		n.number = from.Varint()
		r.Changes++
	}
	if kind == entryRecord || kind == importedRecord {
		r.Entries++
	}
	n.Key = readSavedKey(from)
	if kind == changeRecord || kind == entryRecord {
		n.Note = readSavedNote(from)
	}
	return n
}

func (r *Restore) appendUnkeyed(values []any, kind byte, from *wire.Reader) []any {
	switch kind {
	case revisionRecord:
		saved := readRevision(from)
		r.Content.Head = saved.Head
		if saved.weight > 0 {
			r.imported = saved.Revision
		}
		return saved.appendValues(values)
	case batchRecord:
		return append(values, from.Varint(), from.Varint(), int64(0))
	case noteRecord:
		id := from.Varint()
		n := storedNote{term: from.Varint(), dated: from.Varint() != 0, kept: from.Varint() != 0}
		n.Note = *readSavedNote(from)
		return n.appendValues(values, id)
	}
	term, revision, created, expires := from.Varint(), from.Varint(), from.Varint(), from.Varint()
	return append(values, term, revision, string(from.Bytes()), created, expires)
}

func (r *Restore) flush(ctx context.Context) error {
	for kind := byte(revisionRecord); kind <= retiredRecord; kind++ {
		table := restoredTables[kind]
		for some := range slices.Chunk(r.appendKeyed(r.values[kind], kind), rowsPerStep*table.columns) {
			if err := r.step(ctx, func(tx *sqlx.Tx) error { return tx.Insert(ctx, table.insert, table.columns, some) }); err != nil {
				return err
			}
		}
		r.values[kind], r.keyed[kind] = nil, nil
	}
	r.pending = 0
	return nil
}

// appendKeyed appends the rows of one kind, in the order of their table.
func (r *Restore) appendKeyed(values []any, kind byte) []any {
	rows := r.keyed[kind]
	for i := range rows {
		rows[i].Hash = r.Hasher.Hash(rows[i].Key)
	}
	slices.SortFunc(rows, func(a, b numbered) int {
		if kind == changeRecord && a.number != b.number {
			return cmp.Compare(a.number, b.number)
		}
		return cmp.Compare(a.Hash, b.Hash)
	})
	var list any = r.Identity
	for _, row := range rows {
		switch kind {
		case changeRecord:
			values = appendEntry(append(values, list, row.number), row.Hashed)
		case entryRecord:
			values = appendEntry(append(values, list), row.Hashed)
		default:
			values = append(appendKey(append(values, list), row.Hashed), row.number)
		}
	}
	return values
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
