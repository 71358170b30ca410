package banredis

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Restore fills a list from a backup. Until Finish or CopySQL, its marker is
// of no list that exists. Its methods fail with ErrGone if that has been replaced.
type Restore struct {
	*List
	marker Marker
	// seq is the end of the feed.
	seq int64
}

// Chunks visits a list's entries in order, afresh at each call.
type Chunks func(visit func([]ban.Hashed) error) error

func goneIfStale(err error) error {
	if errors.Is(err, errStale) {
		return ErrGone
	}
	return err
}

// Begin replaces the marker old, and removes its list. The plain sets stay, so that those
// who read them never find them empty.
func (r *Restore) Begin(ctx context.Context, old Marker, revision int64) error {
	if err := r.register(ctx); err != nil {
		return err
	}
	// The level says how much there is to remove, should this be cut short.
	r.marker = Marker{Identity: r.Identity, State: Restoring, Accepted: true, Revision: revision, Level: old.Next}
	err := r.reset(ctx, old, &r.marker, "")
	if err == nil {
		err = r.Client.Retry(ctx, func() error { return r.Client.Redis.Unlink(ctx, r.keys.refreshes(), r.keys.tails()).Err() })
	}
	if err == nil {
		err = r.clear(ctx, r.marker, 2<<old.Next)
	}
	return goneIfStale(err)
}

// Fill writes the pages and the plain sets, and returns how many entries they have.
func (r *Restore) Fill(ctx context.Context, chunks Chunks) (count int64, err error) {
	w := pageFiller{Restore: r, commit: r.newCommit(r.marker)}
	var weight int64
	err = chunks(func(entries []ban.Hashed) error {
		count, weight = count+int64(len(entries)), weight+r.Format.Weigh(entries)
		if r.PlainSets {
			w.allowedRanges = append(w.allowedRanges, ban.Unexpired(allowedRangesIn(entries), r.now())...)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	level := banpage.LevelFor(weight)
	w.page = banpage.IDAt(level, 0)
	for field, value := range map[string]int64{"level": int64(level), "next": int64(level), "weight": weight} {
		w.commit.set(field, value)
	}
	err = chunks(func(entries []ban.Hashed) error {
		for _, e := range entries {
			if err := w.closePagesBefore(ctx, e.Hash); err != nil {
				return err
			}
			w.entries = append(w.entries, e)
		}
		return nil
	})
	if err == nil {
		err = w.closePagesBefore(ctx, ban.End)
	}
	return count, goneIfStale(err)
}

// pageFiller writes every page of one level, in order.
type pageFiller struct {
	*Restore
	allowedRanges []ban.Hashed
	commit        *commit
	// page is the one that has entries so far, and done is set past the last.
	page    banpage.ID
	entries []ban.Hashed
	done    bool
}

func (w *pageFiller) closePagesBefore(ctx context.Context, at ban.Hash) error {
	for !w.done && w.page.End() <= at {
		c := w.commit
		c.put(w.keys.page(w.page), anyHead, w.Format.Encode(rand.Uint64(), w.entries))
		c.admit(w.entries)
		if w.PlainSets {
			c.setMembers(w.entries, w.allowedRanges)
		}
		w.done = w.page.End() == ban.End
		w.page, w.entries = w.page+1, w.entries[:0]
		if w.done || c.size >= bytesPerCall || len(c.pageKeys) >= mostPagesPerCall || len(c.members) >= membersPerCall {
			c.grows, w.commit = true, w.newCommit(w.marker)
			if _, err := c.run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// AddRevision adds the next of the list's history to the feed. No mirror applies it, since
// those start from the end of a restored list's feed.
func (r *Restore) AddRevision(ctx context.Context, revision ban.Revision) error {
	c := r.newCommit(r.marker)
	c.expect("seq", r.seq)
	// The first item is left out, so that the feed reads as one that has been trimmed.
	r.seq = max(r.seq, 1)
	c.set("seq", r.seq)
	c.set("revision", revision.Number)
	c.grows, c.event = true, banpage.EncodeEvent(banpage.Event{Revision: revision})
	r.seq++
	_, err := c.run(ctx)
	return goneIfStale(err)
}

// Finish makes it a list.
func (r *Restore) Finish(ctx context.Context, backup string) error {
	c := r.newCommit(r.marker)
	c.acked, c.Set["state"], c.Set["restored_from"] = true, Ready, backup
	c.set("revision", r.marker.Revision)
	if _, err := c.run(ctx); err != nil || !r.PlainSets {
		return goneIfStale(err)
	}
	return r.reconcile(ctx)
}

// CopySQL is Finish for a list whose authority is SQL, which must have it by now.
func (r *Restore) CopySQL(ctx context.Context, backup string) error {
	if err := r.Restart(ctx, r.marker); err != nil {
		return err
	}
	m, err := r.CatchUp(ctx)
	if err != nil {
		return err
	}
	c := r.newCommit(m)
	c.Set["restored_from"] = backup
	if _, err := c.run(ctx); err != nil {
		return goneIfStale(err)
	}
	return r.reconcile(ctx)
}

func (r *Restore) reconcile(ctx context.Context) error {
	return r.RunJob(ctx, func(job *Job) error {
		_, err := job.Reconcile(ctx, ReconcileOptions{strays: true})
		return err
	})
}

// Confirm returns once the Finish that left the marker m is at the client's Ack level.
func (r *Restore) Confirm(ctx context.Context, m Marker) error {
	c := r.newCommit(m)
	c.acked, c.Expect["restored_from"] = true, m.RestoredFrom
	_, err := c.run(ctx)
	return goneIfStale(err)
}
