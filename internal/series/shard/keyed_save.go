package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
)

// savePinned is Save for keys that have only points. Applications rename and relabel keys as they
// run, so it follows each, and saves it under the ID that it had at the start.
func (set *Set) savePinned(ctx context.Context, sink recordSink) (total dump.Counts, _ error) {
	if err := set.RefreshKeys(ctx); err != nil {
		return total, err
	}
	all := set.pinAll()
	for _, p := range all {
		if err := sink.Write(record{kind: keyRecord, id: p.ID, attributes: p.Attributes}.encode()); err != nil {
			return total, err
		}
	}
	total.Series = int64(len(all))
	for pins := range slices.Chunk(all, roundSeries) {
		series := newSavings(len(pins))
		if err := set.savePinnedPoints(ctx, pins, series, sink); err != nil {
			return total, err
		}
		for _, s := range series {
			total.Points, total.ColdPoints = total.Points+s.Points, total.ColdPoints+s.ColdPoints
		}
	}
	return total, nil
}

// pinAll takes each shard's keys at one revision, in order of ref.
func (set *Set) pinAll() (pins []Pin) {
	for _, s := range set.shards {
		m := &s.catalog
		m.mu.RLock()
		for ref := range uint32(m.table.PageCount() * pageSize) {
			if p, listed := set.pinIn(m, ref); listed {
				pins = append(pins, p)
			}
		}
		m.mu.RUnlock()
	}
	return pins
}

func (set *Set) savePinnedPoints(ctx context.Context, pins []Pin, series []saving, sink recordSink) error {
	ids, left := make([]labels.ID, len(pins)), slices.Repeat([]point.Span{point.Always}, len(pins))
	for i := range pins {
		ids[i] = pins[i].ID
	}
	scan := savingScan(ids, series, sink)
	scan.Span = func(i int) point.Span { return left[i] }
	for slices.ContainsFunc(left, func(span point.Span) bool { return !span.Empty() }) {
		if err := set.RunPinned(ctx, pins, scan); err != nil {
			return err
		}
		for i := range pins {
			if left[i].Empty() {
				continue
			}
			moved, err := set.Follow(ctx, &pins[i])
			if err != nil {
				return err
			}
			left[i].From = max(left[i].From, series[i].through+1)
			if !moved {
				left[i] = point.Never
			}
		}
	}
	return nil
}
