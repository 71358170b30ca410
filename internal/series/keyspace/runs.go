package keyspace

import (
	"slices"
	"sort"

	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// runLength bounds the samples that one insertion moves.
	runLength = 256
	// runWeight is what a run costs besides its samples, in samples.
	runWeight = 8
)

// allTime is every time that a sample may have.
var allTime = point.Span{To: MaxTime}

// runs are the parts of a key that a writer has cached for its late samples. They are in order and
// do not overlap. A nil runs has none.
type runs struct {
	list []run
	// weight is the number of samples, and runWeight for each run.
	weight int
}

// run has all of a key's samples in a span.
type run struct {
	span    point.Span
	samples []Sample
}

func countBefore(samples []Sample, t int64) int {
	return sort.Search(len(samples), func(i int) bool { return samples[i].Time >= t })
}

// bounds returns where the ordered samples of a span start and end.
func bounds(samples []Sample, span point.Span) (start, end int) {
	return countBefore(samples, span.From), countBefore(samples, min(span.To, MaxTime)+1)
}

// search returns the index of the first run that ends at t or later, and whether it holds t.
func (rs *runs) search(t int64) (int, bool) {
	if rs == nil {
		return 0, false
	}
	i := sort.Search(len(rs.list), func(i int) bool { return rs.list[i].span.To >= t })
	return i, i < len(rs.list) && rs.list[i].span.From <= t
}

// firstMissing returns the first time of a span that no run holds, if there is one.
func (rs *runs) firstMissing(span point.Span) (t int64, missing bool) {
	span = span.Intersect(allTime)
	t = span.From
	if i, held := rs.search(t); held {
		for ; i < len(rs.list) && rs.list[i].span.From <= t && t <= span.To; i++ {
			t = rs.list[i].span.To + 1
		}
	}
	return t, t <= span.To
}

// gap returns the times around t that no run holds, of which t must be one.
func (rs *runs) gap(t int64) point.Span {
	gap := allTime
	i, _ := rs.search(t)
	if i > 0 {
		gap.From = rs.list[i-1].span.To + 1
	}
	if rs != nil && i < len(rs.list) {
		gap.To = rs.list[i].span.From - 1
	}
	return gap
}

// fill adds the samples of a span within a gap, and returns their weight.
func (rs *runs) fill(span point.Span, samples []Sample) int {
	var added []run
	weight := len(samples)
	for ; len(samples) > runLength; samples = samples[runLength:] {
		next := samples[runLength].Time
		added = append(added, run{point.Span{From: span.From, To: next - 1}, slices.Clone(samples[:runLength])})
		span.From = next
	}
	added = append(added, run{span, slices.Clone(samples)})
	weight += runWeight * len(added)
	i, _ := rs.search(span.To)
	rs.list, rs.weight = slices.Insert(rs.list, i, added...), rs.weight+weight
	return weight
}

// put stores a sample if a run holds its time, and returns the weight that this adds.
func (rs *runs) put(s Sample) (weight int) {
	i, held := rs.search(s.Time)
	if !held {
		return 0
	}
	r := &rs.list[i]
	at := countBefore(r.samples, s.Time)
	if at < len(r.samples) && r.samples[at].Time == s.Time {
		r.samples[at] = s
		return 0
	}
	r.samples, weight = slices.Insert(r.samples, at, s), 1
	if len(r.samples) > runLength {
		early, late := slices.Clone(r.samples[:runLength/2]), slices.Clone(r.samples[runLength/2:])
		next := run{point.Span{From: late[0].Time, To: r.span.To}, late}
		r.span.To, r.samples = next.span.From-1, early
		rs.list, weight = slices.Insert(rs.list, i+1, next), 1+runWeight
	}
	rs.weight += weight
	return weight
}

// erase deletes the samples of a span, and returns their weight.
func (rs *runs) erase(span point.Span) (weight int) {
	for i, _ := rs.search(span.From); i < len(rs.list) && rs.list[i].span.From <= span.To; i++ {
		r := &rs.list[i]
		start, end := bounds(r.samples, span)
		r.samples, weight = slices.Concat(r.samples[:start], r.samples[end:]), weight+end-start
	}
	rs.weight -= weight
	return weight
}

// each visits the samples of a span that is wholly held, in order.
func (rs *runs) each(span point.Span, visit func([]Sample)) {
	for i, _ := rs.search(span.From); i < len(rs.list) && rs.list[i].span.From <= span.To; i++ {
		start, end := bounds(rs.list[i].samples, span)
		visit(rs.list[i].samples[start:end])
	}
}
