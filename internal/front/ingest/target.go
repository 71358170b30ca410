package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/reach"
	"github.com/redoubt/redoubt/series"
)

// target is the store that a request writes to.
type target struct {
	name     string
	store    *series.Store
	settings series.Settings
}

// storeCache spares most requests a round trip for their store's settings. It has
// only stores that exist, so a new one is found at once.
type storeCache struct {
	mu      sync.Mutex
	targets map[string]target
	emptied time.Time
}

func (c *storeCache) get(name string) (target, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.emptied) > time.Second {
		c.targets, c.emptied = map[string]target{}, time.Now()
	}
	t, known := c.targets[name]
	return t, known
}

func (c *storeCache) load(ctx context.Context, db *series.DB, name string) (t target, err error) {
	if t, known := c.get(name); known {
		return t, nil
	}
	t = target{name: name, store: db.Store(name)}
	t.settings, err = t.store.Settings(ctx)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.targets[name] = t
	} else if name == series.DefaultStore && errors.Is(err, series.ErrNotFound) {
		return t, nil // The write creates it.
	}
	return t, err
}

// choose returns preferred if a store has that name, and else the default store. A store
// that the caller does not reach counts as none, so that no reply shows whether it exists.
func (c *storeCache) choose(ctx context.Context, db *series.DB, preferred string) (string, error) {
	caller := reach.Of(ctx)
	couldBeStore := peer.CheckName("store", preferred) == nil
	if !couldBeStore || !caller.Covers(reach.Series, preferred) {
		return series.DefaultStore, nil
	}
	// A caller who can write nowhere else is waiting for that store to be created.
	if _, known := c.get(preferred); known || !caller.Covers(reach.Series, series.DefaultStore) {
		return preferred, nil
	}
	names, err := db.Stores(ctx)
	if slices.Contains(names, preferred) {
		return preferred, nil
	}
	return series.DefaultStore, err
}

// outage is [Outage], but names no other store.
func (t *target) outage(err error) *Failure {
	if errors.Is(err, series.ErrNotFound) {
		err = fmt.Errorf("there is no store %s; create it", t.name)
	}
	return Outage(err)
}

func (rc *Receiver) findTarget(ctx context.Context, request Request) (t target, _ *Failure) {
	db, failure := rc.DB()
	if failure != nil {
		return t, failure
	}
	var err error
	name := request.Store
	if name == "" {
		name, err = rc.stores.choose(ctx, db, request.Preferred)
	} else if err := peer.CheckName("store", name); err != nil {
		return t, failureOf(err)
	}
	if err != nil {
		return t, Outage(err)
	}
	if err := reach.Of(ctx).Check(reach.Series, name); err != nil {
		return t, failureOf(err)
	}
	if t, err = rc.stores.load(ctx, db, name); err != nil {
		return t, t.outage(err)
	}
	if policy := t.settings.Duplicates; policy == series.KeepSum || policy == series.KeepAll {
		return t, failureOf(fault.Invalidf("store %s has the duplicate policy %s, and would count twice what a collector resends; "+
			"write to a store with another policy, or through /v1 with an Idempotency-Key", name, policy))
	}
	return t, nil
}
