package promwrite

import (
	"net/http"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/front/ingest/ingesttest"
	"github.com/redoubt/redoubt/series"
)

func TestSamplesOlderThanTheRetentionJoinTheRollups(t *testing.T) {
	s, v := ingesttest.Start(t, New, ingest.Limits{}), versions[0]
	s.Create("default", series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Hour}}})
	v.send(s, path, sampled("a", 1, 2)).Want(http.StatusNoContent)
	_, err := s.DB.Store("default").Sweep(t.Context())
	s.Check(err)
	v.send(s, path, sampled("a", 9, 2, 3)).Want(http.StatusBadRequest, "stored 2 samples and rejected 1")
	s.WantPoints("default", "a 1970-01-01T00:00:02Z 3")
	s.WantMetric("rejected_points_total", "expired", 1)
}
