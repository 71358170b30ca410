package chart

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/redoubt/redoubt/series"
)

func minutes(values ...float64) (points []series.Point) {
	for i, v := range values {
		points = append(points, series.Point{Time: series.Time(i) * 60e6, Value: v})
	}
	return points
}

func TestResample(t *testing.T) {
	for _, c := range []struct {
		points  []series.Point
		columns int
		want    string
	}{
		{minutes(0, 4), 5, "[0 1 2 3 4]"},
		{minutes(1, 3, 10, 20), 2, "[2 15]"},
		{minutes(1, math.NaN(), 3), 5, "[1 NaN NaN NaN 3]"},
	} {
		span, _ := extent(Line{Points: c.points})
		if got := fmt.Sprint(resample(c.points, span, c.columns)); got != c.want {
			t.Errorf("%v gave %s, want %s", c.points, got, c.want)
		}
	}
}

func TestAnyValuesFitTheFrame(t *testing.T) {
	for _, values := range [][]float64{
		{7}, {0.1, 0.1, 0.1}, {-math.MaxFloat64, math.MaxFloat64}, {0, 5e-324}, {1e16, 1e16 + 2}, {math.Inf(1), 1, 2},
	} {
		drawing := Draw([]Line{{"x", minutes(values...)}}, Options{Width: 80, Zone: time.UTC})
		rows := strings.Split(drawing, "\n")
		if !strings.Contains(drawing, "┬") || len(rows) > height+8 || strings.Contains(drawing, "NaN") {
			t.Errorf("%v gave:\n%s", values, drawing)
		}
		for _, row := range rows {
			if utf8.RuneCountInString(row) > 80 {
				t.Errorf("%v gave the long row %s", values, row)
			}
		}
	}
	if drawing := Draw([]Line{{"x", minutes(math.NaN())}}, Options{Width: 80, Zone: time.UTC}); drawing != "" {
		t.Errorf("no finite value gave:\n%s", drawing)
	}
}
