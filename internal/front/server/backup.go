package server

import (
	"context"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/ops/backup"
)

type backupInput struct{ Exchange }

func backupOp(id, method, summary string) huma.Operation {
	return huma.Operation{OperationID: "backup-" + id, Method: method, Path: "/v1/backups", Summary: summary, Tags: []string{"backup"}}
}

// addBackupRoutes adds routes that have no parameter: a request must not choose where the
// server reads or writes. Restoring and deleting are left to the command line.
func (s *Server) addBackupRoutes() {
	service := s.config.Backups
	route(s, backupOp("list", get, "List the backups, newest first"),
		func(ctx context.Context, _ *struct{}) (backup.Inventory, error) { return service.List(ctx) })
	var taking sync.Mutex
	longRoute(s, backupOp("take", post, "Take a backup, to the place that the server was given"),
		func(ctx context.Context, _ *backupInput) (backup.Taken, error) {
			if !taking.TryLock() {
				return backup.Taken{}, fault.TryAgainf("another request is taking a backup; try again once it has ended")
			}
			defer taking.Unlock()
			return service.Take(ctx, 0)
		})
}
