package keyspace

import "context"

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
