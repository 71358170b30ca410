package watch

import (
	"slices"
	"testing"

	"github.com/redoubt/redoubt/series"
)

func TestVitalsAreOfNowOrSayTheirAge(t *testing.T) {
	s := start(t)
	ctx, w := s.Context(), s.watchers[0]
	s.rounds(3, s.send(must(s.series.Create(ctx, "sensors", series.Settings{})), DefaultEvery/15))
	if v := must(w.Vitals(ctx)); *v.PointsPerSecond != 10 || v.UsedBytes == 0 || v.Full != nil || v.Overdue {
		t.Errorf("while all is well, the vitals are %+v", v)
	}

	s.check(s.client.ConfigSet(ctx, "maxmemory", "512kb").Err())
	s.rounds(3)
	if v := must(w.Vitals(ctx)); !slices.Equal(v.Full, []string{"primary"}) || v.LimitBytes != 512<<10 || *v.PointsPerSecond != 0 || v.Overdue {
		t.Errorf("at maxmemory, the vitals are %+v", v)
	}

	s.clock.Add(3 * DefaultEvery.Milliseconds())
	v, status := must(w.Vitals(ctx)), must(w.Status(ctx))
	if v.LastRound != status.LastRound || !v.Overdue || v.AgeSeconds != 45 {
		t.Errorf("after missed rounds, the vitals have %+v, and the status has %+v", v.LastRound, status.LastRound)
	}

	s.check(s.client.Do(ctx, "ACL", "SETUSER", "default", "-info").Err())
	if v := must(w.Vitals(ctx)); v.UsedBytes != 0 || v.Looked.IsZero() {
		t.Errorf("without INFO, the vitals are %+v", v)
	}
}
