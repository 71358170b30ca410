package server

import (
	"context"

	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/series"
)

type (
	adoptInput struct {
		InStore
		Exchange
		seriesapi.Adopt
	}
	renameInput struct {
		InStore
		Exchange
		seriesapi.Rename
	}
	migrateInput struct {
		InStore
		Exchange
		seriesapi.Migrate
	}
)

// addUpkeepRoutes adds the routes that take as long as the data needs. Each stops
// if its caller hangs up, and the same request then resumes it.
func (s *Server) addUpkeepRoutes() {
	service := s.config.Series
	longRoute(s, seriesOp("sweep", post, "/{store}/sweep", "Apply retention, rollups and the cold tier now"),
		func(ctx context.Context, in *bodyInput) (series.Swept, error) {
			return service().Sweep(ctx, in.Store)
		})
	longRoute(s, seriesOp("rename", post, "/{store}/rename", "Change series' names or labels, with all their history"),
		func(ctx context.Context, in *renameInput) (seriesapi.Renamed, error) {
			return service().Rename(ctx, in.Store, in.Rename)
		})
	// These two have no origin parameter: a request must not make the server dial an address.
	longRoute(s, seriesOp("adopt", post, "/{store}/adopt", "Copy in the keys that another program wrote to this Redis"),
		func(ctx context.Context, in *adoptInput) (seriesapi.Copied, error) {
			return service().Adopt(ctx, in.Store, in.Adopt, nil)
		})
	longRoute(s, seriesOp("migrate", post, "/{store}/migrate", "Copy a store into another layout or shard count"),
		func(ctx context.Context, in *migrateInput) (seriesapi.Copied, error) {
			return service().Migrate(ctx, in.Store, in.Migrate)
		})
}
