package graph

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Edges calls visit with every follow, in no set order. One that is there throughout is
// visited once.
func (g *Graph) Edges(ctx context.Context, visit func(follower string, followee Link) error) error {
	return g.edges(ctx, func(e follow.Edge) error {
		if e.Kind != follow.KindFollow {
			return nil
		}
		return visit(e.Follower.String(), Link{e.Followee.String(), e.Since.Time()})
	})
}

// Edge is a follow, a request, a block, a mute, or the mark of a private account.
type Edge struct {
	// Kind is "follow", "request", "block", "mute" or "private".
	Kind string
	// From is who made it. To is empty for a private account.
	From, To string
	Since    time.Time
}

// AllEdges is [Graph.Edges] for every kind.
func (g *Graph) AllEdges(ctx context.Context, visit func(Edge) error) error {
	return g.edges(ctx, func(e follow.Edge) error {
		edge := Edge{Kind: e.Kind.String(), From: e.Follower.String(), Since: e.Since.Time()}
		if e.Kind != follow.KindPrivate {
			edge.To = e.Followee.String()
		}
		return visit(edge)
	})
}

// Export writes every edge of every kind as CSV, which [Import.ReadFile] reads back whole and
// a spreadsheet opens safely. A graph that has only follows gives three columns.
func (g *Graph) Export(ctx context.Context, w io.Writer) error {
	// The header comes first, and only the edges can tell which it is.
	errOtherKind := errors.New("not a follow")
	err := g.edges(ctx, func(e follow.Edge) error {
		if e.Kind != follow.KindFollow {
			return errOtherKind
		}
		return nil
	})
	if err == nil {
		return g.ExportFollows(ctx, w)
	} else if !errors.Is(err, errOtherKind) {
		return err
	}
	return g.export(ctx, w, false)
}

// ExportFollows is [Graph.Export] for the follows alone, always in three columns.
func (g *Graph) ExportFollows(ctx context.Context, w io.Writer) error { return g.export(ctx, w, true) }

func (g *Graph) export(ctx context.Context, w io.Writer, onlyFollows bool) error {
	file := edgefile.NewWriter(w, onlyFollows)
	err := g.edges(ctx, func(e follow.Edge) error {
		if onlyFollows && e.Kind != follow.KindFollow {
			return nil
		}
		return file.Write(e)
	})
	if err != nil {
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
