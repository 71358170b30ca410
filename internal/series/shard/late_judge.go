package shard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Sample is a point of a series.
type Sample struct {
	Series labels.ID
	point.Point
}

// Verdict says why a point is not to be stored. The zero one lets it be.
type Verdict struct {
	// Repeat is set if the rollups have the point already, so storing it would change nothing.
	Repeat bool
	// Refusal says why the point cannot be kept, and what to do.
	Refusal string
	// NameTaken is set if that is since its name is a key with other labels. Any other point is late.
	NameTaken bool
}

// Verdicts has those that are not zero.
type Verdicts map[verdictKey]Verdict

type verdictKey struct {
	series labels.ID
	time   int64
	value  uint64
}

func (s Sample) key() verdictKey { return verdictKey{s.Series, s.Time, math.Float64bits(s.Value)} }

// Of returns the verdict on a sample.
func (v Verdicts) Of(s Sample) Verdict {
	if len(v) == 0 {
		return Verdict{}
	}
	return v[s.key()]
}

// Refuse reports whether any is a refusal.
func (v Verdicts) Refuse() bool {
	for _, verdict := range v {
		if verdict.Refusal != "" {
			return true
		}
	}
	return false
}

// Judge returns the verdicts that appending the samples would meet now.
func (set *Set) Judge(ctx context.Context, samples []Sample) (Verdicts, error) {
	if set.Keyed {
		return set.judgeNames(ctx, samples)
	}
	through := make([]int64, set.Len())
	err := set.each(func(s *Shard) error {
		fields, err := s.readMarker(ctx, "identity", "unsurveyed", "expired")
		if err != nil {
			return err
		}
		through[s.index] = point.Always.To
		if identity, unsurveyed := fields.text(), fields.text(); identity != set.Identity && unsurveyed == "" {
			through[s.index] = fields.expired()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return set.judge(ctx, slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return s.Time > through[set.ShardOf(s.Series)] }))
}

// trial is one series' points that may be late, in order of time.
type trial struct {
	id       labels.ID
	points   []point.Point
	verdicts Verdicts
}

func (t *trial) decide(p point.Point, v Verdict) {
	if t.verdicts == nil {
		t.verdicts = Verdicts{}
	}
	t.verdicts[Sample{t.id, p}.key()] = v
}

func (t *trial) refuse(points []point.Point, why string) {
	for _, p := range points {
		t.decide(p, Verdict{Refusal: why})
	}
}

// judge compares samples with the rollups that have replaced their series' points. Other late
// points play no part: they are still points, and meet these under the duplicate policy.
func (set *Set) judge(ctx context.Context, samples []Sample) (Verdicts, error) {
	if len(samples) == 0 {
		return nil, nil
	}
	var trials []*trial
	bySeries := map[labels.ID]*trial{}
	for _, s := range samples {
		t := bySeries[s.Series]
		if t == nil {
			t = &trial{id: s.Series}
			bySeries[s.Series], trials = t, append(trials, t)
		}
		t.points = append(t.points, s.Point)
	}
	for _, t := range trials {
		slices.SortFunc(t.points, func(a, b point.Point) int { return cmp.Compare(a.Time, b.Time) })
	}
	// Another process may have added the series, and expired it, since this one last looked.
	if err := set.refreshFor(ctx, trials); err != nil {
		return nil, err
	}
	if err := set.tryAround(ctx, trials); err != nil {
		return nil, err
	}
	verdicts := Verdicts{}
	for _, t := range trials {
		maps.Copy(verdicts, t.verdicts)
	}
	return verdicts, nil
}

func (set *Set) refreshFor(ctx context.Context, trials []*trial) error {
	behind := make([]bool, set.Len())
	for _, t := range trials {
		s := set.shards[set.ShardOf(t.id)]
		_, listed := s.catalog.lookup(t.id)
		behind[s.index] = behind[s.index] || !listed
	}
	return concurrently(slices.DeleteFunc(slices.Clone(set.shards), func(s *Shard) bool { return !behind[s.index] }),
		func(s *Shard) error { return s.updateCatalog(ctx) })
}

// tryAround keeps a damaged series from failing the others.
func (set *Set) tryAround(ctx context.Context, trials []*trial) error {
	err := set.try(ctx, trials)
	switch {
	case !errors.Is(err, fault.ErrDamaged):
		return err
	case len(trials) == 1:
		trials[0].refuse(trials[0].points, "it cannot be compared with the rollups: "+err.Error())
		return nil
	}
	if err := set.tryAround(ctx, trials[:len(trials)/2]); err != nil {
		return err
	}
	return set.tryAround(ctx, trials[len(trials)/2:])
}

func (set *Set) try(ctx context.Context, trials []*trial) error {
	ids := make([]labels.ID, len(trials))
	for i, t := range trials {
		ids[i] = t.id
	}
	rules, now := set.Rules(), set.Now()
	return set.Run(ctx, Scan{
		Series: ids, Funcs: bucket.Mergeable, lateWithin: noLatePoints,
		Span: func(i int) point.Span { return point.SpanOf(trials[i].points) },
		Plan: func(i int, head *layout.Head, span point.Span) ([]layout.Piece, error) {
			return trials[i].plan(head, span, rules, now), nil
		},
		VisitSummaries: func(i int, summaries []bucket.Summary, step int64) (int, error) {
			for j := range summaries {
				trials[i].meetBucket(&summaries[j], step, set.Policy)
			}
			return 0, nil
		},
	})
}

// plan returns the finest buckets that there are for the expired times in span. It refuses
// the points that no tier could take.
func (t *trial) plan(head *layout.Head, span point.Span, rules Rules, now int64) []layout.Piece {
	for _, p := range point.Within(t.points, span) {
		if !rules.canKeep(head, p.Time, now) {
			t.decide(p, Verdict{Refusal: "the tier that is to be kept this long has expired at its time, and a coarser one has not; keep that one as long"})
		}
	}
	if !span.Overlaps(head.Expired) {
		return nil
	}
	pieces, lost := head.PiecesUpTo(0, span.Intersect(head.Expired), point.Always)
	if !lost.Empty() {
		t.refuse(point.Within(t.points, lost), "the rollups at its time are being rearranged; send it again after the next sweep")
	}
	return slices.DeleteFunc(pieces, func(p layout.Piece) bool { return p.Tier == nil })
}

// canKeep is false for a time that only tiers are to keep, if none of those can have it.
func (r Rules) canKeep(head *layout.Head, t, now int64) bool {
	if r.Retention == 0 || t >= now-r.Retention {
		return true
	}
	wanted := false
	for _, tier := range r.Rollups {
		if r.horizon(tier, now) > t {
			continue
		}
		if head.Reaches(tier.Step, t) {
			return true
		}
		wanted = true
	}
	return !wanted
}

// meetBucket lets through the points that cannot be among a bucket's.
func (t *trial) meetBucket(s *bucket.Summary, step int64, policy point.Policy) {
	first, last := s.Ends()
	inside := point.Within(t.points, point.Span{From: first.Time, To: last.Time})
	if len(inside) == 0 {
		return
	}
	if held := pointsOf(s); held != nil {
		for _, p := range held {
			t.meetPoint(p, policy)
		}
		return
	}
	t.refuse(inside, "only a "+timetext.FormatDuration(time.Duration(step)*time.Microsecond)+
		" rollup remains of the points around its time, so it may be a repeat of one; to replace them, delete the whole bucket first")
	t.meetPoint(first, policy)
	t.meetPoint(last, policy)
}

// meetPoint decides on the points at a time which the rollups are known to have.
func (t *trial) meetPoint(held point.Point, policy point.Policy) {
	for _, p := range point.Within(t.points, point.Span{From: held.Time, To: held.Time}) {
		if policy.Ignores(held.Value, p.Value) {
			t.decide(p, Verdict{Repeat: true})
		} else {
			t.decide(p, Verdict{Refusal: "the rollups have a point at its time, and cannot change it; to replace it, delete its whole bucket first"})
		}
	}
}
