package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/shard"
)

// Shards returns the engine that the store's own calls use.
func (s *Store) Shards(ctx context.Context) (shards *shard.Set, err error) {
	err = s.use(ctx, mustExist, func(in *instance) error {
		shards = in.shards
		return nil
	})
	return shards, err
}
