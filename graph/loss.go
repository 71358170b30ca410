package graph

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// AcceptLoss gives up a graph that a server has found lost, which ends its damage alert.
// A graph that has since taken the name stays as it is.
func (db *DB) AcceptLoss(ctx context.Context, name string) error {
	accepted, err := db.acceptLoss(ctx, name)
	if err == nil && !accepted {
		return fault.Newf(ErrNotFound, "no server has found graph %.80s lost, so there is nothing to accept; for other damage, restore it or drop it", name)
	}
	return err
}

func (db *DB) acceptLoss(ctx context.Context, name string) (accepted bool, err error) {
	identity, err := db.peer.Lost(ctx, "graph", name)
	if err != nil {
		return false, err
	}
	accepted, err = db.patient.AcceptLoss(ctx, name, identity)
	return accepted, fault.IfUnknown(err, "the loss of graph %s may have been accepted; try again", name)
}
