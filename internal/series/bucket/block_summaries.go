package bucket

import (
	"encoding/binary"
	"math"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/column"
	"github.com/redoubt/redoubt/internal/series/point"
)

// row is a summary as integers, most of which are small or zero. A value is a decimal
// mantissa, less what the columns before it predict, and a correction to its bits.
type row [columnCount]int64

// The columns, in their stored order.
const (
	colStart = iota
	colCount
	colFirstTime
	colLastTime
	colSecondTime

	colFirst
	colLast
	colSum
	colSpread
	colSecond
	colMin
	colMax
	colResets
	colLost
	colSumLow
	colSumFix
	colGrowthFix
	colSpreadFix
	colFirstFix
	colLastFix
	colSecondFix
	colMinFix
	colMaxFix
	colMean
	colGuessed
	columnCount
)

// neededFor has the columns that only some functions need.
var neededFor = [columnCount]needs{
	colFirstTime: needEnds, colLastTime: needEnds, colSecondTime: needEnds, colSecond: needEnds,
	colFirstFix: needEnds, colLastFix: needEnds, colSecondFix: needEnds,
	colMin: needExtremes, colMax: needExtremes, colMinFix: needExtremes, colMaxFix: needExtremes,
	colSpread: needSpread, colSpreadFix: needSpread,
	colResets: needResets, colLost: needResets, colGrowthFix: needResets, colGuessed: needResets,
}

const (
	maxPlaces = 15
	// A spread is stored without this many of its last bits, which leaves it ten digits.
	spreadBitsDropped = 18
	// A sum is stored to this many bits, as a float and what rounding left out of that.
	sumBits = 106
	// PromQL counts in milliseconds, so a point this near to a bucket's start is on its edge.
	edgeWidth = 1000
)

// rowCoder turns consecutive summaries into rows, or back. Its predictions never multiply
// and add floats in one expression, which some processors would round differently.
type rowCoder struct {
	start, step int64
	scale       float64
	// previous is the mantissa of the last value of the row before.
	previous int64
}

func rounded(v float64, otherwise int64) int64 {
	if !(math.Abs(v) < 1<<62) {
		return otherwise
	}
	return int64(math.RoundToEven(v))
}

func bitsOf(v float64) int64      { return int64(math.Float64bits(v)) }
func fromBits(bits int64) float64 { return math.Float64frombits(uint64(bits)) }

func (c *rowCoder) decimal(mantissa int64) float64 { return float64(mantissa) / c.scale }

// predictGrowth goes by the ends, and the mantissa of what was lost in resets.
func (c *rowCoder) predictGrowth(s *Summary, lost int64) float64 {
	if growth := (s.last.Value - s.first.Value) + c.decimal(lost); finite(growth) {
		return growth
	}
	return 0
}

// spreadFraction is how far the spread of count whole numbers is below a whole number.
func spreadFraction(total, count int64) float64 {
	return float64(total%count*(total%count)%count) / float64(count)
}

func (c *rowCoder) predictSpread(whole int64, fraction float64) float64 {
	return max(float64(whole)-fraction, 0) / c.scale / c.scale
}

func shortSpread(v float64) int64 { return (bitsOf(v) + 1<<(spreadBitsDropped-1)) >> spreadBitsDropped }

func (c *rowCoder) encode(s *Summary) (r row) {
	put := func(col, fix int, v float64, predicted int64) (mantissa int64) {
		mantissa = rounded(v*c.scale, predicted)
		r[col], r[fix] = mantissa-predicted, bitsOf(v)-bitsOf(c.decimal(mantissa))
		return mantissa
	}
	r[colStart], r[colCount] = (s.Start-c.start)/c.step, s.Count
	r[colFirstTime], r[colLastTime] = s.first.Time-s.Start, s.last.Time-s.Start
	first := put(colFirst, colFirstFix, s.first.Value, c.previous)
	last := put(colLast, colLastFix, s.last.Value, first)
	c.previous = last
	if second, known := s.Second(); known && r[colFirstTime] < edgeWidth {
		r[colSecondTime] = second.Time - s.first.Time
		put(colSecond, colSecondFix, second.Value, first)
	}
	put(colMin, colMinFix, s.min, min(first, last))
	put(colMax, colMaxFix, s.max, max(first, last))

	whole := sum{}.plus(s.sum.high).plus(s.sum.low)
	if finite(whole.high) && finite(whole.low) {
		_, exponent := math.Frexp(whole.high)
		r[colSumLow] = rounded(math.Ldexp(whole.low, sumBits-exponent), 0)
	} else {
		whole.high, r[colMean] = s.sum.value(), bitsOf(s.mean)
	}
	total := put(colSum, colSumFix, whole.high, (first+last)*s.Count/2)

	fraction := spreadFraction(total, s.Count)
	r[colSpread] = rounded(s.spread*c.scale*c.scale+fraction, 0)
	r[colSpreadFix] = shortSpread(s.spread) - shortSpread(c.predictSpread(r[colSpread], fraction))

	if s.resets > 0 {
		predicted := s.resets * (total / s.Count)
		lost := rounded(s.lost.value()*c.scale, predicted)
		r[colResets], r[colLost] = s.resets, lost-predicted
		r[colGrowthFix] = bitsOf(s.growth().value()) - bitsOf(c.predictGrowth(s, lost))
	}
	if s.guessed {
		r[colGuessed] = 1
	}
	return r
}

func (c *rowCoder) decode(r *row, s *Summary) {
	get := func(col, fix int, v *float64, predicted int64) (mantissa int64) {
		mantissa = predicted + r[col]
		*v = fromBits(bitsOf(c.decimal(mantissa)) + r[fix])
		return mantissa
	}
	s.Start, s.Count = c.start+r[colStart]*c.step, r[colCount]
	s.first.Time, s.last.Time = s.Start+r[colFirstTime], s.Start+r[colLastTime]
	first := get(colFirst, colFirstFix, &s.first.Value, c.previous)
	last := get(colLast, colLastFix, &s.last.Value, first)
	c.previous, s.second = last, s.first
	if r[colSecondTime] != 0 {
		s.second.Time += r[colSecondTime]
		get(colSecond, colSecondFix, &s.second.Value, first)
	}
	get(colMin, colMinFix, &s.min, min(first, last))
	get(colMax, colMaxFix, &s.max, max(first, last))

	total := get(colSum, colSumFix, &s.sum.high, (first+last)*s.Count/2)
	if r[colSumLow] != 0 {
		_, exponent := math.Frexp(s.sum.high)
		s.sum.low = math.Ldexp(float64(r[colSumLow]), exponent-sumBits)
	}
	s.mean = fromBits(r[colMean])
	s.mean = average(s)

	s.spread = c.predictSpread(r[colSpread], spreadFraction(total, s.Count))
	if r[colSpreadFix] != 0 {
		s.spread = fromBits((shortSpread(s.spread) + r[colSpreadFix]) << spreadBitsDropped)
	}

	s.resets, s.guessed = r[colResets], r[colGuessed] != 0
	if s.resets > 0 {
		growth := fromBits(bitsOf(c.predictGrowth(s, s.resets*(total/s.Count)+r[colLost])) + r[colGrowthFix])
		s.lost = sum{high: growth}
		if finite(growth) {
			s.lost = s.lost.plus(s.first.Value).plus(-s.last.Value)
		}
	}
}

// choosePlaces returns the fewest decimal places that give as many of a sample of the
// values as any do, or 0 if that is under half.
func choosePlaces(summaries []Summary) (best int) {
	// With a longer mantissa than this, any float is some decimal by chance.
	const sampleLen, maxMantissa = 16, 1 << 46
	var sample []float64
	for i := 0; i < len(summaries); i += 1 + len(summaries)/sampleLen {
		s := &summaries[i]
		sample = append(sample, s.first.Value, s.last.Value, s.min, s.max)
	}
	most := len(sample)/2 - 1
	for places := 0; places <= maxPlaces && most < len(sample); places++ {
		scale, exact := math.Pow10(places), 0
		for _, v := range sample {
			if mantissa := math.RoundToEven(v * scale); math.Abs(mantissa) < maxMantissa && mantissa/scale == v {
				exact++
			}
		}
		if exact > most {
			best, most = places, exact
		}
	}
	return best
}

// summaryBlock returns the block of 1 to maxSummaries summaries.
func summaryBlock(step int64, summaries []Summary) Block {
	x := scratches.Get().(*scratch)
	defer scratches.Put(x)
	span := point.Span{From: summaries[0].Start, To: summaries[len(summaries)-1].Start + step - 1}
	places, rows := choosePlaces(summaries), x.rows[:len(summaries)]
	coder := rowCoder{start: span.From, step: step, scale: math.Pow10(places)}
	for i := range summaries {
		rows[i] = coder.encode(&summaries[i])
	}
	times, values := x.appendColumns(nil, rows, 0, colFirst), x.appendColumns([]byte{byte(places)}, rows, colFirst, columnCount)
	return Block{Step: step, Span: span, Data: encodeBlock(formSummaries, len(rows), times, values)}
}

// appendColumns leaves out the columns that are all zero. A mask says which are there.
func (x *scratch) appendColumns(buf []byte, rows []row, from, end int) []byte {
	var mask uint64
	x.column = x.column[:0]
	for col := from; col < end; col++ {
		var union int64
		for i := range rows {
			x.ints[i] = rows[i][col]
			union |= rows[i][col]
		}
		if union != 0 {
			mask |= 1 << (col - from)
			x.column = x.codec.AppendInts(x.column, x.ints[:len(rows)], column.Thorough)
		}
	}
	return append(binary.AppendUvarint(buf, mask), x.column...)
}

func (x *scratch) readColumns(r *wire.Reader, rows []row, from, end int, needs needs) {
	mask := r.Count(1<<(end-from) - 1)
	for col := from; col < end; col++ {
		switch {
		case mask>>(col-from)&1 == 0:
		case neededFor[col]&^needs != 0:
			column.SkipInts(r, len(rows))
		default:
			x.codec.ReadInts(r, x.ints[:len(rows)])
			for i := range rows {
				rows[i][col] = x.ints[i]
			}
		}
	}
}

func (x *scratch) readSummaries(r *wire.Reader, summaries []Summary, b Block, needs needs) {
	rows, times := x.rows[:len(summaries)], wire.NewReader(r.Bytes())
	clear(rows)
	x.readColumns(&times, rows, 0, colFirst, needs)
	closeInto(r, &times)
	coder := rowCoder{start: b.Span.From, step: b.Step, scale: math.Pow10(r.Count(maxPlaces))}
	x.readColumns(r, rows, colFirst, columnCount, needs)
	for i := range rows {
		if rows[i][colCount] <= 0 {
			r.Fail()
			return
		}
		coder.decode(&rows[i], &summaries[i])
	}
}
