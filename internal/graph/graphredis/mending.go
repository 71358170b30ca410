package graphredis

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// A verification first makes lost keys readable, and only later restores their records. In
// between, those lists are short. So the marker then ends in a bitmap of such users, by their hashes.
//
// Invariants:
//  1. A user's bit is set before the repair that makes their loss unseen. A read gets the marker in
//     the same step as the user, and fails if the bit is set.
//  2. Whoever sets bits puts a new token in the shard's fieldMend. While that is there, the upkeep verifies the graph.
//  3. The bits and the token go at the end of a verification that knew of all those bits before it compared the halves.

// mendingBits is so many that few sound users share a bit with a damaged one.
const mendingBits = 4096

// mending is what a verification knows of a shard's fieldMend.
type mending struct {
	token string
	// shared is set if another verification has set bits since this one began.
	shared bool
}

// beginMending sets the bits that a function picks.
func (v *verification) beginMending(ctx context.Context, s *shard, picked func(bit uint32) bool) error {
	bits := make([]byte, mendingBits/8)
	for n := range uint32(mendingBits) {
		bits[n/8] |= bit(picked(n)) << (n % 8)
	}
	known, next := v.mending[s], redisx.NewToken()
	reply, err := s.ask(ctx, mendingScript, []string{s.keys.state()}, known.token, next, bits)
	if err == nil {
		v.mending[s] = mending{next, known.shared || reply[0] != known.token && reply[0] != next && reply[0] != ""}
	}
	return err
}

func (v *verification) endMending(ctx context.Context) error {
	for s, m := range v.mending {
		if m.shared {
			continue
		} else if _, err := s.ask(ctx, mendingScript, []string{s.keys.state()}, m.token, ""); err != nil {
			return err
		}
	}
	return nil
}

// isMending reports whether a marker has a user's bit.
func (g *Graph) isMending(u follow.User, marker string) bool {
	if g.holdsCopies() || len(marker) != len(g.mark)+tableBytes+mendingBits/8 {
		return false
	}
	n := g.digestOf(u).hash() % mendingBits
	return marker[len(g.mark)+tableBytes+int(n/8)]>>(n%8)&1 != 0
}

// whole fails for a head whose lists may be short.
func (g *Graph) whole(u follow.User, h *head) error {
	if !h.mending {
		return nil
	}
	return fault.Damagedf("graph %s may have lost part of the lists of user %s, and a verification is restoring them; wait for it, or run graph verify", g.Name, u)
}
