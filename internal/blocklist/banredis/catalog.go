package banredis

import (
	"context"
	_ "embed"
	"errors"
	"math/rand/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Catalog is the lists under one key prefix.
type Catalog struct {
	Client *redisx.Client
	Prefix string
}

// Lookup returns the marker under a name, which is zero if there is none.
func (c Catalog) Lookup(ctx context.Context, name string) (Marker, error) {
	call := &redisx.Call{Script: readScript, Keys: []string{keysOf(c.Prefix, name).marker()}}
	if err := c.Client.Run(ctx, call); err != nil {
		return Marker{}, err
	}
	return parseMarker(name, call.Reply)
}

// Confirm returns once all that Redis has under a name is at the client's Ack level.
func (c Catalog) Confirm(ctx context.Context, name string) error {
	return c.Client.Confirm(ctx, keysOf(c.Prefix, name).marker())
}

// Trace returns the fate of the list that had a name and an identity.
func (c Catalog) Trace(ctx context.Context, name, identity string) (registry.Fate, error) {
	m, err := c.Lookup(ctx, name)
	fate := registry.Fate{Ended: m.HasEnded(identity) || m.Accepted || m.State == Dropped}
	if m.Exists() {
		fate.Present = FormatIdentity(m.Identity)
	}
	return fate, err
}

// Names returns the names of all lists, and perhaps of some that do not exist.
func (c Catalog) Names(ctx context.Context) ([]string, error) {
	return redisx.Get(ctx, c.Client, func() ([]string, error) { return c.Client.Redis.SMembers(ctx, registryKey(c.Prefix)).Result() })
}

var (
	//go:embed lua/reset.lua
	resetSource string
	resetScript = redisx.NewScript(redisx.Frees, resetSource)

	//go:embed lua/register.lua
	registerSource string
	registerScript = redisx.NewScript(redisx.Grows, registerSource)
)

// reset replaces the marker old with m, of which it takes the fields that do not
// start at zero. It fails with errStale if another process has been quicker.
func (l *List) reset(ctx context.Context, old Marker, m *Marker, firstPage string) error {
	m.Epoch, m.Ended = redisx.NewToken(), old.endedBefore(m.State)
	plainSets := ""
	if m.State == Loading && m.Identity == old.Identity || m.State == Restoring && l.PlainSets {
		plainSets = "keep"
	}
	feedEnd := ""
	if m.State == Loading && old.Exists() && old.Token == "" {
		feedEnd = old.SeqToken // It has gone back to before its move, and SQL lacks any later change.
	}
	now := l.now()
	call := &redisx.Call{Script: resetScript, Keys: append(l.keys.fixed(), l.keys.page(1), l.keys.subscriptions()), Args: []any{
		old.Epoch, m.Epoch, plainSets, firstPage, feedEnd,
		"epoch", m.Epoch, "job", "", "depths", 0, // Each check reads these, and Redis searches from the front.
		"format", markerFormat, "identity", m.Identity, "settings", l.Settings, "state", m.State, "accepted", m.Accepted, "ended", m.Ended,
		"revision", m.Revision, "token", m.Token, "imported", 0, "copied", m.Revision, "seq", 0, "seq_token", m.Epoch, "feed_bytes", 0,
		"level", m.Level, "next", m.Level, "frontier", 0, "weight", m.Weight, "batch", 0, "published", 0,
		"sweep_at", int64(ban.Never), "tidying", 0, "tidied", now, "verified", now, "drift", 0, "job_until", 0,
	}}
	if m.State != Loading || m.Identity != old.Identity { // Hits outlast only a rebuild.
		call.Keys = append(append(call.Keys, l.keys.hitCounts()...), l.keys.hitWriters())
	}
	if err := l.Client.RunAcked(ctx, call); err != nil && call.InDoubt {
		return fault.OutcomeUnknown(err)
	} else if err != nil {
		return err
	} else if call.Reply[0] != "ok" {
		return errStale
	}
	return nil
}

func (l *List) register(ctx context.Context) error {
	return l.Client.RunAcked(ctx, &redisx.Call{Script: registerScript, Keys: []string{registryKey(l.Peer.Prefix)}, Args: []any{l.Name}})
}

// Create starts an empty list whose authority is Redis, in place of the marker
// old, which is zero or dropped, unless another process has been quicker.
func (l *List) Create(ctx context.Context, old Marker) error {
	if err := l.prepare(ctx, old); err != nil {
		return unlessStale(err)
	}
	m := &Marker{Identity: l.Identity, State: Ready, Accepted: old.State == Dropped}
	return unlessStale(l.reset(ctx, old, m, l.Format.Encode(rand.Uint64(), nil)))
}

// prepare finishes a drop, and lists the name before it has a marker, so that no
// list is ever unlisted.
func (l *List) prepare(ctx context.Context, old Marker) error {
	if old.State == Dropped {
		if err := l.clear(ctx, old, 2<<old.Level); err != nil {
			return err
		}
	}
	return l.register(ctx)
}

func unlessStale(err error) error {
	if errors.Is(err, errStale) {
		return nil
	}
	return err
}

// Restart begins a new copy of SQL in place of the marker old, unless another
// process has been quicker. A reconciliation then fills it.
func (l *List) Restart(ctx context.Context, old Marker) error {
	// The latest changes are left to CatchUp, so that mirrors need not wait for the copy.
	const replayed = 20
	head, err := l.SQL.HeadBefore(ctx, replayed)
	if err != nil {
		return err
	}
	entries, hashes, err := l.SQL.Size(ctx)
	if err != nil {
		return err
	}
	return unlessStale(l.restart(ctx, old, head, l.Format.Estimate(entries, hashes)))
}

func (l *List) restart(ctx context.Context, old Marker, head ban.Head, weight int64) error {
	if err := l.prepare(ctx, old); err != nil {
		return err
	}
	m := &Marker{
		Identity: l.Identity, State: Loading, Accepted: old.Accepted || old.State == Dropped,
		Revision: head.Revision, Token: head.Token, Weight: weight, Level: banpage.LevelFor(weight),
	}
	if old.Exists() {
		m.Level = max(m.Level, old.Next)
	}
	if err := l.reset(ctx, old, m, ""); err != nil {
		return err
	}
	return l.clear(ctx, *m, 1<<m.Level)
}

// Drop removes a list, or finishes removing it. It leaves alone another that has
// taken its name.
func (c Catalog) Drop(ctx context.Context, p *peer.Peer, name string, identity int64) error {
	l := New(Config{Peer: p, Client: c.Client, Name: name, Identity: identity}, Marker{})
	return l.untilFresh(ctx, func(bool) error {
		m, err := c.Lookup(ctx, name)
		if err != nil || m.Exists() && m.Identity != identity {
			return err
		}
		if m.State != Dropped {
			old := m
			m = Marker{Identity: identity, State: Dropped, Level: old.Next}
			if err := l.reset(ctx, old, &m, ""); err != nil {
				return fault.IfUnknown(err, "list %s may have been dropped; drop it again", name)
			}
		} else if err := l.confirm(ctx, m); err != nil {
			return err
		}
		err = c.Client.Retry(ctx, func() error { return c.Client.Redis.Unlink(ctx, l.keys.refreshes(), l.keys.tails()).Err() })
		if err == nil {
			err = l.clear(ctx, m, 2<<m.Level)
		}
		return AfterDrop(err, name)
	})
}

// confirm returns once the marker m is at the client's Ack level, or fails with errStale.
func (l *List) confirm(ctx context.Context, m Marker) error {
	c := l.newCommit(m)
	c.acked = true
	_, err := c.run(ctx)
	return err
}

// clear removes the pages numbered below end, as long as the marker is m.
func (l *List) clear(ctx context.Context, m Marker, end banpage.ID) error {
	const batch = 250
	for first := banpage.ID(1); first < end; first += batch {
		c := l.newCommit(m)
		for id := first; id < min(first+batch, end); id++ {
			c.put(l.keys.page(id), anyHead, noPage)
			c.put(l.keys.staged(id), anyHead, noPage)
		}
		if _, err := c.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Accept tells those who knew another list of this name to take this one for it.
func (l *List) Accept(ctx context.Context) error {
	return l.untilFresh(ctx, func(bool) error {
		m, err := l.Marker(ctx)
		if err != nil {
			return err
		}
		c := l.newCommit(m)
		c.acked = true
		c.set("accepted", 1)
		_, err = c.run(ctx)
		return err
	})
}

// PlainSet returns the key of a kind's plain set.
func (l *List) PlainSet(kind ban.Kind) string { return l.keys.plainSet(kind) }

// Memory returns the bytes that the list's keys take, or -1 where Redis will not say.
func (l *List) Memory(ctx context.Context) (int64, error) {
	return l.Client.Memory(ctx, l.keys.pattern())
}
