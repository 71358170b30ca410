package seriesapi

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/series"
)

func TestAnAnswerIsWrittenInPartsUntilItsReaderGoes(t *testing.T) {
	who, rows := Identity{Series: `a{b="<c>"}`, Name: "a", Labels: map[string]string{"b": "<c>"}}, 20*rowsPerPart+1
	points, buckets := make(Points, rows), &Buckets{Aggregations: []series.Aggregation{series.Min, series.Max}, Values: make([][]float64, 2)}
	for i := range points {
		points[i] = series.Point{Time: series.Time(i), Value: float64(i)}
		buckets.Starts = append(buckets.Starts, series.Time(i))
		buckets.Values[0], buckets.Values[1] = append(buckets.Values[0], float64(i)), append(buckets.Values[1], math.NaN())
	}
	long := []SeriesAnswer{{Identity: who, Points: points}, {Identity: who, Buckets: buckets}, {Identity: who}}
	for _, answer := range []Answer{{Series: []SeriesAnswer{}, Remark: Remark{"why"}}, {Series: long, Step: "1s", Span: &Span{}}} {
		var got bytes.Buffer
		if err := answer.WriteJSON(&got); err != nil || !bytes.Equal(got.Bytes(), encodeLine(answer)) {
			t.Errorf("got %.200s and %v, want %.200s", &got, err, encodeLine(answer))
		}
	}

	reader, writer := io.Pipe()
	reader.Close()
	huge := Answer{Series: slices.Repeat(long, 1000)}
	allocations := testing.AllocsPerRun(1, func() {
		if err := huge.WriteJSON(writer); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("a closed pipe gave %v", err)
		}
	})
	if allocations > float64(rows) {
		t.Errorf("it went on for %v allocations", allocations)
	}
}
