package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/shard"
)

// lender keeps the field that [Store] embeds unexported.
type lender = shard.Lender

func (s *Store) lend(ctx context.Context, read func(shard.Loan) error) error {
	return s.use(ctx, skipDefault, func(in *instance) error {
		budget := int64(in.settings().PointBudget)
		err := read(shard.Loan{Set: in.shards, PointBudget: budget, ReadBudget: readsPerBudgetPoint * budget})
		return in.countIfTooLarge(ctx, err, func() string { return "a PromQL query" })
	})
}
