package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// window is the part of a piece that one round reads.
type window struct {
	layout.Piece
	reads []*partRead
	// totals, if any, are the slices that Redis adds up in place of reads.
	totals []layout.Part
	// late, if set, has the late points to add to a tier's buckets. Its reads end this one's.
	late *window
}

// planPieces decides where each part of what is left comes from, and drops those
// that have nothing.
func (scan *Scan) planPieces(r *reading) error {
	scan.planLate(r)
	head := &r.snapshot.head
	if scan.Funcs.NeedGrowth() {
		head.MarkOldBlocksStale()
	}
	r.planned = true
	switch {
	case scan.Plan != nil:
		var err error
		if r.pieces, err = scan.Plan(r.index, head, r.left); err != nil {
			return err
		}
	case scan.Grid != nil && len(head.Tiers) > 0:
		var unserved []layout.Piece
		r.pieces, unserved = scan.bucketPieces(r)
		if len(unserved) > 0 && !scan.whatRemains {
			return ErrUnserved
		}
	default:
		r.pieces = []layout.Piece{{Span: r.left}}
	}
	points := head.Span()
	if logged := r.snapshot.change.Points; len(logged) > 0 {
		points = points.Hull(point.Span{From: logged[0].Time, To: logged[len(logged)-1].Time})
	}
	for i := range r.pieces {
		piece, data := &r.pieces[i], points
		if piece.Tier != nil {
			data = r.snapshot.bucketSpan(piece.Tier)
		}
		piece.Span = piece.Span.Intersect(data)
	}
	r.pieces = slices.DeleteFunc(r.pieces, func(p layout.Piece) bool { return p.Span.Empty() })
	if len(r.pieces) == 0 {
		r.left = point.Never
	}
	return nil
}

// planWindow chooses a window that should hold want points, and the parts to
// fetch for it. It returns the number of points to expect.
func (scan *Scan) planWindow(r *reading, want int) (expected int) {
	w, head := &r.window, &r.snapshot.head
	*w = window{Piece: r.pieces[0]} // There are several only going forward.
	if w.Tier != nil {
		return scan.planBlocksAndLate(r, want)
	}
	piece, inRedis := w.Span, false
	for i := range head.Runs() {
		if scan.Reverse {
			i = head.Runs() - 1 - i
		}
		span, count := head.Run(i)
		if !span.Overlaps(piece) || scan.skims(r, span) {
			continue
		}
		if expected == 0 {
			inRedis = scan.addsUpInRedis(r, i)
		} else if expected >= want || inRedis != scan.addsUpInRedis(r, i) {
			// The window ends before this run, unless that would be before it begins.
			switch {
			case inRedis:
			case scan.Reverse:
				w.Span.From = min(span.To+1, piece.To)
			default:
				w.Span.To = max(span.From-1, piece.From)
			}
			break
		}
		expected += layout.Share(count, span, piece)
		if inRedis {
			w.totals = append(w.totals, head.Parts[i])
		}
	}
	if inRedis {
		w.Span.To = w.totals[len(w.totals)-1].Span.To
		return expected
	}
	parts := slices.DeleteFunc(slices.Clone(head.Parts), func(p layout.Part) bool {
		return !p.Span.Overlaps(w.Span) || scan.skims(r, p.Span) || r.snapshot.change.Erases(p.Span)
	})
	w.reads = r.shard.partReads(r.snapshot.ref, r.id, parts)
	return expected + len(r.snapshot.change.Within(w.Span).Points)
}

func (scan *Scan) planBlocks(r *reading) (expected int) {
	const blocksPerWindow, pointsPerSummary = 32, 16
	w := &r.window
	var blocks []layout.Part
	for _, b := range w.Tier.Blocks {
		if !b.Span.Overlaps(w.Span) {
			continue
		}
		blocks, expected = append(blocks, b), expected+pointsPerSummary*layout.Share(b.Count, b.Span, w.Span)
		if len(blocks) == blocksPerWindow || expected >= windowPoints {
			w.Span.To = min(w.Span.To, b.Span.To)
		}
	}
	w.reads = r.shard.partReads(r.snapshot.ref, r.id, blocks)
	return expected
}

// skims reports whether the stored points of span can be counted, or left, unread.
func (scan *Scan) skims(r *reading, span point.Span) bool {
	if scan.Skip != nil {
		return scan.Skip(span)
	}
	return scan.Skim != nil && r.window.Span.Covers(span) && !r.snapshot.change.Touches(span)
}

// addsUpInRedis reports whether a run's points need not be fetched at all.
func (scan *Scan) addsUpInRedis(r *reading, run int) bool {
	head, s := &r.snapshot.head, r.shard
	if scan.Grid == nil || s.Driver == nil || !s.Driver.AddsUp || !scan.Funcs.NeedOnlyTotals() || run >= len(head.Parts) {
		return false
	}
	p, piece := head.Parts[run], r.pieces[0].Span
	step, fixed := scan.Grid.Fixed()
	tied := run+1 < len(head.Parts) && head.Parts[run+1].Span.From == p.Span.To
	return fixed && step%s.Unit == 0 && p.Kind == layout.Slice && piece.Covers(p.Span) && !tied &&
		!r.snapshot.change.Touches(point.Span{From: piece.From, To: p.Span.To})
}

type buffers struct {
	chunks         []chunk.Chunk
	stored, merged []point.Point
	summaries      []bucket.Summary
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// deliver hands over a reading's window or, if one of its parts has been replaced
// meanwhile, drops its snapshot so that the next round takes another.
func (scan *Scan) deliver(ctx context.Context, r *reading, b *buffers) error {
	w := r.window
	r.window.reads = nil
	taken, err := scan.visit(ctx, r, w, b)
	if bad, ok := errors.AsType[*layout.PartError](err); ok {
		if r.badPart == bad.Part || scan.settled != nil {
			return r.shard.damagedPart(r.id, r.snapshot.ref, err)
		}
		r.badPart, r.snapshot, r.planned = bad.Part, nil, false
		return nil
	} else if err != nil {
		return err
	}
	piece := &r.pieces[0].Span
	if scan.Reverse {
		r.left.To, piece.To = w.Span.From-1, w.Span.From-1
	} else {
		r.left.From, piece.From = w.Span.To+1, w.Span.To+1
	}
	if piece.Empty() {
		r.pieces = r.pieces[1:]
	}
	r.taken, r.begun = r.taken+taken, true
	if len(r.pieces) == 0 || scan.LimitEach > 0 && r.taken >= scan.LimitEach {
		r.left = point.Never
	}
	return nil
}

// visit gives the scan nothing unless all of the window's parts are sound.
func (scan *Scan) visit(ctx context.Context, r *reading, w window, b *buffers) (taken int, err error) {
	for _, read := range w.reads {
		if err := cmp.Or(read.err, read.Verify()); err != nil {
			return 0, err
		}
	}
	if w.late != nil {
		return scan.visitWithLate(r, w, b)
	}
	if w.Tier == nil && w.totals == nil {
		points, err := scan.points(r, w, b)
		if err != nil || len(points) == 0 {
			return 0, err
		}
		if scan.VisitAll != nil && !r.begun && len(r.pieces) == 1 && w.Span == r.pieces[0].Span {
			return 0, scan.VisitAll(r.index, points)
		}
		return scan.Visit(r.index, points)
	}
	b.summaries = b.summaries[:0]
	var step int64
	if w.Tier != nil {
		for step = w.Tier.Step; len(w.reads) > 0 && err == nil; w.reads = w.reads[1:] {
			b.summaries, err = w.reads[0].Summaries(b.summaries, w.Piece, scan.Funcs)
		}
	} else {
		every, _ := scan.Grid.Fixed()
		b.summaries, err = layout.Totals(ctx, r.shard.Client, r.shard.series(r.id), w.totals, every)
	}
	if err != nil || len(b.summaries) == 0 {
		return 0, err
	}
	return scan.VisitSummaries(r.index, b.summaries, step)
}

// points decodes a window, and applies to it what is still in the log.
func (scan *Scan) points(r *reading, w window, b *buffers) (_ []point.Point, err error) {
	snap := r.snapshot
	skim := func(count int, span point.Span) bool {
		skims := scan.skims(r, span)
		if skims && scan.Skim != nil {
			scan.Skim(r.index, count, span)
		}
		return skims
	}
	decode := func(chunks []chunk.Chunk) (err error) {
		chunks = slices.DeleteFunc(chunks, func(c chunk.Chunk) bool { return skim(c.Count, c.Span) })
		b.stored, err = chunk.Decode(b.stored, chunks, w.Span)
		return err
	}
	for _, p := range snap.head.Parts {
		skim(p.Count, p.Span)
	}
	b.stored = b.stored[:0]
	for _, read := range w.reads {
		if read.Part.Kind == layout.Slice {
			b.stored = append(b.stored, read.Points...)
		} else {
			b.chunks, err = chunk.Split(b.chunks[:0], read.Data)
			if err == nil {
				err = decode(b.chunks)
			}
		}
		if err != nil {
			return nil, r.shard.damagedPart(r.id, snap.ref, &layout.PartError{Part: read.Part, Err: err})
		}
	}
	b.chunks = append(b.chunks[:0], snap.head.Tail...)
	if decode(b.chunks) != nil {
		return nil, r.shard.damagedPart(r.id, snap.ref, wire.ErrMalformed)
	}
	points := point.Within(b.stored, w.Span)
	if change := snap.change.Within(w.Span); !change.Empty() {
		b.merged = point.Merger{Policy: r.shard.Policy}.Merge(b.merged[:0], points, change)
		return b.merged, nil
	}
	return points, nil
}
