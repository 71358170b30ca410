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

	// New points go onto the tail as a chunk of their own, which spares encoding
	// it again, unless it has this many already or is this cheap to encode.
	maxTailChunks  = 8
	cheapTailCount = 32
)

// growTail applies a change to the tail, and seals the chunks that it fills.
func (e *Edit) growTail(c point.Change, m point.Merger) error {
	held, span := countOf(e.Tail), point.Never
	for _, t := range e.Tail {
		span = span.Hull(t.Span)
	}
	switch {
	case !touches(c, span):
		return nil
	case !c.Touches(span) && c.Points[0].Time > span.To &&
		held > cheapTailCount && held+len(c.Points) < chunk.MaxPoints && len(e.Tail) < maxTailChunks:
		e.Tail = append(slices.Clip(e.Tail), chunk.Encode(m.Merge(nil, nil, c)))
		return nil
	}
	points, err := merge(e.Tail, c, m)
	if err != nil {
		return err
	}
	full := len(points) / chunk.MaxPoints * chunk.MaxPoints
	e.Tail, e.rewroteTail = chunk.EncodeAll(nil, points[full:]), true
	e.putSegments(chunk.EncodeAll(nil, points[:full]), maxSegmentSize, maxSegmentCount)
	return nil
}

func merge(chunks []chunk.Chunk, c point.Change, m point.Merger) ([]point.Point, error) {
	stored, err := chunk.Decode(nil, chunks, point.Always)
	return m.Merge(nil, stored, c), err
}

// rewriteSegment encodes again only the chunks that the change touches. A cold
// part comes back into Redis, until the next sweep.
func (e *Edit) rewriteSegment(content *Content, c point.Change, m point.Merger) (err error) {
	if content.Part.Kind == Segment {
		e.Drop = append(e.Drop, content.Part)
	}
	var old, chunks []chunk.Chunk
	encode := func(points []point.Point) {
		for _, run := range evenly(points, chunk.MaxPoints) {
			chunks = append(chunks, chunk.Encode(run))
		}
	}
	if c.Erases(content.Part.Span) {
		encode(m.Merge(nil, nil, c))
	} else if old, err = content.Chunks(nil); err != nil {
		return err
	}
	share := point.Always
	for i := range old {
		share.To = point.Always.To
		if i+1 < len(old) {
			share.To = old[i+1].Span.From - 1
		}
		if onChunk := c.Within(share); touches(onChunk, old[i].Span) {
			points, err := merge(old[i:i+1], onChunk, m)
			if err != nil {
				return content.blame(err)
			}
			encode(points)
		} else {
			chunks = append(chunks, old[i])
		}
		share.From = share.To + 1
	}
	size, count := sizeOf(chunks), countOf(chunks)
	pieces := max(ceilDiv(size, maxSegmentSize), ceilDiv(count, maxSegmentCount), 1)
	e.putSegments(chunks, ceilDiv(size, pieces), ceilDiv(count, pieces))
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
	e.putSegments(chunks, maxSegmentSize, maxSegmentCount)
}

func (e *Edit) putSegments(chunks []chunk.Chunk, size, count int) {
	for _, content := range segments(chunks, size, count) {
		content.Part.Kind, content.Part.Number = Segment, e.number()
		e.Parts, e.Put = append(e.Parts, content.Part), append(e.Put, content)
	}
}
