package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/seam"
)

// seamAccess keeps the field that [Store] embeds unexported.
type seamAccess = seam.Access

func (s *Store) readEngine(ctx context.Context, read func(*seam.Reader) error) error {
	return s.use(ctx, emptyIfAbsent, func(in *instance) error {
		budget := int64(in.settings().PointBudget)
		err := read(seam.NewReader(in.shards, budget, readsPerBudgetPoint*budget))
		return in.countIfTooLarge(ctx, err, func() string { return "a PromQL query" })
	})
}
