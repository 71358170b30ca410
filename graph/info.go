package graph

import (
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// Info describes a graph.
type Info struct {
	Settings Settings
	// Pending counts what the upkeep has yet to see to: edges of which only the
	// follower's half is written, or rows of SQL's outbox.
	Pending int64
	// NeedsRepair is set from when a rolled-back half is noticed until a [Graph.Verify].
	NeedsRepair bool
	// Removing is the users whose removal is under way, in order.
	Removing []string
	// Losses counts the times that Redis lost changes that it had acknowledged to
	// this process.
	Losses int64
}

// Info describes the graph. [Graph.Verify] counts its users and edges.
func (g *Graph) Info(ctx context.Context) (info Info, err error) {
	err = g.use(ctx, mustExist, func(in *instance) error {
		removals, err := in.Removals(ctx)
		if err != nil {
			return err
		}
		var status graphredis.Status
		if in.hot != nil {
			status.Pending, err = in.hot.Backlog(ctx)
		} else {
			status, err = in.redis.Status(ctx)
		}
		info = Info{Settings: in.Settings, Pending: status.Pending, NeedsRepair: status.NeedsRepair, Losses: in.redis.Losses.Load()}
		for _, u := range slices.Sorted(maps.Keys(removals)) {
			info.Removing = append(info.Removing, u.String())
		}
		return err
	})
	return info, err
}

// Memory returns the bytes that the graph takes in Redis, or -1 where the server will
// not say. It looks at every key.
func (g *Graph) Memory(ctx context.Context) (bytes int64, err error) {
	err = g.use(ctx, mustExist, func(in *instance) (err error) {
		bytes, err = in.redis.Memory(ctx)
		return err
	})
	return bytes, err
}
