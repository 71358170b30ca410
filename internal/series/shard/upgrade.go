package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/page"
)

// A shard of format 1 can be read as it is, and its log can be added to. The first other
// change upgrades it, in three stages. Each can be cut off anywhere, and is taken up by
// whoever comes next, while reads and writes go on:
//
//  1. The store's record gets the new format, which a format 1 process refuses to open.
//  2. The marker gets a new identity, so no script of such a process runs any more. Scripts
//     that write the new format refuse a marker without it, so a failover cannot undo this
//     and keep what they wrote.
//  3. The packed layout's heads move into pages, from the highest ref down. The marker's
//     keyed moves in the same step, and tells readers where each head is.

// allKeyed is the keyed of a sliced layout, and of format 1.
const allKeyed = logentry.MaxRefs

// identityPrefix is what the marker of a format 2 shard has before the store's identity.
const identityPrefix = "2:"

var upgradeScript = script(redisx.Frees, "upgrade")

func (r *reply) keyed() uint32 {
	if (*r)[0] == "" {
		r.text()
		return allKeyed
	}
	return uint32(r.int())
}

// headsPerPage is what scripts are told of the layout: 0 if its heads are keyed.
func (c *Config) headsPerPage() int {
	if c.Driver != nil {
		return 0
	}
	return page.Size
}

// upgradeMarker does the first two stages.
func (s *Shard) upgradeMarker(ctx context.Context) error {
	settings, err := s.UpgradeRecord(ctx)
	if err != nil {
		return err
	}
	if _, err := s.run(ctx, s.call(upgradeScript, nil, settings, s.headsPerPage())); err != nil {
		return err
	}
	// A failover may have undone the first stage meanwhile, and no script would ask for it again.
	_, err = s.UpgradeRecord(ctx)
	return err
}

// moveHeadsToPages is the third stage. Nothing else is done under the lease until it is over.
func (c *compactor) moveHeadsToPages(ctx context.Context) error {
	if c.Driver != nil || c.lease.at.keyed == 0 {
		return nil
	}
	c.Logger.Info("upgrading a shard to format 2", "store", c.Store, "shard", c.index, "series", c.catalog.len())
	for c.lease.at.keyed > 0 {
		if err := c.movePage(ctx, pageOf(c.lease.at.keyed-1)); err != nil {
			return err
		}
		if err := c.closePages(ctx, nil); err != nil {
			return err
		}
	}
	c.keyed.Store(0)
	return nil
}

func (c *compactor) movePage(ctx context.Context, number int) error {
	first, end := uint32(number*page.Size), c.lease.at.keyed
	if end == first+page.Size {
		c.pages[number] = &openPage{Editor: page.New().Edit(), number: number}
	} else if err := c.openPages(ctx, []int{number}); err != nil {
		return err
	}
	// A series that came after the lease began has an empty head, as a free slot has.
	heads := map[uint32]*headRead{}
	reads := c.headReads(slices.DeleteFunc(c.catalog.refsFrom(first, page.Size), func(ref uint32) bool { return ref >= end }))
	for len(reads) > 0 {
		_, n, err := c.readKeyedHeads(ctx, revision{}, reads)
		if err != nil {
			return err
		}
		for _, r := range reads[:n] {
			heads[r.ref] = r
		}
		reads = reads[n:]
	}
	p := c.pages[number]
	for ; end > first; end-- {
		if err := c.lease.makeRoom(ctx, 1); err != nil {
			return err
		}
		ref := end - 1
		if r := heads[ref]; r != nil && r.damage != nil {
			p.MarkLost(slotOf(ref))
		} else if r != nil {
			e := r.head.Edit(nil)
			e.SealTail()
			c.storeInPage(ref, e)
			c.lease.grown += e.Footprint() - r.head.Footprint() - format1Footprint(r)
		}
		p.Touch()
		p.drop = append(p.drop, c.keys.head(ref))
		c.changed(p, 1, 0)
		c.lease.do("HSET", c.keys.marker(), "keyed", ref)
		c.lease.at.keyed = ref
	}
	return nil
}

// format1Footprint is what a head's own key has added to the marker's bytes, with its series' name.
func format1Footprint(r *headRead) int64 {
	if r.head.Empty() {
		return 0
	}
	return layout.StringFootprint(r.keyedSize) + layout.StringFootprint(0)
}

// newHead returns what a new series' key starts as.
func newHead(owner uint64) []byte { return new(layout.NewHead()).EncodeKeyed(owner) }
