package graph

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Edges calls visit with every follow, in no set order. One that is there throughout is
// visited once.
func (g *Graph) Edges(ctx context.Context, visit func(follower string, followee Link) error) error {
	return g.edges(ctx, func(e follow.Edge) error {
		return visit(e.Follower.String(), Link{e.Followee.String(), e.Since.Time()})
	})
}

// Export writes every follow as CSV, which [Import.ReadFile] reads back whole and a
// spreadsheet opens safely.
func (g *Graph) Export(ctx context.Context, w io.Writer) error {
	file := edgefile.NewWriter(w)
	if err := g.edges(ctx, file.Write); err != nil {
		return err
	}
	return file.Close()
}

func (g *Graph) edges(ctx context.Context, visit func(follow.Edge) error) error {
	return g.use(ctx, emptyIfAbsent, func(in *instance) error {
		begun := false
		err := in.Edges(ctx, func(e follow.Edge) error {
			begun = true
			return visit(e)
		})
		if begun && errors.Is(err, follow.ErrGone) {
			return cmp.Or(in.explainLoss(ctx, err), fault.Newf(ErrNotFound, "graph %s was dropped while it was being read", g.name))
		}
		return err
	})
}
