package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/seam"
)

// seamAccess keeps the field that [Store] embeds unexported.
type seamAccess = seam.Access

func (s *Store) readEngine(ctx context.Context, read func(*seam.Reader) error) error {
	return s.use(ctx, emptyIfAbsent, func(in *instance) error {
		err := read(seam.NewReader(in.shards, int64(in.settings().PointBudget)))
		return in.countIfTooLarge(ctx, err, func() string { return "a PromQL query" })
	})
}
