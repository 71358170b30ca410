package keyspace

import (
	"context"
	"slices"
)

// LimitCache gives each of the store's writers other limits.
func (ks *Keyspace) LimitCache(ctx context.Context, keys, samples int) error {
	return ks.eachWriter(ctx, func(w *writer) { w.limits = limits{keys, samples} })
}

// Cached returns how many keys and samples are cached between batches.
func (ks *Keyspace) Cached(ctx context.Context) (keys, samples int, err error) {
	err = ks.eachWriter(ctx, func(w *writer) {
		w.shrink()
		keys, samples = keys+len(w.byName), samples+w.sampleCount
	})
	return keys, samples, err
}

// AsOneGroup carries out transactions as if they had waited for the first shard together.
func (ks *Keyspace) AsOneGroup(ctx context.Context, transactions ...[]Op) (errs []error, err error) {
	err = ks.use(ctx, func(in *Instance) error {
		var group []*request
		for _, ops := range transactions {
			in.route(ops, true)
			group = append(group, &request{ctx: ctx, steps: []Step{{Ops: ops}}})
		}
		in.writers[0].serve(slices.Clone(group))
		for _, r := range group {
			errs = append(errs, r.err)
		}
		return nil
	})
	return errs, err
}

func (ks *Keyspace) eachWriter(ctx context.Context, do func(*writer)) error {
	return ks.use(ctx, func(in *Instance) error {
		for _, w := range in.writers {
			w.mu.Lock()
			do(w)
			w.mu.Unlock()
		}
		return nil
	})
}
