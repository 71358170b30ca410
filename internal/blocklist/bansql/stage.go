package bansql

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const (
	// leaseTerm, in milliseconds, is how long imports wait after a process dies in one.
	leaseTerm = 10_000
	// rowsPerStep keeps a transaction short enough for an urgent ban to wait behind.
	rowsPerStep = 1000
)

var errOvertaken = fault.TryAgainf("another process took over the list's import; try again")

// Import is the one import that a list may have under way.
type Import struct {
	*List
	peer.Lease
	batch int64
}

// RunImport waits until no other import is under way, and then runs work.
func (l *List) RunImport(ctx context.Context, work func(*Import) error) error {
	i := &Import{List: l, batch: rand.Int64() | 1}
	i.Lease = peer.Lease{Term: leaseTerm * time.Millisecond, Extend: func(ctx context.Context) error {
		return i.held(ctx, func(*sqlx.Tx, state) error { return nil })
	}}
	for {
		if err := l.Settle(ctx); err != nil {
			return err
		}
		claimed, err := i.claim(ctx)
		if err != nil {
			return err
		}
		if claimed {
			break
		}
		if !wait.For(ctx, 100*time.Millisecond) {
			return fault.TryAgainf("stopped waiting for another import: %w", ctx.Err())
		}
	}
	defer i.release(ctx)
	if err := i.discardOthers(ctx); err != nil {
		return err
	}
	return work(i)
}

func (i *Import) claim(ctx context.Context) (claimed bool, err error) {
	err = i.locked(ctx, func(tx *sqlx.Tx, s state) error {
		claimed = s.batchRevision == 0 && !i.leased(s)
		if !claimed {
			return nil
		}
		return i.extend(ctx, tx)
	})
	return claimed, err
}

func (i *Import) extend(ctx context.Context, tx *sqlx.Tx) error {
	i.Extended()
	_, err := tx.Exec(ctx, "UPDATE {lists} SET batch = ?, batch_until = ? WHERE id = ?", i.batch, i.Now()+leaseTerm, i.Identity)
	return err
}

// release lets the next import start at once. That one removes what this staged in vain.
func (i *Import) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// The lease runs out by itself.
	_, _ = i.DB.Exec(ctx, "UPDATE {lists} SET batch = 0 WHERE id = ? AND batch = ? AND batch_revision = 0", i.Identity, i.batch)
}

// held runs do if the lease is still this import's, and renews it.
func (i *Import) held(ctx context.Context, do func(*sqlx.Tx, state) error) error {
	return i.locked(ctx, func(tx *sqlx.Tx, s state) error {
		if s.batch != i.batch {
			return errOvertaken
		}
		if err := i.extend(ctx, tx); err != nil {
			return err
		}
		return do(tx, s)
	})
}

// discardOthers removes the rows of imports that were never published. It looks
// for them under the lease, since then no other batch can come to count.
func (i *Import) discardOthers(ctx context.Context) error {
	var batches []int64
	err := i.held(ctx, func(tx *sqlx.Tx, _ state) (err error) {
		batches, err = i.stagedBatches(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	return i.deleteStaged(ctx, i.Renew, batches)
}

func (l *List) stagedBatches(ctx context.Context, db sqlx.Runner) ([]int64, error) {
	return sqlx.Column[int64](ctx, db, "SELECT DISTINCT batch FROM {staged} WHERE list = ?", l.Identity)
}

func (l *List) deleteStaged(ctx context.Context, between func(context.Context) error, batches []int64) error {
	for _, batch := range batches {
		if err := l.deleteAll(ctx, between, "{staged} WHERE list = ? AND batch = ?", l.Identity, batch); err != nil {
			return err
		}
	}
	return nil
}

// deleteAll removes some rows a hash range at a time, and calls between after each.
func (l *List) deleteAll(ctx context.Context, between func(context.Context) error, rows string, args ...any) error {
	for at := ban.Hash(0); at < ban.End; {
		began := time.Now()
		end, err := l.hashRangeEnd(ctx, l.DB, at, 5*rowsPerStep, rows, args...)
		if err != nil {
			return err
		}
		if _, err := l.DB.Exec(ctx, "DELETE FROM "+rows+" AND "+inHashRange, append(args, int64(at), int64(end))...); err != nil {
			return err
		}
		l.DB.Yield(ctx, time.Since(began))
		at = end
		if between != nil {
			if err := between(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Publish stages differences of the given weight, and makes them all count with
// one revision. A Settle should follow. staged hears of each step's rows.
func (i *Import) Publish(ctx context.Context, r ban.Request, summary ban.Import, differences []ban.Hashed, weight int64, staged func(rows int)) (revision int64, err error) {
	for some := range slices.Chunk(differences, rowsPerStep) {
		values := make([]any, 0, len(some)*(2+entryColumnCount))
		for _, e := range some {
			values = appendEntry(append(values, i.Identity, i.batch), e)
		}
		began := time.Now()
		if err := i.DB.Insert(ctx, "INSERT INTO {staged} (list, batch, "+entryColumns+")", 2+entryColumnCount, values); err != nil {
			return 0, err
		}
		i.DB.Yield(ctx, time.Since(began))
		if err := i.Renew(ctx); err != nil {
			return 0, err
		}
		staged(len(some))
	}
	// A database that failed over meanwhile may have the lease and not all the rows.
	count, err := sqlx.Column[int](ctx, i.DB, "SELECT COUNT(*) FROM {staged} WHERE list = ? AND batch = ?", i.Identity, i.batch)
	if err != nil {
		return 0, err
	}
	if count[0] != len(differences) {
		return 0, errOvertaken
	}
	err = i.held(ctx, func(tx *sqlx.Tx, s state) error {
		revision = s.revision + 1
		if _, err := tx.Exec(ctx, "UPDATE {lists} SET batch_revision = ?, imported = ? WHERE id = ?", revision, revision, i.Identity); err != nil {
			return err
		}
		return addRevision(ctx, tx, i.Identity, revision, r, max(weight, 1), summary)
	})
	return revision, err
}

// Settle moves a published import's differences into the entries and the audit
// log. Any process may, and several at once.
func (l *List) Settle(ctx context.Context) error {
	first, err := l.state(ctx, l.DB)
	for at := ban.Hash(0); err == nil && first.batchRevision > 0 && at < ban.End; {
		began, end := time.Now(), ban.End
		err = l.locked(ctx, func(tx *sqlx.Tx, s state) (err error) {
			end = ban.End
			if s.batch != first.batch {
				return nil
			}
			if end, err = l.hashRangeEnd(ctx, tx, at, rowsPerStep, "{staged} WHERE list = ? AND batch = ?", l.Identity, s.batch); err != nil {
				return err
			}
			if err := l.fold(ctx, tx, s, inHashRange, int64(at), int64(end)); err != nil {
				return err
			}
			if end == ban.End {
				s = state{}
			}
			_, err = tx.Exec(ctx, "UPDATE {lists} SET batch = ?, batch_revision = ?, batch_until = ? WHERE id = ?", s.batch, s.batchRevision, l.Now()+leaseTerm, l.Identity)
			return err
		})
		l.DB.Yield(ctx, time.Since(began))
		at = end
	}
	return err
}

// SettleAbandoned is Settle for an import that nobody is settling.
func (l *List) SettleAbandoned(ctx context.Context) error {
	s, err := l.state(ctx, l.DB)
	if err != nil || s.batchRevision == 0 || l.leased(s) {
		return err
	}
	return l.Settle(ctx)
}

// leased ignores a lease that a clock far ahead has set.
func (l *List) leased(s state) bool {
	left := s.batchUntil - l.Now()
	return s.batch != 0 && left > 0 && left <= 2*leaseTerm
}

// fold settles the published differences whose hashes meet a condition.
func (l *List) fold(ctx context.Context, tx *sqlx.Tx, s state, condition string, args ...any) error {
	rows := "{staged} WHERE list = ? AND batch = ? AND " + condition
	args = append([]any{l.Identity, s.batch}, args...)
	hashes, err := sqlx.Column[ban.Hash](ctx, tx, "SELECT DISTINCT place FROM "+rows, args...)
	if err != nil || len(hashes) == 0 {
		return err
	}
	// As a join, this is quadratic wherever the statistics are older than the import.
	for some := range slices.Chunk(hashes, 200) {
		condition, args := among(some)
		_, err := tx.Exec(ctx, `DELETE FROM {entries} WHERE (SELECT 1 FROM {staged} s WHERE s.list = {entries}.list AND s.batch = ?
			AND s.place = {entries}.place AND s.kind = {entries}.kind AND s.value = {entries}.value AND s.source = {entries}.source) = 1
			AND list = ? AND `+condition, append([]any{s.batch, l.Identity}, args...)...)
		if err != nil {
			return err
		}
	}
	audit := "INSERT INTO {audit} (list, revision, " + entryColumns + ") SELECT list, (SELECT batch_revision FROM {lists} WHERE id = ?), " + entryColumns + " FROM " + rows
	if _, err := tx.Exec(ctx, audit, append([]any{l.Identity}, args...)...); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, "INSERT INTO {entries} (list, "+entryColumns+") SELECT list, "+entryColumns+" FROM "+rows+" AND action <> 'remove'", args...); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, "DELETE FROM "+rows, args...)
	return err
}
