package bansql

import (
	"cmp"
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

type scanner = func(dest ...any) error

// entryColumns are in the tables of single changes, and batchColumns in those of batches.
const (
	entryColumns, entryColumnCount = "place, kind, value, source, action, reason, operator, created, expires", 9
	batchColumns, batchColumnCount = "place, kind, value, note", 4
)

func appendKey(values []any, e ban.Hashed) []any {
	return append(values, int64(e.Hash), kindValues[e.Key.Tag()], []byte(e.Key.Value()))
}

// kindValues spares an allocation for each row.
var kindValues = [...]any{
	ban.TagIPv4: string(ban.IP), ban.TagIPv6: string(ban.IP), ban.TagRange4: string(ban.IP), ban.TagRange6: string(ban.IP),
	ban.TagUser: string(ban.User), ban.TagDevice: string(ban.Device),
}

func appendEntry(values []any, e ban.Hashed) []any {
	return append(appendKey(values, e), e.Source, string(e.Action), e.Reason, e.Operator, e.Created, e.Expires)
}

// storedKey is the columns that say what a row is about.
type storedKey struct {
	place       int64
	kind, value string
}

func (k *storedKey) parse(hasher ban.Hasher) (ban.Hashed, error) {
	key, err := ban.ParseKey(ban.Kind(k.kind), k.value)
	if err != nil || hasher.Hash(key) != ban.Hash(k.place) {
		return ban.Hashed{}, k.foreign()
	}
	return ban.Hashed{Hash: ban.Hash(k.place), Entry: ban.Entry{Key: key}}, nil
}

func (k *storedKey) foreign() error {
	return fault.Damagedf("SQL has a row for %.40q %.80q at place %d that Redoubt did not write; delete it, and use block add", k.kind, k.value, k.place)
}

func knownAction(a ban.Action) bool { return a == ban.Ban || a == ban.Allow || a == ban.Remove }

// row reads a number and then entryColumns.
type row struct {
	number int64
	storedKey
	action string
	note   ban.Note
	// shared is the last row's note, which most rows repeat.
	shared *ban.Note
}

func (r *row) scan(scan scanner) error {
	return scan(&r.number, &r.place, &r.kind, &r.value, &r.note.Source, &r.action, &r.note.Reason, &r.note.Operator, &r.note.Created, &r.note.Expires)
}

func (r *row) entry(hasher ban.Hasher) (ban.Hashed, error) {
	r.note.Action = ban.Action(r.action)
	if !knownAction(r.note.Action) {
		return ban.Hashed{}, r.foreign()
	}
	if r.shared == nil || *r.shared != r.note {
		r.shared = new(r.note)
	}
	e, err := r.parse(hasher)
	e.Note = r.shared
	return e, err
}

// eachEntry visits the rows of a query that selects a number and then entryColumns.
func (l *List) eachEntry(ctx context.Context, db sqlx.Runner, query string, args []any, visit func(number int64, e ban.Hashed) error) error {
	var r row
	return db.Query(ctx, query, args, func(scan scanner) error {
		if err := r.scan(scan); err != nil {
			return err
		}
		e, err := r.entry(l.Hasher)
		if err != nil {
			return err
		}
		return visit(r.number, e)
	})
}

// batchRow is a row of a batch, whose entry lacks its note.
type batchRow struct {
	ban.Hashed
	note int64
}

// eachBatchRow visits the rows of a query that selects batchColumns.
func (l *List) eachBatchRow(ctx context.Context, db sqlx.Runner, query string, args []any, visit func(batchRow) error) error {
	var key storedKey
	var note int64
	return db.Query(ctx, query, args, func(scan scanner) error {
		if err := scan(&key.place, &key.kind, &key.value, &note); err != nil {
			return err
		}
		e, err := key.parse(l.Hasher)
		if err != nil {
			return err
		}
		return visit(batchRow{e, note})
	})
}

// version is what one row says of an entry.
type version struct {
	ban.Hashed
	// from is the note of a batch's row, and nil for a single change's.
	from *note
}

// compareVersions puts those of one entry in order of age. A single change retires the rows
// of earlier batches, so any that lies beside it is newer.
func compareVersions(a, b version) int {
	if c := ban.Compare(a.Hashed, b.Hashed); c != 0 {
		return c
	}
	return cmp.Compare(a.revision(), b.revision())
}

func (v version) revision() int64 {
	if v.from == nil {
		return 0
	}
	return v.from.revision
}
