package column

import "encoding/binary"

// bitWriter packs fields least significant bit first.
type bitWriter struct {
	buf     []byte
	pending uint64
	used    uint
}

// write appends v, which must fit in width bits.
func (w *bitWriter) write(v uint64, width uint) {
	w.pending |= v << (w.used & 63)
	w.used += width
	if w.used >= 64 {
		w.buf = binary.LittleEndian.AppendUint64(w.buf, w.pending)
		w.used -= 64
		w.pending = v >> (width - w.used)
	}
}

// finish pads the last byte with zeros.
func (w *bitWriter) finish() []byte {
	length := len(w.buf) + int(w.used+7)/8
	return binary.LittleEndian.AppendUint64(w.buf, w.pending)[:length]
}

// bitsAt returns the field of width bits at a bit offset. Bits past the end of
// data read as zeros.
func bitsAt(data []byte, offset, width uint) uint64 {
	start, shift := offset/8, offset%8
	if start+8 <= uint(len(data)) && width <= 56 {
		return binary.LittleEndian.Uint64(data[start:]) >> shift & (1<<(width&63) - 1)
	}
	var window [9]byte
	copy(window[:], data[min(start, uint(len(data))):])
	v := binary.LittleEndian.Uint64(window[:])>>shift | uint64(window[8])<<(64-shift)
	return v & (1<<width - 1)
}
