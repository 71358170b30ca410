package tsquery

import "math"

// Accumulator aggregates one bucket, a sample at a time, in constant space. A copy is independent.
//
// Samples come in time order, or all in its reverse. Sums add up in that order, so that they round as
// RedisTimeSeries's do.
type Accumulator struct {
	aggregator Aggregator
	// count is of the samples that the aggregator takes, and first and last are the ends of those.
	count       int64
	first, last Sample
	least, most float64
	// sum is of the values. For a variance it is of their distances from the first, as squares is,
	// since the squares of the values themselves would cancel.
	sum, squares float64
	// scaled is set once an average's sum would have overflowed, and has been multiplied by scale.
	scaled bool

	// A time-weighted average has the area under the line through its samples, over covered milliseconds.
	area    float64
	covered int64
	// before is the nearest sample that precedes the bucket's opening edge, if entered is set.
	before  Sample
	edge    int64
	entered bool
}

// scale is a power of two, so that multiplying by it rounds nothing.
const scale = 0x1p-64

// NewAccumulator returns an empty bucket.
func NewAccumulator(a Aggregator) Accumulator { return Accumulator{aggregator: a} }

// Add adds a sample, unless the aggregator does not take its value.
func (a *Accumulator) Add(s Sample) { a.addAll([]Sample{s}) }

// Enter gives a time-weighted average the nearest sample before the bucket, which starts at edge.
// It comes before the first Add. Other aggregators ignore it, and all ignore NaN.
func (a *Accumulator) Enter(edge int64, before Sample) {
	a.before, a.edge, a.entered = before, edge, !math.IsNaN(before.Value)
}

// Leave gives a time-weighted average the nearest sample after the bucket. edge is the next
// bucket's start. It comes after the last Add. Other aggregators ignore it, and all ignore NaN.
func (a *Accumulator) Leave(edge int64, after Sample) {
	if a.aggregator == TWA && a.count > 0 && !math.IsNaN(after.Value) {
		a.cover(a.last, Sample{edge, interpolate(a.last, after, edge)})
	}
}

// Empty reports whether the aggregator has taken no sample.
func (a *Accumulator) Empty() bool { return a.count == 0 }

// Last returns the last sample that the aggregator took, if it is not empty.
func (a *Accumulator) Last() Sample { return a.last }

// addAll adds samples, in a loop that does only what the aggregator needs.
func (a *Accumulator) addAll(samples []Sample) {
	if (a.aggregator == Sum || a.aggregator == Avg) && !a.scaled {
		// A finite sum shows that no value was NaN, which saves looking.
		if sum := total(a.sum, samples); math.Abs(sum) <= math.MaxFloat64 && len(samples) > 0 {
			a.sum, a.count, a.last = sum, a.count+int64(len(samples)), samples[len(samples)-1]
			return
		}
	}
	for len(samples) > 0 {
		n := a.aggregator.taken(samples)
		if n > 0 {
			a.addRun(samples[:n])
		}
		samples = samples[min(n+1, len(samples)):]
	}
}

// taken returns how many samples come before the first that the aggregator does not take.
func (a Aggregator) taken(samples []Sample) int {
	switch a {
	case CountAll:
	case CountNaN:
		for i, s := range samples {
			if !math.IsNaN(s.Value) {
				return i
			}
		}
	default:
		for i, s := range samples {
			if math.IsNaN(s.Value) {
				return i
			}
		}
	}
	return len(samples)
}

// addRun adds at least one sample, all of which the aggregator takes.
func (a *Accumulator) addRun(run []Sample) {
	if a.count == 0 {
		a.first, a.last, a.least, a.most = run[0], run[0], run[0].Value, run[0].Value
		if a.aggregator == TWA && a.entered {
			a.cover(Sample{a.edge, interpolate(a.before, run[0], a.edge)}, run[0])
		}
	}
	switch a.aggregator {
	case Sum:
		a.sum = total(a.sum, run)
	case Avg:
		a.addToAverage(run)
	case Min, Max, Range:
		a.addToExtremes(run)
	case StdP, StdS, VarP, VarS:
		sum, squares := a.sum, a.squares
		for _, s := range run {
			d := s.Value - a.first.Value
			sum, squares = sum+d, squares+float64(d*d)
		}
		a.sum, a.squares = sum, squares
	case TWA:
		for _, s := range run {
			a.cover(a.last, s)
			a.last = s
		}
	}
	a.count, a.last = a.count+int64(len(run)), run[len(run)-1]
}

func total(sum float64, run []Sample) float64 {
	for _, s := range run {
		sum += s.Value
	}
	return sum
}

func (a *Accumulator) addToAverage(run []Sample) {
	if !a.scaled {
		if sum := total(a.sum, run); !math.IsInf(sum, 0) {
			a.sum = sum
			return
		}
		a.sum, a.scaled = a.sum*scale, true
	}
	for _, s := range run {
		a.sum += s.Value * scale
	}
}

func (a *Accumulator) addToExtremes(run []Sample) {
	least, most := a.least, a.most
	for _, s := range run {
		if s.Value < least {
			least = s.Value
		}
		if s.Value > most {
			most = s.Value
		}
	}
	a.least, a.most = least, most
}

// cover adds the area under the line between two samples, in either order.
func (a *Accumulator) cover(from, to Sample) {
	if width := max(to.Time-from.Time, from.Time-to.Time); width > 0 {
		a.area += float64((from.Value+to.Value)*float64(width)) / 2
		a.covered += width
	}
}

// interpolate returns the value at t of the line through two samples, in either order.
func interpolate(p, q Sample, t int64) float64 {
	if q.Time < p.Time {
		p, q = q, p
	}
	return p.Value + float64(t-p.Time)*(q.Value-p.Value)/float64(q.Time-p.Time)
}

// Value returns the bucket's value so far. That of an empty bucket is 0 for sums and counts, and otherwise NaN.
func (a *Accumulator) Value() float64 {
	if a.count == 0 && a.aggregator != Sum && !a.aggregator.counts() {
		return math.NaN()
	}
	n := float64(a.count)
	switch a.aggregator {
	case Min:
		return a.least
	case Max:
		return a.most
	case Range:
		return a.most - a.least
	case Sum:
		return a.sum
	case Avg:
		if a.scaled {
			return a.sum / n / scale
		}
		return a.sum / n
	case First:
		return a.first.Value
	case Last:
		return a.last.Value
	case VarP:
		return a.variance(n)
	case VarS:
		return a.variance(n - 1)
	case StdP:
		return math.Sqrt(a.variance(n))
	case StdS:
		return math.Sqrt(a.variance(n - 1))
	case TWA:
		if a.covered == 0 {
			return a.last.Value
		}
		return a.area / float64(a.covered)
	}
	return n
}

func (a *Accumulator) variance(degrees float64) float64 {
	if a.count == 1 {
		return 0
	}
	if math.IsInf(a.squares, 0) {
		return a.squares
	}
	return max(a.squares-float64(a.sum*(a.sum/float64(a.count))), 0) / degrees
}
