package series

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// MaxWrite is the most samples in one write.
const MaxWrite = logentry.MaxLen

// Write stores samples, of any series and in any order of time. Concurrent calls
// share round trips, so small ones are cheap. It does not keep the slice.
//
// If a sample is invalid, none is stored. After that the store's guards may refuse
// single samples, each shard stores all of its others or none, and a [*WriteError]
// says which. Write's own retries never store a sample twice.
func (s *Store) Write(ctx context.Context, samples []Sample) error {
	return s.write(ctx, samples, live, func(in *instance, admitted []Sample) sent { return in.writeShared(ctx, admitted) })
}

// WriteOnce is [Store.Write] with an id that makes it safe to repeat: for at
// least ten minutes, from any process, the same id and samples store nothing
// twice. The same id with other samples is an error. So is the repeat of a write
// that guards refused in part, if they would now refuse another part.
func (s *Store) WriteOnce(ctx context.Context, id string, samples []Sample) error {
	if id == "" {
		return fault.Invalidf("a write id cannot be empty; use a UUID or the like")
	}
	// The guards' verdict changes with time, and must not be asked twice.
	from := live
	err := s.use(ctx, emptyIfAbsent, func(in *instance) error {
		if g := in.settings(); g.RateLimit.PerSecond == 0 && g.Retention == 0 && g.MaxAge == 0 {
			return nil
		}
		seen, err := in.shards.HasReceipt(ctx, receiptOf(id, samples))
		if seen {
			from = admittedBefore
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.write(ctx, samples, from, func(in *instance, admitted []Sample) sent {
		batch := in.shards.NewBatch()
		batch.Receipt = receiptOf(id, admitted)
		in.add(batch, admitted)
		return appendBatch(ctx, batch)
	})
}

// sent is what became of the samples that the guards admitted.
type sent struct {
	// errs is nil, or has each shard's error.
	errs []error
	late shard.Verdicts
}

func appendBatch(ctx context.Context, batch *shard.Batch) sent {
	errs := batch.Append(ctx)
	return sent{errs, batch.Verdicts}
}

func (in *instance) notSent(err error) sent {
	return sent{errs: slices.Repeat([]error{err}, in.shards.Len())}
}

// write checks samples, and has send append those admitted.
func (s *Store) write(ctx context.Context, samples []Sample, from source, send func(*instance, []Sample) sent) error {
	if err := checkSamples(samples); err != nil {
		return err
	}
	if len(samples) == 0 {
		return s.use(ctx, emptyIfAbsent, func(*instance) error { return nil })
	}
	return s.use(ctx, createIfAbsent, func(in *instance) error {
		admitted, refused, err := in.guard(ctx, samples, from)
		var result sent
		if err != nil {
			result = in.notSent(err)
		} else if len(admitted) > 0 {
			result = send(in, admitted)
		}
		return in.outcome(ctx, samples, in.addLateRefusals(ctx, samples, refused, result.late), result.errs)
	})
}

func checkSamples(samples []Sample) error {
	if len(samples) > MaxWrite {
		return fault.Newf(fault.ErrTooLarge, "a write has %d points and the limit is %d; split it (nothing was stored)", len(samples), MaxWrite)
	}
	for i := range samples {
		if sample := &samples[i]; labels.ID(sample.Series).Key() == "" {
			return fault.Invalidf("sample %d has no series; make one with NewID (nothing was stored)", i)
		} else if !point.Always.Has(int64(sample.Time)) {
			return fault.Invalidf("sample %d, of %s: time %d is not in the years 1 to 9999; a Time is in microseconds (nothing was stored)",
				i, sample.Series, int64(sample.Time))
		}
	}
	return nil
}

func (in *instance) add(batch *shard.Batch, samples []Sample) {
	for i := range samples {
		sample := &samples[i]
		batch.Add(labels.ID(sample.Series), in.precision.round(sample.Time), sample.Value)
	}
}

// outcome turns the shards' errors into that of one caller's samples.
func (in *instance) outcome(ctx context.Context, samples []Sample, refused []Refusal, shardErrs []error) error {
	if shardErrs == nil && refused == nil {
		return nil
	}
	e := WriteError{Refused: refused}
	for i, sample := range samples {
		var err error
		if shardErrs != nil {
			err = shardErrs[in.shards.ShardOf(labels.ID(sample.Series))]
		}
		switch {
		case len(refused) > 0 && refused[0].Index == i:
			refused = refused[1:]
		case err == nil:
			e.Stored++
		case errors.Is(err, shard.ErrGone):
			return err
		case errors.Is(err, ErrOutcomeUnknown):
			e.Unknown, e.Err = append(e.Unknown, i), err
		default:
			e.NotStored = append(e.NotStored, i)
			if e.Err == nil {
				e.Err = err
			}
		}
	}
	if errors.Is(e.Err, shard.ErrOverBudget) {
		reason, over := e.Err.Error(), make([]Refusal, len(e.NotStored))
		for i, index := range e.NotStored {
			over[i] = Refusal{index, GuardMemory, reason}
		}
		in.countRefusals(ctx, samples, over)
	}
	e.Err = cmp.Or(e.Err, refusalError(samples, e.Refused))
	if e.Err == nil {
		return nil
	}
	return &e
}

func receiptOf(id string, samples []Sample) *shard.Receipt {
	var r shard.Receipt
	digest := sha256.Sum256([]byte(id))
	copy(r.ID[:], digest[:])
	content := xxhash.New()
	var buf [24]byte
	for _, s := range samples {
		binary.LittleEndian.PutUint64(buf[0:], labels.ID(s.Series).Hash())
		binary.LittleEndian.PutUint64(buf[8:], uint64(s.Time))
		binary.LittleEndian.PutUint64(buf[16:], math.Float64bits(s.Value))
		_, _ = content.Write(buf[:]) // A hash cannot fail.
	}
	content.Sum(r.Content[:0])
	return &r
}
