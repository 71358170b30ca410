// Package logentry encodes the entries of a shard's log.
package logentry

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	version = 1

	kindPoints = 0
	kindDelete = 1

	// MaxLen is the most points, or deleted series, in one entry.
	MaxLen = 100_000
	// MaxRefs is how many series a shard can number.
	MaxRefs = 1 << 24
)

// Entry either adds points or deletes a span of some series.
type Entry struct {
	// Refs are the series' numbers in the shard's catalog, one for each point or
	// deleted series. There is at least one.
	Refs   []int64
	Times  []int64
	Values []float64
	// Delete, if set, takes the place of Times and Values.
	Delete *point.Span
	// Tally, if not zero, names the import to which repeated points are reported.
	Tally uint64
}

var codecs = sync.Pool{New: func() any { return new(column.Codec) }}

// Reset empties the entry and keeps its space.
func (e *Entry) Reset() { *e = Entry{Refs: e.Refs[:0], Times: e.Times[:0], Values: e.Values[:0]} }

// Append appends the entry's encoding to buf.
func (e *Entry) Append(buf []byte) []byte {
	codec := codecs.Get().(*column.Codec)
	defer codecs.Put(codec)
	start := len(buf)
	buf = binary.AppendUvarint(append(buf, version), uint64(len(e.Refs)))
	buf = binary.AppendUvarint(buf, e.Tally)
	buf = codec.AppendInts(buf, e.Refs, column.Quick)
	if e.Delete != nil {
		buf = binary.AppendVarint(append(buf, kindDelete), e.Delete.From)
		buf = binary.AppendVarint(buf, e.Delete.To)
	} else {
		buf = codec.AppendInts(append(buf, kindPoints), e.Times, column.Quick)
		buf = codec.AppendFloats(buf, e.Values, column.Quick)
	}
	return wire.Seal(buf, start)
}

// Decode replaces the entry with the one that data encodes, reusing its space.
func (e *Entry) Decode(data []byte) error {
	r, err := wire.Open(data, version)
	if err != nil {
		return err
	}
	codec := codecs.Get().(*column.Codec)
	defer codecs.Put(codec)
	e.Reset()
	n := r.Count(MaxLen)
	e.Tally = r.Uvarint()
	e.Refs = slices.Grow(e.Refs, n)[:n]
	codec.ReadInts(&r, e.Refs)
	switch r.Byte() {
	case kindDelete:
		e.Delete = &point.Span{From: r.Varint(), To: r.Varint()}
	case kindPoints:
		e.Times, e.Values = slices.Grow(e.Times, n)[:n], slices.Grow(e.Values, n)[:n]
		codec.ReadInts(&r, e.Times)
		codec.ReadFloats(&r, e.Values)
	default:
		r.Fail()
	}
	if n == 0 || slices.ContainsFunc(e.Refs, func(ref int64) bool { return uint64(ref) >= MaxRefs }) {
		r.Fail()
	}
	return r.Close()
}
