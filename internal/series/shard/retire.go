package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/catalog"
)

// retire takes empty series out of the catalog.
//
// A writer may have a ref in hand at any moment. So the series are first marked,
// which makes every writer look again; then the log shows which were written
// before the mark; and only the others leave.
//
// A series also stays while the log keeps entries of it for a consumer group,
// which needs the catalog to name them. A key stays until it is removed.
func (c *compactor) retire(ctx context.Context, series []*staged) error {
	s, l := c.Shard, c.lease
	if !slices.ContainsFunc(series, c.mayRetire) {
		return nil
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	st, err := s.status(ctx)
	var leaving []*staged
	var refs []uint32
	for _, h := range series {
		if c.mayRetire(h) && h.head.Folded <= st.trimmed {
			leaving, refs = append(leaving, h), append(refs, h.ref)
		}
	}
	if err != nil || len(refs) == 0 {
		return err
	}
	if err := c.clearHeads(ctx, leaving); err != nil {
		return err
	}
	err = c.editSlots(ctx, refs, func(_ uint32, slot *catalog.Slot) { slot.Retiring = !c.Keyed || slot.Removed })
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
	return c.editSlots(ctx, refs, func(ref uint32, slot *catalog.Slot) {
		if slot.Retiring && written.of(ref).empty() {
			*slot = catalog.Slot{}
		}
		slot.Retiring = false
	})
}

func (c *compactor) mayRetire(h *staged) bool {
	return h.empty() && (!c.Keyed || c.catalog.slot(h.ref).Removed)
}

// editSlots changes the slots of refs under the lease.
func (c *compactor) editSlots(ctx context.Context, refs []uint32, change func(uint32, *catalog.Slot)) error {
	return c.reviseCatalog(ctx, redisx.Frees, c.lease.token, slotEdits(&c.catalog.table, refs, change))
}
