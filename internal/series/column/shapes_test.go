package column

import (
	"math"
	"math/rand/v2"
)

// shape makes value i of a column from the one before it.
type shape[T int64 | float64] struct {
	name string
	// bits is the most that a value may cost in a Thorough column of 1,024.
	bits float64
	next func(r *rand.Rand, i int, previous T) T
}

func (s shape[T]) column(n int) []T {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	values := make([]T, n)
	var previous T
	for i := range values {
		previous = s.next(r, i, previous)
		values[i] = previous
	}
	return values
}

func pick[T int64 | float64](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func oneIn[T int64 | float64](r *rand.Rand, n int, rare, usual T) T {
	if r.IntN(n) == 0 {
		return rare
	}
	return usual
}

var intShapes = []shape[int64]{
	{"constant", 0.1, func(*rand.Rand, int, int64) int64 { return math.MinInt64 }},
	{"clock", 0.2, func(_ *rand.Rand, i int, _ int64) int64 { return 1.7e15 + int64(i)*1e6 }},
	{"clock with gaps", 0.5, func(r *rand.Rand, _ int, p int64) int64 { return p + oneIn(r, 100, r.Int64N(50), 1)*1e6 }},
	{"clock with jitter", 4, func(r *rand.Rand, _ int, p int64) int64 { return p + 1e6 + r.Int64N(8)*1e3 }},
	{"noise around a level", 6.2, func(r *rand.Rand, _ int, _ int64) int64 { return -5000 + r.Int64N(64) }},
	{"parabola", 0.3, func(_ *rand.Rand, i int, _ int64) int64 { return int64(i * i) }},
	{"rare spikes", 3, func(r *rand.Rand, _ int, _ int64) int64 { return oneIn(r, 10, 1+r.Int64N(9), 0) }},
	{"every magnitude", 42, func(r *rand.Rand, _ int, _ int64) int64 { return int64(r.Uint64()) >> r.IntN(64) }},
	{"wrapping steps", 64.3, func(_ *rand.Rand, _ int, p int64) int64 { return p + math.MaxInt64/3 }},
	{"half the range apart", 1.3, func(r *rand.Rand, _ int, _ int64) int64 { return pick[int64](r, 0, math.MinInt64) }},
	{"extremes", 64.3, func(r *rand.Rand, _ int, _ int64) int64 { return pick[int64](r, math.MinInt64, -1, 0, math.MaxInt64) }},
	{"random", 64.3, func(r *rand.Rand, _ int, _ int64) int64 { return int64(r.Uint64()) }},
}

var (
	negativeZero = math.Copysign(0, -1)
	staleMarker  = math.Float64frombits(0x7ff0000000000002)
)

func sensor(r *rand.Rand, _ int, previous float64) float64 {
	return (math.Round(previous*10) + float64(r.IntN(5)-2)) / 10
}

var floatShapes = []shape[float64]{
	{"constant", 0.2, func(*rand.Rand, int, float64) float64 { return math.Pi }},
	{"sensor", 2.7, sensor},
	{"counter", 7.2, func(r *rand.Rand, _ int, p float64) float64 { return p + float64(r.IntN(100)) }},
	{"prices", 14.2, func(r *rand.Rand, _ int, _ float64) float64 { return float64(r.IntN(10_000)) / 100 }},
	{"nudged decimals", 20, func(r *rand.Rand, _ int, _ float64) float64 { return float64(r.IntN(100_000)) * 0.001 }},
	{"decimals with stale markers", 12, func(r *rand.Rand, _ int, _ float64) float64 {
		return oneIn(r, 50, staleMarker, float64(r.IntN(256))/10)
	}},
	{"mostly zero", 2, func(r *rand.Rand, _ int, _ float64) float64 { return oneIn(r, 50, r.Float64(), 0) }},
	{"few distinct", 2.5, func(r *rand.Rand, _ int, _ float64) float64 { return pick(r, math.Pi, math.E, -math.Phi, 1e-300) }},
	{"a full dictionary", 24, func(r *rand.Rand, _ int, _ float64) float64 { return math.Sqrt(float64(r.IntN(maxEntries))) }},
	{"one too many for a dictionary", 64.3, func(_ *rand.Rand, i int, _ float64) float64 { return math.Sqrt(float64(i % (maxEntries + 1))) }},
	{"a few dominate", 12, func(r *rand.Rand, _ int, _ float64) float64 {
		return oneIn(r, 8, r.Float64(), pick(r, math.Pi, math.E))
	}},
	{"float32", 24, func(r *rand.Rand, _ int, _ float64) float64 { return float64(1 + r.Float32()) }},
	{"specials", 4, func(r *rand.Rand, _ int, _ float64) float64 {
		return pick(r, 0, negativeZero, math.Inf(1), math.Inf(-1), math.NaN(), staleMarker, math.MaxFloat64, 5e-324)
	}},
	{"NaN payloads", 64.3, func(r *rand.Rand, _ int, _ float64) float64 { return math.Float64frombits(r.Uint64() | 0x7ff<<52) }},
	{"denormals", 21, func(r *rand.Rand, _ int, _ float64) float64 { return math.Float64frombits(r.Uint64N(1 << 20)) }},
	{"around 2^53", 64.3, func(r *rand.Rand, _ int, _ float64) float64 { return float64(1<<53 + r.Int64N(2000) - 1000) }},
	{"huge integers", 64.3, func(r *rand.Rand, _ int, _ float64) float64 { return float64(int64(r.Uint64())) }},
	{"random bits", 64.3, func(r *rand.Rand, _ int, _ float64) float64 { return math.Float64frombits(r.Uint64()) }},
}
