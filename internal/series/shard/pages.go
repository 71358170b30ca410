package shard

import (
	"context"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
)

// This file is how a compactor keeps the packed layout's heads. Under the lease:
//
//  1. A page's editor is the page as it will be after the next step. That step stores the
//     page's new strings, then its manifest, and then removes what the manifest has dropped.
//  2. Those commands come first in the step, so nothing that can fail parts them.
//  3. A block or a part is never changed. So a manifest, once read, is a snapshot of its
//     series for as long as those can be fetched.

// openPage is a page that a compactor has read.
type openPage struct {
	*page.Editor
	number int
	// damage is set if the manifest could not be read, until a new one is begun.
	damage *keyError
	// put and drop are its series' own strings, which come and go with the next manifest.
	put  []keyedString
	drop []string
}

type keyedString struct {
	key  string
	data []byte
}

// openPages reads the manifests that the compactor does not have yet.
func (c *compactor) openPages(ctx context.Context, numbers []int) error {
	numbers = slices.DeleteFunc(slices.Clone(numbers), func(n int) bool { return c.pages[n] != nil })
	for len(numbers) > 0 {
		keys := make([]string, min(len(numbers), maxCallItems))
		for i := range keys {
			keys[i] = c.keys.manifest(numbers[i])
		}
		_, stored, err := c.readStrings(ctx, revision{}, keys)
		if err != nil {
			return err
		}
		for i, data := range stored {
			if manifest, bad := page.Parse([]byte(data)); bad == nil {
				c.pages[numbers[i]] = &openPage{Editor: manifest.Edit(), number: numbers[i]}
			} else {
				c.pages[numbers[i]] = c.lostPage(numbers[i], &keyError{keys[i], bad})
			}
		}
		numbers = numbers[len(stored):]
	}
	return nil
}

// lostPage stands for one whose manifest cannot be read. It is stored only once one of its
// series is deleted, so until then the manifest can be put back.
func (c *compactor) lostPage(number int, damage *keyError) *openPage {
	p := &openPage{Editor: page.New().Edit(), number: number, damage: damage}
	for _, ref := range c.catalog.refsFrom(uint32(number*page.Size), page.Size) {
		if pageOf(ref) == number {
			p.MarkLost(slotOf(ref))
		}
	}
	return p
}

// loadFromPages fills in the reads.
func (c *compactor) loadFromPages(ctx context.Context, reads []*headRead) error {
	refs := make([]uint32, len(reads))
	for i, r := range reads {
		refs[i] = r.ref
	}
	numbers := pagesOf(refs)
	if err := c.openPages(ctx, numbers); err != nil {
		return err
	}
	// A head may need a string that only the next step stores.
	if slices.ContainsFunc(numbers, func(n int) bool { return len(c.pages[n].put) > 0 }) {
		if err := c.lease.commit(ctx); err != nil {
			return err
		}
	}
	for _, r := range reads {
		p := c.pages[pageOf(r.ref)]
		r.manifest, r.pending, r.damage, r.head = p.Manifest, p.Pending(slotOf(r.ref)), p.damage, layout.NewHead()
	}
	// A cached block would hide its loss from the only one who can report it.
	err := c.assembleHeads(ctx, reads, nil)
	for _, r := range reads {
		r.head.NextNumber = c.pages[pageOf(r.ref)].NextNumber()
	}
	return err
}

// storeInPage makes an edit's head that of a series whose page is open.
func (c *compactor) storeInPage(ref uint32, e *layout.Edit) {
	p, directory := c.pages[pageOf(ref)], e.PackDirectory()
	size := len(directory)
	for _, content := range e.Put {
		p.put, size = append(p.put, keyedString{c.keys.segment(ref, content.Part.Number), content.Data}), size+len(content.Data)
	}
	for _, part := range e.Drop {
		p.drop = append(p.drop, c.keys.segment(ref, part.Number))
	}
	for _, t := range e.Tail {
		size += t.Size()
	}
	p.Replace(slotOf(ref), &e.Head, directory)
	p.damage = nil
	c.changed(p, len(e.Put)+len(e.Drop), size)
}

// clearHeads leaves nothing in the slots of empty series. A keyed head leaves with its series,
// but a slot stays, and the next series to have it must not find its times expired.
func (c *compactor) clearHeads(ctx context.Context, series []*staged) error {
	for _, h := range series {
		if c.Driver != nil || len(h.head.Tiers) == 0 && h.head.Expired.Empty() {
			continue
		}
		if err := c.openPages(ctx, []int{pageOf(h.ref)}); err != nil {
			return err
		}
		e := h.head.Edit(nil)
		e.Clear()
		if err := c.store(ctx, h, e); err != nil {
			return err
		}
	}
	return c.lease.flush(ctx)
}

// changed notes that the next step must store a page, and about how much that adds to it.
func (c *compactor) changed(p *openPage, commands, bytes int) {
	const perPage, bytesPerCommand = 2, 8 << 10
	if !slices.Contains(c.unstored, p) {
		c.unstored, commands = append(c.unstored, p), commands+perPage
	}
	c.lease.reserve(commands+bytes/bytesPerCommand, bytes)
}

// storePages adds the changed pages to a step that is about to run.
func (c *compactor) storePages() {
	l := c.lease
	for _, p := range c.unstored {
		update, changed := p.Flush()
		if !changed {
			continue
		}
		for _, s := range p.put {
			l.set(s.key, s.data)
		}
		for _, b := range update.Put {
			l.set(c.keys.block(p.number, b.Number), b.Data)
		}
		l.set(c.keys.manifest(p.number), update.Manifest)
		for _, b := range update.Drop {
			l.do("UNLINK", c.keys.block(p.number, b.Number))
		}
		for _, key := range p.drop {
			l.do("UNLINK", key)
		}
		p.put, p.drop = nil, nil
		l.grown += update.Grown
	}
	c.unstored = nil
}

// merge carries out a merge, and then sees to the series that have grown long.
func (c *compactor) merge(ctx context.Context, p *openPage, m page.Merge) error {
	if err := c.absorb(ctx, p, m); err != nil {
		return err
	}
	// Rolling up needs the heads, which are at hand only when the whole page is.
	roll := m.Whole && len(m.Blocks) > 0 && len(c.Rules().Rollups) > 0
	var long []uint32
	for slot := range page.Size {
		if tail := p.Pending(slot).Tail; layout.Overgrown(tail) || roll && len(tail) > 0 {
			long = append(long, uint32(p.number*page.Size+slot))
		}
	}
	if len(long) > 0 {
		if err := c.sealAndRoll(ctx, long); err != nil {
			return err
		}
		// That may have taken several steps, of which the first stored what the last replaced.
		if m.Whole {
			if err := c.absorb(ctx, p, p.CleaningMerge()); err != nil {
				return err
			}
		}
	}
	if len(m.Blocks) > 0 {
		c.changed(p, len(m.Blocks), p.PendingSize())
	}
	return c.lease.makeRoom(ctx, 1)
}

func (c *compactor) absorb(ctx context.Context, p *openPage, m page.Merge) error {
	if len(m.Blocks) == 0 {
		return nil
	}
	reads := make([]*blockRead, len(m.Blocks))
	for i, b := range m.Blocks {
		reads[i] = &blockRead{page: p.number, block: b}
	}
	if err := c.fetchBlocks(ctx, reads, nil); err != nil {
		return err
	}
	contents := make([]*page.Content, len(reads))
	for i, r := range reads {
		contents[i] = r.content
	}
	p.Absorb(m, contents)
	c.changed(p, 0, 0)
	return nil
}

// sealAndRoll takes the series of one page. A damaged one is for its next fold to report.
func (c *compactor) sealAndRoll(ctx context.Context, refs []uint32) error {
	series, damage, err := c.load(ctx, refs)
	var tasks []*task
	var unrolled []*staged
	for i, h := range series {
		if damage[i] != nil || !h.ready() {
			continue
		}
		if layout.Overgrown(h.head.Tail) {
			tasks = append(tasks, &task{staged: h})
		}
		if c.worthRolling(h) {
			unrolled = append(unrolled, h)
		}
	}
	if err == nil {
		err = c.apply(ctx, tasks)
	}
	if err == nil {
		err = c.roll(ctx, unrolled)
	}
	return err
}

// closePages stores the open pages and lets go of them. It first carries out the merge that
// choose, if not nil, picks for each. No head that was loaded from them may be edited after it.
func (c *compactor) closePages(ctx context.Context, choose func(*page.Editor) page.Merge) error {
	if len(c.pages) == 0 {
		return nil
	}
	for _, n := range slices.Sorted(maps.Keys(c.pages)) {
		if p := c.pages[n]; choose != nil {
			if err := c.merge(ctx, p, choose(p.Editor)); err != nil {
				return err
			}
		}
	}
	clear(c.pages)
	return c.lease.flush(ctx)
}

// settlePages merges what is worth it in a shard whose writes may have paused.
func (s *Shard) settlePages(ctx context.Context) error {
	const pagesPerLease = 256
	for next, more := 0, s.Driver == nil; more; {
		err := s.awaitLease(ctx, func(c *compactor) error {
			var numbers []int
			for n := next; n < min(next+pagesPerLease, c.catalog.pageCount()); n++ {
				numbers = append(numbers, n)
			}
			if err := c.openPages(ctx, numbers); err != nil {
				return err
			}
			return c.closePages(ctx, (*page.Editor).SettlingMerge)
		})
		if err != nil && !IsStuck(err) {
			return err
		}
		next += pagesPerLease
		more = next < s.catalog.pageCount()
	}
	return nil
}
