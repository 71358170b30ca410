package keyspace

import (
	"math"

	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// A rule's open bucket is the one that holds its source's last sample. It is written to the destination
// when a sample comes for a later one. Its value follows from the source's samples and the rule's
// attributes alone, so every process reaches the same, whatever it has cached.

// ruleStates has an element for each of a key's rules. saved is open as it was before the draft.
type ruleStates struct{ open, saved []ruleState }

type ruleState struct {
	// sum has the open bucket's samples, if end is not zero. end is then the next bucket's start.
	sum tsquery.Accumulator
	end int64
	// disturbedBy, if set, is an op that has changed the closed bucket that starts at disturbed.
	// The bucket is computed again when the draft moves on, and not for each sample of a backfill.
	disturbedBy *Op
	disturbed   int64
}

func (k *key) resetRules() {
	k.rules = nil
	if len(k.Rules) > 0 {
		k.rules = &ruleStates{open: make([]ruleState, len(k.Rules))}
	}
}

// bucket returns the times of the bucket that holds t.
func (r *Rule) bucket(t int64) point.Span {
	start, end := r.Grid.Bucket(t)
	return point.Span{From: start, To: end - 1}
}

// isOpen reports whether the rule has an open bucket, given the time of its source's last sample.
func (r *Rule) isOpen(last int64) bool { return last >= r.since }

// countsFrom returns the time of the earliest sample that the open bucket may take.
func (r *Rule) countsFrom() int64 {
	if r.whole {
		return 0
	}
	return r.since
}

// feedRules must come before a sample that is later than the key's last is put.
func (w *writer) feedRules(k *key, s Sample) {
	w.touch(k)
	for i := range k.rules.open {
		state := &k.rules.open[i]
		if s.Time >= state.end {
			w.advance(k, i, s)
		}
		if state.end != 0 {
			state.sum.Add(s)
		}
	}
}

// advance closes a rule's open bucket if the next sample is past it, and opens that sample's.
func (w *writer) advance(k *key, i int, next Sample) {
	r, state := &k.Rules[i], &k.rules.open[i]
	bucket, wasOpen := r.bucket(next.Time), r.isOpen(k.last.Time)
	if wasOpen && bucket.Has(k.last.Time) || !wasOpen && r.whole {
		return // The bucket has samples that are not cached, which are read when it is needed.
	}
	opened := tsquery.NewAccumulator(r.Aggregator)
	if wasOpen {
		w.settle(k, i)
		closed, span := w.openSum(k, i), r.bucket(k.last.Time)
		if !closed.Empty() {
			opened.Enter(bucket.From, closed.Last())
			closed.Leave(span.To+1, next)
			if destination := w.destination(k, *r); destination != nil {
				// The destination's retention or Ignore may drop it, which is nothing to the source.
				_, _ = w.add(destination, Sample{Time: span.From, Value: closed.Value()}, Last)
			}
		}
	}
	state.sum, state.end = opened, bucket.To+1
}

// openSum returns a copy of a rule's open bucket, which it must have.
func (w *writer) openSum(k *key, i int) tsquery.Accumulator {
	r, state := &k.Rules[i], &k.rules.open[i]
	if state.end == 0 {
		bucket := r.bucket(k.last.Time)
		sum := w.aggregate(k, r, bucket, r.countsFrom())
		if w.failure != nil {
			return sum
		}
		w.touch(k)
		state.sum, state.end = sum, bucket.To+1
	}
	return state.sum
}

// openSample returns the open bucket of the rule that writes to a key, or none.
func (w *writer) openSample(k *key) Sample {
	source, i := w.source(k)
	if source == nil || !source.Rules[i].isOpen(w.lastOf(source).Time) {
		return none
	}
	sum := w.openSum(source, i)
	return Sample{Time: source.Rules[i].bucket(source.last.Time).From, Value: sum.Value()}
}

// aggregate adds up a bucket's samples, leaving out all before from.
func (w *writer) aggregate(k *key, r *Rule, bucket point.Span, from int64) tsquery.Accumulator {
	sum := w.enter(k, r, bucket, from)
	w.eachSample(k, point.Span{From: max(bucket.From, from), To: bucket.To}, func(samples []Sample) { addAll(&sum, samples) })
	return sum
}

func addAll(sum *tsquery.Accumulator, samples []Sample) {
	for _, s := range samples {
		sum.Add(s)
	}
}

// enter returns an empty bucket. That of a time-weighted average knows the sample that leads into it.
func (w *writer) enter(k *key, r *Rule, bucket point.Span, from int64) tsquery.Accumulator {
	sum := tsquery.NewAccumulator(r.Aggregator)
	if r.Aggregator == tsquery.TWA {
		if s := w.leadingSample(k, r, bucket); s.Time >= from {
			sum.Enter(bucket.From, s)
		}
	}
	return sum
}

// leadingSample returns the last number in the nearest earlier bucket that has samples, or none.
func (w *writer) leadingSample(k *key, r *Rule, bucket point.Span) Sample {
	s := w.sampleBefore(k, bucket.From)
	for start := r.bucket(s.Time).From; s.Time >= start; s = w.sampleBefore(k, s.Time) {
		if !math.IsNaN(s.Value) {
			return s
		}
	}
	return none
}

// disturbRules must come before a sample that is not later than the key's last is put.
func (w *writer) disturbRules(k *key, t int64) {
	w.touch(k)
	for i := range k.rules.open {
		r, state := &k.Rules[i], &k.rules.open[i]
		bucket := r.bucket(t)
		if state.disturbed != bucket.From {
			w.settle(k, i)
		}
		if bucket.Has(k.last.Time) {
			w.makeWhole(k, i)
			continue
		}
		if state.disturbedBy == nil {
			w.unsettled = append(w.unsettled, k)
		}
		state.disturbedBy, state.disturbed = w.op, bucket.From
		if r.Aggregator == tsquery.TWA {
			state.end = 0 // The sample may lead into the open bucket.
		}
	}
}

// makeWhole has the last sample's bucket computed again, from all of its samples. It opens the bucket
// if the rule is newer than those, or the late sample would never reach the destination.
func (w *writer) makeWhole(k *key, i int) {
	k.rules.open[i].end = 0
	r, last := &k.Rules[i], k.last.Time
	if from := r.countsFrom(); !r.isOpen(last) || from > r.bucket(last).From || from > 0 && r.Aggregator == tsquery.TWA {
		w.edit(k, func(a *Attributes) { a.Rules[i].since, a.Rules[i].whole = min(a.Rules[i].since, last), true })
	}
}

// settle writes a rule's disturbed bucket, if it has one. A failure is that of the op that disturbed it.
func (w *writer) settle(k *key, i int) {
	state := &k.rules.open[i]
	if state.disturbedBy == nil || w.failure != nil {
		return
	}
	if destination := w.destination(k, k.Rules[i]); destination != nil {
		w.rewrite(k, &k.Rules[i], destination, state.disturbed)
	}
	if w.failure != nil {
		w.op = state.disturbedBy
	}
	state.disturbedBy = nil
}

func (w *writer) settleAll() {
	for _, k := range w.unsettled {
		for i := range k.Rules {
			w.settle(k, i)
		}
	}
	clear(w.unsettled)
	w.unsettled = w.unsettled[:0]
}

// rewrite computes the closed bucket that holds t and writes it, unless it is empty.
func (w *writer) rewrite(k *key, r *Rule, destination *key, t int64) (empty bool) {
	bucket := r.bucket(t)
	sum := w.aggregate(k, r, bucket, 0)
	if sum.Empty() {
		return true
	}
	if r.Aggregator == tsquery.TWA {
		if next := w.sampleAfter(k, bucket.To); next.Time >= 0 {
			sum.Leave(bucket.To+1, next)
		}
	}
	w.lastOf(destination)
	s, _ := w.resolve(destination, Sample{Time: bucket.From, Value: sum.Value()}, Last)
	w.put(destination, s)
	return false
}

// followDelete brings a rule up to date with a delete from its source, whose last sample was at wasLast.
func (w *writer) followDelete(k *key, i int, deleted point.Span, wasLast int64) {
	w.touch(k)
	r := &k.Rules[i]
	k.rules.open[i].end = 0
	destination := w.destination(k, *r)
	if destination == nil || wasLast < 0 {
		return
	}
	open := r.bucket(wasLast)
	if deleted.From < open.From {
		first, last := r.bucket(deleted.From), r.bucket(min(deleted.To, MaxTime))
		emptied := point.Span{From: first.From, To: last.From}
		if !w.rewrite(k, r, destination, first.From) {
			emptied.From = first.To + 1
		}
		if last.From >= open.From || last != first && !w.rewrite(k, r, destination, last.From) {
			emptied.To = r.bucket(last.From - 1).From
		}
		w.erase(destination, emptied)
	}
	if deleted.To < open.From {
		return
	}
	// An earlier bucket opens again if it was written before, and its sample is taken back.
	since, whole := k.last.Time+1, open.Has(k.last.Time)
	if whole && r.isOpen(wasLast) || k.last.Time < 0 {
		since, whole = 0, false
	} else if start := r.bucket(k.last.Time).From; !whole && (start == 0 || w.lastOf(destination).Time >= start) {
		w.erase(destination, point.Span{From: start, To: open.From})
		since = 0
	}
	w.edit(k, func(a *Attributes) { a.Rules[i].since, a.Rules[i].whole = since, whole })
}
