package keyspace

import (
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

const (
	// Sweeps are at least sweepPeriod apart, and take no more than one part in sweepShare of the time.
	sweepPeriod = 10 * time.Second
	sweepShare  = 100
	// A delete has the fold write a key's head anew, so it waits until it would take this many
	// samples, and one in trimShare of them all.
	trimAtLeast, trimShare = 64, 8
	// sweepAtOnce bounds how long a sweep can hold up the writes.
	sweepAtOnce = 256
)

// SweepIfDue is Sweep for the upkeep, which calls it often.
func (in *Instance) SweepIfDue(ctx context.Context) error {
	began := time.Now()
	in.sweepAt.CompareAndSwap(0, began.Add(sweepPeriod).UnixNano()) // A short command does none.
	if began.UnixNano() < in.sweepAt.Load() {
		return nil
	}
	err := in.Sweep(ctx)
	in.sweepAt.Store(time.Now().Add(max(sweepPeriod, sweepShare*time.Since(began))).UnixNano())
	return err
}

// Sweep removes the keys that have expired, and the folded samples that are well past their keys'
// retention. No answer waits for it, since reads hide both.
func (in *Instance) Sweep(ctx context.Context) error {
	var due []Op
	var ids []labels.ID
	var retaining []*Attributes
	v := &View{ctx: ctx, in: in, now: in.now()}
	_, err := v.walk(0, func(name string, slot shard.Key, a *Attributes) bool {
		if a.expired(v.now) {
			due = append(due, Op{Kind: sweep, Key: []byte(name)})
		} else if a.Retention > 0 {
			ids, retaining = append(ids, slot.ID), append(retaining, a)
		}
		return true
	})
	if err != nil {
		return err
	}
	// One damaged key must not keep the expired ones from going.
	failure := in.set.Heads(ctx, ids, func(i int, head *layout.Head) error {
		stale := head.Estimate(inMicros(point.Span{To: retaining[i].keepFrom(head.Span().To/microsPerMilli) - 1}))
		if stale >= trimAtLeast && stale >= head.Estimate(point.Always)/trimShare {
			due = append(due, Op{Kind: sweep, Key: []byte(unescape(ids[i].Name()))})
		}
		return nil
	})
	for ops := range slices.Chunk(due, sweepAtOnce) {
		if err := in.do(ctx, ops); err != nil {
			return err
		}
		if i := slices.IndexFunc(ops, func(op Op) bool { return op.Err != nil }); i >= 0 {
			failure = ops[i].Err
		}
	}
	return failure
}

// keepFrom returns the time before which a key needs no samples, given that of its last. A rule
// needs all of a bucket that a late sample can still reach.
func (a *Attributes) keepFrom(last int64) int64 {
	// Keys with the same retention then share a time, and so one entry of the log.
	step := int64(1) << bits.Len64(uint64(a.Retention/32))
	floor := point.Floor(a.floor(last), step)
	from := floor
	for _, r := range a.Rules {
		from = min(from, r.bucket(floor).From)
	}
	return from
}

func (w *writer) sweep(name string) {
	k := w.lookup(name)
	if k == nil {
		return
	}
	if k.expired(w.now) {
		w.remove(k)
		return
	}
	from := k.keepFrom(w.lastOf(k).Time)
	for i := range k.Rules {
		if r := &k.Rules[i]; r.Aggregator == tsquery.TWA {
			if s := w.leadingSample(k, r, r.bucket(k.floor(k.last.Time))); s.Time >= 0 {
				from = min(from, s.Time)
			}
		}
	}
	w.erase(k, point.Span{To: from - 1})
}
