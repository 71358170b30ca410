// Package graphhot is a graph whose edges are in SQL, with copies of its active
// users in Redis. Whatever Redis cannot answer, SQL does.
package graphhot

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// Graph is safe for concurrent use. What needs no copy is SQL's own.
type Graph struct {
	*graphsql.Graph
	redis *graphredis.Graph
	// confirm waits for the replicas, as redis never does.
	confirm func(context.Context) error
	// idleAfter is how long a copy outlives its last read.
	idleAfter time.Duration

	loads, checks singleflight.Group
	trust
	lastReconcile peer.Turn
}

// New touches nothing. redis should have a client that does not retry.
func New(sql *graphsql.Graph, redis *graphredis.Graph, confirm func(context.Context) error, idleAfter time.Duration) *Graph {
	return &Graph{Graph: sql, redis: redis, confirm: confirm, idleAfter: idleAfter}
}

func (g *Graph) now() int64 { return g.redis.Peer.Clock.Now() / 1e6 }
