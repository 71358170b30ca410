package series

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// batcher keeps one batch in flight. Writes that arrive meanwhile form the next,
// so nobody waits on a timer and the batches grow with the load.
type batcher struct {
	mu      sync.Mutex
	sending bool
	queue   []*sharedBatch
}

type sharedBatch struct {
	*shard.Batch
	// waiting counts the writers who have not given up.
	waiting int
	done    chan struct{}
	errs    []error
}

// write returns each shard's error, as Batch.Append does.
func (b *batcher) write(ctx context.Context, in *instance, samples []Sample) []error {
	forAll := func(err error) []error { return slices.Repeat([]error{err}, in.shards.Len()) }
	if ctx.Err() != nil {
		return forAll(redisx.Interrupted(ctx))
	}
	b.mu.Lock()
	if !b.sending {
		// A lone writer does its own work, under its own context.
		b.sending = true
		b.mu.Unlock()
		defer func() {
			if next := b.next(); next != nil {
				in.db.peer.Go(func() { b.drain(in.db.peer.Lifetime, next) })
			}
		}()
		batch := in.shards.NewBatch()
		in.add(batch, samples)
		return batch.Append(ctx)
	}
	if n := len(b.queue); n == 0 || b.queue[n-1].Len()+len(samples) > MaxWrite {
		b.queue = append(b.queue, &sharedBatch{Batch: in.shards.NewBatch(), done: make(chan struct{})})
	}
	shared := b.queue[len(b.queue)-1]
	in.add(shared.Batch, samples)
	shared.waiting++
	b.mu.Unlock()

	select {
	case <-shared.done:
		return shared.errs
	case <-ctx.Done():
	}
	// A batch that nobody waits for is discarded, or an outage would pile them up.
	b.mu.Lock()
	defer b.mu.Unlock()
	shared.waiting--
	if shared.waiting == 0 {
		b.queue = slices.DeleteFunc(b.queue, func(queued *sharedBatch) bool { return queued == shared })
	}
	return forAll(fault.Newf(ErrOutcomeUnknown, "outcome unknown: %w", redisx.Interrupted(ctx)))
}

// next takes the oldest queued batch, or notes that nothing is being sent.
func (b *batcher) next() *sharedBatch {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sending = len(b.queue) > 0
	if !b.sending {
		return nil
	}
	next := b.queue[0]
	b.queue = slices.Delete(b.queue, 0, 1)
	return next
}

func (b *batcher) drain(ctx context.Context, batch *sharedBatch) {
	for ; batch != nil; batch = b.next() {
		batch.errs = batch.Append(ctx)
		close(batch.done)
		runtime.Gosched() // Let the writers just woken join the next batch.
	}
}
