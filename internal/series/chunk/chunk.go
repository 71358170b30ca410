// Package chunk encodes runs of one series' points, in time order. Chunks
// delimit themselves, so a sequence of them needs no index.
package chunk

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

// MaxPoints is the most that a chunk holds.
const MaxPoints = 1024

// Chunk is some points as two encoded columns, which never change.
type Chunk struct {
	Span  point.Span
	Count int
	// Times counts from Span.From. Chunks of series that were scraped together may share it.
	Times, Values []byte
}

type scratch struct {
	codec  column.Codec
	times  [MaxPoints]int64
	values [MaxPoints]float64
	column []byte
	points []point.Point

	// lastTimes is what lastColumn encodes. Neighbouring series mostly have the same times.
	lastTimes  []int64
	lastColumn []byte
	// These are the same for decoding.
	readTimes  []int64
	readColumn []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Encode returns the chunk of 1 to MaxPoints points.
func Encode(points []point.Point) Chunk {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	return s.encode(points)
}

func (s *scratch) encode(points []point.Point) Chunk {
	span, n := point.SpanOf(points), len(points)
	// A short chunk is nearly always a tail, which will be encoded again as it grows.
	effort := column.Thorough
	if n < MaxPoints/8 {
		effort = column.Quick
	}
	times, values := s.times[:n], s.values[:n]
	for i, p := range points {
		times[i], values[i] = p.Time-span.From, p.Value
	}
	if !slices.Equal(times, s.lastTimes) {
		s.column = s.codec.AppendInts(s.column[:0], times, effort)
		s.lastTimes, s.lastColumn = append(s.lastTimes[:0], times...), slices.Clone(s.column)
	}
	s.column = s.codec.AppendFloats(s.column[:0], values, effort)
	return Chunk{Span: span, Count: n, Times: s.lastColumn, Values: slices.Clone(s.column)}
}

// EncodeAll appends to dst full chunks of points, then one with what is left.
func EncodeAll(dst []Chunk, points []point.Point) []Chunk {
	for run := range slices.Chunk(points, MaxPoints) {
		dst = append(dst, Encode(run))
	}
	return dst
}

// Coalesce returns the chunks with each run of neighbours that fits in one made into one.
// It goes by their counts alone, so series that share their times still do afterwards.
func Coalesce(chunks []Chunk) (coalesced []Chunk, err error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	for len(chunks) > 0 {
		n, count := 1, chunks[0].Count
		for ; n < len(chunks) && count+chunks[n].Count <= MaxPoints; n++ {
			count += chunks[n].Count
		}
		c := chunks[0]
		if n > 1 {
			if s.points, err = s.decode(s.points[:0], chunks[:n], point.Always); err != nil {
				return nil, err
			}
			c = s.encode(s.points)
		}
		coalesced, chunks = append(coalesced, c), chunks[n:]
	}
	return coalesced, nil
}

// Size returns the bytes that Join takes for the chunk.
func (c Chunk) Size() int {
	size := len(c.Times) + len(c.Values)
	for _, field := range [...]uint64{uint64(c.Count), wire.Zigzag(c.Span.From), uint64(c.Span.To - c.Span.From), uint64(size)} {
		size += (bits.Len64(field|1) + 6) / 7
	}
	return size
}

// Join appends the encodings of chunks to buf.
func Join(buf []byte, chunks []Chunk) []byte {
	for _, c := range chunks {
		buf = binary.AppendUvarint(buf, uint64(c.Count))
		buf = binary.AppendVarint(buf, c.Span.From)
		buf = binary.AppendUvarint(buf, uint64(c.Span.To-c.Span.From))
		buf = binary.AppendUvarint(buf, uint64(len(c.Times)+len(c.Values)))
		buf = append(append(buf, c.Times...), c.Values...)
	}
	return buf
}

// Split appends to dst the chunks that Join made data of. They share data.
func Split(dst []Chunk, data []byte) ([]Chunk, error) {
	r := wire.NewReader(data)
	for len(r.Rest()) > 0 {
		c := Chunk{Count: r.Count(MaxPoints)}
		c.Span.From = r.Varint()
		c.Span.To = c.Span.From + int64(r.Uvarint())
		both := r.Bytes()
		columns := wire.NewReader(both)
		column.SkipInts(&columns, c.Count)
		c.Values = columns.Rest()
		c.Times = both[:len(both)-len(c.Values)]
		if c.Count == 0 || c.Span.Empty() || columns.Err() != nil {
			r.Fail()
		}
		dst = append(dst, c)
	}
	return dst, r.Err()
}

// Decode appends to dst the chunks' points that lie in span.
func Decode(dst []point.Point, chunks []Chunk, span point.Span) ([]point.Point, error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	return s.decode(dst, chunks, span)
}

func (s *scratch) decode(dst []point.Point, chunks []Chunk, span point.Span) ([]point.Point, error) {
	for i := range chunks {
		c := &chunks[i]
		if !c.Span.Overlaps(span) {
			continue
		}
		times := s.timesOf(c)
		if times == nil || times[0] != 0 || times[c.Count-1] != c.Span.To-c.Span.From {
			return dst, wire.ErrMalformed
		}
		from, first := c.Span.From, 0
		if span.To < c.Span.To {
			end, _ := slices.BinarySearch(times, span.To+1-from)
			times = times[:end]
		}
		if span.From > from {
			first, _ = slices.BinarySearch(times, span.From-from)
			times = times[first:]
		}
		values, valueColumn := s.values[:len(times)], wire.NewReader(c.Values)
		s.codec.ReadSomeFloats(&valueColumn, c.Count, first, values)
		if valueColumn.Close() != nil {
			return dst, wire.ErrMalformed
		}
		start := len(dst)
		dst = slices.Grow(dst, len(times))[:start+len(times)]
		points := dst[start:][:len(times)]
		for i, t := range times {
			points[i] = point.Point{Time: from + t, Value: values[i]}
		}
	}
	return dst, nil
}

// timesOf decodes a chunk's times, unless they are the last that it did. It returns nil for bad ones.
func (s *scratch) timesOf(c *Chunk) []int64 {
	if len(s.readTimes) == c.Count && bytes.Equal(s.readColumn, c.Times) {
		return s.readTimes
	}
	r := wire.NewReader(c.Times)
	s.readTimes, s.readColumn = slices.Grow(s.readTimes[:0], c.Count)[:c.Count], append(s.readColumn[:0], c.Times...)
	s.codec.ReadInts(&r, s.readTimes)
	if r.Close() != nil {
		s.readTimes = nil
	}
	return s.readTimes
}
