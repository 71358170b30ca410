package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
	"github.com/redoubt/redoubt/internal/series/point"
)

// compactor edits a shard's series under one lease. Folding, rolling up, expiring
// and archiving are all its work.
type compactor struct {
	*Shard
	lease *lease
	// stuck is why the first series that had to be skipped was.
	stuck error
	// refused has the series whose keys Redis has refused to change, and why.
	refused map[uint32]error
	// pages are the open ones of the packed layout, and unstored those that have changed.
	pages    map[int]*openPage
	unstored []*openPage
	fence    fence
}

// stuckError marks an error of one series, which did not stop the others.
type stuckError struct{ error }

func (e stuckError) Unwrap() error { return e.error }

// staged is a series as it will be once the lease's commands have run.
type staged struct {
	ref  uint32
	id   labels.ID
	head layout.Head
	// skipped is set if the series must be left alone from here on. why is nil if
	// that is only because an earlier fold left it stuck.
	skipped bool
	why     error
}

// ready reports whether the series may have work other than its fold.
func (h *staged) ready() bool { return !h.skipped && h.head.Partial == 0 }

func (h *staged) empty() bool { return h.ready() && h.head.Empty() }

// withLease returns errHeld or errLost if another process has, or takes, the lease.
// When Redis refuses to change a series' key, work starts again and finds that series damaged.
func (s *Shard) withLease(ctx context.Context, work func(*compactor) error) error {
	if err := s.folding.lock(ctx); err != nil {
		return err
	}
	defer s.folding.unlock()
	for refused := map[uint32]error{}; ; {
		err := s.tryWithLease(ctx, refused, work)
		r, ok := errors.AsType[*refusedError](err)
		if !ok {
			return err
		}
		err = fault.Damagedf("%s: series %s: %w; repair that key, or delete the series", s, s.catalog.idOf(r.ref), r)
		if refused[r.ref] != nil || len(refused) == maxStuck {
			return err
		}
		refused[r.ref] = err
	}
}

// awaitLease is withLease that waits its turn. It calls work again if the lease is lost meanwhile.
func (s *Shard) awaitLease(ctx context.Context, work func(*compactor) error) error {
	return untilDone(ctx, func() error { return s.withLease(ctx, work) })
}

func (s *Shard) tryWithLease(ctx context.Context, refused map[uint32]error, work func(*compactor) error) error {
	l, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer l.release(ctx)
	// The catalog now names every series in the log, up to where the lease began.
	if err := s.refreshCatalog(ctx); err != nil {
		return err
	}
	c := &compactor{Shard: s, lease: l, refused: refused, pages: map[int]*openPage{}}
	l.first = c.storePages
	if err := c.rewriteOldPages(ctx); err != nil {
		return err
	}
	if err := c.moveHeadsToPages(ctx); err != nil {
		return err
	}
	err = work(c)
	if err == nil {
		err = c.closePages(ctx, (*page.Editor).CleaningMerge)
	}
	if errors.Is(err, errMoved) {
		c.stuck, err = s.damaged(s.keys.log(), err), nil
	}
	// Only if the lease is still ours can nobody have changed what we failed to read.
	if err == nil && (l.items > 0 || c.stuck != nil) {
		err = l.commit(ctx)
	}
	if err == nil && c.stuck != nil {
		return stuckError{c.stuck}
	}
	return err
}

// skip leaves a series alone, unless why is nil.
func (c *compactor) skip(h *staged, why error) {
	h.skipped, h.why, c.stuck = h.skipped || why != nil, cmp.Or(h.why, why), cmp.Or(c.stuck, why)
}

func (c *compactor) headReads(refs []uint32) []*headRead {
	reads := make([]*headRead, len(refs))
	for i, ref := range refs {
		reads[i] = &headRead{ref: ref, id: c.catalog.idOf(ref), from: point.Always.From}
	}
	return reads
}

// load returns the first series of refs: about as many as one call brings. For one
// that is known to be damaged, it also gives the error. Stuck ones are skipped.
func (c *compactor) load(ctx context.Context, refs []uint32) (series []*staged, damage []error, err error) {
	n := min(len(refs), maxCallItems)
	for n < len(refs) && n > 1 && pageOf(refs[n]) == pageOf(refs[n-1]) {
		n-- // A page that two batches shared would be written twice.
	}
	reads := c.headReads(refs[:n])
	if c.Driver == nil {
		err = c.loadFromPages(ctx, reads)
	} else {
		_, n, err = c.readKeyedHeads(ctx, revision{}, reads)
	}
	if err != nil {
		return nil, nil, err
	}
	series, damage = make([]*staged, n), make([]error, n)
	for i, r := range reads[:n] {
		_, stuck := c.lease.at.queues[r.ref]
		series[i], damage[i] = &staged{ref: r.ref, id: r.id, head: r.head, skipped: stuck}, c.refused[r.ref]
		if r.damage != nil {
			damage[i] = c.damagedHead(r.id, r.damage)
		}
	}
	return series, damage, nil
}

// store queues an edit, whole, in the present step or the next.
func (c *compactor) store(ctx context.Context, h *staged, e *layout.Edit) error {
	if h.skipped {
		return fault.Damagedf("%s: series %s cannot be folded; flush the store to see why", c, h.id)
	}
	if err := c.abandonLostPage(ctx, c.pages[pageOf(h.ref)]); err != nil {
		return err
	}
	if err := c.lease.makeRoom(ctx, len(e.Put)+len(e.Drop)+e.Items()); err != nil {
		return err
	}
	if err := c.noteExpired(ctx, h, e); err != nil {
		return err
	}
	if c.Driver == nil {
		c.storeInPage(h.ref, e)
	} else {
		c.storeKeyed(h, e)
	}
	c.lease.grown += e.Footprint() - h.head.Footprint()
	h.head = e.Head
	return nil
}

// storeKeyed writes the slices first, so that a refusal leaves the series as it was.
func (c *compactor) storeKeyed(h *staged, e *layout.Edit) {
	l := c.lease
	l.doForSeries(h.ref, func(do layout.Command) { e.WriteSlices(do, c.series(h.id)) })
	for _, content := range e.Put {
		l.set(c.keys.segment(h.ref, content.Part.Number), content.Data)
	}
	l.set(c.keys.head(h.ref), e.EncodeKeyed(h.id.Hash()))
	for _, part := range e.Drop {
		l.do("UNLINK", c.keys.segment(h.ref, part.Number))
	}
	l.grown += e.KeyedFootprint() - h.head.KeyedFootprint()
}

// task is a change to make to a series, in as many portions as it takes.
type task struct {
	*staged
	change point.Change
	merger point.Merger
	// whole is set if the change is known to be one portion, and must stay one.
	whole bool
	// amend, if set, adds to each portion's edit. through is the portion's last time.
	amend func(e *layout.Edit, portion point.Change, through int64)
	// stored, if set, is called with each portion's commands last in the step.
	stored func()

	through int64
	reads   []*partRead
}

// A compactor holds about this many bytes of fetched parts at a time.
const waveBytes = 4 << 20

// apply carries out tasks, at most one a series, a portion of each in turn.
func (c *compactor) apply(ctx context.Context, tasks []*task) error {
	for len(tasks) > 0 {
		var reads []*partRead
		n := 0
		for size := 0; n < len(tasks) && size < waveBytes; n++ {
			t := tasks[n]
			t.through = point.Always.To
			if !t.whole {
				t.through = t.head.PortionEnd(t.change, c.Driver)
			}
			t.reads = c.partReads(t.ref, t.id, t.head.Needs(t.portion(), c.Driver))
			for _, read := range t.reads {
				reads, size = append(reads, read), size+read.Part.Size
			}
		}
		if err := c.fetchUnderLease(ctx, reads); err != nil {
			return err
		}
		wave := tasks[:n]
		tasks = tasks[n:]
		for _, t := range wave {
			if err := c.applyPortion(ctx, t); err != nil {
				return err
			}
			if !t.skipped && !t.change.Empty() {
				tasks = append(tasks, t)
			}
		}
	}
	return nil
}

// fetchUnderLease first stores the pending step, which may write the parts asked for.
func (c *compactor) fetchUnderLease(ctx context.Context, reads []*partRead) error {
	if len(reads) == 0 {
		return nil
	}
	return c.lease.during(ctx, func() error { return c.set.fetch(ctx, reads) })
}

func (t *task) portion() point.Change {
	if t.through == point.Always.To {
		return t.change
	}
	return t.change.Clip(point.Span{From: point.Always.From, To: t.through})
}

func (c *compactor) applyPortion(ctx context.Context, t *task) error {
	e, portion := t.head.Edit(c.Driver), t.portion()
	c.skip(t.staged, c.edit(e, t, portion))
	if t.skipped {
		return nil
	}
	t.change, t.reads = t.change.Clip(point.Span{From: t.through + 1, To: point.Always.To}), nil
	if t.amend != nil {
		t.amend(e, portion, t.through)
	}
	if err := c.store(ctx, t.staged, e); err != nil {
		return err
	}
	if t.stored != nil {
		t.stored()
	}
	return nil
}

// edit returns why the portion cannot be applied, if it cannot.
func (c *compactor) edit(e *layout.Edit, t *task, portion point.Change) error {
	contents := make([]*layout.Content, len(t.reads))
	for i, read := range t.reads {
		contents[i] = &read.Content
		if read.err != nil {
			return fmt.Errorf("%s: series %s: %w", c, t.id, read.err)
		}
	}
	if err := e.Apply(portion, t.merger, contents); err != nil {
		return c.damagedPart(t.id, t.ref, err)
	}
	return nil
}
