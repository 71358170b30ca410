package promread

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/promql"
)

// kernel works out a function for each of a frame's windows. It leaves the result absent
// where there is none. Unless it calls [frame.spend], its time is linear in the samples and
// the windows, however much those overlap.
type kernel func(f *frame) error

// ofEnds makes the kernel of a function that looks only at the ends of a window.
func ofEnds(of func(window []promql.FPoint) float64) kernel {
	return func(f *frame) error {
		for k, b := range f.bounds {
			if b.size() > 0 {
				f.out[k] = of(f.samples[b.from:b.end])
			}
		}
		return nil
	}
}

func lastValues(f *frame) error {
	samples, out := f.samples, f.out[:len(f.bounds)]
	for k, b := range f.bounds {
		if b.size() > 0 {
			out[k] = samples[b.end-1].F
		}
	}
	return nil
}

func timeOfLast(window []promql.FPoint) float64 {
	last := window[len(window)-1]
	if isAbsent(last.F) {
		return absent
	}
	return seconds(last.T)
}

// lastPace makes the kernel of irate or idelta, which take the last two samples that differ in time.
func lastPace(counter bool) kernel {
	return func(f *frame) error {
		later, seen := 0, 1
		for k, b := range f.bounds {
			for ; seen < b.end; seen++ {
				if f.samples[seen].T > f.samples[seen-1].T {
					later = seen
				}
			}
			if later <= b.from {
				continue
			}
			from, to := f.samples[later-1], f.samples[later]
			f.out[k] = gainOf(from.F, to.F, counter)
			if counter {
				f.out[k] /= seconds(to.T - from.T)
			}
		}
		return nil
	}
}

// slideSums sets f.sums to the sum of each window's samples, less the first few.
//
// Nothing is ever subtracted, so an infinity or a large value leaves no trace once it has
// gone. A window is split at a pivot. The sums from each sample up to the pivot are worked
// out at once, and the sum after it grows as the window moves. When the window's start
// reaches the pivot, its end becomes the next.
func (f *frame) slideSums(samples []promql.FPoint, skip int) {
	f.sums, f.partial = resize(f.sums, len(f.bounds)), resize(f.partial, len(samples))
	var after compensated
	pivot, next := 0, 0
	for k, b := range f.bounds {
		b.from += skip
		if b.size() <= 0 {
			f.sums[k] = compensated{}
			continue
		}
		if b.from >= pivot {
			var sum compensated
			for i := b.end - 1; i >= b.from; i-- {
				sum = sum.plus(samples[i].F)
				f.partial[i] = sum
			}
			pivot, next, after = b.end, b.end, compensated{}
		}
		for ; next < b.end; next++ {
			after = after.plus(samples[next].F)
		}
		f.sums[k] = f.partial[b.from].plusAll(after)
	}
}

func slidingSum(mean bool) kernel {
	return func(f *frame) error {
		if slices.ContainsFunc(f.samples, func(s promql.FPoint) bool { return isHuge(s.F) }) {
			return byPrometheus(f)
		}
		f.slideSums(f.samples, 0)
		for k, b := range f.bounds {
			switch {
			case b.size() == 0:
			case mean:
				f.out[k] = f.sums[k].over(float64(b.size()))
			default:
				f.out[k] = f.sums[k].value()
			}
		}
		return nil
	}
}

// slidingExtreme works as slideSums does. sign is 1 for the greatest value, and -1 for the least.
func slidingExtreme(sign float64) kernel {
	return func(f *frame) error {
		f.numbers = resize(f.numbers, len(f.samples))
		var after float64
		pivot, next := 0, 0
		for k, b := range f.bounds {
			if b.size() == 0 {
				continue
			}
			if b.from >= pivot {
				greatest := math.NaN()
				for i := b.end - 1; i >= b.from; i-- {
					greatest = greater(greatest, sign*f.samples[i].F)
					f.numbers[i] = greatest
				}
				pivot, next, after = b.end, b.end, math.NaN()
			}
			for ; next < b.end; next++ {
				after = greater(after, sign*f.samples[next].F)
			}
			f.out[k] = sign * greater(f.numbers[b.from], after)
		}
		return nil
	}
}

// slidingCount makes the kernel that counts the pairs of neighbouring values of some kind.
func slidingCount(counts func(earlier, later float64) bool) kernel {
	return func(f *frame) error {
		upTo := resize(f.numbers, len(f.samples))
		f.numbers, upTo[0] = upTo, 0
		for i := 1; i < len(upTo); i++ {
			upTo[i] = upTo[i-1]
			if counts(f.samples[i-1].F, f.samples[i].F) {
				upTo[i]++
			}
		}
		for k, b := range f.bounds {
			if b.size() > 0 {
				f.out[k] = upTo[b.end-1] - upTo[b.from]
			}
		}
		return nil
	}
}

func fell(earlier, later float64) bool { return later < earlier }

func changed(earlier, later float64) bool {
	return later != earlier && (!math.IsNaN(earlier) || !math.IsNaN(later))
}

// slideResets reports whether a counter was ever reset. If so, it sets f.sums to the total
// of the values that it fell from in each window.
func (f *frame) slideResets() bool {
	first := 1
	for samples := f.samples; first < len(samples) && !fell(samples[first-1].F, samples[first].F); {
		first++
	}
	if first == len(f.samples) {
		return false
	}
	f.falls = resize(f.falls, len(f.samples))
	clear(f.falls)
	for i := first; i < len(f.samples); i++ {
		if from := f.samples[i-1].F; fell(from, f.samples[i].F) {
			f.falls[i].F = from
		}
	}
	f.slideSums(f.falls, 1)
	return true
}

// slope is what a window's times say of how its gain is extrapolated.
type slope struct {
	// The gain is simply over took, provided that a counter does not start within margin times
	// its gain of zero. took is zero if the samples stop short of an edge.
	took, margin float64
}

func (f *frame) placeSlopes() {
	f.slopes = resize(f.slopes, len(f.bounds))
	clear(f.slopes)
	for k, b := range f.bounds {
		if b.size() < 2 {
			continue
		}
		first, last := f.samples[b.from].T, f.samples[b.end-1].T
		before, after, took := first-f.windows.start(f.from+k), f.windows.end(f.from+k)-last, float64(last-first)
		if float64(b.size()-1)*float64(max(before, after)) < 1.09*took {
			f.slopes[k] = slope{took, float64(before) / took}
		}
	}
}

// slidingGain makes the kernel of delta, increase or rate.
func slidingGain(counter, perSecond bool) kernel {
	return func(f *frame) error {
		if len(f.slopes) == 0 {
			f.placeSlopes()
		}
		// period is the milliseconds that the result is a gain over.
		w, period := f.windows, float64(f.windows.width)
		if perSecond {
			period = 1000
		}
		reset := counter && f.slideResets()
		samples, slopes, out := f.samples, f.slopes[:len(f.bounds)], f.out[:len(f.bounds)]
		for k, b := range f.bounds {
			if b.size() < 2 {
				continue
			}
			first, last, lost := &samples[b.from], &samples[b.end-1], 0.0
			if reset {
				lost = f.sums[k].value()
			}
			if gain, s := last.F-first.F+lost, slopes[k]; s.took > 0 && math.Abs(gain) < huge && (!counter || gain*s.margin <= first.F) {
				out[k] = gain * period / s.took
			} else if last.T > first.T {
				out[k] = extrapolate(&cell{count: float64(b.size()), first: *first, last: *last, lost: lost}, w.start(f.from+k), w.end(f.from+k), counter)
				if perSecond {
					out[k] /= seconds(w.width)
				}
			}
		}
		return nil
	}
}
