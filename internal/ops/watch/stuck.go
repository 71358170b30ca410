package watch

import (
	"context"
	"fmt"

	"github.com/redoubt/redoubt/internal/series/shard"
)

// lookForStuck raises one alert for a store, since one lost cold file can stop many series.
func lookForStuck(ctx context.Context, set *shard.Set, s *scope) error {
	stuck, err := set.Stuck(ctx)
	if len(stuck) == 0 {
		return err
	}
	which := fmt.Sprintf("series %s cannot be folded", stuck[0].Series)
	if len(stuck) > 1 {
		which = fmt.Sprintf("series %s and %d more cannot be folded", stuck[0].Series, len(stuck)-1)
	}
	s.Found.raise(FoldLag, "store "+set.Store+", stuck series", "%s; new points are kept until too many wait, and then refused: %v", which, stuck[0].Err)
	return nil
}
