package layout

import (
	"slices"

	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// A segment is what one read must fetch and decode to reach any point in it.
	// The size leaves room for Redis's string header in a 32 KiB allocation.
	maxSegmentSize  = 32<<10 - 16
	maxSegmentCount = 64 * chunk.MaxPoints
	// A key costs about 100 bytes, so this many small segments are joined.
	joinRun = 8

	// A tail becomes a segment once its own key would be a small part of its cost. Its
	// times count for less than its values, since its neighbours may share them.
	maxTailValues = 2 << 10
	maxTailSize   = 4 << 10
	maxTailCount  = maxSegmentCount / 2
)

// Overgrown reports whether a tail is too long for a page. Any edit of its head seals it.
func Overgrown(tail []chunk.Chunk) bool {
	values, times := 0, 0
	for i := range tail {
		values, times = values+len(tail[i].Values), times+len(tail[i].Times)
	}
	return values >= maxTailValues || values+times >= maxTailSize || countOf(tail) >= maxTailCount
}

// growTail applies a change to the tail, and seals that if it has grown long.
func (e *Edit) growTail(c point.Change, m point.Merger) error {
	last := Nothing
	if n := len(e.Tail); n > 0 {
		last = e.Tail[n-1].Span.To
	}
	tail, err := rewriteChunks(e.Tail, c.Within(point.Span{From: point.Always.From, To: last}), m)
	if err != nil {
		return err
	}
	tail = chunk.EncodeAll(tail, m.Merge(nil, nil, c.Within(point.Span{From: last + 1, To: point.Always.To})))
	if e.Tail, err = chunk.Coalesce(tail); err != nil {
		return err
	}
	e.SealTail()
	return nil
}

// SealTail moves the tail into segments, if it is overgrown.
func (e *Edit) SealTail() {
	if !Overgrown(e.Tail) {
		return
	}
	e.Parts = slices.Clip(e.Parts)
	e.putSegments(fillChunks(e.Tail), bestFit)
	e.Tail = nil
}

// fillChunks encodes the chunks again from the first that is not full. In a segment each has a
// header of its own for good, so they should be few.
func fillChunks(chunks []chunk.Chunk) []chunk.Chunk {
	first := slices.IndexFunc(chunks, func(c chunk.Chunk) bool { return c.Count < chunk.MaxPoints })
	if first < 0 || first == len(chunks)-1 {
		return chunks
	}
	points, err := chunk.Decode(nil, chunks[first:], point.Always)
	if err != nil {
		return chunks // That is for a read to report.
	}
	return chunk.EncodeAll(slices.Clip(chunks[:first]), points)
}

// rewriteChunks encodes again only the chunks that the change touches.
func rewriteChunks(old []chunk.Chunk, c point.Change, m point.Merger) (chunks []chunk.Chunk, _ error) {
	share := point.Always
	for i := range old {
		share.To = point.Always.To
		if i+1 < len(old) {
			share.To = old[i+1].Span.From - 1
		}
		if onChunk := c.Within(share); touches(onChunk, old[i].Span) {
			stored, err := chunk.Decode(nil, old[i:i+1], point.Always)
			if err != nil {
				return nil, err
			}
			chunks = encodeEvenly(chunks, m.Merge(nil, stored, onChunk))
		} else {
			chunks = append(chunks, old[i])
		}
		share.From = share.To + 1
	}
	return chunks, nil
}

func encodeEvenly(dst []chunk.Chunk, points []point.Point) []chunk.Chunk {
	for _, run := range evenly(points, chunk.MaxPoints) {
		dst = append(dst, chunk.Encode(run))
	}
	return dst
}

// rewriteSegment brings a cold part back into Redis, until the next sweep.
func (e *Edit) rewriteSegment(content *Content, c point.Change, m point.Merger) error {
	if content.Part.Kind == Segment {
		e.Drop = append(e.Drop, content.Part)
	}
	var chunks []chunk.Chunk
	if c.Erases(content.Part.Span) {
		chunks = encodeEvenly(nil, m.Merge(nil, nil, c))
	} else {
		old, err := content.Chunks(nil)
		if err != nil {
			return err
		}
		if chunks, err = rewriteChunks(old, c, m); err != nil {
			return content.blame(err)
		}
	}
	size, count := sizeOf(chunks), countOf(chunks)
	pieces := max(ceilDiv(size, maxSegmentSize), ceilDiv(count, maxSegmentCount), 1)
	e.putSegments(chunks, closeAt(ceilDiv(size, pieces), ceilDiv(count, pieces)))
	return nil
}

// joinSegments leaves a damaged run alone: that is for reads to report, and must
// not stop new points from settling.
func (e *Edit) joinSegments(contentOf func(Part) *Content) {
	run := e.joinable()
	var chunks []chunk.Chunk
	for _, p := range run {
		content := contentOf(p)
		err := content.Verify()
		if err == nil {
			chunks, err = content.Chunks(chunks)
		}
		if err != nil {
			return
		}
	}
	e.Drop, e.Parts = append(e.Drop, run...), e.Parts[:len(e.Parts)-len(run)]
	e.putSegments(chunks, takeAll)
}

func (e *Edit) putSegments(chunks []chunk.Chunk, cut cutRule) {
	for _, content := range segments(chunks, cut) {
		content.Part.Kind, content.Part.Number = Segment, e.number()
		e.Parts, e.Put = append(e.Parts, content.Part), append(e.Put, content)
	}
}
