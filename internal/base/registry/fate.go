package registry

import (
	"context"
	"encoding/json"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Fate is what has become of a store that once had a name.
type Fate struct {
	// Present is the identity of the store that has the name now, or "".
	Present string
	// Ended is set if the store was dropped or restored over, or its loss was accepted.
	Ended bool
}

func (r Registry) lookUpHeader(ctx context.Context, name string) (h Header, record string, err error) {
	record, err = r.Lookup(ctx, name)
	if err == nil && record != "" && json.Unmarshal([]byte(record), &h) != nil {
		err = fault.Damagedf("the settings of %s in %s cannot be read; restore it from a backup", name, r.Records)
	}
	return h, record, err
}

// Trace returns the fate of the store that had a name and an identity.
func (r Registry) Trace(ctx context.Context, name, identity string) (fate Fate, err error) {
	h, _, err := r.lookUpHeader(ctx, name)
	if err != nil {
		return fate, err
	}
	if h.Stage != Dropping {
		fate.Present = h.Identity
	}
	switch {
	case identity == "" || identity == fate.Present:
	case h.RestoredOver(identity):
		fate.Ended = true
	default:
		// Read second, since a drop is listed before its record goes.
		fate.Ended, err = r.WasDropped(ctx, identity)
	}
	return fate, err
}

// AcceptLoss lists the identity that a name has lost as dropped, and leaves alone any store
// that has the name now. It reports false if the identity is empty, or is not lost.
func (r Registry) AcceptLoss(ctx context.Context, name, identity string) (accepted bool, err error) {
	for identity != "" {
		h, record, err := r.lookUpHeader(ctx, name)
		if err != nil || h.Identity == identity {
			return false, err
		}
		now, err := r.Swap(ctx, name, record, record, identity)
		if err != nil || now == record {
			return err == nil, err
		}
	}
	return false, nil
}
