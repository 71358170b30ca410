package series

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// sharedWrite is one caller's part of a group commit, and then each shard's error.
type sharedWrite struct {
	samples []Sample
	errs    []error
}

// writeShared appends samples together with those of concurrent callers. It returns each
// shard's error, as Batch.Append does.
func (in *instance) writeShared(ctx context.Context, samples []Sample) []error {
	if ctx.Err() != nil {
		return slices.Repeat([]error{redisx.Interrupted(ctx)}, in.shards.Len())
	}
	w := &sharedWrite{samples: samples}
	if err := in.writes.Do(ctx, w, len(samples)); err != nil {
		return slices.Repeat([]error{fault.OutcomeUnknown(err)}, in.shards.Len())
	}
	return w.errs
}

func (in *instance) prepareBatch(writes []*sharedWrite) (send func(context.Context)) {
	batch := in.shards.NewBatch()
	for _, w := range writes {
		in.add(batch, w.samples)
	}
	return func(ctx context.Context) {
		errs := batch.Append(ctx)
		for _, w := range writes {
			w.errs = errs
		}
	}
}
