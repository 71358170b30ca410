package shard

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

// verdict is whether a series has points or rollups in a span.
type verdict byte

const (
	doubtful verdict = iota
	present
	absent
)

// outline is when a head has data, in few enough bytes to keep for many series.
type outline struct {
	// hull has all the points and rollups.
	hull point.Span
	// There is a point at each end of steady, and those between are at most gap apart.
	steady point.Span
	gap    int64
	// decoded is set if gap comes from the tail's points, and not only from its chunks' spans.
	decoded bool
}

// outlineOf takes the tail's points, if they have been decoded.
func outlineOf(head *layout.Head, tail []point.Point) *outline {
	o := &outline{hull: head.Span().Hull(head.Expired), steady: point.Never}
	add := func(t int64) {
		switch {
		case !head.Expired.Empty() && t <= head.Expired.To: // A sweep may have yet to remove the point.
		case o.steady.Empty():
			o.steady = point.Span{From: t, To: t}
		default:
			o.steady.To, o.gap = t, max(o.gap, t-o.steady.To)
		}
	}
	for i := range head.Runs() {
		if run, _ := head.Run(i); i < len(head.Parts) || len(tail) == 0 {
			add(run.From)
			add(run.To)
		}
	}
	for _, p := range tail {
		add(p.Time)
	}
	return o
}

// judge takes a nil outline for one that tells nothing.
func (o *outline) judge(span point.Span) verdict {
	switch {
	case o == nil:
		return doubtful
	case !o.hull.Overlaps(span):
		return absent
	case o.steady.Overlaps(span) && (span.Has(o.steady.From) || span.Has(o.steady.To) || span.To-span.From >= o.gap):
		return present
	}
	return doubtful
}

// pageOutlines is those that have been needed of one manifest's series.
type pageOutlines struct {
	manifest *page.Manifest
	slots    [page.Size]atomic.Pointer[outline]
}

func (s *Shard) outlinesOf(number int, manifest *page.Manifest) *pageOutlines {
	// They also keep the manifest in memory.
	const bytes = 12 << 10
	known := s.Cache.outlines.get(pageID{s, number})
	if known == nil || known.manifest != manifest {
		known = &pageOutlines{manifest: manifest}
		s.Cache.outlines.put(pageID{s, number}, known, bytes)
	}
	return known
}

// outlineRead is an outline to make, and the place for it.
type outlineRead struct {
	ref  uint32
	page *pageOutlines
}

// readOutlines makes outlines that are exact enough to judge a span, where that is possible.
// A series that cannot be read gets none.
func (s *Shard) readOutlines(ctx context.Context, wanted []outlineRead, span point.Span, idOf func(uint32) labels.ID) error {
	var tail []point.Point
	for wanted := range slices.Chunk(wanted, roundSeries) {
		reads, all := make([]*headRead, len(wanted)), make([]headRead, len(wanted))
		for i, w := range wanted {
			all[i] = headRead{ref: w.ref, id: idOf(w.ref), from: point.Always.From, manifest: w.page.manifest}
			reads[i] = &all[i]
		}
		if err := s.assembleHeads(ctx, reads, s.Cache); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return redisx.Interrupted(ctx)
		}
		for i, r := range reads {
			if r.damage != nil {
				continue
			}
			o := outlineOf(&r.head, nil)
			if o.judge(span) == doubtful {
				var bad error
				tail, bad = chunk.Decode(tail[:0], r.head.Tail, point.Always)
				if bad == nil {
					o = outlineOf(&r.head, tail)
					o.decoded = true
				}
			}
			wanted[i].page.slots[slotOf(r.ref)].Store(o)
		}
	}
	return nil
}
