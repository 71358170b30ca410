// Package registry keeps the records of stores whose keys lie in many slots.
//
// Creating or dropping such a store takes several steps. Its record says which is
// under way, and whoever finds one unfinished finishes it.
package registry

import (
	"context"
	_ "embed"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Stage is how far a store has come.
type Stage string

const (
	Creating Stage = "creating"
	Ready    Stage = "ready"
	Dropping Stage = "dropping"
	// Restoring is the one stage that only its own process can finish.
	Restoring Stage = "restoring"
)

// Known reports whether this version has the stage.
func (s Stage) Known() bool { return s == Creating || s == Ready || s == Dropping || s == Restoring }

// Header is the fields that the records of all kinds of store have.
type Header struct {
	Format   int    `json:"format"`
	Identity string `json:"identity"`
	Stage    Stage  `json:"stage"`
	// RestoredFrom is the id of the backup that the store came from, if any.
	RestoredFrom string `json:"restored_from,omitzero"`
	// Stored is the whole record as the registry has it, which a swap must present.
	Stored string `json:"-"`
}

// Head lets generic code reach the header of a record that embeds one.
func (h *Header) Head() *Header { return h }

// RestoredOver reports whether a store from a backup has taken the place of an identity.
func (h *Header) RestoredOver(identity string) bool {
	return h.RestoredFrom != "" && h.Identity != identity
}

// Registry is two keys of one slot.
type Registry struct {
	Client *redisx.Client
	// Records is a hash from each store's name to its record.
	Records string
	// Dropped is a list of the identities of the stores last dropped. It tells a
	// store that was removed on purpose from one that was lost.
	Dropped string
}

// Lookup returns a store's record, or "" if it has none.
func (r Registry) Lookup(ctx context.Context, name string) (record string, err error) {
	err = r.Client.Retry(ctx, func() (err error) {
		record, err = r.Client.Redis.HGet(ctx, r.Records, name).Result()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	return record, err
}

var (
	//go:embed swap.lua
	swapSource  string
	swapScript  = redisx.NewScript(redisx.Frees, swapSource)
	beginScript = redisx.NewScript(redisx.Grows, swapSource)
)

// Swap replaces a store's record if it is still old, and returns the one in force.
// If it does, it lists the identity dropped as such, unless that is empty. It works at
// maxmemory, and after any error but fault.ErrOutcomeUnknown it has changed nothing.
func (r Registry) Swap(ctx context.Context, name, old, next, dropped string) (string, error) {
	return r.swap(ctx, swapScript, name, old, next, dropped)
}

// Begin stores the first record of a new store, and reports false if the name is taken. It is
// the one step of a creation that Redis refuses at maxmemory, so that none is left half
// done for want of room.
func (r Registry) Begin(ctx context.Context, name, record string) (began bool, err error) {
	inForce, err := r.swap(ctx, beginScript, name, "", record, "")
	return inForce == record, err
}

func (r Registry) swap(ctx context.Context, script *redisx.Script, name, old, next, dropped string) (string, error) {
	call := &redisx.Call{Script: script, Keys: []string{r.Records, r.Dropped}, Args: []any{name, old, next, dropped}}
	switch err := r.Client.RunAcked(ctx, call); {
	case err != nil && call.InDoubt:
		return "", fault.OutcomeUnknown(err)
	case err != nil:
		return "", err
	}
	return call.Reply[0], nil
}

// WasDropped reports whether a store was lately removed on purpose.
func (r Registry) WasDropped(ctx context.Context, identity string) (bool, error) {
	identities, err := redisx.Get(ctx, r.Client, func() ([]string, error) { return r.Client.Redis.LRange(ctx, r.Dropped, 0, -1).Result() })
	return slices.Contains(identities, identity), err
}

// Names returns the names of all stores, in order.
func (r Registry) Names(ctx context.Context) ([]string, error) {
	names, err := redisx.Get(ctx, r.Client, func() ([]string, error) { return r.Client.Redis.HKeys(ctx, r.Records).Result() })
	slices.Sort(names)
	return names, err
}

// All returns the records of all stores, by name.
func (r Registry) All(ctx context.Context) (map[string]string, error) {
	return redisx.Get(ctx, r.Client, func() (map[string]string, error) { return r.Client.Redis.HGetAll(ctx, r.Records).Result() })
}
