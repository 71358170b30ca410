package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// This file is how a reader of a tier adds the late points, which no tier includes.

// planLate settles which of a snapshot's late points a scan reads.
func (scan *Scan) planLate(r *reading) {
	snap := r.snapshot
	snap.late = point.Never
	if snap.head.Late.Empty() {
		return
	}
	if scan.lateWithin != nil {
		snap.head.Late = snap.head.Late.Intersect(scan.lateWithin(r.index))
		for _, hidden := range snap.head.ExpiredBut(snap.head.Late) {
			snap.change = snap.change.Without(hidden)
			snap.change.Deleted = append(slices.Clip(snap.change.Deleted), hidden)
		}
	}
	snap.late = snap.lateSpan()
	if !snap.late.Empty() {
		snap.head.PreferFinest(snap.late)
	}
}

func noLatePoints(int) point.Span { return point.Never }

// lateSpan returns a span that has all the late points, stored or logged.
func (snap *snapshot) lateSpan() point.Span {
	span := snap.head.LateSpan()
	if snap.head.Late.Empty() {
		return span
	}
	if logged := snap.change.Within(snap.head.Late).Points; len(logged) > 0 {
		span = span.Hull(point.Span{From: logged[0].Time, To: logged[len(logged)-1].Time})
	}
	return span
}

// bucketSpan returns the span of a tier's buckets, with those that only late points are in.
func (snap *snapshot) bucketSpan(t *layout.Tier) point.Span {
	if snap.late.Empty() {
		return t.Span()
	}
	return t.Span().Hull(snap.late.Align(t.Step))
}

// endAfter returns the time at which span has had about want stored points, or its end.
func (snap *snapshot) endAfter(span point.Span, want int) int64 {
	for i := range snap.head.Runs() {
		run, count := snap.head.Run(i)
		want -= layout.Share(count, run, span)
		if want < 0 {
			return min(run.To, span.To)
		}
	}
	return span.To
}

// planBlocksAndLate is planWindow for a tier.
func (scan *Scan) planBlocksAndLate(r *reading, want int) (expected int) {
	w, snap := &r.window, r.snapshot
	late := w.Span.Intersect(snap.late)
	if late.Empty() {
		return scan.planBlocks(r)
	}
	if end := snap.endAfter(late, want); end < late.To {
		w.Span.To = min(w.Span.To, point.Floor(end, w.Tier.Step)+w.Tier.Step-1)
	}
	expected = scan.planBlocks(r)
	if !w.Span.Overlaps(late) {
		return expected
	}
	w.late = r.pointsWindow(w.Span.Intersect(late))
	w.reads = append(w.reads, w.late.reads...)
	return expected + snap.head.Estimate(w.late.Span)
}

func (r *reading) pointsWindow(span point.Span) *window {
	parts := slices.DeleteFunc(slices.Clone(r.snapshot.head.Parts), func(p layout.Part) bool {
		return !p.Span.Overlaps(span) || r.snapshot.change.Erases(p.Span)
	})
	return &window{Piece: layout.Piece{Span: span}, reads: r.shard.partReads(r.snapshot.ref, r.id, parts)}
}

// visitWithLate hands over a window of a tier's buckets, with the late points in them.
func (scan *Scan) visitWithLate(r *reading, w window, b *buffers) (taken int, err error) {
	var held []bucket.Summary
	for _, read := range w.reads[:len(w.reads)-len(w.late.reads)] {
		if held, err = read.Summaries(held, w.Piece, bucket.Mergeable); err != nil {
			return 0, err
		}
	}
	late, err := new(Scan).points(r, *w.late, b)
	if err != nil {
		return 0, err
	}
	summaries := joinLate(held, late, w.Tier.Step)
	if len(summaries) == 0 {
		return 0, nil
	}
	return scan.VisitSummaries(r.index, summaries, w.Tier.Step)
}

// joinLate returns the buckets of both summaries and points, which are each in order.
// A point at a time that a summary is known to have is left out. Only a log of format 1
// can bring one, since nothing checked its entries.
func joinLate(summaries []bucket.Summary, late []point.Point, step int64) (joined []bucket.Summary) {
	cutter := bucket.NewCutter(bucket.Every(step), bucket.Mergeable, func(s *bucket.Summary) error {
		joined = append(joined, *s)
		return nil
	})
	// The cutter fails only if that function does.
	addBefore := func(held point.Point) {
		n := point.CountBefore(late, held.Time)
		rest := late[point.CountBefore(late, held.Time+1):]
		_ = cutter.Add(late[:n])
		late = rest
	}
	for i := range summaries {
		first, last := summaries[i].Ends()
		addBefore(first)
		if held := pointsOf(&summaries[i]); held != nil && len(late) > 0 && late[0].Time <= last.Time {
			for _, p := range held {
				addBefore(p)
				_ = cutter.Add([]point.Point{p})
			}
			continue
		}
		_ = cutter.AddSummaries(summaries[i : i+1])
		addBefore(last)
	}
	_ = cutter.Add(late)
	_ = cutter.Close(nil)
	return joined
}

// pointsOf returns all of a bucket's points, or nil if only their summary is known.
func pointsOf(s *bucket.Summary) []point.Point {
	if points := s.Points(); points != nil || s.Count > 2 {
		return points
	}
	first, last := s.Ends()
	return []point.Point{first, last}[:s.Count]
}

// eachLate visits the late points of a reading's snapshot, in order. A part that has been
// replaced since gives a *layout.PartError.
func (r *reading) eachLate(ctx context.Context, visit func([]point.Point) error) error {
	var b buffers
	for left := r.snapshot.lateSpan(); !left.Empty(); {
		w := r.pointsWindow(point.Span{From: left.From, To: r.snapshot.endAfter(left, windowPoints)})
		if err := r.shard.set.fetch(ctx, w.reads); err != nil {
			return err
		}
		each := Scan{Visit: func(_ int, points []point.Point) (int, error) { return 0, visit(points) }}
		if _, err := each.visit(ctx, r, *w, &b); err != nil {
			return err
		}
		left.From = w.Span.To + 1
	}
	return nil
}
