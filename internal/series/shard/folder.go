package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// folder edits a shard's series under one lease. Folding, rolling up, expiring
// and archiving are all its work.
type folder struct {
	*Shard
	lease *lease
	// stuck is why the first series that had to be skipped was.
	stuck error
	// refused has the series whose keys Redis has refused to change, and why.
	refused map[uint32]error
}

// stuckError marks an error of one series, which did not stop the others.
type stuckError struct{ error }

func (e stuckError) Unwrap() error { return e.error }

// held is a series as it will be once the lease's commands have run.
type held struct {
	ref  uint32
	id   labels.ID
	head layout.Head
	// skipped is set if the series must be left alone from here on. why is nil if
	// that is only because an earlier fold left it stuck.
	skipped bool
	why     error
}

// ready reports whether the series may have work other than its fold.
func (h *held) ready() bool { return !h.skipped && h.head.Partial == 0 }

func (h *held) empty() bool { return h.ready() && h.head.Empty() }

// withLease returns errHeld or errLost if another process has, or takes, the lease.
// When Redis refuses to change a series' key, work starts again and finds that series damaged.
func (s *Shard) withLease(ctx context.Context, work func(*folder) error) error {
	if err := s.folding.enter(ctx); err != nil {
		return err
	}
	defer s.folding.leave()
	for refused := map[uint32]error{}; ; {
		err := s.tryWithLease(ctx, refused, work)
		r, ok := errors.AsType[*refusedError](err)
		if !ok {
			return err
		}
		err = fault.Damagedf("%s: series %s: %w; mend that key, or delete the series", s, s.catalog.idOf(r.ref), r)
		if refused[r.ref] != nil || len(refused) == maxStuck {
			return err
		}
		refused[r.ref] = err
	}
}

func (s *Shard) tryWithLease(ctx context.Context, refused map[uint32]error, work func(*folder) error) error {
	l, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer l.release(ctx)
	// The catalog now names every series in the log, up to where the lease began.
	if err := s.refreshCatalog(ctx); err != nil {
		return err
	}
	f := &folder{Shard: s, lease: l, refused: refused}
	err = work(f)
	if errors.Is(err, errMoved) {
		f.stuck, err = s.damaged(s.keys.log(), err), nil
	}
	// Only if the lease is still ours can nobody have changed what we failed to read.
	if err == nil && (l.items > 0 || f.stuck != nil) {
		err = l.commit(ctx)
	}
	if err == nil && f.stuck != nil {
		return stuckError{f.stuck}
	}
	return err
}

// skip leaves a series alone, unless why is nil.
func (f *folder) skip(h *held, why error) {
	h.skipped, h.why, f.stuck = h.skipped || why != nil, cmp.Or(h.why, why), cmp.Or(f.stuck, why)
}

// load returns the first series of refs: as many as one call brings. For one
// that is known to be damaged, it also gives the error. Stuck ones are skipped.
func (f *folder) load(ctx context.Context, refs []uint32) ([]*held, []error, error) {
	_, heads, err := f.readHeads(ctx, refs)
	series, damage := make([]*held, len(heads)), make([]error, len(heads))
	for i, stored := range heads {
		h := &held{ref: refs[i], id: f.catalog.idOf(refs[i])}
		_, h.skipped = f.lease.at.queues[h.ref]
		damage[i] = f.refused[h.ref]
		var bad error
		h.head, bad = parseHead(stored)
		if bad != nil {
			h.head, damage[i] = layout.NewHead(h.id.Hash()), f.damagedHead(h.id, h.ref, bad)
		}
		series[i] = h
	}
	return series, damage, err
}

// store queues an edit, whole, in the present step or the next.
func (f *folder) store(ctx context.Context, h *held, e *layout.Edit) error {
	l := f.lease
	if h.skipped {
		return fault.Damagedf("%s: series %s cannot be folded; flush the store to see why", f, h.id)
	}
	if err := l.makeRoom(ctx, len(e.Put)+len(e.Drop)+e.Items()); err != nil {
		return err
	}
	// Slices go first, so that a refusal leaves the series as it was.
	if f.Driver != nil {
		l.doForSeries(h.ref, func(do layout.Command) { e.WriteSlices(do, f.series(h.id)) })
	}
	for _, content := range e.Put {
		l.store("SET", f.keys.segment(h.ref, content.Part.Number), content.Data)
	}
	if data, appended := e.Finish(); appended {
		l.store("APPEND", f.keys.head(h.ref), data)
	} else {
		l.store("SET", f.keys.head(h.ref), data)
	}
	for _, part := range e.Drop {
		l.do("UNLINK", f.keys.segment(h.ref, part.Number))
	}
	l.grown += e.Footprint() - h.head.Footprint()
	h.head = e.Head
	return nil
}

// task is a change to make to a series, in as many bites as it takes.
type task struct {
	*held
	change point.Change
	merger point.Merger
	// whole is set if the change is known to be one bite, and must stay one.
	whole bool
	// amend, if set, adds to each bite's edit. through is the bite's last time.
	amend func(e *layout.Edit, bite point.Change, through int64)
	// stored, if set, is called with each bite's commands last in the step.
	stored func()

	through int64
	reads   []*partRead
}

// A folder holds about this many bytes of fetched parts at a time.
const waveBytes = 4 << 20

// apply carries out tasks, at most one a series, a bite of each in turn.
func (f *folder) apply(ctx context.Context, tasks []*task) error {
	for len(tasks) > 0 {
		var reads []*partRead
		n := 0
		for size := 0; n < len(tasks) && size < waveBytes; n++ {
			t := tasks[n]
			t.through = point.Always.To
			if !t.whole {
				t.through = t.head.Bite(t.change, f.Driver)
			}
			t.reads = f.partReads(t.ref, t.id, t.head.Needs(t.bite(), f.Driver))
			for _, read := range t.reads {
				reads, size = append(reads, read), size+read.Part.Size
			}
		}
		if err := f.fetchHeld(ctx, reads); err != nil {
			return err
		}
		wave := tasks[:n]
		tasks = tasks[n:]
		for _, t := range wave {
			if err := f.applyBite(ctx, t); err != nil {
				return err
			}
			if !t.skipped && !t.change.Empty() {
				tasks = append(tasks, t)
			}
		}
	}
	return nil
}

// fetchHeld first stores the pending step, which may write the parts asked for.
func (f *folder) fetchHeld(ctx context.Context, reads []*partRead) error {
	if len(reads) == 0 {
		return nil
	}
	return f.lease.during(ctx, func() error { return f.set.fetch(ctx, reads) })
}

func (t *task) bite() point.Change {
	if t.through == point.Always.To {
		return t.change
	}
	return t.change.Clip(point.Span{From: point.Always.From, To: t.through})
}

func (f *folder) applyBite(ctx context.Context, t *task) error {
	e, bite := t.head.Edit(f.Driver), t.bite()
	f.skip(t.held, f.edit(e, t, bite))
	if t.skipped {
		return nil
	}
	t.change, t.reads = t.change.Clip(point.Span{From: t.through + 1, To: point.Always.To}), nil
	if t.amend != nil {
		t.amend(e, bite, t.through)
	}
	if err := f.store(ctx, t.held, e); err != nil {
		return err
	}
	if t.stored != nil {
		t.stored()
	}
	return nil
}

// edit returns why the bite cannot be applied, if it cannot.
func (f *folder) edit(e *layout.Edit, t *task, bite point.Change) error {
	contents := make([]*layout.Content, len(t.reads))
	for i, read := range t.reads {
		contents[i] = &read.Content
		if read.err != nil {
			return fmt.Errorf("%s: series %s: %w", f, t.id, read.err)
		}
	}
	if err := e.Apply(bite, t.merger, contents); err != nil {
		return f.damagedPart(t.id, t.ref, err)
	}
	return nil
}
