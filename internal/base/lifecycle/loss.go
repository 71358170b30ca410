package lifecycle

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// Ended reports whether the store that had a name and an identity was dropped or restored
// over. It also returns the header of the record that the name has now.
func (m *Manager[R, P]) Ended(ctx context.Context, name, identity string) (ended bool, now registry.Header, err error) {
	r, err := m.Lookup(ctx, name)
	now = m.head(r)
	if err != nil || now.RestoredOver(identity) {
		return err == nil, now, err
	}
	// Read second, since a drop is listed before its record goes.
	ended, err = m.Registry.WasDropped(ctx, identity)
	return ended, now, err
}

// ExplainLoss finds out why a marker is gone, and returns nil if the store was dropped or
// restored over. Anything else is a loss, and an empty store must not pass for a new one.
// It calls detach if later calls are to look for the name's present store.
func (m *Manager[R, P]) ExplainLoss(ctx context.Context, name, identity string, detach func()) error {
	ended, now, err := m.Ended(ctx, name, identity)
	switch {
	case err != nil:
		return err
	case ended:
		detach()
		return nil
	case now.Identity == identity:
		return fault.Damagedf("%s %s has lost a shard: its keys were flushed, evicted or deleted; restore it from a backup, or drop it", m.Noun, name)
	case now.Stage == "":
		return fault.Damagedf("%s %s has vanished without being dropped: Redis was flushed, or restarted without its data; "+
			"restore it from a backup, or create it again to start empty", m.Noun, name)
	}
	detach()
	err = fault.Damagedf("%s %s was lost and has been created anew, without its earlier data; further calls will use the new one", m.Noun, name)
	m.Peer.Logger.Error("a "+m.Noun+" was lost", m.Noun, name, "error", err)
	return err
}

// AcceptLoss gives up a store that the watcher has found lost, and fails if there is none.
func (m *Manager[R, P]) AcceptLoss(ctx context.Context, name string) error {
	accepted, err := m.acceptLoss(ctx, name)
	if err == nil && !accepted {
		return fault.Newf(fault.ErrNotFound, "no server has found %s %.80s lost, so there is nothing to accept; for other damage, restore it or drop it", m.Noun, name)
	}
	return err
}

func (m *Manager[R, P]) acceptLoss(ctx context.Context, name string) (accepted bool, err error) {
	identity, err := m.Peer.Lost(ctx, m.Noun, name)
	if err != nil {
		return false, err
	}
	accepted, err = m.Registry.AcceptLoss(ctx, name, identity)
	return accepted, fault.IfUnknown(err, "the loss of %s %s may have been accepted; try again", m.Noun, name)
}
