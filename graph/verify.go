package graph

import (
	"context"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Verification is what [Graph.Verify] found.
type Verification struct {
	Users    int64 `json:"users" doc:"Those who are at either end of any edge"`
	Follows  int64 `json:"follows"`
	Requests int64 `json:"requests,omitempty"`
	Blocks   int64 `json:"blocks,omitempty"`
	Mutes    int64 `json:"mutes,omitempty"`
	Private  int64 `json:"private,omitempty" doc:"The private accounts"`
	// The rest count what has been repaired.
	Halves    int64 `json:"halves" doc:"The edges that only one direction had"`
	Counts    int64 `json:"counts" doc:"The counts that differed from their lists"`
	Keys      int64 `json:"keys" doc:"The keys that were missing or unreadable"`
	Copies    int64 `json:"copies" doc:"The users of whom Redis had something else than SQL"`
	Forbidden int64 `json:"forbidden,omitempty" doc:"The follows and requests that were ended because a block forbids them"`
}

// Repaired adds up what was wrong.
func (v Verification) Repaired() int64 { return v.Halves + v.Counts + v.Keys + v.Copies + v.Forbidden }

// Verify reads the whole graph, and repairs any difference between the two
// directions, the counts and SQL. Reads and writes may go on meanwhile.
func (g *Graph) Verify(ctx context.Context) (Verification, error) {
	var found follow.Findings
	err := g.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		found, err = in.Verify(ctx)
		return err
	})
	return Verification{
		Users: found.Users, Follows: found.Edges[follow.KindFollow], Requests: found.Edges[follow.KindRequest],
		Blocks: found.Edges[follow.KindBlock], Mutes: found.Edges[follow.KindMute], Private: found.Edges[follow.KindPrivate],
		Halves: found.Halves, Counts: found.Counts, Keys: found.Keys, Copies: found.Copies, Forbidden: found.Forbidden,
	}, err
}
