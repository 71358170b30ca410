// Package keyspace gives a keyed store the semantics of RedisTimeSeries's keys: duplicate policies,
// retention, rules and expiry. Its times are Unix milliseconds.
//
// Every verdict is reached here, from cached state, and stored on condition that the shard has not
// changed meanwhile. docs/internals/series.md explains how.
package keyspace

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Keyspace is the keys of one store. Its methods are safe for concurrent use.
type Keyspace struct {
	peer *peer.Peer
	use  func(context.Context, func(*Instance) error) error
}

// New is for the series package. use calls a function with the store's present instance, and
// again if that turns out to be gone.
func New(p *peer.Peer, use func(context.Context, func(*Instance) error) error) *Keyspace {
	return &Keyspace{p, use}
}

// Instance is what a process knows of the keys in one life of a store.
type Instance struct {
	peer    *peer.Peer
	set     *shard.Set
	writers []*writer
	// sweepAt is the Unix nanosecond from which a sweep is due.
	sweepAt atomic.Int64
}

// limits bound what a writer caches.
type limits struct{ keys, samples int }

// A store's limits are divided evenly among its shards. They come to about 100 MiB of keys and 32 MiB
// of samples, and a batch may exceed them while it lasts.
const storeKeys, storeSamples = 512 << 10, 2 << 20

// NewInstance does no I/O.
func NewInstance(p *peer.Peer, set *shard.Set) *Instance {
	in := &Instance{peer: p, set: set}
	for i := range set.Len() {
		in.writers = append(in.writers, newWriter(in, i, limits{storeKeys / set.Len(), storeSamples / set.Len()}))
	}
	return in
}

// Now returns the time on Redis's clock, by which keys expire. It makes no round trip.
func (ks *Keyspace) Now() int64 { return ks.peer.Clock.Now() / microsPerMilli }

func (in *Instance) now() int64 { return in.set.Now() / microsPerMilli }

func (in *Instance) shardOf(name string) int {
	if len(in.writers) == 1 {
		return 0
	}
	return in.set.ShardOfName(Escape(name))
}

// Do carries out ops in order, and returns once each has its result and what they wrote is stored.
// The ops of concurrent calls share a transaction, so give it all of a pipeline's at once. If ctx ends
// before their turn, they are not carried out.
func (ks *Keyspace) Do(ctx context.Context, ops []Op) {
	if len(ops) == 0 {
		return
	}
	for i := range ops {
		ops[i].answered = false
	}
	if err := ks.use(ctx, func(in *Instance) error { return in.do(ctx, ops) }); err != nil {
		for i := range ops {
			if !ops[i].answered {
				ops[i].Err = err
			}
		}
	}
}

// do gives each op its result or its shard's failure, or leaves it unanswered if the failure is that of all.
func (in *Instance) do(ctx context.Context, ops []Op) error {
	in.route(ops, false)
	return in.submit(ctx, []Step{{Ops: ops}})
}

// route readies ops to be decided.
func (in *Instance) route(ops []Op, joined bool) {
	for i := range ops {
		op := &ops[i]
		op.shard, op.joined, op.failed, op.answered, op.key = 0, joined, false, false, nil
		if len(in.writers) > 1 {
			op.shard = int32(in.shardOf(string(op.Key)))
		}
	}
}

// submit has each shard's writer carry out its share of the routed ops of some steps.
func (in *Instance) submit(ctx context.Context, steps []Step) error {
	sizes := make([]int, len(in.writers))
	for _, step := range steps {
		for i := range step.Ops {
			sizes[step.Ops[i].shard]++
		}
	}
	if len(in.writers) == 1 {
		return in.writers[0].submit(ctx, steps, sizes[0])
	}
	errs := make([]error, len(in.writers))
	var all sync.WaitGroup
	for i, size := range sizes {
		if size > 0 {
			all.Go(func() { errs[i] = in.writers[i].submit(ctx, steps, size) })
		}
	}
	all.Wait()
	// One shard may have refused its ops while another has perhaps stored them.
	for _, step := range steps {
		for i := range step.Ops {
			if op := &step.Ops[i]; !op.answered && !errors.Is(errs[op.shard], shard.ErrGone) {
				op.Err, op.answered = errs[op.shard], true
			}
		}
	}
	return cmp.Or(errs...)
}

// Read calls read with a view that has every write that any server has acknowledged. It calls it
// again if the store is dropped and created anew meanwhile, or if the view loses track of a key.
func (ks *Keyspace) Read(ctx context.Context, read func(*View) error) error {
	const attempts = 5
	return ks.use(ctx, func(in *Instance) error {
		err := shard.ErrRelabelled
		for n := 0; n < attempts && errors.Is(err, shard.ErrRelabelled); n++ {
			err = read(&View{ctx: ctx, in: in, now: in.now()})
		}
		return err
	})
}
