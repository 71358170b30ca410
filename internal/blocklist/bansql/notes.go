package bansql

import (
	"context"
	"database/sql"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// noteBits is how many low bits of a note's id number it within its batch. The rest are the batch's id.
const noteBits = 26

func batchOf(note int64) int64 { return note >> noteBits << noteBits }

// storedNote is what some rows of a batch have in common. It never changes.
type storedNote struct {
	ban.Note
	// term, unless it is zero, names the entries of a source that expire together, and that
	// one renewal gives a new expiry. They may be of many notes and batches.
	term int64
	// dated is set if the rows gave their own time of creation, which a renewal leaves.
	dated bool
	// kept is set if the rows change nothing, but take their entries out of a term that is renewed without them.
	kept bool
}

const noteColumns, noteColumnCount = "note, batch, source, action, reason, operator, created, expires, term, dated, kept", 11

func (n *storedNote) appendValues(values []any, id int64) []any {
	return append(values, id, batchOf(id), n.Source, string(n.Action), n.Reason, n.Operator, n.Created, n.Expires, n.term, flag(n.dated), flag(n.kept))
}

// fields returns where to scan noteColumns.
func (n *storedNote) fields(id *int64) []any {
	return []any{id, new(int64), &n.Source, &n.Action, &n.Reason, &n.Operator, &n.Created, &n.Expires, &n.term, &n.dated, &n.kept}
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// renewal is what an import gives all the entries of a term.
type renewal struct {
	operator         string
	created, expires int64
}

func (n *storedNote) renewed(r renewal) ban.Note {
	after := n.Note
	after.Operator, after.Expires = r.operator, r.expires
	if !n.dated {
		after.Created = r.created
	}
	return after
}

// note is a storedNote as of some revision.
type note struct {
	storedNote
	id int64
	// revision is that of its batch, or zero if that does not count.
	revision int64
	// present has its term's last renewal.
	present ban.Note
}

// notes remembers those that a reader has met, as of one revision.
type notes struct {
	asOf int64
	byID map[int64]*note
	// last is the one that get gave last, and wanted those that have yet to be loaded.
	last   *note
	wanted []*note
}

// reset begins a read. It forgets all if there are many, as when each row has its own.
func (ns *notes) reset(asOf int64) {
	const most = 50_000
	if ns.byID == nil || ns.asOf != asOf || len(ns.byID) > most || len(ns.wanted) > 0 {
		*ns = notes{asOf: asOf, byID: map[int64]*note{}}
	}
}

// get returns a note, which may be blank until it is loaded.
func (ns *notes) get(id int64) *note {
	if ns.last != nil && ns.last.id == id {
		return ns.last
	}
	ns.last = ns.byID[id]
	if ns.last == nil {
		ns.last = &note{id: id}
		ns.byID[id], ns.wanted = ns.last, append(ns.wanted, ns.last)
	}
	return ns.last
}

func lastRenewal(column string) string {
	return ", (SELECT r." + column + " FROM {renewals} r WHERE r.list = t.list AND r.term = t.term AND r.revision <= ? ORDER BY r.revision DESC LIMIT 1)"
}

// As joins, these would depend on statistics that are older than the import.
var selectNotes = "SELECT " + noteColumns + ", (SELECT b.revision FROM {batches} b WHERE b.list = t.list AND b.batch = t.batch)" +
	lastRenewal("operator") + lastRenewal("created") + lastRenewal("expires") + " FROM "

// loadNotes fills in those that are wanted.
func (l *List) loadNotes(ctx context.Context, db sqlx.Runner, ns *notes) error {
	for some := range slices.Chunk(ns.wanted, mostListed) {
		ids := make([]int64, len(some))
		for i, n := range some {
			ids[i] = n.id
		}
		from, args := l.where("{notes}", oneOf(filter{}, "note", ids))
		if err := db.Query(ctx, selectNotes+from, append([]any{ns.asOf, ns.asOf, ns.asOf}, args...), ns.scan); err != nil {
			return err
		}
	}
	for _, n := range ns.wanted {
		if n.Action != "" {
			continue
		}
		// The notes of a batch that was abandoned may have gone since its rows were read.
		counts, err := sqlx.Column[int64](ctx, db, "SELECT revision FROM {batches} WHERE list = ? AND batch = ? AND revision > 0", l.Identity, batchOf(n.id))
		if err != nil {
			return err
		}
		if len(counts) > 0 {
			return damagedNote(n.id)
		}
	}
	ns.wanted = nil
	return nil
}

func (ns *notes) scan(scan scanner) error {
	var n note
	var revision, created, expires sql.NullInt64
	var operator sql.NullString
	if err := scan(append(n.fields(&n.id), &revision, &operator, &created, &expires)...); err != nil {
		return err
	}
	if !revision.Valid || !knownAction(n.Action) {
		return damagedNote(n.id)
	}
	if revision.Int64 > 0 && revision.Int64 <= ns.asOf {
		n.revision = revision.Int64
	}
	n.present = n.Note
	if expires.Valid {
		n.present = n.renewed(renewal{operator.String, created.Int64, expires.Int64})
	}
	*ns.byID[n.id] = n
	return nil
}

func damagedNote(id int64) error {
	return fault.Damagedf("SQL has imported rows whose note %d or its batch is missing or altered; restore the list from a backup", id)
}
