package blocklist

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
)

const (
	// noteInterval is how often a mirror that is in use says so.
	noteInterval = 10 * time.Second
	// inUseFor allows for a site that has few visitors.
	inUseFor = time.Hour
)

// firstAsked is kept out of line, so that the rest of markAsked is not.
//
//go:noinline
func (m *Mirror) firstAsked() {
	m.asked.Store(true)
	wake(m.noteSoon)
}

// noteUse tells Redis while the mirror is being asked, or holds what Redis has lost,
// so that no process drops the list unawares.
func (m *Mirror) noteUse(ctx context.Context) {
	db := m.list.db
	defer db.mirrors.Delete(m)
	host, _ := os.Hostname()
	self, noted, warned := redisx.NewToken()+" "+host, false, false
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-m.noteSoon:
		case <-time.After(wait.UntilBeat(time.Second)):
		}
		wrote, err := m.noteUseIfDue(ctx, self)
		noted = noted || wrote
		if err != nil && !errors.Is(err, ErrTryAgain) && !warned && ctx.Err() == nil {
			warned = true
			db.peer.Logger.Warn("a blocklist's mirror cannot tell Redis that it is in use, so a drop will not be refused", "list", m.list.name, "error", err)
		}
	}
	if noted {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pollInterval)
		defer cancel()
		_ = db.failFast.EndUse(ctx, m.list.name, self) // Otherwise the note grows old.
	}
}

// noteUseIfDue reports whether Redis may have been written to.
func (m *Mirror) noteUseIfDue(ctx context.Context, self string) (wrote bool, err error) {
	m.mu.Lock()
	list, damaged := m.last.Load(), errors.Is(m.err, ErrDamaged)
	m.mu.Unlock()
	recently := list != nil && time.Since(list.noted) < noteInterval
	if ctx.Err() != nil || !damaged && (recently || !m.isAsked()) {
		return false, nil
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	db := m.list.db
	if err := db.failFast.NoteUse(ctx, m.list.name, self, db.now()); err != nil {
		return true, err
	}
	m.asked.Store(false)
	if list != nil {
		list.noted = time.Now()
	}
	return true, nil
}

// checkUnused fails if a mirror in any process depends on a list.
func (db *DB) checkUnused(ctx context.Context, name string) error {
	refusal := func(where string) error {
		return fault.Newf(fault.ErrConflict, "list %s is in use by a gate or a mirror %s; "+
			"point its gateways at another list first, or drop it with --force (ForceDrop)", name, where)
	}
	// Redis may not yet have heard of this process's own.
	for key := range db.mirrors.Range {
		if m := key.(*Mirror); m.list.name == name && m.isAsked() {
			return refusal("in this process")
		}
	}
	mirror, at, err := db.catalog.LastUse(ctx, name)
	age := time.UnixMilli(db.now()).Sub(at)
	if err != nil || age > inUseFor {
		return err
	}
	_, host, _ := strings.Cut(mirror, " ")
	return refusal("on " + host + ", as of " + max(age, 0).Round(time.Second).String() + " ago")
}

// isAsked reports whether there has been a check of which Redis has not been told. The
// default list has nothing to lose before its first change.
func (m *Mirror) isAsked() bool {
	list := m.last.Load()
	return m.asked.Load() && (list == nil || list.identity() != 0)
}
