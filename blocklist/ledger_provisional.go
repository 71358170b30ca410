package blocklist

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banindex"
	"github.com/redoubt/redoubt/internal/blocklist/banledger"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// While Redis is down or has lost a list, a process that has a mirror of it revises its own
// copy of the ledger, so that readers get what the gate enforces. That copy is provisional.
// It is merged into the stored ledger once Redis can take it.

// mirror returns one of those that this process has open, or nil.
func (l *List) mirror() *Mirror {
	for key := range l.db.mirrors.Range {
		if m := key.(*Mirror); m.list.name == l.name && !m.Missing() {
			return m
		}
	}
	return nil
}

// distrustOfRedis returns why no ledger can be stored, if the mirror knows. It may be nil.
func (m *Mirror) distrustOfRedis(ctx context.Context) error {
	if m == nil {
		return nil
	}
	status := m.Status()
	switch {
	case status.FollowingSQL: // Redis may be only full.
		ctx, cancel := peer.Hurry(ctx)
		defer cancel()
		_, err := m.list.db.failFast.Lookup(ctx, m.list.name)
		return err
	case errors.Is(status.Err, ErrNotFound):
		return nil
	}
	return status.Err
}

// mirrored is what a mirror enforces at one moment.
type mirrored struct {
	first *loadedList
	// lists has first's index last, after those of the lists that have taken its name.
	lists banindex.Stack
	epoch string
	at    banredis.Position
	// version changes whenever the lists do.
	version string
	// current is set if the mirror has loaded all that it has heard of, and Redis answers it, if
	// only to say that the list is lost. One that is only read from disk may be of any age.
	current bool
}

func (m *Mirror) mirrored() (v mirrored) {
	if successor := m.successor.Load(); successor != nil {
		v = successor.mirrored()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	v.first, v.epoch, v.at = m.last.Load(), m.epoch, m.at
	v.current = m.loadsDone >= max(m.lastRequest, 1) && (m.err == nil || errors.Is(m.err, ErrDamaged))
	if v.first != nil {
		v.lists = append(append(v.lists, v.first.Index), v.first.lost...)
		v.version += fmt.Sprintln(v.first.identity(), v.first.head, v.at, m.loadsDone, v.first.Updates())
		if v.first.head.Revision > m.revision {
			v.epoch = "" // SQL has taken the mirror past its place in the feed.
		}
	}
	return v
}

// improvise returns a provisional ledger, or else the cause for which none could be stored.
func (c *ledgerCache) improvise(ctx context.Context, mirror *Mirror, cause error) (*banledger.Ledger, error) {
	v := mirror.mirrored()
	// A default list that this process has never seen may be one that is lost.
	if v.first.identity() == 0 && (c.told.Identity != 0 || errors.Is(cause, ErrDamaged)) {
		return nil, cause
	}
	followed := len(v.lists) <= 1 && c.followSQL(ctx, mirror, v.first)
	if !followed {
		if err := c.followMirror(ctx, v, cause); err != nil {
			return nil, err
		}
	}
	answer := *c.told
	answer.Provisional, answer.Unconfirmed = true, !followed && !v.current
	return &answer, nil
}

// followSQL reports whether SQL is the list's authority, and has been read. The mirror logs why not.
func (c *ledgerCache) followSQL(ctx context.Context, mirror *Mirror, list *loadedList) bool {
	if c.list.db.sql == nil {
		return false
	}
	in, _ := mirror.instanceInSQL(ctx, list)
	if in == nil || in.sql == nil {
		return false
	}
	at, err := in.originInSQL(ctx)
	return err == nil && c.reach(at, func() (*banledger.Draft, error) { return in.draftLedger(ctx) }) == nil
}

// fromMirror is the epoch of an origin that is the version of a mirror.
const fromMirror = "mirror"

func (c *ledgerCache) followMirror(ctx context.Context, v mirrored, cause error) error {
	if v.first == nil {
		return cause
	}
	at := banledger.Origin{Identity: v.first.identity(), Epoch: fromMirror, SeqToken: v.version}
	isBloom := v.first.in != nil && v.first.in.settings.Structure == Bloom
	switch {
	case isBloom && c.told.Stamp == 0:
		return cause
	case isBloom: // A filter cannot say what it holds.
		c.passTime()
		return nil
	case len(v.lists) == 1 && c.told.Epoch == v.epoch && c.told.Seq >= v.at.Seq && c.list.db.now() < c.told.AllowanceEnds:
		c.passTime()
		return nil
	}
	return c.reach(at, func() (*banledger.Draft, error) {
		var lists []iter.Seq2[ban.Key, ban.Verdict]
		for _, index := range v.lists {
			lists = append(lists, index.All())
		}
		draft := banledger.NewDraft()
		return draft, draft.AddMirrored(ctx, c.list.db.now(), lists...)
	})
}

// reach revises the provisional ledger, and reads the list only if that may have changed.
func (c *ledgerCache) reach(at banledger.Origin, read func() (*banledger.Draft, error)) error {
	if c.told.Origin == at && c.list.db.now() < c.told.AllowanceEnds {
		c.passTime()
		return nil
	}
	draft, err := read()
	if err == nil {
		c.told = c.told.ReviseProvisionally(draft, at, c.list.db.now())
	}
	return err
}

// passTime lifts what has expired, and renews what lasts long.
func (c *ledgerCache) passTime() {
	if now := c.list.db.now(); c.told.IsDue(now) {
		c.told = c.told.ReviseProvisionally(banledger.NewPatch(), c.told.Origin, now)
	}
}
