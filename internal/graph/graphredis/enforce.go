package graphredis

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// ruleCheck finds the follows and requests between a user and those whom they block. It must see
// each user's halves together, and blocks first.
type ruleCheck struct {
	blocker follow.User
	blocked map[follow.User]bool
	// broken has a block for each edge that it should have ended.
	broken []follow.Edge
}

func (r *ruleCheck) see(side follow.Side, e follow.Edge) {
	u, other := e.Follower, e.Followee
	if side == follow.Followers {
		u, other = other, u
	}
	switch {
	case e.Kind == follow.KindBlock && side == follow.Following:
		if u != r.blocker {
			r.blocker, r.blocked = u, map[follow.User]bool{}
		}
		r.blocked[other] = true
	case e.Kind <= follow.KindRequest && u == r.blocker && r.blocked[other]:
		r.broken = append(r.broken, follow.Edge{Follower: u, Followee: other, Kind: follow.KindBlock})
	}
}

// enforce states some blocks again, which ends what they forbid if they still stand.
func (v *verification) enforce(ctx context.Context, blocks []follow.Edge) error {
	for _, e := range blocks {
		// The block may have been under way.
		if err := v.Drain(ctx); err != nil {
			return err
		}
		standings, err := v.standings(ctx, e.Follower, []follow.User{e.Followee}, v.eachHead)
		if err != nil {
			return err
		}
		s, forbidden := standings[0], int64(0)
		for _, tie := range slices.Concat(s.Out[:follow.KindBlock], s.In[:follow.KindBlock]) {
			forbidden += int64(bit(tie.Exists))
		}
		if forbidden == 0 || !s.Out[follow.KindBlock].Exists {
			continue
		}
		v.Forbidden += forbidden
		receipt, err := v.Apply(ctx, []follow.Change{{Verb: follow.Restate, Edge: e}}, follow.Request{})
		if err := cmp.Or(err, receipt.Unpublished, v.verifying.Renew(ctx)); err != nil {
			return err
		}
	}
	return nil
}
