package layout

import (
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A tier's blocks may take this much of a page, which is what a tail may. Beyond that, keys
// are a small part of their cost.
const maxInlineBlocks = maxTailSize

// newBlock returns the part for a block's sound data. In a page a small one stays in the directory.
func (e *Edit) newBlock(span point.Span, data []byte) Part {
	header, _ := bucket.ReadHeader(data)
	b := Part{Kind: Block, Span: span, Count: header.Buckets, Size: len(data)}
	if header.Old {
		b.Kind = OldBlock
	} else if e.driver == nil && len(data)-header.Shared < maxTailValues && len(data) < maxInlineBlocks {
		b.Kind, b.inline, b.shared = InlineBlock, string(data), header.Shared
		return b
	}
	return e.putBlock(b, data)
}

func (e *Edit) putBlock(b Part, data []byte) Part {
	b.Number, b.checksum = e.number(), wire.Checksum(data)
	e.Put = append(e.Put, Content{Part: b, Data: data})
	return b
}

func (e *Edit) dropBlock(b Part) {
	if b.Kind != InlineBlock {
		e.Drop = append(e.Drop, b)
	}
}

// limitInline gives keys to the oldest of a tier's inline blocks, if they are too many.
// No other head may share blocks.
func (e *Edit) limitInline(blocks []Part) {
	room := maxInlineBlocks
	for i, b := range slices.Backward(blocks) {
		if b.Kind != InlineBlock {
			continue
		}
		room -= b.Size
		if room < 0 {
			blocks[i] = e.putBlock(Part{Kind: Block, Span: b.Span, Count: b.Count, Size: b.Size}, []byte(b.inline))
		}
	}
}

// MarkOldBlocksStale sends readers to the points wherever those remain and a block does not
// keep a counter's resets. It shares nothing with copies of the head.
func (h *Head) MarkOldBlocksStale() {
	h.Tiers = slices.Clone(h.Tiers)
	for i := range h.Tiers {
		t := &h.Tiers[i]
		var old []point.Span
		for _, b := range t.Blocks {
			if b.Kind == OldBlock {
				old = append(old, b.Span)
			}
		}
		if !h.Expired.Empty() {
			old = without(old, h.Expired.Align(t.Step))
		}
		if len(old) > 0 {
			t.Stale = union(append(old, t.Stale...), h.Expired)
		}
	}
}
