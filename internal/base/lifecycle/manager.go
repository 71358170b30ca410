package lifecycle

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// Manager takes stores through their stages: none, creating, ready, dropping, and none again.
//
// Invariants. No lock or lease guards them, only the registry's compare-and-swap:
//  1. A record is written before its store's first key, and removed after the last.
//  2. A store is used only once it is ready, and it is ready only once every shard has
//     its marker. So a ready store that lacks a marker has lost data.
//  3. SetUp and Remove can be repeated, by several processes at once, and leave alone the
//     keys of another identity. So whoever finds a stage unfinished finishes it.
//  4. The swap that begins a drop also lists the identity as dropped. So a store that is
//     gone, and is neither listed nor restored over, was lost.
//  5. Whoever finishes a stage first confirms its record, which an attempt that failed may have
//     left on the primary alone. So a failover can take back only the last step, which is made again.
type Manager[R any, P Record[R]] struct {
	Records[R, P]
	Peer *peer.Peer
	// Find returns the record of a name, from the registry or wherever else its kind keeps one.
	Find func(ctx context.Context, name string) (R, error)
	// SetUp writes the markers of a new store. It fails with Leftovers if an earlier
	// store's keys are in the way.
	SetUp     func(ctx context.Context, name string, r R) error
	Leftovers error
	// Recovery tells a person how to get back the settings that such keys have outlived.
	Recovery string
	// Remove deletes a store's data or, for the zero record, that of any store of the name.
	Remove   func(ctx context.Context, name string, r R) (found bool, err error)
	NotFound func(ctx context.Context, name string) error
}

// Resolve returns a store's record once it is ready. If there is none, it calls begin to
// store a first record or, if begin is nil, returns the zero record. begin reports false
// if it knows that another process was quicker.
func (m *Manager[R, P]) Resolve(ctx context.Context, name string, begin func() (began bool, err error)) (none R, err error) {
	for began := false; err == nil; {
		var r R
		r, err = m.Find(ctx, name)
		switch stage := m.head(r).Stage; {
		case began && errors.Is(err, fault.ErrTryAgain):
			return none, m.unfinished(name, err)
		case err != nil:
			return none, err
		case stage == registry.Ready:
			return r, nil
		case stage == registry.Creating:
			err = m.finishCreating(ctx, name, r)
			if began && err != nil && !errors.Is(err, fault.ErrDamaged) {
				return none, m.unfinished(name, err)
			}
		case stage == registry.Restoring:
			return none, dump.Restoring(m.Noun, name)
		case begin == nil:
			return none, nil
		case stage == registry.Dropping:
			err = m.FinishDropping(ctx, name, r)
		default:
			began, err = begin()
			err = fault.IfUnknown(err, "%s %s may have been created; create it again to be sure", m.Noun, name)
		}
	}
	return none, err
}

func (m *Manager[R, P]) unfinished(name string, err error) error {
	return fault.Newf(fault.ErrOutcomeUnknown, "%w (%s %s was created, and its next use finishes setting it up)", err, m.Noun, name)
}

// confirm returns the record in force. If that is r, it is at the client's Ack level.
func (m *Manager[R, P]) confirm(ctx context.Context, name string, r R) (none R, err error) {
	stored := m.head(r).Stored
	inForce, err := m.Registry.Swap(ctx, name, stored, stored, "")
	if err != nil {
		return none, err
	}
	return m.Parse(name, inForce)
}

func (m *Manager[R, P]) finishCreating(ctx context.Context, name string, r R) error {
	inForce, err := m.confirm(ctx, name, r)
	if err != nil || m.head(inForce).Stored != m.head(r).Stored {
		return err
	}
	err = m.SetUp(ctx, name, r)
	if err == nil {
		_, err = m.Swap(ctx, name, r, At[R, P](r, registry.Ready))
	}
	if !errors.Is(err, m.Leftovers) {
		return err
	}
	var none R
	if now, err := m.Swap(ctx, name, r, none); err != nil || m.head(now).Stage != "" {
		return err // We were slow, and the store is another by now.
	}
	return fault.Damagedf("keys of an earlier %s %s remain, but its settings are gone from %s; %s, or drop the %[1]s", m.Noun, name, m.Registry.Records, m.Recovery)
}

// Drop removes the store that has a record or, for the zero record, what a lost one has
// left. retired is set if the store has already been dropped from its SQL database.
func (m *Manager[R, P]) Drop(ctx context.Context, name string, r R, retired bool) error {
	if m.head(r).Stage == "" {
		return m.dropRemains(ctx, name)
	}
	r, err := m.beginDropping(ctx, name, r)
	if err != nil && !retired {
		return fault.IfUnknown(err, "%s %s may have been dropped; drop it again", m.Noun, name)
	}
	if err == nil {
		err = m.FinishDropping(ctx, name, r)
	}
	if err == nil {
		_, err = m.acceptLoss(ctx, name)
	}
	return fault.After(err, "%s %s is dropped, but some of its data may remain; drop it again", m.Noun, name)
}

// beginDropping returns the record at the dropping stage. It stores that even if the
// registry has no record, as it may not of a store in SQL, but never over another store's.
func (m *Manager[R, P]) beginDropping(ctx context.Context, name string, r R) (R, error) {
	for inForce := r; m.head(r).Stage != registry.Dropping; {
		dropping := At[R, P](r, registry.Dropping)
		now, err := m.Swap(ctx, name, inForce, dropping)
		switch h := m.head(now); {
		case err != nil:
			return r, err
		case h.Identity == m.head(r).Identity:
			r = now
		case h.Stage != "":
			return dropping, nil
		}
		inForce = now
	}
	return r, nil
}

// FinishDropping removes the data of a store at the dropping stage, and then its record.
func (m *Manager[R, P]) FinishDropping(ctx context.Context, name string, r R) error {
	inForce, err := m.confirm(ctx, name, r)
	if err != nil {
		return err
	}
	if h := m.head(inForce); h.Identity == m.head(r).Identity && h.Stage != registry.Dropping {
		return fault.TryAgainf("a failover has taken back the drop of %s %s; drop it again", m.Noun, name)
	}
	if _, err := m.Remove(ctx, name, r); err != nil {
		return err
	}
	var none R
	_, err = m.Swap(ctx, name, r, none)
	return err
}

// dropRemains drops a store that the registry has lost, and the keys that have outlived it.
func (m *Manager[R, P]) dropRemains(ctx context.Context, name string) error {
	var none R
	found, err := m.Remove(ctx, name, none)
	accepted := false
	if err == nil {
		accepted, err = m.acceptLoss(ctx, name)
	}
	switch {
	case found:
		return fault.After(err, "some keys of %s %s may have been removed; drop it again", m.Noun, name)
	case err != nil || accepted:
		return err
	}
	return m.NotFound(ctx, name)
}
