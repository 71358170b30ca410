package watch

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// To a process that never had it open, a lost store is just a name that is not in use.
// So the watch itself remembers each identity, until Redis shows that it ended on purpose.

// family is how to look at stores, at lists or at graphs.
type family struct {
	noun string
	// accept is the command that accepts a loss, with %s for the name.
	accept string
	names  func(context.Context) ([]string, error)
	// look fails with fault.ErrNotFound for a name that is not in use.
	look  func(ctx context.Context, name string, s *scope) error
	trace func(ctx context.Context, name, identity string) (registry.Fate, error)
}

// lookAtOne also checks that the name still has the identity that it had.
func (r *round) lookAtOne(ctx context.Context, f family, name string, s *scope) error {
	looked := f.look(ctx, name, s)
	absent := errors.Is(looked, fault.ErrNotFound)
	if looked != nil && !absent && !errors.Is(looked, fault.ErrDamaged) {
		return looked
	}
	fate, err := f.trace(ctx, name, s.Identity)
	if err != nil {
		return err
	}
	if s.Identity == "" && absent && s.before.has(Damage) {
		// The state was stored without identities. Any will do for a drop to list.
		s.Identity, fate.Ended = strconv.FormatInt(rand.Int64(), 10), false
	}
	subject := f.noun + " " + name
	switch {
	case fate.Present == "" && looked == nil:
		return nil // SQL has it, and the upkeep is about to tell Redis.
	case s.Identity == "", s.Identity == fate.Present, fate.Ended:
		if s.Lost {
			if err := peer.Losses(r.ledger.client, r.Prefix).Set(ctx, subject, ""); err != nil {
				return err
			}
		}
		s.Identity, s.Lost = fate.Present, false
		return looked
	}
	s.Lost = true
	r.note(ctx, "note the loss of "+subject, peer.Losses(r.ledger.client, r.Prefix).Set(ctx, subject, s.Identity))
	accept := fmt.Sprintf(f.accept, name)
	if fate.Present != "" {
		return fault.Damagedf("%s was lost, and a new one without its data has taken its name; restore it from a backup, or accept the loss with redoubt %s", subject, accept)
	}
	return fault.Damagedf("%s has vanished without being dropped: Redis was flushed, or restarted without its data; "+
		"restore it from a backup, or drop it, or create it again and accept the loss with redoubt %s", subject, accept)
}
