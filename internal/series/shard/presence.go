package shard

import (
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

// presence finds which of a selection's series have points or rollups in a span. For a span
// that reaches the present, the manifests and the log nearly always tell, and for an earlier
// one the outlines do. Only the series that those leave in doubt are scanned.
type presence struct {
	*Shard
	named     revision
	selection *catalog.Selection
	span      point.Span
	// at is a position at which the selection's refs held, unless its lease is empty.
	// forgotten is the recent log's count from before it was read.
	at        position
	forgotten int64

	present, doubtful []uint32
}

// pageCheck is the series of one page that a check asks about.
type pageCheck struct {
	refs []uint32
	// manifest is nil if it is damaged, and outlines if it tells enough.
	manifest *page.Manifest
	outlines *pageOutlines
}

// check is a [catalog.Check].
func (p *presence) check(ctx context.Context, refs []uint32) ([]uint32, error) {
	p.present, p.doubtful = make([]uint32, 0, len(refs)), nil
	for len(refs) > 0 {
		n, err := p.judgePages(ctx, refs)
		if err != nil {
			return nil, err
		}
		refs = refs[n:]
	}
	scanned, err := p.scan(ctx, p.doubtful)
	return append(p.present, scanned...), err
}

// judgePages gives verdicts on the first of some ascending refs, and returns on how many.
func (p *presence) judgePages(ctx context.Context, refs []uint32) (judged int, _ error) {
	if keyed, _ := slices.BinarySearch(refs, p.keyed.Load()); keyed > 0 {
		p.doubtful = append(p.doubtful, refs[:keyed]...)
		return keyed, nil
	}
	pages, err := p.withManifests(ctx, splitByPage(refs))
	if err != nil || refs[0] < p.at.keyed {
		return 0, err
	}
	firsts := make([]uint32, len(pages))
	for i, c := range pages {
		firsts[i], judged = c.refs[0], judged+len(c.refs)
	}
	logged, err := p.loggedPages(ctx, p.at, firsts, p.forgotten)
	if errors.Is(err, errMoved) {
		p.at.lease, p.doubtful = "", append(p.doubtful, refs[:judged]...)
		return judged, nil
	}
	if err == nil {
		err = p.addOutlines(ctx, pages)
	}
	if err != nil {
		return 0, err
	}
	for i, c := range pages {
		p.judgePage(c, logged[i])
	}
	return judged, nil
}

// splitByPage returns the first pages of ascending refs.
func splitByPage(refs []uint32) []pageCheck {
	pages := make([]pageCheck, 0, min(maxCallItems, len(refs)))
	for len(refs) > 0 && len(pages) < maxCallItems {
		n := 1
		for n < len(refs) && pageOf(refs[n]) == pageOf(refs[0]) {
			n++
		}
		pages, refs = append(pages, pageCheck{refs: refs[:n]}), refs[n:]
	}
	return pages
}

// judgeSlot returns what a manifest tells of a series' folded data.
func (p *presence) judgeSlot(slot *page.Slot) verdict {
	switch {
	case slot.Latest < p.span.From:
		return absent
	case slot.AtPoint && slot.Latest <= p.span.To:
		return present
	}
	return doubtful
}

// addOutlines gives the pages those of the series that their manifests leave in doubt.
func (p *presence) addOutlines(ctx context.Context, pages []pageCheck) error {
	var wanted []outlineRead
	for i := range pages {
		c := &pages[i]
		for _, ref := range c.refs {
			if c.manifest == nil || p.judgeSlot(&c.manifest.Slots[slotOf(ref)]) != doubtful {
				continue
			}
			if c.outlines == nil {
				c.outlines = p.outlinesOf(pageOf(ref), c.manifest)
			}
			if o := c.outlines.slots[slotOf(ref)].Load(); o == nil || !o.decoded && o.judge(p.span) == doubtful {
				wanted = append(wanted, outlineRead{ref, c.outlines})
			}
		}
	}
	return p.readOutlines(ctx, wanted, p.span, p.selection.ID)
}

// judgeFolded returns the verdict on a series' folded data, and whether only unfolded points can change it.
func (p *presence) judgeFolded(c pageCheck, ref uint32, deletions []byte) (_ verdict, plain bool) {
	if _, stuck := p.at.queues[ref]; stuck || c.manifest == nil || slices.Contains(deletions, byte(slotOf(ref))) {
		return doubtful, false
	}
	slot := &c.manifest.Slots[slotOf(ref)]
	if slot.Lost || slot.Partial != 0 {
		return doubtful, false
	}
	if v := p.judgeSlot(slot); v != doubtful {
		return v, true
	}
	return c.outlines.slots[slotOf(ref)].Load().judge(p.span), true
}

func (p *presence) judgePage(c pageCheck, logged loggedPage) {
	var verdicts [page.Size]verdict
	// open has the series whose unfolded points are still to be looked at.
	var open [page.Size]bool
	left := 0
	for _, ref := range c.refs {
		v, plain := p.judgeFolded(c, ref, logged.deletions.slots)
		verdicts[slotOf(ref)] = v
		if plain && v != present {
			open[slotOf(ref)] = true
			left++
		}
	}
	for i := len(logged.points.slots) - 1; i >= 0 && left > 0; i-- {
		n, l := logged.points.slots[i]%page.Size, &logged.points.items[i]
		switch {
		case !open[n] || !p.span.Has(l.Time) || l.Entry <= c.manifest.Slots[n].Folded:
		case l.Time <= c.manifest.Slots[n].Latest: // Its time may have expired.
			verdicts[n] = doubtful
		default:
			verdicts[n], open[n] = present, false
			left--
		}
	}
	for _, ref := range c.refs {
		if v := verdicts[slotOf(ref)]; v == present {
			p.present = append(p.present, ref)
		} else if v == doubtful {
			p.doubtful = append(p.doubtful, ref)
		}
	}
}
