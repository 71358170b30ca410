package chunk

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/point"
)

// sensor returns a point a second, wandering in tenths.
func sensor(n int) []point.Point {
	r, tenths := rand.New(rand.NewPCG(1, 2)), 250
	points := make([]point.Point, n)
	for i := range points {
		tenths += r.IntN(5) - 2
		points[i] = point.Point{Time: 1.7e15 + int64(i)*1e6, Value: float64(tenths) / 10}
	}
	return points
}

func read(data []byte) ([]point.Point, error) {
	chunks, err := Split(nil, data)
	if err != nil {
		return nil, err
	}
	return Decode(nil, chunks, point.Span{From: math.MinInt64, To: math.MaxInt64})
}

func roundTrip(t *testing.T, points []point.Point) {
	t.Helper()
	got, err := read(Join(nil, EncodeAll(nil, points)))
	if err != nil || !slices.EqualFunc(got, points, func(a, b point.Point) bool {
		return a.Time == b.Time && math.Float64bits(a.Value) == math.Float64bits(b.Value)
	}) {
		t.Fatalf("got %v, %v\nwant %v", got, err, points)
	}
}

func TestRoundTrip(t *testing.T) {
	for _, n := range []int{0, 1, 2, 47, 48, 49, MaxPoints - 1, MaxPoints, MaxPoints + 1, 3 * MaxPoints} {
		roundTrip(t, sensor(n))
	}
	roundTrip(t, []point.Point{
		{Time: point.Always.From, Value: math.Inf(-1)},
		{Time: -1, Value: math.Copysign(0, -1)},
		{Time: -1, Value: math.Float64frombits(0x7ff0000000000002)},
		{Time: point.Always.To, Value: 5e-324},
	})
}

// Count, first time, width, length of the columns; times; values.
const stored = "\x03\x13\x14\x09" + "\x21\x00\x14\x02" + "\x01\x01\x92\x03\x02"

func TestStoredChunk(t *testing.T) {
	want := []point.Point{{Time: -10, Value: 20.1}, {Time: 0, Value: 20.2}, {Time: 10, Value: 20.3}}
	if got, err := read([]byte(stored)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMalformedChunksAreRefused(t *testing.T) {
	for name, data := range map[string]string{
		"no points":             "\x00" + stored[1:],
		"too many points":       "\x81\x08" + stored[1:],
		"times miss the header": "\x04" + stored[1:],
		"cut short":             stored[:len(stored)-1],
		"a byte left over":      stored[:3] + "\x0a" + stored[4:] + "\x00",
	} {
		if _, err := read([]byte(data)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSensorSize(t *testing.T) {
	if size := float64(Encode(sensor(MaxPoints)).Size()) / MaxPoints; size > 0.35 {
		t.Errorf("%.3f bytes a point, where the entropy is 0.29", size)
	}
}

func TestDecodeGivesJustTheSpan(t *testing.T) {
	points := sensor(3 * MaxPoints)
	for i := range points[:MaxPoints] {
		points[i].Value = []float64{math.Pi, math.E, 0.3}[i*i%3] // It takes a dictionary.
	}
	points[2*MaxPoints+9].Value = math.Inf(1) // It takes corrections.
	chunks := EncodeAll(nil, points)
	for _, want := range [][]point.Point{points[5:6], points[MaxPoints : 2*MaxPoints], points[700 : 2*MaxPoints+10], points[2*MaxPoints+9:]} {
		span := point.SpanOf(want)
		for _, span := range []point.Span{span, {From: span.From - 1, To: span.To + 1}} {
			if got, err := Decode(nil, chunks, span); err != nil || !slices.Equal(got, want) {
				t.Errorf("%v gave %d points over %v, %v", span, len(got), point.SpanOf(got), err)
			}
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(int32(-5), bytes.Repeat([]byte{1, 7, 0, 200, 1, 9}, 30))
	f.Fuzz(func(t *testing.T, start int32, steps []byte) {
		var points []point.Point
		for at := int64(start); len(steps) >= 2; steps = steps[2:] {
			at += int64(steps[0]%8) << (steps[0] / 8)
			points = append(points, point.Point{Time: at, Value: 100 / float64(int8(steps[1]))})
		}
		roundTrip(t, points)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(stored))
	f.Add(Join(nil, []Chunk{Encode(sensor(200))}))
	f.Fuzz(func(t *testing.T, data []byte) {
		const smallestChunk = 9
		if points, _ := read(data); len(points) > len(data)/smallestChunk*MaxPoints {
			t.Errorf("%d bytes gave %d points", len(data), len(points))
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	points := sensor(MaxPoints)
	for b.Loop() {
		Encode(points)
	}
}

func BenchmarkDecode(b *testing.B) {
	points := sensor(MaxPoints)
	chunks := EncodeAll(nil, points)
	for b.Loop() {
		points, _ = Decode(points[:0], chunks, point.Always)
	}
}
