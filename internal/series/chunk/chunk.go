// Package chunk encodes runs of one series' points, in time order. Chunks
// delimit themselves, so a sequence of them needs no index.
package chunk

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

// MaxPoints is the most that a chunk holds.
const MaxPoints = 1024

// Chunk is an encoded chunk whose header has been read.
type Chunk struct {
	Span  point.Span
	Count int
	// Bytes is the whole encoding, header included.
	Bytes   []byte
	columns []byte
}

type scratch struct {
	codec   column.Codec
	times   [MaxPoints]int64
	values  [MaxPoints]float64
	columns []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Encode returns the chunk of 1 to MaxPoints points.
func Encode(points []point.Point) Chunk {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	span, n := point.SpanOf(points), len(points)
	// A short chunk is nearly always a tail, which will be encoded again as it grows.
	effort := column.Thorough
	if n < MaxPoints/8 {
		effort = column.Quick
	}
	for i, p := range points {
		s.times[i], s.values[i] = p.Time-span.From, p.Value
	}
	s.columns = s.codec.AppendInts(s.columns[:0], s.times[:n], effort)
	s.columns = s.codec.AppendFloats(s.columns, s.values[:n], effort)

	buf := make([]byte, 0, len(s.columns)+3*binary.MaxVarintLen64)
	buf = binary.AppendUvarint(buf, uint64(n))
	buf = binary.AppendVarint(buf, span.From)
	buf = binary.AppendUvarint(buf, uint64(span.To-span.From))
	buf = wire.AppendBytes(buf, s.columns)
	return Chunk{Span: span, Count: n, Bytes: buf, columns: buf[len(buf)-len(s.columns):]}
}

// EncodeAll appends to dst full chunks of points, then one with what is left.
func EncodeAll(dst []Chunk, points []point.Point) []Chunk {
	for run := range slices.Chunk(points, MaxPoints) {
		dst = append(dst, Encode(run))
	}
	return dst
}

// Split appends to dst the chunks that data is a sequence of. They share data.
func Split(dst []Chunk, data []byte) ([]Chunk, error) {
	r := wire.NewReader(data)
	for len(r.Rest()) > 0 {
		start := r.Rest()
		c := Chunk{Count: r.Count(MaxPoints)}
		c.Span.From = r.Varint()
		c.Span.To = c.Span.From + int64(r.Uvarint())
		c.columns = r.Bytes()
		c.Bytes = start[:len(start)-len(r.Rest())]
		if c.Count == 0 || c.Span.Empty() {
			r.Fail()
		}
		dst = append(dst, c)
	}
	return dst, r.Err()
}

// Join appends the encodings of chunks to buf.
func Join(buf []byte, chunks []Chunk) []byte {
	for _, c := range chunks {
		buf = append(buf, c.Bytes...)
	}
	return buf
}

// Decode appends to dst the points of those chunks that overlap span. The first
// and last of them may bring points outside it.
func Decode(dst []point.Point, chunks []Chunk, span point.Span) ([]point.Point, error) {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	for _, c := range chunks {
		if !c.Span.Overlaps(span) {
			continue
		}
		times, values := s.times[:c.Count], s.values[:c.Count]
		r := wire.NewReader(c.columns)
		s.codec.ReadInts(&r, times)
		s.codec.ReadFloats(&r, values)
		if times[0] != 0 || times[c.Count-1] != c.Span.To-c.Span.From {
			r.Fail()
		}
		if err := r.Close(); err != nil {
			return dst, err
		}
		start := len(dst)
		dst = slices.Grow(dst, c.Count)[:start+c.Count]
		points := dst[start:][:len(times)]
		for i, t := range times {
			points[i] = point.Point{Time: c.Span.From + t, Value: values[i]}
		}
	}
	return dst, nil
}
