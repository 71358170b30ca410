package banpage

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// column is numbers of which any one can be read alone. Each is base + step × offset,
// and the offsets are packed at one width. Equal numbers take no bits at all.
type column struct {
	base, step uint64
	width      uint
	offsets    []byte
}

// reduce replaces some numbers with their offsets, and returns the largest of those.
func reduce(numbers []uint64) (c column, largest uint64) {
	if len(numbers) == 0 {
		return c, 0
	}
	c.base = slices.Min(numbers)
	for i := range numbers {
		numbers[i] -= c.base
		largest = max(largest, numbers[i])
		for rest := numbers[i]; rest != 0 && c.step != 1; {
			c.step, rest = rest, c.step%rest
		}
	}
	if c.step <= 1 {
		return c, largest
	}
	for i := range numbers {
		numbers[i] /= c.step
	}
	return c, largest / c.step
}

// appendColumn spoils the numbers.
func appendColumn(buf []byte, numbers []uint64) []byte {
	c, largest := reduce(numbers)
	c.width = uint(bits.Len64(largest))
	return c.append(buf, numbers)
}

// append writes the column with the low bits of each offset.
func (c column) append(buf []byte, offsets []uint64) []byte {
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, c.base), c.step)
	if c.step == 0 {
		return buf
	}
	buf = append(buf, byte(c.width))
	var word uint64
	var filled uint
	for _, offset := range offsets {
		offset &= 1<<c.width - 1
		word |= offset << filled
		filled += c.width
		if filled >= 64 {
			filled -= 64
			buf, word = binary.LittleEndian.AppendUint64(buf, word), offset>>(c.width-filled)
		}
	}
	return binary.LittleEndian.AppendUint64(buf, word)[:len(buf)+int(filled+7)/8]
}

func (r *reader) column(count int) (c column) {
	c.base, c.step = r.Uvarint(), r.Uvarint()
	if c.step != 0 {
		c.width = uint(r.Count(64))
		c.offsets = r.Take((count*int(c.width) + 7) / 8)
	}
	if r.Err() != nil {
		return column{}
	}
	return c
}

func (c *column) at(i int) uint64 { return c.base + c.step*c.offset(i) }

func (c *column) offset(i int) uint64 {
	if c.width == 0 {
		return 0
	}
	start := uint(i) * c.width
	rest, skipped := c.offsets[start/8:], start%8
	if len(rest) < 9 {
		var padded [9]byte
		copy(padded[:], rest)
		rest = padded[:]
	}
	return (binary.LittleEndian.Uint64(rest)>>skipped | uint64(rest[8])<<(64-skipped)) & (1<<c.width - 1)
}

// sortedColumn is rising numbers in Elias and Fano's code, which takes about two bits
// more for each than the gaps between them have. The low bits of the offsets are a
// column. The rest of offset i, plus i, is the position of the i-th bit set in high.
type sortedColumn struct {
	low  column
	high []byte
}

// appendSorted spoils the numbers, of which there is at least one.
func appendSorted(buf []byte, numbers []uint64) []byte {
	c, largest := reduce(numbers)
	c.width = uint(bits.Len64(largest / uint64(len(numbers)) / 2))
	size := (int(largest>>c.width) + len(numbers) + 7) / 8
	buf = binary.AppendUvarint(c.append(buf, numbers), uint64(size))
	buf = append(buf, make([]byte, size)...)
	high := buf[len(buf)-size:]
	for i, offset := range numbers {
		position := offset>>c.width + uint64(i)
		high[position/8] |= 1 << (position % 8)
	}
	return buf
}

func (r *reader) sortedColumn(count int) sortedColumn {
	s := sortedColumn{r.column(count), r.Bytes()}
	for _, b := range s.high {
		count -= bits.OnesCount8(b)
	}
	if count != 0 {
		r.Fail()
		return sortedColumn{}
	}
	return s
}

// each visits all the numbers, with their indexes.
func (s *sortedColumn) each(visit func(int, uint64)) { s.between(0, math.MaxUint64, visit) }

// between visits the numbers from least to most, and unpacks few others.
func (s *sortedColumn) between(least, most uint64, visit func(int, uint64)) {
	low := &s.low
	var leastHigh uint64
	if least > low.base && low.step != 0 {
		leastHigh = (least - low.base) / low.step >> low.width
	}
	i := 0
	for at, set := range s.high {
		// No number so far has a high part above the count of clear bits.
		if through := i + bits.OnesCount8(set); uint64(8*at+8-through) < leastHigh {
			i = through
			continue
		}
		for ; set != 0; set &= set - 1 {
			high := uint64(8*at + bits.TrailingZeros8(set) - i)
			n := low.base + low.step*(high<<low.width|low.offset(i))
			if n > most {
				return
			}
			if n >= least {
				visit(i, n)
			}
			i++
		}
	}
}

// textColumn is texts end to end, behind their lengths.
type textColumn struct {
	count   int
	lengths column
	joined  string
}

func appendTexts(buf []byte, texts []string) []byte {
	lengths, size := make([]uint64, len(texts)), 0
	for i, text := range texts {
		lengths[i], size = uint64(len(text)), size+len(text)
	}
	buf = binary.AppendUvarint(appendColumn(buf, lengths), uint64(size))
	for _, text := range texts {
		buf = append(buf, text...)
	}
	return buf
}

func (r *reader) textColumn(count int) textColumn {
	return textColumn{count, r.column(count), r.text()}
}

// each visits the first count texts, and reports whether they were all there.
func (t *textColumn) each(count int, visit func(int, string)) bool {
	rest := t.joined
	for i := range count {
		length := t.lengths.at(i)
		if length > uint64(len(rest)) {
			return false
		}
		visit(i, rest[:length])
		rest = rest[length:]
	}
	return true
}

// order returns the indexes of some numbers, by rising number and then by index. They
// are mostly spread evenly, so dealing them out leaves little to compare.
func order(numbers []uint64) []int32 {
	if len(numbers) == 0 {
		return nil
	}
	least := slices.Min(numbers)
	span := slices.Max(numbers) - least
	shift := max(bits.Len64(span)-bits.Len(uint(len(numbers))), 0)
	room := make([]int32, len(numbers)+int(span>>shift)+2)
	indexes, next := room[:len(numbers)], room[len(numbers):]
	for _, n := range numbers {
		next[(n-least)>>shift+1]++
	}
	var fullest int32
	for i := range next[1:] {
		fullest = max(fullest, next[i+1])
		next[i+1] += next[i]
	}
	for i, n := range numbers {
		pile := &next[(n-least)>>shift]
		indexes[*pile] = int32(i)
		*pile++
	}
	const mostToInsert = 32
	if fullest > mostToInsert {
		slices.SortFunc(indexes, func(i, j int32) int { return cmp.Or(cmp.Compare(numbers[i], numbers[j]), int(i-j)) })
		return indexes
	}
	for i := range indexes {
		for j := i; j > 0 && numbers[indexes[j-1]] > numbers[indexes[j]]; j-- {
			indexes[j-1], indexes[j] = indexes[j], indexes[j-1]
		}
	}
	return indexes
}
