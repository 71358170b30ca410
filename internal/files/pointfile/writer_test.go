package pointfile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// roundTrip exports points and reads them back, and describes any difference.
func roundTrip(points []Point) string {
	var text strings.Builder
	w := NewWriter(&text)
	for _, p := range points {
		if err := w.Write(p.ID.String(), p.Time, p.Value); err != nil {
			return err.Error()
		}
	}
	if err := w.Flush(); err != nil {
		return err.Error()
	}
	got, _, err := readAll(text.String(), Options{Name: "export.csv", Zone: berlin})
	if err == nil && slices.EqualFunc(got, points, func(a, b Point) bool {
		return a.ID == b.ID && a.Time == b.Time && math.Float64bits(a.Value) == math.Float64bits(b.Value)
	}) {
		return ""
	}
	return fmt.Sprintf("the export\n%sread back as %s, %v", text.String(), show(got), err)
}

func TestExportRoundTrips(t *testing.T) {
	name := rapid.OneOf(
		rapid.StringMatching(`[^\x00]{1,12}`),
		rapid.StringMatching(`[a1 ,;|=#"{}\t\n\\]{1,12}`),
		rapid.SampledFrom([]string{"time", "series", "NaN", "Total", "2024-03-13", "a b=1", "e\u0301"}),
	)
	value := rapid.OneOf(
		rapid.Float64(),
		rapid.Map(rapid.Uint64(), math.Float64frombits),
		rapid.Map(rapid.Uint64(), func(bits uint64) float64 { return math.Float64frombits(bits | 0x7ff<<52) }),
		rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1), math.Copysign(0, -1), 1.234, 20240313, 1710324000}),
	)
	const year1, year9999 = -62135596800_000000, 253402300799_999999
	points := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Point {
		id, err := labels.New(name.Draw(t, "name"), rapid.MapOfN(name, name, 0, 3).Draw(t, "labels"))
		if err != nil {
			t.Skip(err)
		}
		return Point{id, rapid.Int64Range(year1, year9999).Draw(t, "time"), value.Draw(t, "value")}
	}))
	for seed := range 300 {
		if diff := roundTrip(points.Example(seed)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
	}
}

func TestValueText(t *testing.T) {
	for text, v := range map[string]float64{
		"0.1": 0.1, "148566386293": 148566386293, "0.0000005": 5e-7, "1e+21": 1e21, "5e-324": 5e-324,
		"-0": math.Copysign(0, -1), "Inf": math.Inf(1), "-Inf": math.Inf(-1),
		"NaN": math.NaN(), "NaN(0x7ff0000000000002)": math.Float64frombits(0x7ff0000000000002),
	} {
		back, err := point.ParseValue(text)
		if got := point.FormatValue(v); got != text || err != nil || math.Float64bits(back) != math.Float64bits(v) {
			t.Errorf("%s: written as %s, read as %v, %v", text, got, back, err)
		}
	}
	for _, text := range []string{"", "1,5", "1e999", "0x1p2", "NaN(0x1)", "NaN(0x7ff0000000000002"} {
		if v, err := point.ParseValue(text); err == nil {
			t.Errorf("point.ParseValue(%q) = %v", text, v)
		}
	}
}
