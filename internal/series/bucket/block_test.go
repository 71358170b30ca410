package bucket

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/redoubt/redoubt/internal/series/point"
)

const blockStep = 100

// blockOf returns the points of consecutive buckets, and their block.
func blockOf(t *testing.T, buckets ...[]float64) (points []point.Point, block []byte) {
	t.Helper()
	for i, values := range buckets {
		for j, v := range values {
			points = append(points, point.Point{Time: int64((i-1)*blockStep + j + 1), Value: v})
		}
	}
	var summaries []Summary
	cut(t, Every(blockStep), Mergeable, points, len(points), func(s *Summary) { summaries = append(summaries, *s) })
	return points, EncodeBlock(summaries)
}

// answers returns a function's value by bucket start, from a block alone.
func answers(t *testing.T, g Grid, fs Funcs, block []byte) map[int64]float64 {
	t.Helper()
	got := map[int64]float64{}
	c := NewCutter(g, fs, func(s *Summary) error { got[s.Start] = fs[0].Of(s); return nil })
	summaries, err := DecodeBlock(nil, block, fs)
	if err = errors.Join(err, c.AddSummaries(summaries), c.Close(nil)); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestBlocksAnswerAsTheirPointsDo(t *testing.T) {
	r, random := rand.New(rand.NewPCG(1, 2)), make([][]float64, MaxBlockLen)
	for i := range random {
		for range 1 + r.IntN(20) {
			random[i] = append(random[i], 20+r.NormFloat64())
		}
	}
	for kind, buckets := range map[string][][]float64{
		"random":     random,
		"gaps":       {{1}, nil, {math.NaN()}, {2, math.NaN(), 4}},
		"cancelling": {{1e16, 1}, {1, -1e16}},
		"overflow":   {{math.MaxFloat64, math.MaxFloat64}, {math.MaxFloat64}},
		"infinite":   {{1, math.Inf(1)}, {2}},
	} {
		points, block := blockOf(t, buckets...)
		for name, f := range funcs {
			fs := Funcs{f}
			if fs.NeedPoints() {
				continue
			}
			for _, g := range []Grid{Every(blockStep), Whole(point.Always)} {
				got, n := answers(t, g, fs, block), 0
				cut(t, g, fs, points, len(points), func(s *Summary) {
					n++
					if !near(got[s.Start], f.Of(s), 1e-12) {
						t.Errorf("%s: %s at %d is %v from the block, and %v from the points", kind, name, s.Start, got[s.Start], f.Of(s))
					}
				})
				if len(got) != n {
					t.Errorf("%s: %s has %d buckets, want %d", kind, name, len(got), n)
				}
			}
		}
	}
}

func TestBlocksKeepWhatASumRoundsAway(t *testing.T) {
	_, block := blockOf(t, []float64{1e16, 1}, []float64{1, -1e16})
	if got := answers(t, Whole(point.Always), parse(t, "sum"), block)[point.Always.From]; got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}

func TestStoredBlock(t *testing.T) {
	_, block := blockOf(t, []float64{1, 3})
	// Start, count; sum, its error, mean; min, max; first, last; spread.
	const want = "01" + "0340c701" + "024004" + "03004008" + "03004000" + "03004000" + "03004002" + "03004006" +
		"024002" + "03004002" + "024004" + "03004006" + "03004004"
	if got := fmt.Sprintf("%x", block); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for n := range block {
		if _, err := DecodeBlock(nil, block[:n], Mergeable); err == nil {
			t.Errorf("its first %d bytes passed for a block", n)
		}
	}
}
