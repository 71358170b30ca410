package backup_test

import (
	"testing"

	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestRestoreKeepsTheFirstInfluxDatabase(t *testing.T) {
	s := start(t)
	equal(s, must(s.series.Store(series.DefaultStore).ClaimDatabase(s.Context(), "east")), true)
	s.take(0)
	other := s.elsewhere(redistest.Start(t).Client())
	other.restore(backup.Request{})
	store := other.series.Store(series.DefaultStore)
	equal(s, must(store.ClaimDatabase(s.Context(), "west")), false)
	equal(s, must(store.ClaimDatabase(s.Context(), "east")), true)
}
