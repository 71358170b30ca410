package graphhot

import (
	"context"
	"iter"
	"sync"

	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// importer is SQL's, and also publishes.
type importer struct {
	*graphsql.Importer
	graph *Graph
}

// OpenImport returns once what users do is noted.
func (g *Graph) OpenImport(ctx context.Context) (follow.Importer, error) {
	opened, err := g.Graph.OpenImport(ctx)
	return importer{opened, g}, err
}

func (im importer) Apply(ctx context.Context, changes []follow.Change) (follow.Receipt, error) {
	applied, err := im.Importer.Apply(ctx, changes)
	if err != nil {
		return follow.Receipt{Results: make([]follow.Result, len(changes))}, err
	}
	return im.graph.receipt(ctx, changes, applied), nil
}

// Add stores edges in SQL, and discards their users' copies after each transaction. Once
// Redis has failed it goes on without, and leaves that to the next drain.
func (im importer) Add(ctx context.Context, edges iter.Seq2[follow.Edge, error], stored func(follow.Edge, follow.Result)) error {
	// The copies hear of one transaction while SQL works on the next.
	var publishing sync.WaitGroup
	defer publishing.Wait()
	var unpublished error
	return im.Importer.Add(ctx, edges, func(changes []follow.Change, applied graphsql.Applied) {
		publishing.Wait()
		if unpublished == nil {
			publishing.Go(func() { unpublished = im.graph.publishApplied(ctx, applied) })
		}
		for i, c := range changes {
			stored(c.Edge, applied.Results[i])
		}
	})
}
