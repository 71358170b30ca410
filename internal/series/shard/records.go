package shard

import (
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// The kinds of records, in the order in which a series has them in a backup, but that
// all keys come before anything else. Their numbers are stored.
const (
	coldRecord byte = iota + 1
	hotRecord
	tiersRecord
	blockRecord
	lateRecord
	keyRecord
)

// record is a piece of one series in a backup, a dump or a parcel.
type record struct {
	kind byte
	id   labels.ID
	// chunks is of a coldRecord, a hotRecord or a lateRecord.
	chunks []chunk.Chunk
	// expired and tiers, which have no blocks, are of a tiersRecord.
	expired point.Span
	tiers   []layout.Tier
	// step and block are of a blockRecord.
	step  int64
	block layout.Content
	// attributes is of a keyRecord.
	attributes string
}

func (rec record) points() (count int) {
	for _, c := range rec.chunks {
		count += c.Count
	}
	return count
}

func appendSpans(buf []byte, spans ...point.Span) []byte {
	for _, s := range spans {
		buf = binary.AppendVarint(binary.AppendVarint(buf, s.From), s.To)
	}
	return buf
}

func readSpan(r *wire.Reader) point.Span { return point.Span{From: r.Varint(), To: r.Varint()} }

func (rec record) encode() []byte {
	buf := wire.AppendBytes([]byte{rec.kind}, rec.id.Key())
	switch rec.kind {
	case tiersRecord:
		buf = appendSpans(buf, rec.expired)
		for _, t := range rec.tiers {
			buf = binary.AppendVarint(binary.AppendVarint(buf, t.Step), t.Horizon)
			buf = appendSpans(binary.AppendUvarint(buf, uint64(len(t.Stale))), t.Stale...)
		}
		return buf
	case blockRecord:
		return append(appendSpans(binary.AppendVarint(buf, rec.step), rec.block.Part.Span), rec.block.Data...)
	case keyRecord:
		return append(buf, rec.attributes...)
	default:
		return chunk.Join(buf, rec.chunks)
	}
}

// parseRecord's result shares data.
func parseRecord(data []byte) (rec record, err error) {
	r := wire.NewReader(data)
	rec.kind, rec.id = r.Byte(), labels.FromKey(string(r.Bytes()))
	switch rec.kind {
	case coldRecord, hotRecord, lateRecord:
		if rec.chunks, err = chunk.Split(nil, r.Rest()); err != nil {
			return rec, err
		}
	case tiersRecord:
		for rec.expired = readSpan(&r); len(r.Rest()) > 0; {
			t := layout.Tier{Step: r.Varint(), Horizon: r.Varint()}
			for range r.Count(len(r.Rest())) {
				t.Stale = append(t.Stale, readSpan(&r))
			}
			rec.tiers = append(rec.tiers, t)
			if t.Step <= 0 || len(t.Stale) == 0 {
				r.Fail()
			}
		}
	case blockRecord:
		rec.step, rec.block.Part.Span = r.Varint(), readSpan(&r)
		rec.block.Data = r.Rest()
		if _, err := bucket.ReadHeader(rec.block.Data); err != nil {
			return rec, err
		}
	case keyRecord:
		rec.attributes = string(r.Rest())
		if len(rec.attributes) > MaxAttributes {
			r.Fail()
		}
	default:
		r.Fail()
	}
	return rec, r.Err()
}
