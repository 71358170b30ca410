package blocklistapi

import (
	"context"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/front/auth"
)

// Moved is the report of a move to the sql authority.
type Moved struct {
	List string `json:"list"`
	blocklist.MoveReport
}

// MoveToSQL makes SQL the authority of a list that Redis holds alone.
func (s *Service) MoveToSQL(ctx context.Context, list string, options blocklist.MoveOptions) (Moved, error) {
	options.Caller = auth.Caller(ctx)
	report, err := s.db.List(list).MoveToSQL(ctx, options)
	return Moved{list, report}, err
}
