package bucket

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A block is a run of one rollup tier's summaries, stored by column. Each column
// has its length in front, so that a query decodes only those it needs.

// MaxBlockLen is the most summaries in a block.
const MaxBlockLen = 512

// blockColumn has ints or floats: where in a summary its values are.
type blockColumn struct {
	neededFor needs
	ints      func(*Summary) *int64
	floats    func(*Summary) *float64
}

var blockColumns = []blockColumn{
	{ints: func(s *Summary) *int64 { return &s.Start }},
	{ints: func(s *Summary) *int64 { return &s.Count }},
	{floats: func(s *Summary) *float64 { return &s.sum.high }},
	{floats: func(s *Summary) *float64 { return &s.sum.low }},
	{floats: func(s *Summary) *float64 { return &s.mean }},
	{neededFor: needExtremes, floats: func(s *Summary) *float64 { return &s.min }},
	{neededFor: needExtremes, floats: func(s *Summary) *float64 { return &s.max }},
	{neededFor: needEnds, ints: func(s *Summary) *int64 { return &s.first.Time }},
	{neededFor: needEnds, floats: func(s *Summary) *float64 { return &s.first.Value }},
	{neededFor: needEnds, ints: func(s *Summary) *int64 { return &s.last.Time }},
	{neededFor: needEnds, floats: func(s *Summary) *float64 { return &s.last.Value }},
	{neededFor: needSpread, floats: func(s *Summary) *float64 { return &s.spread }},
}

type blockScratch struct {
	codec  column.Codec
	ints   [MaxBlockLen]int64
	floats [MaxBlockLen]float64
	column []byte
}

var blockScratches = sync.Pool{New: func() any { return new(blockScratch) }}

// EncodeBlock returns the block of 1 to MaxBlockLen summaries, which it changes.
func EncodeBlock(summaries []Summary) []byte {
	b := blockScratches.Get().(*blockScratch)
	defer blockScratches.Put(b)
	for i := range summaries {
		s := &summaries[i]
		// A rounded sum is often a short decimal, and gives the mean unless it overflowed.
		if total := (sum{}).plus(s.sum.high).plus(s.sum.low); finite(total.high) && finite(total.low) {
			s.sum, s.mean = total, 0
		} else {
			s.sum = sum{high: s.sum.value()}
		}
		s.first.Time, s.last.Time = s.first.Time-s.Start, s.last.Time-s.Start
	}
	n := len(summaries)
	buf := binary.AppendUvarint(nil, uint64(n))
	for _, c := range blockColumns {
		for i := range summaries {
			if c.ints != nil {
				b.ints[i] = *c.ints(&summaries[i])
			} else {
				b.floats[i] = *c.floats(&summaries[i])
			}
		}
		if c.ints != nil {
			b.column = b.codec.AppendInts(b.column[:0], b.ints[:n], column.Thorough)
		} else {
			b.column = b.codec.AppendFloats(b.column[:0], b.floats[:n], column.Thorough)
		}
		buf = wire.AppendBytes(buf, b.column)
	}
	return buf
}

// DecodeBlock appends a block's summaries to dst, with as much as funcs need.
func DecodeBlock(dst []Summary, data []byte, funcs Funcs) ([]Summary, error) {
	b := blockScratches.Get().(*blockScratch)
	defer blockScratches.Put(b)
	r, needs := wire.NewReader(data), funcs.needs()
	n := r.Count(MaxBlockLen)
	dst = slices.Grow(dst, n)[:len(dst)+n]
	summaries := dst[len(dst)-n:]
	clear(summaries)
	for _, c := range blockColumns {
		values := wire.NewReader(r.Bytes())
		if c.neededFor&^needs != 0 {
			continue
		}
		if c.ints != nil {
			b.codec.ReadInts(&values, b.ints[:n])
			for i := range summaries {
				*c.ints(&summaries[i]) = b.ints[i]
			}
		} else {
			b.codec.ReadFloats(&values, b.floats[:n])
			for i := range summaries {
				*c.floats(&summaries[i]) = b.floats[i]
			}
		}
		if values.Close() != nil {
			r.Fail()
		}
	}
	for i := range summaries {
		s := &summaries[i]
		s.mean = average(s)
		s.first.Time, s.last.Time = s.first.Time+s.Start, s.last.Time+s.Start
	}
	return dst, r.Close()
}

// Within removes the ordered summaries that do not start in span, in place.
func Within(summaries []Summary, span point.Span) []Summary {
	summaries = summaries[:sort.Search(len(summaries), func(i int) bool { return summaries[i].Start > span.To })]
	return slices.Delete(summaries, 0, sort.Search(len(summaries), func(i int) bool { return summaries[i].Start >= span.From }))
}

// Totals returns the summary of points that were added up elsewhere, for
// functions that need only totals. Their sum is high plus low.
func Totals(start, count int64, high, low, least, greatest float64) Summary {
	s := Summary{Start: start, Count: count, sum: sum{high, low}, min: least, max: greatest}
	s.mean = s.sum.value() / float64(count)
	return s
}
