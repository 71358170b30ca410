package banredis

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Apply makes changes to a list whose authority is Redis.
func (l *List) Apply(ctx context.Context, w ban.Write) (ban.Receipt, error) {
	return l.applyBy(ctx, w, func(ctx context.Context, c *commit) (committed, error) { return c.run(ctx) })
}

// Apply is the List's, but fails with ErrBusy once the lease is another's.
func (j *Job) Apply(ctx context.Context, w ban.Write) (ban.Receipt, error) {
	return j.applyBy(ctx, w, j.step)
}

// sender runs a commit.
type sender func(context.Context, *commit) (committed, error)

func (l *List) applyBy(ctx context.Context, w ban.Write, send sender) (receipt ban.Receipt, err error) {
	release, err := l.lockWrites(ctx)
	if err != nil {
		return receipt, err
	}
	defer release()
	err = l.untilFresh(ctx, func(bool) error {
		receipt, err = l.apply(ctx, w, send)
		return err
	})
	return receipt, err
}

func keysIn(changes []ban.Hashed) []ban.Key {
	keys := make([]ban.Key, len(changes))
	for i, change := range changes {
		keys[i] = change.Key
	}
	return keys
}

func (l *List) apply(ctx context.Context, w ban.Write, send sender) (receipt ban.Receipt, err error) {
	keys, acked := keysIn(w.Changes), l.acked.Load()
	v, err := l.read(ctx, l.coveringPages(keys))
	if err == nil {
		err = l.noticeLoss(ctx, v.Marker, acked)
	}
	if err != nil {
		return receipt, err
	}
	if v.paused(l.now()) {
		return receipt, errStale
	}
	c := l.newCommit(v.Marker)
	c.acked, c.Request, c.Digest = true, w.ID, w.Digest
	c.expect("imported", v.Imported)
	event := banpage.Event{Revision: ban.Revision{Time: w.Time, Caller: w.Caller}}

	var before, after []ban.Hashed
	changes := w.Changes
	for _, p := range v.pages {
		page, err := l.decode(p, "")
		if err != nil {
			return receipt, err
		}
		var here []ban.Hashed
		here, changes = ban.Before(changes, p.id.End())
		held := ban.Unexpired(page.Entries, w.Time)
		entries, applied, replaced := ban.Apply(held, here)
		if len(applied) > 0 {
			c.rewrite(p, entries)
		} else if l.PlainSets || len(here) > 0 {
			c.replace(p, samePage)
		}
		before, after = append(before, held...), append(after, entries...)
		event.Changes, receipt.Replaced = append(event.Changes, applied...), append(receipt.Replaced, replaced...)
	}
	if err := w.Admit(receipt.Replaced); err != nil {
		return ban.Receipt{}, err
	}
	// A write that changes nothing is still sent, to learn if it is a repeat and
	// that what it saw has reached the replicas.
	if len(event.Changes) > 0 {
		c.Revise = true
		c.announce(event, event.Changes, after)
	}
	done, err := send(ctx, c)
	switch {
	case err != nil:
		return ban.Receipt{}, err
	case done.repeated:
		return ban.Receipt{Revision: done.revision, Repeated: true, Covering: l.Format.CoveringEntries(before, keys[0])}, nil
	case c.Revise:
		receipt.Revision = done.revision
		l.remember(done)
		l.last.Store(new(v.after(c)))
	}
	receipt.Covering = l.Format.CoveringEntries(after, keys[0])
	return receipt, nil
}

// announce adds an event that tells mirrors, and the plain sets, where the
// changed keys now stand. entries has all that covers those keys.
func (c *commit) announce(event banpage.Event, changes, entries []ban.Hashed) {
	for _, change := range changes {
		covering := c.list.Format.CoveringEntries(entries, change.Key)
		own := banpage.KeyVerdict{Key: change.Key}
		for _, e := range covering {
			if e.Key == change.Key {
				own.Verdict = own.And(e.Verdict())
			}
		}
		event.Verdicts = append(event.Verdicts, own)
		c.grows = c.grows || change.Action == ban.Ban
		if c.list.PlainSets {
			c.setMember(change.Key, own.BanUntil > 0 && ban.VerdictOf(covering).Blocks(c.list.now()))
		}
	}
	c.event = banpage.EncodeEvent(event)
}

func (l *List) remember(done committed) {
	if done.position.Seq > 0 {
		l.acked.Store(&done.position)
	}
}

// noticeLoss logs if a write that was acknowledged before m was read is gone.
func (l *List) noticeLoss(ctx context.Context, m Marker, acked *Position) error {
	if acked == nil {
		return nil
	}
	lost, err := l.Lost(ctx, m, *acked)
	if lost && l.acked.CompareAndSwap(acked, nil) {
		l.Losses.Add(1)
		redisx.LossesNoticed.Add(1)
		l.Peer.Logger.Error(LossMessage, "list", l.Name)
	}
	return err
}

// LossMessage is logged when a failover or a restart has rolled a list back.
const LossMessage = "Redis lost blocklist changes that it had acknowledged"

// Watch reads the marker, and looks whether this process's last write is still there.
func (l *List) Watch(ctx context.Context) (Marker, error) {
	acked := l.acked.Load()
	m, err := l.Marker(ctx)
	if err != nil {
		return m, err
	}
	return m, l.noticeLoss(ctx, m, acked)
}
