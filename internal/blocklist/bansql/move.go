package bansql

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// arriving is the name of a list that is being moved from Redis. No list can have it.
const arriving = "-arriving"

var errMoveOvertaken = fault.TryAgainf("another process took over the list's move; try again")

// Move fills a list, where nothing finds it, with what Redis has as its authority. All its
// entries are one batch.
type Move struct {
	*List
	// steps starts at random and counts its transactions, as the list's row does. The two
	// differ once another Move has begun, or a failover has taken one back.
	steps int64
	batch int64
	rows  *batchWriter
	// terms has one for each source and expiry, so that a feed's next refresh renews it in place.
	terms map[ban.Note]int64
	// requests has the ids of those in the log, and sealed is the revision of the last Seal.
	requests map[string]bool
	sealed   int64
}

// ClaimMove stops any other Move of the list.
func (l *List) ClaimMove(ctx context.Context, settings string) (*Move, error) {
	m := &Move{List: l, steps: rand.Int64N(1 << 62), batch: newBatch(), terms: map[ban.Note]int64{}, requests: map[string]bool{}}
	m.rows = l.newBatchWriter(m.batch, m.moveStep)
	if err := addList(ctx, l.DB, Record{l.Identity, settings}, arriving, nil); err != nil && !sqlx.IsDuplicate(err) {
		return nil, err
	}
	found, err := l.DB.Exec(ctx, "UPDATE {lists} SET batch_until = ? WHERE id = ? AND name = ?", m.steps, l.Identity, arriving)
	if err == nil && found == 0 {
		err = fault.Newf(fault.ErrConflict, "this list was in the SQL database before it was restored, and its audit log is still there; "+
			"export it, and import it into a new list that has the sql authority")
	}
	return m, err
}

func (m *Move) moveStep(ctx context.Context, do func(*sqlx.Tx) error) error {
	m.steps++
	return m.step(ctx, func(tx *sqlx.Tx) error {
		found, err := tx.Exec(ctx, "UPDATE {lists} SET batch_until = ? WHERE id = ? AND name = ? AND batch_until = ?", m.steps, m.Identity, arriving, m.steps-1)
		if err != nil || found == 0 {
			return cmp.Or(err, errMoveOvertaken)
		}
		return do(tx)
	})
}

// Clear removes what an earlier Move has left, and calls stepped after each transaction.
func (m *Move) Clear(ctx context.Context, stepped func(context.Context) error) error {
	return m.deleteWithLog(ctx, func(ctx context.Context, do func(*sqlx.Tx) error) error {
		return cmp.Or(m.moveStep(ctx, do), stepped(ctx))
	})
}

// Add takes more entries, and reports whether it has just stored some.
func (m *Move) Add(ctx context.Context, entries []ban.Hashed) (stored bool, err error) {
	for _, e := range entries {
		m.rows.add(e, storedNote{Note: *e.Note, term: m.termOf(e.Note)})
	}
	if !m.rows.full() {
		return false, nil
	}
	return true, m.rows.flush(ctx)
}

func (m *Move) termOf(n *ban.Note) int64 {
	const most = 1 << 16
	key := ban.Note{Source: n.Source, Expires: n.Expires}
	if n.Expires != ban.Never && m.terms[key] == 0 && len(m.terms) < most {
		m.terms[key] = m.batch + int64(len(m.terms))
	}
	return m.terms[key]
}

// Replace makes some entries all that there are at some hashes, and returns how many there were.
func (m *Move) Replace(ctx context.Context, hashes []ban.Hash, entries []ban.Hashed) (replaced int, err error) {
	if err := m.rows.flush(ctx); err != nil {
		return 0, err
	}
	for step := range slices.Chunk(hashes, 10*mostListed) {
		var deleted int64
		err := m.moveStep(ctx, func(tx *sqlx.Tx) error {
			deleted = 0
			for some := range slices.Chunk(step, mostListed) {
				n, err := m.delete(ctx, tx, "{imported}", among(some))
				if err != nil {
					return err
				}
				deleted += n
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		replaced += int(deleted)
	}
	if _, err := m.Add(ctx, entries); err != nil {
		return 0, err
	}
	return replaced, m.rows.flush(ctx)
}

// Seal adds more of Redis's history to the audit log, and gives the batch a revision after
// that. It takes the place of any earlier Seal's.
func (m *Move) Seal(ctx context.Context, log []ban.Logged, revision int64, r ban.Request, summary ban.Import) (ban.Head, error) {
	revisions, changes := m.rowsOf(log)
	last := newRevision(revision, r, 1, summary)
	err := m.moveStep(ctx, func(tx *sqlx.Tx) error {
		for _, table := range []string{"{revisions}", "{batches}"} {
			if _, err := tx.Exec(ctx, "DELETE FROM "+table+" WHERE list = ? AND revision = ?", m.Identity, m.sealed); err != nil {
				return err
			}
		}
		if err := tx.Insert(ctx, insertRevisions, 1+revisionColumnCount, revisions); err != nil {
			return err
		}
		if err := tx.Insert(ctx, insertChanges, 2+entryColumnCount, changes); err != nil {
			return err
		}
		if err := tx.Insert(ctx, insertBatches, 4, []any{m.Identity, m.batch, revision, 0}); err != nil {
			return err
		}
		return addRevision(ctx, tx, m.Identity, last)
	})
	m.sealed = revision
	return last.Head, err
}

func (m *Move) rowsOf(log []ban.Logged) (revisions, changes []any) {
	for _, r := range log {
		request := ban.Request{ID: r.RequestID, Digest: r.Digest, Caller: r.Caller, Time: r.Time}
		// A restored feed has no ids, and one that was trimmed meanwhile may have had one twice.
		if request.ID == "" || m.requests[request.ID] {
			request.ID = redisx.NewToken()
		}
		m.requests[request.ID] = true
		stored := storedRevision{Head: ban.Head{Revision: r.Number, Token: r.Token}, request: request, summary: ban.Import{Changed: len(r.Changes)}}
		if r.Import != nil {
			stored.weight, stored.summary = 1, *r.Import
		}
		revisions = stored.appendValues(append(revisions, m.Identity))
		for _, change := range r.Changes {
			changes = appendEntry(append(changes, m.Identity, r.Number), change)
		}
	}
	return revisions, changes
}

// Arrive gives a list its name and subscriptions, if a Move has sealed it with head. It fails
// with ErrNoList unless the list is there afterwards. Any process may call it, and again.
func (l *List) Arrive(ctx context.Context, name string, head ban.Head, subscriptions map[string]string) error {
	return l.DB.Write(ctx, func(tx *sqlx.Tx) error {
		found, err := tx.Exec(ctx, `UPDATE {lists} SET name = ?, live_name = ?, imported = revision, batch_until = 0
			WHERE id = ? AND name = ? AND revision = (SELECT revision FROM {revisions} WHERE list = ? AND revision = ? AND token = ?)`,
			name, name, l.Identity, arriving, l.Identity, head.Revision, head.Token)
		if err == nil && found > 0 {
			return l.insertSubscriptions(ctx, tx, subscriptions)
		}
		if err == nil {
			_, err = l.state(ctx, tx)
		}
		return err
	})
}

// DeleteArrival removes what a Move has left of a list that Redis no longer has.
func (c Catalog) DeleteArrival(ctx context.Context, identity int64) error {
	found, err := c.DB.Exec(ctx, "UPDATE {lists} SET name = ? WHERE id = ? AND name = ?", sqlx.Abandoned, identity, arriving)
	if err != nil || found == 0 {
		return err
	}
	l := &List{DB: c.DB, Identity: identity}
	if err := l.deleteWithLog(ctx, l.step); err != nil {
		return err
	}
	_, err = c.DB.Exec(ctx, "DELETE FROM {lists} WHERE id = ?", identity)
	return err
}
