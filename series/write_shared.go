package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// sharedWrite is one caller's part of a group commit, and then what became of the group.
type sharedWrite struct {
	samples []Sample
	result  sent
}

// writeShared appends samples together with those of concurrent callers.
func (in *instance) writeShared(ctx context.Context, samples []Sample) sent {
	if ctx.Err() != nil {
		return in.notSent(redisx.Interrupted(ctx))
	}
	w := &sharedWrite{samples: samples}
	if err := in.writes.Do(ctx, w, len(samples)); err != nil {
		return in.notSent(fault.OutcomeUnknown(err))
	}
	return w.result
}

func (in *instance) prepareBatch(writes []*sharedWrite) (send func(context.Context)) {
	batch := in.shards.NewBatch()
	for _, w := range writes {
		in.add(batch, w.samples)
	}
	return func(ctx context.Context) {
		result := appendBatch(ctx, batch)
		for _, w := range writes {
			w.result = result
		}
	}
}
