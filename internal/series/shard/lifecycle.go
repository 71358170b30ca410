package shard

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// ErrLeftovers means that keys of an earlier store of the same name are in the way.
var ErrLeftovers error = errTaken

// Create writes the markers that are missing, each with a copy of settings.
func (set *Set) Create(ctx context.Context, settings string) error {
	return set.mark(ctx, settings, "missing")
}

// CopySettings replaces the markers' copies.
func (set *Set) CopySettings(ctx context.Context, settings string) error {
	return set.mark(ctx, settings, "existing")
}

func (set *Set) mark(ctx context.Context, settings, which string) error {
	return set.each(func(s *Shard) error {
		now := set.clockStamp()
		_, err := s.runAcked(ctx, s.call(createScript, nil, settings, which, now.Time, set.headsPerPage(), now.Origin()))
		return err
	})
}

// Remove deletes every key of the store, markers first so that writers stop.
// With anyOwner it also deletes those of other stores that had its name. It
// reports whether it found any key.
func (set *Set) Remove(ctx context.Context, anyOwner bool) (found bool, err error) {
	owner := map[bool]string{true: "any", false: "own"}[anyOwner]
	remove := func(byShard map[keys][]string) error {
		var calls []*redisx.Call
		for k, names := range byShard {
			calls = append(calls, (&Shard{Config: &set.Config, keys: k}).call(removeScript, names, owner))
		}
		return set.Client.RunAcked(ctx, calls...)
	}
	markers := map[keys][]string{}
	for _, s := range set.shards {
		markers[s.keys] = nil
	}
	if err := remove(markers); err != nil {
		return false, err
	}
	var seen atomic.Bool
	err = set.Client.Scan(ctx, set.Keyspace.storePattern(set.Store), func(_ redis.UniversalClient, names []string) error {
		seen.Store(true)
		byShard := map[keys][]string{}
		for _, name := range names {
			byShard[keysOf(name)] = append(byShard[keysOf(name)], name)
		}
		return remove(byShard)
	})
	return seen.Load(), err
}

// Memory adds up MEMORY USAGE over the store's keys, or returns -1 where that
// is denied.
func (set *Set) Memory(ctx context.Context) (int64, error) {
	return set.Client.Memory(ctx, set.Keyspace.storePattern(set.Store))
}
