package keyspace

import (
	"cmp"
	"slices"

	"github.com/redoubt/redoubt/internal/series/point"
)

// change is a sample that the draft has put, or a span that it has deleted.
type change struct {
	from, to int64
	value    float64
	// previous is the same key's change before it, counting from 1.
	previous int32
	deletes  bool
}

func (w *writer) record(k *key, c change) {
	w.touch(k)
	c.previous = k.latestChange
	w.changes = append(w.changes, c)
	k.latestChange = int32(len(w.changes))
	w.edits++
}

// overlay is what a draft does to a key: the stored samples in deleted go, and then samples arrive.
type overlay struct {
	deleted []point.Span
	samples []Sample
}

// overlay returns the part of a key's overlay that is in a span.
func (w *writer) overlay(k *key, span point.Span) (o overlay) {
	for i := k.latestChange; i > 0; i = w.changes[i-1].previous {
		c := &w.changes[i-1]
		if c.deletes {
			o.deleted = append(o.deleted, point.Span{From: c.from, To: c.to})
		} else if span.Has(c.from) && !o.deletes(c.from) {
			o.samples = append(o.samples, Sample{Time: c.from, Value: c.value})
		}
	}
	// The newest change came first, so it is the one that stays for its time.
	slices.SortStableFunc(o.samples, byTime)
	o.samples = slices.CompactFunc(o.samples, sameTime)
	return o
}

func byTime(a, b Sample) int    { return cmp.Compare(a.Time, b.Time) }
func sameTime(a, b Sample) bool { return a.Time == b.Time }

func (o *overlay) empty() bool { return len(o.deleted) == 0 && len(o.samples) == 0 }

func (o *overlay) deletes(t int64) bool {
	return slices.ContainsFunc(o.deleted, func(d point.Span) bool { return d.Has(t) })
}

// merge applies the overlay to the next window of stored samples, which is not empty. It gives up its own
// samples as far as the window's far end.
func (o *overlay) merge(window []Sample, reverse bool) []Sample {
	var own []Sample
	if reverse {
		n := countBefore(o.samples, window[0].Time)
		o.samples, own = o.samples[:n], o.samples[n:]
	} else {
		n := countBefore(o.samples, window[len(window)-1].Time+1)
		own, o.samples = o.samples[:n], o.samples[n:]
	}
	window = slices.DeleteFunc(window, func(s Sample) bool { return o.deletes(s.Time) })
	merged := make([]Sample, 0, len(window)+len(own))
	for _, s := range own {
		start, end := bounds(window, point.Span{From: s.Time, To: s.Time})
		merged, window = append(append(merged, window[:start]...), s), window[end:]
	}
	return append(merged, window...)
}
