package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

// foldPages folds ordered series of the packed layout, a page at a time.
func (f *fold) foldPages(ctx context.Context, refs []uint32) error {
	const pagesAtOnce = 128
	for numbers := range slices.Chunk(pagesOf(refs), pagesAtOnce) {
		if err := f.openPages(ctx, numbers); err != nil {
			return err
		}
		for _, number := range numbers {
			n, _ := slices.BinarySearch(refs, uint32((number+1)*page.Size))
			if err := f.foldPage(ctx, f.pages[number], refs[:n]); err != nil {
				return err
			}
			refs = refs[n:]
		}
		if err := f.closePages(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// foldPage reads nothing but the manifest for a series that only has newer points, as
// nearly all do. The others are edited one by one.
func (f *fold) foldPage(ctx context.Context, p *openPage, refs []uint32) error {
	var others []uint32
	var appended [page.Size]chunk.Chunk
	f.sorted = f.log.pageOf(refs[0]).points.sortInto(&f.bySlot, f.sorted)
	deleted := false
	for _, ref := range refs {
		slot := p.Slots[slotOf(ref)]
		logged := f.logged(ref).between(slot.Folded, f.log.last())
		_, stuck := f.lease.at.queues[ref]
		switch plain := !stuck && !slot.Lost && slot.Partial == 0 && f.refused[ref] == nil; {
		case plain && logged.empty():
		case plain && f.followOn(logged, slot.Latest):
			appended[slotOf(ref)] = chunk.Encode(f.points)
		default:
			others, deleted = append(others, ref), deleted || len(logged.deletions) > 0
		}
	}
	if err := f.foldSeries(ctx, others); err != nil {
		return err
	}
	size := 0
	for slot, c := range appended {
		if c.Count > 0 {
			p.Append(slot, c, layout.Commit{Folded: f.log.last()})
			size += len(c.Values) + 4
		}
	}
	f.changed(p, 0, size)
	if deleted {
		if clean := p.CleaningMerge(); clean.Whole {
			return f.merge(ctx, p, clean)
		}
	}
	return f.merge(ctx, p, p.DueMerge())
}

// followOn reports whether a series' entries are one chunk of points at distinct times
// after latest. If so it leaves them in f.points, in order.
func (f *fold) followOn(logged pending, latest int64) bool {
	if len(logged.deletions) > 0 || len(logged.points) > chunk.MaxPoints {
		return false
	}
	// Sorting is needed only if two writers crossed.
	return f.ascend(logged.points, latest) || f.ascend(logged.change().Points, latest)
}

func (f *fold) ascend(points []point.Logged, latest int64) bool {
	f.points = slices.Grow(f.points[:0], len(points))[:len(points)]
	for i := range points {
		p := points[i].Point
		if p.Time <= latest {
			return false
		}
		f.points[i], latest = p, p.Time
	}
	return true
}
