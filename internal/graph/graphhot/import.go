package graphhot

import (
	"context"
	"iter"
	"sync"

	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// Import stores edges in SQL, and discards their users' copies after each transaction. Once
// Redis has failed it goes on without, and leaves that to the next drain.
func (g *Graph) Import(ctx context.Context, edges iter.Seq2[follow.Edge, error], stored func(follow.Edge, follow.Result)) error {
	// The copies hear of one transaction while SQL works on the next.
	var publishing sync.WaitGroup
	defer publishing.Wait()
	var unpublished error
	return g.Graph.Import(ctx, edges, func(changes []follow.Change, applied graphsql.Applied) {
		publishing.Wait()
		if unpublished == nil {
			publishing.Go(func() { unpublished = g.publishApplied(ctx, applied) })
		}
		for i, c := range changes {
			stored(c.Edge, applied.Results[i])
		}
	})
}
