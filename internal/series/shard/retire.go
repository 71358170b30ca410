package shard

import (
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// retire takes empty series out of the catalog.
//
// A writer may have a ref in hand at any moment. So the series are first marked,
// which makes every writer look again; then the log shows which were written
// before the mark; and only the others leave.
//
// A series also stays while the log keeps entries of it for a consumer group,
// which needs the catalog to name them.
func (c *compactor) retire(ctx context.Context, series []*staged) error {
	s, l := c.Shard, c.lease
	if !slices.ContainsFunc(series, (*staged).empty) {
		return nil
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	statuses, errs := s.set.statuses(ctx, []*Shard{s})
	var refs []uint32
	for _, h := range series {
		if h.empty() && h.head.Folded <= statuses[0].trimmed {
			refs = append(refs, h.ref)
		}
	}
	if errs[0] != nil || len(refs) == 0 {
		return errs[0]
	}
	err := s.editSlots(ctx, l, refs, func(_ uint32, sl *slot) { sl.retiring = !sl.free() })
	if err != nil {
		return err
	}
	now, _, err := s.readStrings(ctx, revision{}, nil)
	if err != nil {
		return err
	}
	written, err := c.logAt(ctx, now)
	if err != nil {
		return err
	}
	return s.editSlots(ctx, l, refs, func(ref uint32, sl *slot) {
		if sl.retiring && written.of(ref).empty() {
			*sl = slot{}
		}
		sl.retiring = false
	})
}

// editSlots changes the slots of refs under the fold's lease, and removes the
// heads of those that it frees.
func (s *Shard) editSlots(ctx context.Context, l *lease, refs []uint32, change func(uint32, *slot)) error {
	byPage := map[int][]uint32{}
	for _, ref := range refs {
		byPage[int(ref/pageSize)] = append(byPage[int(ref/pageSize)], ref)
	}
	queue := slices.Sorted(maps.Keys(byPage))
	return s.reviseCatalog(ctx, redisx.Frees, func() (*pageEdit, error) {
		for ; len(queue) > 0 && queue[0] < len(s.catalog.pages); queue = queue[1:] {
			number := queue[0]
			edit := &pageEdit{number: number, page: s.catalog.page(number), heads: map[uint32][]byte{}, lease: l.token}
			for _, ref := range byPage[number] {
				if sl := &edit.page[ref%pageSize]; !sl.free() {
					change(ref, sl)
					if sl.free() {
						edit.heads[ref] = nil
					}
				}
			}
			if edit.page != s.catalog.page(number) {
				return edit, nil
			}
		}
		return nil, nil
	})
}
