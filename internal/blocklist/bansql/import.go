package bansql

import (
	"cmp"
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// leaseTerm, in milliseconds, is how long imports wait after a process dies in one.
const leaseTerm = 10_000

var errOvertaken = fault.TryAgainf("another process took over the list's import; try again")

// Import is the one import that a list may have under way.
type Import struct {
	*List
	peer.Lease
	// Began is the last revision before it, and Previous that of the last batch.
	Began    ban.Head
	Previous int64

	batch, steps int64
	terms        terms
	// rows counts those that a scan has met, and spent those of them that are of no more use.
	rows, spent int
}

// RunImport waits until no other import is under way, and then runs work. The note is that
// of the import's entries, unless they have their own.
func (l *List) RunImport(ctx context.Context, note ban.Note, work func(*Import) error) error {
	i := &Import{List: l, batch: newBatch(), terms: terms{note: note}}
	i.Lease = peer.Lease{Term: leaseTerm * time.Millisecond, Extend: func(ctx context.Context) error {
		return i.held(ctx, func(*sqlx.Tx, state) error { return nil })
	}}
	for {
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
	err := l.deleteAbandoned(ctx, func(ctx context.Context, do func(*sqlx.Tx) error) error { return cmp.Or(l.step(ctx, do), i.Renew(ctx)) })
	if err == nil {
		i.Began, err = l.Head(ctx)
	}
	if err != nil {
		return err
	}
	return work(i)
}

func (i *Import) claim(ctx context.Context) (claimed bool, err error) {
	err = i.locked(ctx, func(tx *sqlx.Tx, s state) error {
		claimed = !i.leased(s)
		if !claimed {
			return nil
		}
		i.Previous = s.imported
		if err := i.abandonBatches(ctx, tx); err != nil {
			return err
		}
		return i.extend(ctx, tx)
	})
	return claimed, err
}

// leased ignores a lease that a clock far ahead has set.
func (l *List) leased(s state) bool {
	left := s.batchUntil - l.Now()
	return s.batch != 0 && left > 0 && left <= 2*leaseTerm
}

func (i *Import) extend(ctx context.Context, tx *sqlx.Tx) error {
	i.Extended()
	_, err := tx.Exec(ctx, "UPDATE {lists} SET batch = ?, batch_until = ? WHERE id = ?", i.batch, i.Now()+leaseTerm, i.Identity)
	return err
}

// release lets the next import start at once. That one removes what this wrote in vain.
func (i *Import) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// The lease runs out by itself.
	_, _ = i.DB.Exec(ctx, "UPDATE {lists} SET batch = 0 WHERE id = ? AND batch = ?", i.Identity, i.batch)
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

// Scan is [List.Scan], and also learns what Publish needs to renew entries in place. For
// that, visit must end by calling Compared.
func (i *Import) Scan(ctx context.Context, from ban.Hash, visit func([]ban.Hashed) error) error {
	i.terms, i.rows, i.spent = terms{note: i.terms.note}, 0, 0
	const ahead = 2 // A refresh spends most of its time on these reads.
	err := i.walk(ctx, i.DB, from, ahead, func(s snapshot) error {
		now := i.Now()
		i.terms.visited = s.entries
		i.rows, i.spent = i.rows+len(s.entries)+len(s.spent), i.spent+len(s.spent)+len(s.expired(now))
		return visit(s.unexpired(now))
	})
	i.terms.scanEnded = i.Now()
	return err
}

// Compared takes all the differences found so far among so many entries, and keeps the lease.
func (i *Import) Compared(ctx context.Context, differences []ban.Hashed, entries int) error {
	i.terms.compare(differences, entries)
	return i.Renew(ctx)
}

// Apply is [List.Apply], if the lease is still this import's.
func (i *Import) Apply(ctx context.Context, w ban.Write) (receipt ban.Receipt, err error) {
	err = i.held(ctx, func(tx *sqlx.Tx, s state) error {
		receipt, err = i.apply(ctx, tx, s, w)
		return err
	})
	return receipt, err
}

// Cluttered reports whether a scan has shown so many rows to be of no more use that a [List.Tidy] is due.
func (i *Import) Cluttered() bool { return i.rows > 0 && 4*i.spent > i.rows }

// Publish writes differences of the given weight as a batch, and makes them all count with
// one revision. progress hears how many more of them are written.
func (i *Import) Publish(ctx context.Context, r ban.Request, summary ban.Import, differences []ban.Hashed, weight int64, progress func(rows int)) (revision int64, err error) {
	renewed := i.terms.choose()
	term := cmp.Or(renewed.id, i.batch)
	w := i.newBatchWriter(i.batch, i.batchStep)
	if err := i.addBatch(ctx); err != nil {
		return 0, err
	}
	done := 0
	for n, inPlace := 0, renewed.renewable; n < len(differences); n++ {
		if len(inPlace) > 0 && int(inPlace[0]) == n {
			inPlace = inPlace[1:]
		} else {
			w.add(differences[n], i.terms.noteOf(differences[n].Note, term))
		}
		if !w.full() && n+1 < len(differences) {
			continue
		}
		if err := w.flush(ctx); err != nil {
			return 0, err
		}
		progress(n + 1 - done)
		done = n + 1
	}
	kept, err := w.keep(ctx, renewed.lacking)
	if err != nil {
		return 0, err
	}
	err = i.held(ctx, func(tx *sqlx.Tx, s state) error {
		revision = s.revision + 1
		if err := i.renewInPlace(ctx, tx, revision, renewed, differences, kept, w.next); err != nil {
			return err
		}
		return i.commit(ctx, tx, revision, r, max(weight, 1), summary)
	})
	i.spent += 2*summary.Removed + summary.Changed + summary.Renewed - len(renewed.renewable) + len(kept)
	return revision, err
}

func (i *Import) addBatch(ctx context.Context) error {
	err := i.held(ctx, func(tx *sqlx.Tx, _ state) error {
		return tx.Insert(ctx, insertBatches, 4, []any{i.Identity, i.batch, 0, 0})
	})
	if sqlx.IsDuplicate(err) {
		return fault.TryAgainf("the import drew the random id of an earlier one; try again")
	}
	return err
}

// batchStep is the stepper of the batch's rows.
func (i *Import) batchStep(ctx context.Context, do func(*sqlx.Tx) error) error {
	if err := i.step(ctx, func(tx *sqlx.Tx) error { return i.countStep(ctx, tx, do) }); err != nil {
		return err
	}
	i.steps++
	return i.Renew(ctx)
}

// countStep runs do unless the batch has been abandoned, or a failover has taken back one of
// its steps. It locks the batch's row and not the list's, so single changes go on.
func (i *Import) countStep(ctx context.Context, tx *sqlx.Tx, do func(*sqlx.Tx) error) error {
	found, err := tx.Exec(ctx, "UPDATE {batches} SET steps = steps + 1 WHERE list = ? AND batch = ? AND revision = 0 AND steps = ?", i.Identity, i.batch, i.steps)
	if err != nil || found == 0 {
		return cmp.Or(err, errOvertaken)
	}
	return do(tx)
}

func (i *Import) commit(ctx context.Context, tx *sqlx.Tx, revision int64, r ban.Request, weight int64, summary ban.Import) error {
	return i.countStep(ctx, tx, func(tx *sqlx.Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE {batches} SET revision = ? WHERE list = ? AND batch = ?", revision, i.Identity, i.batch); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "UPDATE {lists} SET imported = ? WHERE id = ?", revision, i.Identity); err != nil {
			return err
		}
		return addRevision(ctx, tx, i.Identity, newRevision(revision, r, weight, summary))
	})
}
