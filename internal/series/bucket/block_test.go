package bucket

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

const blockStep = 100

// pointsOf returns the points of consecutive buckets.
func pointsOf(buckets ...[]float64) (points []point.Point) {
	for i, values := range buckets {
		for j, v := range values {
			points = append(points, point.Point{Time: int64((i-1)*blockStep + j + 1), Value: v})
		}
	}
	return points
}

// asSummaries returns a block of summaries, however few the points are.
func asSummaries(points []point.Point) []Block {
	return []Block{summaryBlock(blockStep, summariseEach(nil, Numbers(slices.Clone(points)), blockStep, Mergeable.needs()))}
}

// asPoints returns a block of points, however many they are.
func asPoints(points []point.Point) []Block {
	var w pointWriter
	for _, s := range summariseEach(nil, Numbers(slices.Clone(points)), blockStep, 0) {
		w.add(Every(blockStep).Bucket(s.Start), s.Points())
	}
	return []Block{{Step: blockStep, Span: w.span, Data: w.encode()}}
}

func build(t *testing.T, step int64, points []point.Point) []Block {
	t.Helper()
	b := NewBuilder(step, math.MaxInt64)
	cut(t, Every(step), Mergeable, points, 1000, b.Add)
	b.Flush()
	return b.Blocks
}

func cutBlocks(t *testing.T, g Grid, fs Funcs, blocks []Block, emit func(*Summary)) {
	t.Helper()
	c := NewCutter(g, fs, func(s *Summary) error { emit(s); return nil })
	for _, b := range blocks {
		summaries, err := b.Decode(nil, point.Always, fs)
		if err = errors.Join(err, c.AddSummaries(summaries)); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Close(nil); err != nil {
		t.Fatal(err)
	}
}

// coarsen builds the blocks of a step from those of a finer one.
func coarsen(t *testing.T, step int64, blocks []Block) []Block {
	t.Helper()
	b := NewBuilder(step, math.MaxInt64)
	cutBlocks(t, Every(step), Mergeable, blocks, b.Add)
	b.Flush()
	return b.Blocks
}

// answers returns a function's value by bucket start, from blocks alone.
func answers(t *testing.T, g Grid, fs Funcs, blocks []Block) map[int64]float64 {
	t.Helper()
	got := map[int64]float64{}
	cutBlocks(t, g, fs, blocks, func(s *Summary) { got[s.Start] = fs[0].Of(s) })
	return got
}

// generate returns buckets whose sizes and values come from functions.
func generate(n int, size func(bucket int) int, value func() float64) [][]float64 {
	buckets := make([][]float64, n)
	for i := range buckets {
		for range size(i) {
			buckets[i] = append(buckets[i], value())
		}
	}
	return buckets
}

func TestBlocksAnswerAsTheirPointsDo(t *testing.T) {
	r, counter := rand.New(rand.NewPCG(1, 2)), 0.0
	some := func(int) int { return 1 + r.IntN(40) }
	for kind, buckets := range map[string][][]float64{
		"random":   generate(300, some, func() float64 { return 20 + r.NormFloat64() }),
		"decimals": generate(300, some, func() float64 { return float64(r.IntN(4000)-500) / 100 }),
		"float32":  generate(100, some, func() float64 { return float64(r.Float32()) }),
		"counter": generate(300, some, func() float64 {
			counter = math.Mod(counter+float64(r.IntN(50)), 300)
			return counter
		}),
		"bursts":     generate(400, func(i int) int { return []int{1, 90}[i/50%2] }, func() float64 { return r.Float64() }),
		"large":      {{1e15, 1e15 + 5, 3}, {1e300, 1e-300, 1e300}},
		"gaps":       {{1}, nil, {math.NaN()}, {2, math.NaN(), 4}},
		"cancelling": {{1e16, 1}, {1, -1e16}},
		"overflow":   {{math.MaxFloat64, math.MaxFloat64}, {math.MaxFloat64}},
		"infinite":   {{1, math.Inf(1)}, {2}},
	} {
		points := pointsOf(buckets...)
		for form, blocks := range map[string][]Block{"summaries": asSummaries(points), "points": asPoints(points), "a builder's choice": build(t, blockStep, points)} {
			for name, f := range funcs {
				fs, tolerance := Funcs{f}, 1e-12
				if fs.NeedPoints() {
					continue
				}
				if f.needs&needSpread != 0 {
					tolerance = 1e-10
				}
				for _, g := range []Grid{Every(blockStep), Whole(point.Always)} {
					got, n := answers(t, g, fs, blocks), 0
					cut(t, g, fs, points, len(points), func(s *Summary) {
						n++
						if !near(got[s.Start], f.Of(s), tolerance) {
							t.Fatalf("%s: %s at %d is %v from %s, and %v from the points", kind, name, s.Start, got[s.Start], form, f.Of(s))
						}
					})
					if len(got) != n {
						t.Errorf("%s: %s has %d buckets in %s, want %d", kind, name, len(got), form, n)
					}
				}
			}
		}
	}
}

func TestBlocksKeepWhatASumRoundsAway(t *testing.T) {
	blocks := asSummaries(pointsOf([]float64{1e16, 1}, []float64{1, -1e16}))
	if got := answers(t, Whole(point.Always), parse(t, "sum"), blocks)[point.Always.From]; got != 2 {
		t.Errorf("got %v, want 2", got)
	}
}

func TestVarianceAtLargeMeans(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for name, value := range map[string]func() float64{
		"1e9 and decimals":  func() float64 { return 1e9 + float64(r.IntN(100))/1000 },
		"1e9 and noise":     func() float64 { return 1e9 + r.NormFloat64()/1e4 },
		"1e15 and noise":    func() float64 { return 1e15 + r.NormFloat64() },
		"-1e15, rarely off": func() float64 { return -1e15 + float64(r.IntN(500)/499)/8 },
	} {
		buckets := generate(600, func(int) int { return 1 + r.IntN(60) }, value)
		values, points := slices.Concat(buckets...), pointsOf(buckets...)
		_, spread := moments(values)
		want, fs, all := spread/float64(len(values)), parse(t, "variance"), Whole(point.Always)
		got := map[string]float64{}
		cut(t, all, fs, points, 7, func(s *Summary) { got["points"] = fs[0].Of(s) })
		blocks := asSummaries(points)
		for step := int64(blockStep); step <= 1000*blockStep; step *= 10 {
			blocks = coarsen(t, step, blocks)
			got[fmt.Sprint("the tier of step ", step)] = answers(t, all, fs, blocks)[point.Always.From]
		}
		for source, v := range got {
			if !near(v, want, 2e-10) {
				t.Errorf("%s: the variance from %s is %v, want %v", name, source, v, want)
			}
		}
	}
}

func TestBlocksAreNoLargerThanTheirPoints(t *testing.T) {
	r, level := rand.New(rand.NewPCG(5, 6)), 500_000
	for _, shape := range []struct {
		name  string
		value func() float64
		// dense is the most bytes for a bucket of 240 points.
		dense float64
	}{
		{"constant", func() float64 { return 123456 }, 1},
		{"counter", func() float64 { level += r.IntN(51); return float64(level) }, 9},
		{"gauge", func() float64 { level += r.IntN(61) - 30; return float64(level) / 100 }, 14},
		{"state", func() float64 { level += r.IntN(100) / 99; return float64(level % 2) }, 8},
		{"noise", r.NormFloat64, 64},
	} {
		points := make([]point.Point, 48_000)
		for i := range points {
			points[i] = point.Point{Time: int64(i)*15e6 + 7e6, Value: shape.value()}
		}
		raw := len(chunk.Join(nil, chunk.EncodeAll(nil, points)))
		for _, each := range []int{1, 4, 20, 60, 240} {
			size := 0
			for _, b := range build(t, int64(each)*15e6, points) {
				size += len(b.Data)
			}
			perBucket := float64(size*each) / float64(len(points))
			t.Logf("%s, %d a bucket: %.2f of raw, %.1f bytes a bucket", shape.name, each, float64(size)/float64(raw), perBucket)
			if size > raw+raw/20 || each == 240 && perBucket > shape.dense {
				t.Errorf("%s, %d a bucket: the blocks take %d bytes, and the points %d", shape.name, each, size, raw)
			}
		}
	}
}

func TestStoredBlocks(t *testing.T) {
	points := pointsOf([]float64{1, 3, 2})
	for want, block := range map[string]Block{
		"8204091e400640024006400200df0340024002400440044004400240024002": asSummaries(points)[0],
		"83040403010202000402020101":                                     asPoints(points)[0],
	} {
		if got := fmt.Sprintf("%x", block.Data); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		refusesPrefixes(t, block)
	}
}

func refusesPrefixes(t *testing.T, block Block) {
	t.Helper()
	for n := range block.Data {
		short := Block{Step: block.Step, Span: block.Span, Data: block.Data[:n]}
		if _, err := short.Decode(nil, point.Always, Mergeable); err == nil {
			t.Errorf("the first %d bytes of %x passed for a block", n, block.Data)
		}
	}
}

func TestBlockOfFormat1(t *testing.T) {
	// The values 1, 4 and 1: start, count; sum, its error, mean; min, max; first, last; spread.
	data, _ := hex.DecodeString("01" + "0340c701" + "024006" + "0300400c" + "03004000" + "03004000" + "03004002" + "03004008" +
		"024002" + "03004002" + "024006" + "03004002" + "0300400c")
	blocks := []Block{{Step: blockStep, Span: point.Span{From: -blockStep, To: -1}, Data: data}}
	refusesPrefixes(t, blocks[0])
	for range 2 {
		for name, want := range map[string]float64{"count": 3, "sum": 6, "max": 4, "last": 1, "variance": 2, "increase": 4} {
			if got := answers(t, Whole(point.Always), parse(t, name), blocks)[point.Always.From]; got != want {
				t.Errorf("%s is %v, want %v", name, got, want)
			}
		}
		cutBlocks(t, Whole(point.Always), parse(t, "increase"), blocks, func(s *Summary) {
			if !s.Guessed() {
				t.Error("the increase passes for exact")
			}
		})
		blocks = coarsen(t, 10*blockStep, blocks)
	}
}
