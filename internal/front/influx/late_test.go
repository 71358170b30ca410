package influx

import (
	"net/http"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/series"
)

func TestLinesOlderThanTheRetentionJoinTheRollups(t *testing.T) {
	s := start(t, ingest.Limits{})
	s.Create("default", series.Settings{Retention: time.Hour, Rollups: []series.Rollup{{Step: time.Hour}}})
	s.Post("/write?precision=s", []byte("a value=1 10\na value=2 20")).Want(http.StatusNoContent)
	_, err := s.DB.Store("default").Sweep(t.Context())
	s.Check(err)
	s.Post("/write?precision=s", []byte("a value=2 20\na value=9 10\na value=3 30")).Want(http.StatusBadRequest, "stored=2 dropped=1", "line 2")
	s.WantPoints("default", "a 1970-01-01T00:00:30Z 3")
	s.WantMetric("rejected_points_total", "expired", 1)
}
