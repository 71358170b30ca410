package promread

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/promql"
)

// moments is sums over some samples, of their distances from one of them. Measuring from
// within the window keeps the sums so small that their differences lose few digits.
type moments struct{ t, v, tt, tv, vv float64 }

func (m moments) plus(s, origin promql.FPoint) moments {
	t, v := float64(s.T-origin.T), s.F-origin.F
	return moments{m.t + t, m.v + v, m.tt + t*t, m.tv + t*v, m.vv + v*v}
}

// slidingMoments makes a kernel of a function of each window's moments. It works as
// [frame.slideSums] does, and measures from the sample before the pivot.
func slidingMoments(of func(f *frame, step int, n float64, m *moments, origin promql.FPoint) float64) kernel {
	return func(f *frame) error {
		const hugeRoot = 1e140 // Its square is not yet huge.
		if slices.ContainsFunc(f.samples, func(s promql.FPoint) bool { return math.Abs(s.F) > hugeRoot && !math.IsInf(s.F, 0) }) {
			return byPrometheus(f)
		}
		f.moments = resize(f.moments, len(f.samples))
		var after, all moments
		pivot, next := 0, 0
		for k, b := range f.bounds {
			if b.size() == 0 {
				continue
			}
			if b.from >= pivot {
				var before moments
				for i := b.end - 1; i >= b.from; i-- {
					before = before.plus(f.samples[i], f.samples[b.end-1])
					f.moments[i] = before
				}
				pivot, next, after = b.end, b.end, moments{}
			}
			origin, before := f.samples[pivot-1], &f.moments[b.from]
			for ; next < b.end; next++ {
				after = after.plus(f.samples[next], origin)
			}
			all = moments{before.t + after.t, before.v + after.v, before.tt + after.tt, before.tv + after.tv, before.vv + after.vv}
			f.out[k] = of(f, f.from+k, float64(b.size()), &all, origin)
		}
		return nil
	}
}

func variance(_ *frame, _ int, n float64, m *moments, _ promql.FPoint) float64 {
	return max(m.vv-m.v*m.v/n, 0) / n
}

func deviation(f *frame, step int, n float64, m *moments, origin promql.FPoint) float64 {
	return math.Sqrt(variance(f, step, n, m, origin))
}

// derivative is the slope of the line of least squares, for each second.
func derivative(_ *frame, _ int, n float64, m *moments, _ promql.FPoint) float64 {
	if m.tt == 0 {
		return absent
	}
	return 1000 * (m.tv - m.t*m.v/n) / (m.tt - m.t*m.t/n)
}

func prediction(f *frame, step int, n float64, m *moments, origin promql.FPoint) float64 {
	if m.tt == 0 {
		return absent
	}
	ahead := seconds(f.grid.time(step)-origin.T) + f.arguments[0].at(step) - m.t/n/1000
	return origin.F + m.v/n + derivative(f, step, n, m, origin)*ahead
}
