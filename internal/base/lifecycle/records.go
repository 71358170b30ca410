package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// Record is a pointer to a store's entry in the registry: a struct that embeds a
// [registry.Header] and adds the settings of its kind. The zero struct is no entry.
type Record[R any] interface {
	*R
	Head() *registry.Header
	// Usable reports whether this version knows the format and can keep to the settings.
	Usable() bool
}

// At returns a record as it is stored at a stage.
func At[R any, P Record[R]](r R, stage registry.Stage) R {
	P(&r).Head().Stage = stage
	stored, _ := json.Marshal(r) // It has only strings and numbers.
	P(&r).Head().Stored = string(stored)
	return r
}

// Records is a registry whose records have a type.
type Records[R any, P Record[R]] struct {
	Registry registry.Registry
	// Noun is store or graph.
	Noun string
}

func (Records[R, P]) head(r R) registry.Header { return *P(&r).Head() }

// Parse returns the zero record for "".
func (t Records[R, P]) Parse(name, stored string) (R, error) {
	var r, none R
	if stored == "" {
		return none, nil
	}
	decoder := json.NewDecoder(strings.NewReader(stored))
	decoder.DisallowUnknownFields() // Ignoring a setting would break its promise.
	if decoder.Decode(&r) != nil || !t.head(r).Stage.Known() || !P(&r).Usable() {
		return none, fault.Damagedf("%s %s has settings that this version cannot read (%.300s); a newer Redoubt may have written them, so upgrade", t.Noun, name, stored)
	}
	P(&r).Head().Stored = stored
	return r, nil
}

// Lookup returns the zero record for a name that is not in use.
func (t Records[R, P]) Lookup(ctx context.Context, name string) (none R, err error) {
	if err := peer.CheckName(t.Noun, name); err != nil {
		return none, err
	}
	stored, err := t.Registry.Lookup(ctx, name)
	if err != nil {
		return none, err
	}
	return t.Parse(name, stored)
}

// Swap replaces a store's record if it is still old, and returns the one in force.
func (t Records[R, P]) Swap(ctx context.Context, name string, old, next R) (none R, err error) {
	dropped := ""
	if h := t.head(next); h.Stage == registry.Dropping {
		dropped = h.Identity
	}
	stored, err := t.Registry.Swap(ctx, name, t.head(old).Stored, t.head(next).Stored, dropped)
	if err != nil {
		return none, err
	}
	return t.Parse(name, stored)
}

// Restore is Swap for a step of a restore, which fails if the record is no longer old. If
// the name passes to another identity, the old one is listed as dropped.
func (t Records[R, P]) Restore(ctx context.Context, name string, old, next R) error {
	from, to := t.head(old), t.head(next)
	dropped := ""
	if from.Identity != to.Identity {
		dropped = from.Identity
	}
	stored, err := t.Registry.Swap(ctx, name, from.Stored, to.Stored, dropped)
	if err != nil || stored != to.Stored {
		return cmp.Or(err, dump.Overtaken(t.Noun, name))
	}
	return nil
}
