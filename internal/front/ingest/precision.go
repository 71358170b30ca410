package ingest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/series"
)

func millisecondOf(t series.Time) series.Time { return t - (t%1000+1000)%1000 }

// rejectCrowded rejects the samples that a store of milliseconds would lose: those that
// were sent at a time of their own, but share their millisecond with one that the
// duplicate policy prefers, and differ from it in value.
func (t *target) rejectCrowded(b *Batch) {
	samples := b.samples
	fine := func(s series.Sample) bool { return s.Time%1000 != 0 }
	otherTime := func(s series.Sample) bool { return s.Time != samples[0].Time }
	if t.settings.Precision == series.Microseconds || !slices.ContainsFunc(samples, fine) || !slices.ContainsFunc(samples, otherTime) {
		return
	}
	type place struct {
		hash        uint64
		millisecond series.Time
		index       int
	}
	const placeBytes = 24
	if !b.Hold(len(samples) * placeBytes) {
		return
	}
	places := make([]place, len(samples))
	for i, s := range samples {
		places[i] = place{labels.ID(s.Series).Hash(), millisecondOf(s.Time), i}
	}
	slices.SortFunc(places, func(x, y place) int {
		if x.hash != y.hash {
			return cmp.Compare(x.hash, y.hash)
		}
		return cmp.Or(cmp.Compare(x.millisecond, y.millisecond), cmp.Compare(x.index, y.index))
	})
	for len(places) > 0 {
		first, n := places[0], 1
		kept := samples[first.index]
		for ; n < len(places) && places[n].millisecond == first.millisecond && samples[places[n].index].Series == kept.Series; n++ {
			if next := samples[places[n].index]; replaces(t.settings.Duplicates, kept.Value, next.Value) {
				kept = next
			}
		}
		for _, p := range places[:n] {
			if s := samples[p.index]; s.Time != kept.Time && math.Float64bits(s.Value) != math.Float64bits(kept.Value) {
				b.drop(p.index, Crowded, func() string {
					return fmt.Sprintf("%.200s at %s: another of its points is in the same millisecond, and the store keeps one; "+
						"write to a store created with --precision us", s.Series, s.Time)
				})
			}
		}
		places = places[n:]
	}
	b.removeDropped()
}

// replaces reports whether a later value at one time takes the place of an earlier one.
// Line protocol, which alone has times this fine, has no NaN.
func replaces(policy series.Duplicates, earlier, later float64) bool {
	switch policy {
	case series.KeepFirst:
		return false
	case series.KeepMin:
		return later < earlier
	case series.KeepMax:
		return later > earlier
	default:
		return true
	}
}
