package layout

import (
	"math"
	"math/bits"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// This file is how a run of chunks is cut into segments.

// segments cuts chunks into runs that each fit in a segment. The parts have no kind or number yet.
func segments(chunks []chunk.Chunk, cut cutRule) (contents []Content) {
	for left := sizeOf(chunks); len(chunks) > 0; {
		fit, size, count := 0, 0, 0
		for ; fit < len(chunks) && size+chunks[fit].Size() <= maxSegmentSize && count+chunks[fit].Count <= maxSegmentCount; fit++ {
			size, count = size+chunks[fit].Size(), count+chunks[fit].Count
		}
		n := cut(chunks[:fit], left)
		p := Part{Span: point.Never}
		for _, c := range chunks[:n] {
			p.Span, p.Size, p.Count = p.Span.Hull(c.Span), p.Size+c.Size(), p.Count+c.Count
		}
		left -= p.Size
		data := chunk.Join(make([]byte, 0, p.Size), chunks[:n])
		p.checksum = wire.Checksum(data)
		contents, chunks = append(contents, Content{Part: p, Data: data}), chunks[n:]
	}
	return contents
}

// cutRule is given the chunks that fit in the next segment, and returns how many it takes: at
// least one. left is the size of all that are still to be placed, these included.
type cutRule func(chunks []chunk.Chunk, left int) int

func takeAll(chunks []chunk.Chunk, _ int) int { return len(chunks) }

// closeAt ends a segment once it has reached a size or a count.
func closeAt(size, count int) cutRule {
	return func(chunks []chunk.Chunk, _ int) (n int) {
		for size, count := size, count; n < len(chunks) && size > 0 && count > 0; n++ {
			size, count = size-chunks[n].Size(), count-chunks[n].Count
		}
		return n
	}
}

// bestFit is the cutRule that leaves chunks for another segment if the two allocations
// then waste less than the other's key costs.
func bestFit(chunks []chunk.Chunk, total int) (count int) {
	const partEntrySize = 24 // About what a part adds to its directory.
	size, least := 0, math.MaxInt
	for i, c := range chunks {
		size += c.Size()
		waste := slack(size)
		if left := total - size; left > maxSegmentSize {
			waste += maxSegmentSize - size // A long run is cut into nearly full segments.
		} else if left > 0 {
			waste += slack(left) + int(StringFootprint(partEntrySize))
		}
		if waste < least {
			count, least = i+1, waste
		}
	}
	return count
}

// slack returns the bytes that Redis allocates for a string and does not use. Its allocator
// has four sizes for each power of two.
func slack(size int) int {
	const header = 6
	spacing := max(1<<bits.Len(uint(size+header-1))/8, 16)
	return -(size + header) & (spacing - 1)
}

// ColdParts encodes points for a cold file. The caller sets Number and Offset.
func ColdParts(points []point.Point) []Content {
	contents := segments(chunk.EncodeAll(nil, points), takeAll)
	for i := range contents {
		contents[i].Part.Kind = Cold
	}
	return contents
}
