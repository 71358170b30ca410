package series

import "context"

// SweepIfDue sweeps as the upkeep does.
func (s *Store) SweepIfDue(ctx context.Context) error {
	return s.use(ctx, mustExist, func(in *instance) error { return in.shards.SweepIfDue(ctx) })
}
