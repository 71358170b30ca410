package seriesapi

import (
	"context"

	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Info describes a store.
type Info struct {
	Store          string                 `json:"store"`
	Settings       Settings               `json:"settings"`
	Series         int                    `json:"series"`
	Points         int64                  `json:"points"`
	First          *Time                  `json:"first,omitempty"`
	Last           *Time                  `json:"last,omitempty"`
	RolledUp       *Span                  `json:"rolled_up,omitempty" doc:"Where only rollups remain"`
	ColdPoints     int64                  `json:"cold_points" doc:"How many of the points are in the object store"`
	ColdBytes      int64                  `json:"cold_bytes"`
	Bytes          *int64                 `json:"bytes,omitempty" doc:"Redis's estimate of the store's memory; absent where MEMORY USAGE is denied"`
	BytesPerPoint  float64                `json:"bytes_per_point,omitempty" doc:"Over the points that are in Redis"`
	BudgetBytes    int64                  `json:"budget_bytes" doc:"The estimate that the memory budget goes by"`
	Unfolded       int                    `json:"unfolded" doc:"Points still in the log"`
	FoldLagSeconds float64                `json:"fold_lag_seconds" doc:"How long the oldest of those may have waited"`
	Losses         int64                  `json:"losses" doc:"How often this process found that Redis had lost acknowledged writes"`
	Refused        map[series.Guard]int64 `json:"refused,omitempty" doc:"The points that each guard has turned away, and under query the queries that asked for too much"`
	Groups         []series.Group         `json:"groups,omitempty"`
}

// Info measures a store.
func (s *Service) Info(ctx context.Context, store string) (Info, error) {
	measured, err := s.db.Store(store).Info(ctx)
	if err != nil {
		return Info{}, err
	}
	bytes, err := s.db.Store(store).Memory(ctx)
	if err != nil {
		return Info{}, err
	}
	groups, err := s.Groups(ctx, store)
	info := Info{
		Store: store, Settings: settingsOf(measured.Settings), Series: measured.Series, Points: measured.Points,
		RolledUp: spanOf(measured.RolledUp), ColdPoints: measured.ColdPoints, ColdBytes: measured.ColdBytes,
		Bytes: api.KnownBytes(bytes), BudgetBytes: measured.BudgetBytes,
		Unfolded: measured.Unfolded, FoldLagSeconds: measured.FoldLag.Seconds(), Losses: measured.Losses,
		Refused: measured.Refused, Groups: groups.Groups,
	}
	info.First, info.Last = ends(measured.Points, measured.Span)
	if hot := measured.Points - measured.ColdPoints; hot > 0 {
		info.BytesPerPoint = float64(max(bytes, 0)) / float64(hot)
	}
	return info, err
}

// ends returns the times of the first and last of some points, if there are any.
func ends(points int64, span series.Span) (first, last *Time) {
	if points == 0 {
		return nil, nil
	}
	return new(Time(span.From)), new(Time(span.To))
}
