package column

import (
	"encoding/binary"
	"math/bits"

	"github.com/redoubt/redoubt/internal/base/wire"
)

// An integer column is its first value and, for the others, what is left after
// removing that value, a common divisor and a prediction. All arithmetic wraps,
// so any 64-bit values survive.
//
// The header byte:
const (
	orderMask   = 0b11 // how many times the values were differenced
	codingShift = 2    // two bits: how the residuals are stored
	flagZigzag  = 1 << 4
	flagDivisor = 1 << 5
	flagUniform = 1 << 6 // every value equals the first; nothing else follows
)

type coding byte

const (
	codingZero coding = iota
	codingPacked
	codingHuffman
	codingSparse
)

// AppendInts appends the encoding of values, which must not be empty.
func (c *Codec) AppendInts(buf []byte, values []int64, effort Effort) []byte {
	first := values[0]
	divisor := commonDivisor(values)
	if divisor == 0 {
		return binary.AppendVarint(append(buf, flagUniform), first)
	}
	residuals := c.borrow(len(values) - 1)
	defer c.release(residuals)
	divide(residuals, values[1:], first, divisor)

	if len(values) < minThoroughLen {
		effort = Quick
	}
	p := choosePredictor(residuals, effort)
	p.subtract(residuals)

	header := len(buf)
	buf = binary.AppendVarint(append(buf, p.order), first)
	if p.zigzag {
		buf[header] |= flagZigzag
	}
	if divisor != 1 {
		buf[header] |= flagDivisor
		buf = binary.AppendVarint(buf, divisor)
	}
	buf, coding := c.appendResiduals(binary.AppendVarint(buf, p.base), residuals, effort)
	buf[header] |= byte(coding) << codingShift
	return buf
}

// ReadInts fills values, whose length is the column's. Bad input fails r.
func (c *Codec) ReadInts(r *wire.Reader, values []int64) {
	header, first := r.Byte(), r.Varint()
	if header == flagUniform {
		for i := range values {
			values[i] = first
		}
		return
	}
	divisor := int64(1)
	if header&flagDivisor != 0 {
		divisor = r.Varint()
	}
	p := predictor{order: header & orderMask, zigzag: header&flagZigzag != 0, base: r.Varint()}
	if header >= flagUniform || p.order > maxOrder || len(values) < 2 {
		r.Fail()
		return
	}
	values[0] = first
	residuals := values[1:]
	switch coding(header >> codingShift & 0b11) {
	case codingZero:
		if p.order == 1 { // A steady clock, as nearly every chunk has.
			for i, step := 0, p.base*divisor; i < len(residuals); i++ {
				first += step
				residuals[i] = first
			}
			return
		}
		clear(residuals)
	case codingPacked:
		readPacked(r, residuals)
	case codingHuffman:
		c.readHuffman(r, residuals)
	case codingSparse:
		c.readSparse(r, residuals)
	}
	p.restore(residuals, first, divisor)
}

// SkipInts passes over a column of n values. Bad input may fail r.
func SkipInts(r *wire.Reader, n int) {
	header := r.Byte()
	r.Varint()
	if header == flagUniform {
		return
	}
	if header&flagDivisor != 0 {
		r.Varint()
	}
	r.Varint()
	switch coding(header >> codingShift & 0b11) {
	case codingPacked:
		r.Take((max(n-1, 0)*r.Count(64) + 7) / 8)
	case codingHuffman:
		r.Bytes()
		r.Bytes()
	case codingSparse:
		nonzero := r.Count(n / sparseRatio)
		if nonzero == 0 {
			r.Fail()
			return
		}
		SkipInts(r, nonzero)
		SkipInts(r, nonzero)
	}
}

// commonDivisor returns the greatest divisor of all distances from the first
// value, or 0 if there are none.
func commonDivisor(values []int64) int64 {
	var divisor uint64
	for _, v := range values[1:] {
		distance := v - values[0]
		b := uint64(max(distance, -distance))
		if divisor != 0 && b%divisor == 0 {
			continue
		}
		for b != 0 {
			divisor, b = b, divisor%b
		}
		if divisor == 1 {
			break
		}
	}
	return int64(divisor)
}

func divide(dst, values []int64, first, divisor int64) {
	if divisor == 1 {
		for i, v := range values {
			dst[i] = v - first
		}
		return
	}
	for i, v := range values {
		dst[i] = (v - first) / divisor
	}
}

// appendResiduals treats residuals as unsigned.
func (c *Codec) appendResiduals(buf []byte, residuals []int64, effort Effort) ([]byte, coding) {
	var union uint64
	nonzero := 0
	for _, u := range residuals {
		union |= uint64(u)
		if u != 0 {
			nonzero++
		}
	}
	width := uint(bits.Len64(union))
	switch {
	case nonzero == 0:
		return buf, codingZero
	case effort == Quick:
	case nonzero <= len(residuals)/sparseRatio:
		// A Huffman code cannot go below one bit a value.
		return c.appendSparse(buf, residuals, nonzero), codingSparse
	default:
		coded, ok := c.appendHuffman(buf, residuals)
		if ok && len(coded)-len(buf) <= len(residuals)*int(width)/8 {
			return coded, codingHuffman
		}
	}
	w := bitWriter{buf: append(buf, byte(width))}
	for _, u := range residuals {
		w.write(uint64(u), width)
	}
	return w.finish(), codingPacked
}

func readPacked(r *wire.Reader, residuals []int64) {
	width := uint(r.Count(64))
	data := r.Take((len(residuals)*int(width) + 7) / 8)
	i, offset := 0, uint(0)
	if width <= 14 { // Then four fit in one load, at any offset.
		mask := uint64(1)<<width - 1
		for ; i+4 <= len(residuals) && offset/8+8 <= uint(len(data)); i, offset = i+4, offset+4*width {
			word, four := binary.LittleEndian.Uint64(data[offset/8:])>>(offset%8), residuals[i:i+4:i+4]
			four[0], four[1] = int64(word&mask), int64(word>>(width&63)&mask)
			four[2], four[3] = int64(word>>(2*width&63)&mask), int64(word>>(3*width&63)&mask)
		}
	}
	for ; i < len(residuals); i, offset = i+1, offset+width {
		residuals[i] = int64(bitsAt(data, offset, width))
	}
}

// Sparse coding applies when at most one residual in this many is not zero.
// It also bounds how deep columns can nest.
const sparseRatio = 4

func (c *Codec) appendSparse(buf []byte, residuals []int64, nonzero int) []byte {
	both := c.borrow(2 * nonzero)
	defer c.release(both)
	gaps, kept := both[:0], both[nonzero:nonzero]
	next := 0
	for i, u := range residuals {
		if u != 0 {
			gaps, kept, next = append(gaps, int64(i-next)), append(kept, u), i+1
		}
	}
	buf = binary.AppendUvarint(buf, uint64(nonzero))
	return c.AppendInts(c.AppendInts(buf, gaps, Thorough), kept, Thorough)
}

func (c *Codec) readSparse(r *wire.Reader, residuals []int64) {
	nonzero := r.Count(len(residuals) / sparseRatio)
	both := c.borrow(2 * nonzero)
	defer c.release(both)
	gaps, kept := both[:nonzero], both[nonzero:]
	c.ReadInts(r, gaps)
	c.ReadInts(r, kept)
	clear(residuals)
	for i, gap := range gaps {
		if uint64(gap) >= uint64(len(residuals)) {
			r.Fail()
			return
		}
		residuals[gap] = kept[i]
		residuals = residuals[gap+1:]
	}
}
