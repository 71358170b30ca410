package column

import (
	"math/bits"

	"github.com/klauspost/compress/huff0"

	"github.com/redoubt/redoubt/internal/base/wire"
)

// A residual becomes a Huffman-coded symbol and some raw bits. Small residuals
// are their own symbol; larger ones share four symbols for each power of two.
const (
	literalSymbols = 16
	symbolCount    = 256
)

func symbolOf(u uint64) (symbol byte, extraBits uint) {
	if u < literalSymbols {
		return byte(u), 0
	}
	extraBits = uint(bits.Len64(u)) - 3
	return byte(4*extraBits + 4 + uint(u>>(extraBits&63))), extraBits
}

// appendHuffman reports false for residuals that entropy coding cannot shrink.
func (c *Codec) appendHuffman(buf []byte, residuals []int64) ([]byte, bool) {
	c.symbols = resize(c.symbols, len(residuals))
	extra := bitWriter{buf: c.extraBits[:0]}
	for i, u := range residuals {
		symbol, width := symbolOf(uint64(u))
		c.symbols[i] = symbol
		if width > 0 {
			extra.write(uint64(u)&(1<<(width&63)-1), width)
		}
	}
	c.extraBits = extra.finish()
	c.compressor.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress1X(c.symbols, &c.compressor)
	if err != nil {
		return nil, false
	}
	return wire.AppendBytes(wire.AppendBytes(buf, coded), c.extraBits), true
}

func (c *Codec) readHuffman(r *wire.Reader, residuals []int64) {
	coded, extra := r.Bytes(), r.Bytes()
	table, stream, err := huff0.ReadTable(coded, &c.decompressor)
	if err != nil {
		r.Fail()
		return
	}
	n := len(residuals)
	c.symbols = resize(c.symbols, n)
	symbols, err := table.Decoder().Decompress1X(c.symbols[:0:n], stream)
	if err != nil || len(symbols) != n {
		r.Fail()
		return
	}
	if len(extra) == 0 { // Then every residual is its own symbol, as for most gauges.
		var all byte
		for i, symbol := range symbols[:len(residuals)] {
			residuals[i] = int64(symbol)
			all |= symbol
		}
		if all >= literalSymbols {
			r.Fail()
		}
		return
	}
	var offset uint
	for i, symbol := range symbols {
		u := uint64(symbol)
		if symbol >= literalSymbols {
			width := uint(symbol)/4 - 2
			u = (4|u&3)<<(width&63) | bitsAt(extra, offset, width)
			offset += width
		}
		residuals[i] = int64(u)
	}
	if (offset+7)/8 != uint(len(extra)) {
		r.Fail()
	}
}
