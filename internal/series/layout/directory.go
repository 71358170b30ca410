package layout

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A directory is a head without its commit point and its tail. This file has its form in a
// keyed head, which has no inline blocks.

func (h *Head) appendDirectory(buf []byte) []byte {
	buf = appendParts(buf, h.Parts)
	buf = appendSpans(buf, slices.DeleteFunc([]point.Span{h.Expired, h.Late}, point.Span.Empty))
	buf = binary.AppendUvarint(buf, uint64(len(h.Tiers)))
	for _, t := range h.Tiers {
		buf = binary.AppendVarint(binary.AppendVarint(buf, t.Step), t.Horizon)
		buf = appendParts(appendSpans(buf, t.Stale), t.Blocks)
	}
	return buf
}

func (h *Head) readDirectory(r *wire.Reader) {
	h.Parts = readParts(r)
	spans := append(readSpans(r), point.Never, point.Never)
	h.Expired, h.Late = spans[0], spans[1]
	for range r.Count(len(r.Rest())) {
		h.Tiers = append(h.Tiers, Tier{Step: r.Varint(), Horizon: r.Varint(), Stale: readSpans(r), Blocks: readParts(r)})
	}
}

// A span is stored as its distance from the end of the one before, and its length.
func appendSpan(buf []byte, s point.Span, end *int64) []byte {
	buf = binary.AppendUvarint(binary.AppendVarint(buf, s.From-*end), uint64(s.To-s.From))
	*end = s.To
	return buf
}

func readSpan(r *wire.Reader, end *int64) point.Span {
	from := *end + r.Varint()
	*end = from + int64(r.Uvarint())
	return point.Span{From: from, To: *end}
}

func appendSpans(buf []byte, spans []point.Span) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(spans)))
	var end int64
	for _, s := range spans {
		buf = appendSpan(buf, s, &end)
	}
	return buf
}

func readSpans(r *wire.Reader) (spans []point.Span) {
	var end int64
	for range r.Count(len(r.Rest())) {
		spans = append(spans, readSpan(r, &end))
	}
	return spans
}

func appendParts(buf []byte, parts []Part) []byte {
	buf = binary.AppendUvarint(buf, uint64(len(parts)))
	var end int64
	for _, p := range parts {
		buf = appendSpan(binary.AppendUvarint(append(buf, byte(p.Kind)), p.Number), p.Span, &end)
		buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(p.Count)), uint64(p.Size))
		buf = binary.LittleEndian.AppendUint32(buf, p.checksum)
		if p.Kind == Cold {
			buf = binary.AppendUvarint(buf, uint64(p.Offset))
		}
	}
	return buf
}

func readParts(r *wire.Reader) []Part {
	parts := make([]Part, r.Count(len(r.Rest())))
	var end int64
	for i := range parts {
		p := &parts[i]
		p.Kind, p.Number, p.Span = Kind(r.Count(int(Block))), r.Uvarint(), readSpan(r, &end)
		p.Count, p.Size, p.checksum = r.Count(math.MaxInt32), r.Count(math.MaxInt32), r.Uint32()
		if p.Kind == Cold {
			p.Offset = int64(r.Uvarint())
		}
	}
	return parts
}
