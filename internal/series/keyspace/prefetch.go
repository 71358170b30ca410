package keyspace

import (
	"cmp"

	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

// A prefetch reads at once, for all of a batch's keys, what its ops would otherwise read one by one. It
// only guesses, and no verdict depends on it.

// needs is what a batch is likely to look at, beyond the last samples of its own keys.
type needs struct {
	lasts keyList
	spans []keySpan
	// sums are the open buckets that are not cached.
	sums map[keyRule]struct{}
}

type keySpan struct {
	key  *key
	span point.Span
}

type keyRule struct {
	key  *key
	rule int
}

// keyList has no key twice.
type keyList []*key

func (l *keyList) add(k *key) {
	if !k.listed {
		k.listed, *l = true, append(*l, k)
	}
}

func (l *keyList) take() []*key {
	keys := *l
	for _, k := range keys {
		k.listed = false
	}
	*l = nil
	return keys
}

func (n *needs) last(k *key) {
	if k != nil && !k.hasLast {
		n.lasts.add(k)
	}
}

func (n *needs) span(k *key, span point.Span) {
	if _, missing := k.samples.firstMissing(span); missing {
		n.spans = append(n.spans, keySpan{k, span})
	}
}

func (n *needs) sum(k *key, i int) {
	r := &k.Rules[i]
	if k.rules.open[i].end != 0 || !r.isOpen(k.last.Time) {
		return
	}
	if n.sums == nil {
		n.sums = map[keyRule]struct{}{}
	}
	n.sums[keyRule{k, i}] = struct{}{}
	if start := r.bucket(k.last.Time).From; r.Aggregator == tsquery.TWA {
		n.span(k, point.Span{From: start - 1, To: start - 1})
	}
}

// prefetch returns only a failure that all ops share. The op that needs a damaged key will meet it again.
func (w *writer) prefetch(ops []*Op) error {
	err := w.tryPrefetch(ops)
	err, w.failure = cmp.Or(err, w.failure), nil
	if concernsOneKey(err) {
		return nil
	}
	return err
}

func (w *writer) tryPrefetch(ops []*Op) error {
	var n needs
	for _, op := range ops {
		if !op.Kind.adds() && !op.Kind.gets() && op.Kind != DeleteRange && op.Kind != CreateRule && op.Kind != sweep {
			continue
		}
		k := w.keyOf(op)
		n.last(k)
		if k != nil && (op.Kind == GetLatest || op.Kind == GetOpen) {
			source, _ := w.source(k)
			n.last(source)
		}
	}
	if err := w.loadLasts(n.lasts.take()); err != nil {
		return err
	}
	for _, op := range ops {
		switch k := op.key; {
		case k == nil || !k.hasLast:
		case op.Kind.adds():
			w.foreseeAdd(&n, op, k)
		case op.Kind == GetLatest || op.Kind == GetOpen:
			if source, i := w.source(k); source != nil {
				n.sum(source, i)
			}
		}
	}
	if err := w.loadLasts(n.lasts.take()); err != nil {
		return err
	}
	if err := w.loadSpans(n.spans); err != nil {
		return err
	}
	return w.loadSums(n.sums)
}

func (w *writer) foreseeAdd(n *needs, op *Op, k *key) {
	t := w.timeOf(op)
	if t < k.floor(k.last.Time) {
		return
	}
	if t < k.last.Time && cmp.Or(op.OnDuplicate, k.Policy).needsOld(op.Value) {
		n.span(k, point.Span{From: t, To: t})
	}
	for i := range k.Rules {
		if t > k.last.Time && t < k.rules.open[i].end {
			continue
		}
		bucket := k.Rules[i].bucket(t)
		if bucket.Has(k.last.Time) {
			continue
		}
		n.last(w.destination(k, k.Rules[i]))
		if t < k.last.Time {
			n.span(k, bucket)
		} else {
			n.sum(k, i)
		}
	}
}

// loadSpans caches spans, as far as there is room. Each round reads one piece of each key.
func (w *writer) loadSpans(spans []keySpan) error {
	for w.sampleCount <= w.limits.samples*3/2 {
		var keys keyList
		var times []int64
		left := spans[:0]
		for _, s := range spans {
			t, missing := s.key.samples.firstMissing(s.span)
			if !missing {
				continue
			}
			left = append(left, s)
			if !s.key.listed {
				keys.add(s.key)
				times = append(times, t)
			}
		}
		if len(left) == 0 {
			break
		}
		spans = left
		if err := w.loadAround(keys.take(), times); err != nil {
			return err
		}
	}
	return nil
}

// loadSums streams open buckets into their accumulators, since a bucket may be too large to cache.
func (w *writer) loadSums(wanted map[keyRule]struct{}) error {
	if len(wanted) == 0 {
		return nil
	}
	var keys []*key
	var rules []int
	var sums []tsquery.Accumulator
	var spans []point.Span
	for want := range wanted {
		k, r := want.key, &want.key.Rules[want.rule]
		bucket := r.bucket(k.last.Time)
		span := point.Span{From: max(bucket.From, r.countsFrom()), To: bucket.To}
		if _, missing := k.samples.firstMissing(span); missing {
			keys, rules, spans = append(keys, k), append(rules, want.rule), append(spans, span)
			sums = append(sums, w.enter(k, r, bucket, r.countsFrom()))
		}
	}
	err := w.read(keys, newScanner(len(keys), func(i int) point.Span { return spans[i] }, func(i int, samples []Sample) (int, error) {
		addAll(&sums[i], samples)
		return len(samples), nil
	}))
	if err != nil || w.failure != nil {
		return err
	}
	for i, k := range keys {
		state := &k.rules.open[rules[i]]
		state.sum, state.end = sums[i], spans[i].To+1
	}
	return nil
}
