package seam

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/series/shard"
)

// The parts of a [Health].
type (
	Refused = shard.Refused
	Group   = shard.Group
	Stuck   = shard.Stuck
)

// Health is what can be known of a store in a few calls, however large it is.
type Health struct {
	// Written counts the points that it has ever taken, and Unfolded those that await the fold.
	Written, Unfolded int64
	// Waited is how long the oldest of those has waited, at most. FoldLag is how far
	// past its time a fold is, since one of many series rightly waits for minutes.
	Waited, FoldLag time.Duration
	// Bytes estimates the memory of the settled points.
	Bytes int64
	// Refusals is by guard, and Groups by name.
	Refusals map[string]Refused
	Groups   map[string]Group
	Stuck    []Stuck
}

// Health adds up the store's shards.
func (r *Reader) Health(ctx context.Context) (h Health, _ error) {
	statuses, err := r.shards.Statuses(ctx)
	if err != nil {
		return h, err
	}
	for _, st := range statuses {
		h.Written += st.Written
		h.Unfolded += int64(st.Points())
		h.Bytes += st.Bytes
		h.Waited, h.FoldLag = max(h.Waited, st.Age), max(h.FoldLag, st.Overdue)
	}
	if h.Refusals, err = r.shards.Refusals(ctx); err != nil {
		return h, err
	}
	if h.Groups, err = r.shards.Groups(ctx); err != nil {
		return h, err
	}
	h.Stuck, err = r.shards.Stuck(ctx)
	return h, err
}
