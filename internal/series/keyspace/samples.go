package keyspace

import (
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// A load takes this many samples on either side of a time, or fewer if many keys share the cache.
const minNeighbours, maxNeighbours = 4, 2048

// read carries out a scan of some keys as the draft has them. It sets the scan's readings' overlays.
func (w *writer) read(keys []*key, s *scanner) error {
	refs := make([]uint32, len(keys))
	for i, k := range keys {
		r := &s.readings[i]
		refs[i], r.overlay = k.ref, w.overlay(k, r.left)
		if k.hasLast {
			r.left.To = min(r.left.To, k.stored.Time)
		}
	}
	return s.run(func(scan shard.Scan) error { return w.tx.Read(w.ctx, refs, scan) })
}

// lastOf returns a key's last sample, or none.
func (w *writer) lastOf(k *key) Sample {
	if !k.hasLast && (w.failure != nil || w.fail(w.loadLasts([]*key{k}))) {
		k.last = none
	}
	return k.last
}

// loadLasts is for keys whose samples the draft has not changed.
func (w *writer) loadLasts(keys []*key) error {
	if len(keys) == 0 {
		return nil
	}
	lasts := slices.Repeat([]Sample{none}, len(keys))
	s := newScanner(len(keys), func(int) point.Span { return allTime }, func(i int, samples []Sample) (int, error) {
		lasts[i] = samples[len(samples)-1]
		return 1, nil
	})
	s.reverse, s.limit = true, 1
	if err := w.read(keys, s); err != nil {
		return err
	}
	for i, k := range keys {
		k.last, k.stored, k.hasLast = lasts[i], lasts[i], true
	}
	return nil
}

// loadAround caches, for each key, the samples around a time that none of its runs holds.
func (w *writer) loadAround(keys []*key, times []int64) error {
	n := min(max(w.limits.samples/4/len(keys), minNeighbours), maxNeighbours)
	spans := make([]point.Span, len(keys))
	for i, k := range keys {
		spans[i] = k.samples.gap(times[i])
		if times[i] > k.stored.Time {
			// Only the draft has samples there, so nothing is read.
			spans[i].From = max(spans[i].From, k.stored.Time+1)
		}
	}
	early, late := make([][]Sample, len(keys)), make([][]Sample, len(keys))
	backward := newScanner(len(keys), func(i int) point.Span { return point.Span{From: spans[i].From, To: times[i] - 1} },
		func(i int, samples []Sample) (int, error) {
			early[i] = slices.Concat(samples[max(len(samples)+len(early[i])-n, 0):], early[i])
			return len(samples), nil
		})
	forward := newScanner(len(keys), func(i int) point.Span { return point.Span{From: times[i], To: spans[i].To} },
		func(i int, samples []Sample) (int, error) {
			late[i] = append(late[i], samples[:min(len(samples), n-len(late[i]))]...)
			return len(samples), nil
		})
	backward.reverse, backward.limit, forward.limit = true, n, n
	for _, s := range []*scanner{backward, forward} {
		if err := w.read(keys, s); err != nil {
			return err
		}
	}
	for i, k := range keys {
		if len(early[i]) == n {
			spans[i].From = early[i][0].Time
		}
		if len(late[i]) == n {
			spans[i].To = late[i][n-1].Time
		}
		if k.samples == nil {
			k.samples = &runs{}
		}
		w.sampleCount += k.samples.fill(spans[i], append(early[i], late[i]...))
	}
	return nil
}

// runAt returns the run that holds a time. After a failure, that is an empty one of all time.
func (w *writer) runAt(k *key, t int64) *run {
	i, held := k.samples.search(t)
	if !held {
		if w.sampleCount > 2*w.limits.samples {
			w.shrinkSamples()
		}
		if w.failure != nil || w.fail(w.loadAround([]*key{k}, []int64{t})) {
			return &run{span: allTime}
		}
		i, _ = k.samples.search(t)
	}
	return &k.samples.list[i]
}

// The key's last sample must be known to the methods that follow.

func (w *writer) sampleAt(k *key, t int64) (_ Sample, found bool) {
	if t >= k.last.Time {
		return k.last, t == k.last.Time
	}
	samples := w.runAt(k, t).samples
	if i := countBefore(samples, t); i < len(samples) && samples[i].Time == t {
		return samples[i], true
	}
	return none, false
}

// sampleBefore returns the latest sample before t, or none.
func (w *writer) sampleBefore(k *key, t int64) Sample {
	for t > 0 {
		r := w.runAt(k, t-1)
		if i := countBefore(r.samples, t); i > 0 {
			return r.samples[i-1]
		}
		t = r.span.From
	}
	return none
}

// sampleAfter returns the earliest sample after t, or none.
func (w *writer) sampleAfter(k *key, t int64) Sample {
	for t < k.last.Time {
		r := w.runAt(k, t+1)
		if i := countBefore(r.samples, t+1); i < len(r.samples) {
			return r.samples[i]
		}
		t = r.span.To
	}
	return none
}

// eachSample visits the samples of a span in order. It caches a short span, and streams a long one.
func (w *writer) eachSample(k *key, span point.Span, visit func([]Sample)) {
	span.To = min(span.To, k.last.Time)
	for range 2 {
		if t, missing := k.samples.firstMissing(span); missing {
			w.runAt(k, t)
		}
	}
	if span.Empty() || w.failure != nil {
		return
	}
	if _, missing := k.samples.firstMissing(span); !missing {
		k.samples.each(span, visit)
		return
	}
	w.fail(w.read([]*key{k}, newScanner(1, func(int) point.Span { return span }, func(_ int, samples []Sample) (int, error) {
		visit(samples)
		return len(samples), nil
	})))
}

func (w *writer) countSamples(k *key, span point.Span) int64 {
	var c census
	if w.failure == nil {
		w.fail(w.read([]*key{k}, c.scanner(span)))
	}
	return c.count
}
