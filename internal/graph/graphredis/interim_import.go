package graphredis

import (
	"context"
	"iter"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Import stores follows one by one, and stands in until the store has a bulk path.
func (g *Graph) Import(ctx context.Context, edges iter.Seq2[follow.Edge, error], stored func(follow.Edge, follow.Result)) error {
	for e, err := range edges {
		if err != nil {
			return err
		}
		receipt, err := g.Apply(ctx, []follow.Change{{Verb: follow.Follow, Edge: e}}, follow.Request{})
		if err != nil {
			return err
		}
		stored(e, receipt.Results[0])
	}
	return nil
}
