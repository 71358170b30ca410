package shard

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// An entry weighs its points, and this much for itself.
	entryWeight = 32
	// This keeps each of a generation's 256 receipt keys under 1 MiB.
	maxReceiptsPerKey = 10_000
)

// Batch is at most one log entry for each shard, appended in one round trip.
type Batch struct {
	// Delete, if set, makes the entries delete this span of their series.
	Delete *point.Span
	// Tally, if set, is where the fold counts the batch's repeated points.
	Tally TallyID
	// Receipt, if set, makes a repeat of the whole batch harmless.
	Receipt *Receipt
	// Verdicts, after Append, has the points that it left out of the entries that it stored.
	Verdicts Verdicts

	set   *Set
	parts []part
	len   int
	// replay is set on a migration's batch.
	replay *replayNote
}

// Receipt identifies a caller's write.
type Receipt struct {
	// ID is a digest of the caller's id for it, and Content one of its points.
	ID      [16]byte
	Content [8]byte
}

// part is one shard's entry.
type part struct {
	shard *Shard
	ids   []labels.ID
	entry logentry.Entry
	data  []byte
	// earliest is the least time of the points added.
	earliest int64
	judged   judgment

	sequence *redisx.Sequence
	inDoubt  bool
}

var spareParts = sync.Pool{New: func() any { return new([]part) }}

// NewBatch returns an empty batch.
func (set *Set) NewBatch() *Batch {
	parts := *spareParts.Get().(*[]part)
	if len(parts) != set.Len() {
		parts = make([]part, set.Len())
	}
	return &Batch{set: set, parts: parts}
}

// Len returns the number of points added, which may not pass logentry.MaxLen.
func (b *Batch) Len() int { return b.len }

// Add adds a point or, to a delete, a series.
func (b *Batch) Add(id labels.ID, time int64, value float64) {
	p := &b.parts[b.set.ShardOf(id)]
	p.ids = append(p.ids, id)
	p.entry.Times, p.entry.Values = append(p.entry.Times, time), append(p.entry.Values, value)
	b.len++
}

// Append stores the batch, which must not be used again. It returns nil, or an
// error or nil for each shard: each stores all of its points or none, and
// fault.ErrOutcomeUnknown marks one that may have done either.
func (b *Batch) Append(ctx context.Context) (errs []error) {
	var pending []*part
	for i := range b.parts {
		if p := &b.parts[i]; len(p.ids) > 0 {
			p.shard = b.set.shards[i]
			p.entry.Delete, p.entry.Tally = b.Delete, uint64(b.Tally)
			p.earliest = slices.Min(p.entry.Times)
			// It keeps its number through refusals, in case an earlier attempt is
			// still on its way.
			p.sequence = p.shard.sequences.Take()
			p.sequence.Sent++
			pending = append(pending, p)
		}
	}
	finish := func(p *part, err error) {
		if err != nil {
			if errs == nil {
				errs = make([]error, len(b.parts))
			}
			errs[p.shard.index] = p.shard.explainRefusal(err, p.inDoubt)
		} else {
			b.noteVerdicts(p)
		}
		p.shard.sequences.Put(p.sequence)
		p.entry.Reset()
		*p = part{ids: p.ids[:0], entry: p.entry, data: p.data[:0]}
	}
	for backoff, attempt := b.set.Client.Backoff(), 0; len(pending) > 0; attempt++ {
		refusals := b.attempt(ctx, pending)
		again := pending[:0]
		retry := attempt == 0 || !slices.ContainsFunc(refusals, retriable) || backoff.Pause(ctx)
		for i, p := range pending {
			if retry && retriable(refusals[i]) {
				again = append(again, p)
			} else {
				finish(p, refusals[i])
			}
		}
		pending = again
	}
	parts := b.parts
	spareParts.Put(&parts)
	return errs
}

func retriable(err error) bool {
	return errors.Is(err, errStale) || errors.Is(err, errFull) || errors.Is(err, errOver) || errors.Is(err, errNotYourTurn) ||
		errors.Is(err, errLate) || errors.Is(err, errClosed) || errors.Is(err, errOld)
}

func (b *Batch) attempt(ctx context.Context, parts []*part) []error {
	errs := make([]error, len(parts))
	calls := make([]*redisx.Call, len(parts))
	toSend := make([]*redisx.Call, 0, len(parts))
	for i, p := range parts {
		calls[i], errs[i] = b.prepare(ctx, p)
		if calls[i] != nil {
			toSend = append(toSend, calls[i])
		}
	}
	_ = b.set.Client.RunAcked(ctx, toSend...) // Each call keeps its error.
	for i, p := range parts {
		if calls[i] != nil {
			errs[i] = p.settle(ctx, calls[i])
		}
	}
	return errs
}

// prepare returns the call that appends the part, or nil if there is nothing to do.
func (b *Batch) prepare(ctx context.Context, p *part) (*redisx.Call, error) {
	s := p.shard
	// A delete is let through whatever is full: it is the way to make room.
	flags, bound, budget := redisx.Grows, s.maxBacklog(), s.budget(refuseAtPercent)
	if b.Delete != nil {
		flags, bound, budget = redisx.Frees, math.MaxInt32, 0
	}
	numbered, unready := p.number(flags)
	for ; len(unready) > 0; numbered, unready = p.number(flags) {
		if err := s.registerOptimistically(ctx, unready, flags); err != nil {
			return nil, err
		}
		if s.Keyed && b.Delete == nil {
			if err := p.refuseTakenNames(ctx, unready); err != nil {
				return nil, err
			}
		}
	}
	if len(p.entry.Refs) == 0 {
		return nil, nil
	}
	p.data = p.entry.Append(p.data[:0])
	var touched []byte
	if s.catalog.pageCount() >= leastPagesToIndex {
		touched = indexEntry(p.entry.Refs)
	}
	earliest := ""
	if b.Delete == nil {
		earliest = strconv.FormatInt(p.earliest, 10)
	}
	call := s.call(appendScripts[flags], []string{s.keys.log(), s.keys.revisions(), s.keys.sequences(0), s.keys.sequences(1), s.keys.logIndex()},
		p.sequence.ID, p.sequence.Sent, numbered.number, numbered.token, len(p.entry.Refs)+entryWeight, bound, p.data, budget, touched,
		earliest, len(s.Rules().Rollups) > 0, p.judged.condition)
	if r := b.Receipt; r != nil {
		call.Keys = append(call.Keys, s.keys.receipts(0, r.ID[0]), s.keys.receipts(1, r.ID[0]))
		call.Args = append(call.Args, r.ID[:], p.judged.digest(r.Content), maxReceiptsPerKey)
	}
	if b.replay != nil {
		b.replay.attach(call, s, flags)
	}
	return call, nil
}

// number fills in the entry's refs from the mirror, and returns its revision.
// The entry is unusable if any series is returned as not ready.
func (p *part) number(flags redisx.Flags) (numbered revision, unready []labels.ID) {
	p.entry.Refs, numbered, unready = p.shard.catalog.number(p.entry.Refs[:0], p.ids, flags == redisx.Frees)
	return numbered, unready
}

// settle acts on the script's answer.
func (p *part) settle(ctx context.Context, call *redisx.Call) error {
	s := p.shard
	p.inDoubt = p.inDoubt || call.InDoubt
	r, err := replyOf(call)
	switch {
	case errors.Is(err, errStale):
		if err := s.updateCatalog(ctx); err != nil {
			return err
		}
	case errors.Is(err, errLate):
		return cmp.Or(p.judge(ctx, call.Reply[1:]), err)
	case errors.Is(err, errClosed):
		return cmp.Or(s.openAbandonedFence(ctx), err)
	case errors.Is(err, errOld):
		return cmp.Or(s.upgradeMarker(ctx), err)
	case errors.Is(err, errFull):
		s.FoldSoon()
	case errors.Is(err, errOver) && !s.Rules().AgeOut:
		return s.overBudget()
	case err == nil:
		if loss, lost := p.sequence.Acknowledge(r.uint64(), s.Tuning.RepeatWindow); lost {
			s.announce(loss)
		}
		if s.worthFolding(r.int(), r.int()) {
			s.FoldSoon()
		}
		s.noteRoom(r.queues())
	}
	return err
}

// explainRefusal turns a write's final refusal into an error for users.
func (s *Shard) explainRefusal(err error, inDoubt bool) error {
	switch {
	case errors.Is(err, errFull):
		err = fault.TryAgainf("%s: writes arrive faster than they are folded; slow down, or run upkeep in more processes", s)
	case errors.Is(err, errOver):
		err = s.overBudget()
	case errors.Is(err, errStale):
		err = fault.TryAgainf("%s: series kept leaving the catalog during the write; try again", s)
	case errors.Is(err, errLate) || errors.Is(err, errClosed) || errors.Is(err, errOld):
		err = fault.TryAgainf("%s: sweeps or deletes kept changing the rollups that late points must be compared with; try again", s)
	case errors.Is(err, errNotYourTurn):
		err = fault.TryAgainf("%s: other processes keep taking turns to change it; try again", s)
	case errors.Is(err, errCrowded):
		err = fault.TryAgainf("%s: too many write ids in %v; send fewer, larger writes", s, s.Tuning.RepeatWindow)
	case errors.Is(err, errConflict):
		return fault.Newf(fault.ErrConflict, "this write id was already used for other points, or a guard has since let other ones through; give each write an id of its own")
	}
	if inDoubt && !errors.Is(err, ErrGone) {
		return fault.Newf(fault.ErrOutcomeUnknown, "outcome unknown: %w", err)
	}
	return err
}

// announce is how an acknowledged write never goes missing in silence.
func (s *Shard) announce(loss redisx.Loss) {
	s.set.lossesLogged.Add(1)
	redisx.LossesNoticed.Add(1)
	s.Logger.Error(redisx.LossMessage, "store", s.Store, "shard", s.index, "batches", loss.Writes, "newest", loss.Newest)
}

// Losses returns how often this process has found acknowledged writes missing.
func (set *Set) Losses() int64 { return set.lossesLogged.Load() }
