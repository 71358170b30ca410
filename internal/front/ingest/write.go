package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/series"
)

// write stores what a batch has that the store can keep or, if whole, all or none.
func (t *target) write(ctx context.Context, b *Batch, whole bool) (outcome Outcome) {
	if whole && len(b.samples) > series.MaxWrite {
		return Outcome{Failure: failureOf(tooLarge("the request is to be stored whole or not at all, and has more than the limit of %d points for that", series.MaxWrite))}
	}
	spoiled := func() bool { return whole && b.omitted.Total() > 0 }
	if !spoiled() {
		if err := t.labelDatabases(ctx, b); err != nil {
			return Outcome{Failure: t.outage(err)}
		}
		t.rejectCrowded(b)
	}
	if b.err != nil {
		return Outcome{Failure: failureOf(b.err)}
	}
	if !spoiled() {
		outcome = t.send(ctx, b, whole)
	}
	if outcome.Failure == nil {
		b.omitted.sort()
		outcome.Omitted = b.omitted
	}
	return outcome
}

// send leaves the guards' refusals in the batch. A resend of points that are stored does
// no harm, so anything that may yet succeed has the whole request sent again.
func (t *target) send(ctx context.Context, b *Batch, whole bool) Outcome {
	write := t.store.Write
	if whole {
		write = t.store.WriteWhole
	}
	var stored, first int
	var limited []series.Refusal
	for piece := range slices.Chunk(b.samples, series.MaxWrite) {
		err := write(ctx, piece)
		partial, isPartial := errors.AsType[*series.WriteError](err)
		switch {
		case err == nil:
			stored += len(piece)
		case !isPartial:
			return Outcome{Stored: stored, Failure: t.outage(err)}
		case len(partial.NotStored)+len(partial.Unknown) > 0 && (!whole || len(partial.Refused) == 0):
			return Outcome{Stored: stored + partial.Stored, Failure: Outage(err)}
		default:
			stored += partial.Stored
			for _, refusal := range partial.Refused {
				refusal.Index += first
				if refusal.Guard == series.GuardRate {
					limited = append(limited, refusal)
				} else {
					b.rejectRefused(refusal)
				}
			}
		}
		first += len(piece)
	}
	return Outcome{Stored: stored, Failure: t.settleRate(b, limited)}
}

func (b *Batch) rejectRefused(r series.Refusal) {
	b.omitted.reject(int(b.origins[r.Index]), 1, Reason(r.Guard), func() string { return b.describe(r) })
}

func (b *Batch) describe(r series.Refusal) string {
	s := b.samples[r.Index]
	return fmt.Sprintf("%.200s at %s: %s", s.Series, s.Time, r.Reason)
}

// settleRate deals with the points that the rate limit refused. A resend pays for
// all of its points again, so the sender must wait until their buckets hold that
// many. Where a bucket never can, resending would block the sender for good.
func (t *target) settleRate(b *Batch, limited []series.Refusal) (failure *Failure) {
	if len(limited) == 0 {
		return nil
	}
	limit := t.settings.RateLimit
	if limit.PerSecond == 0 { // It is newer than our copy of the settings.
		return Outage(errors.New(b.describe(limited[0])))
	}
	type bucket struct {
		labelValue string
		series     series.ID
	}
	bucketOf := func(s series.Sample) bucket {
		if value := labels.ID(s.Series).Get(limit.Label); value != "" {
			return bucket{labelValue: value}
		}
		return bucket{series: s.Series}
	}
	points := map[bucket]int{}
	for _, s := range b.samples {
		points[bucketOf(s)]++
	}
	for _, refusal := range limited {
		needed := points[bucketOf(b.samples[refusal.Index])]
		if needed > limit.Burst {
			b.rejectRefused(refusal)
			continue
		}
		if failure == nil {
			failure = Outage(errors.New(b.describe(refusal)))
		}
		failure.Wait = max(failure.Wait, time.Duration(float64(needed)/limit.PerSecond*float64(time.Second)))
	}
	return failure
}
