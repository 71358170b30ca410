package graph

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/graph/follow"
)

// AcceptLoss gives up a graph that a server has found lost, which ends its damage alert.
// A graph that has since taken the name stays as it is.
func (db *DB) AcceptLoss(ctx context.Context, name string) error {
	return db.graphs.AcceptLoss(ctx, name)
}

func (in *instance) detach() { in.db.instances.Detach(in.name, in) }

// explainLoss finds out why a marker or a row is gone, and returns nil if the graph
// was dropped or restored. An empty graph must not pass for a new one.
func (in *instance) explainLoss(ctx context.Context, _ error) error {
	if in.Authority == Redis {
		// The marker may be of the old format, after an upgrade that was cut short or rolled back.
		if err := in.redis.Fence(ctx); !errors.Is(err, follow.ErrGone) {
			return err
		}
		return in.db.graphs.ExplainLoss(ctx, in.name, in.Identity, in.detach)
	}
	known, live, err := in.db.sql.Knows(ctx, in.Identity)
	switch {
	case err != nil:
		return err
	case live:
		return in.explainMarker(ctx)
	case !known:
		// A graph from a backup takes the name when the database is lost.
		r, _ := in.db.graphs.Lookup(ctx, in.name) // There is an error to report either way.
		if !r.RestoredOver(in.Identity) {
			return notOurDatabase(in.name)
		}
	}
	in.detach()
	return nil
}

// explainMarker is for a graph that SQL still has. It returns nil if Redis had only
// been flushed, or had gone back to a graph that is since dropped.
func (in *instance) explainMarker(ctx context.Context) error {
	if _, err := in.db.graphs.Resolve(ctx, in.name, nil); err != nil {
		return err
	} else if err := in.redis.Mark(ctx); !errors.Is(err, follow.ErrGone) {
		return err
	}
	return shadowed(in.name)
}
