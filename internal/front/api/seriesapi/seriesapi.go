// Package seriesapi is what the command line and the HTTP API have in common:
// requests as people spell them, the store calls that answer them, and replies
// as JSON.
package seriesapi

import (
	"context"
	"strings"
	"time"

	"github.com/redoubt/redoubt/series"
)

// Service answers requests about the stores of one DB.
type Service struct {
	db  *series.DB
	now func() time.Time
}

// New returns a Service that reads times such as now-1h by the given clock.
func New(db *series.DB, now func() time.Time) *Service { return &Service{db, now} }

// Remark is part of every reply that can be empty.
type Remark struct {
	Note string `json:"note,omitempty" doc:"Why the answer is empty, or lacks older points"`
}

// remark explains an answer if it is empty.
func (s *Service) remark(ctx context.Context, store string, sc scope, empty bool) (Remark, error) {
	if !empty {
		return Remark{}, nil
	}
	note, err := s.db.Store(store).ExplainEmpty(ctx, sc.selector, sc.span)
	return Remark{note}, err
}

// PointsElsewhere reports whether the note names another store that has the data.
func (r Remark) PointsElsewhere() bool { return strings.Contains(r.Note, "; the data is in store ") }

// orEmpty makes a nil slice encode as [] rather than null.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}
