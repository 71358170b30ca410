package column

import (
	"math"

	"github.com/redoubt/redoubt/internal/base/wire"
)

// A float column's first byte is a count of decimal places, optionally with
// flagCorrected, or one of the other two forms.
const (
	flagCorrected  = 1 << 5
	formBits       = 1 << 6
	formDictionary = formBits + 1
)

// AppendFloats appends the encoding of values, which must not be empty. Every
// bit pattern survives.
func (c *Codec) AppendFloats(buf []byte, values []float64, effort Effort) []byte {
	start := len(buf)
	buf = c.appendDirect(buf, values, effort)
	direct := len(buf) - start
	// A dictionary rarely wins against three bits a value.
	if effort == Quick || len(values) < minThoroughLen || direct*8 <= 3*len(values) {
		return buf
	}
	if both, ok := c.appendDictionary(buf, values); ok && len(both)-len(buf) < direct {
		return append(both[:start], both[len(buf):]...)
	}
	return buf
}

// ReadFloats fills values, whose length is the column's. Bad input fails r.
func (c *Codec) ReadFloats(r *wire.Reader, values []float64) {
	c.ReadSomeFloats(r, len(values), 0, values)
}

// ReadSomeFloats reads a column of n values, and fills values with those from an index on.
func (c *Codec) ReadSomeFloats(r *wire.Reader, n, from int, values []float64) {
	if form := r.Byte(); form == formDictionary {
		c.readDictionary(r, n, from, values)
	} else {
		c.readDirect(r, form, n, from, values)
	}
}

func (c *Codec) appendDirect(buf []byte, values []float64, effort Effort) []byte {
	if places, ok := choosePlaces(values); ok {
		return c.appendDecimals(buf, values, places, effort)
	}
	ints := c.borrow(len(values))
	defer c.release(ints)
	for i, v := range values {
		ints[i] = int64(math.Float64bits(v))
	}
	return c.AppendInts(append(buf, formBits), ints, effort)
}

func (c *Codec) readDirect(r *wire.Reader, form byte, n, from int, values []float64) {
	all := c.borrow(n)
	defer c.release(all)
	c.ReadInts(r, all)
	ints := all[from:][:len(values)]
	if form == formBits {
		for i, v := range ints {
			values[i] = math.Float64frombits(uint64(v))
		}
		return
	}
	switch places := int(form &^ flagCorrected); {
	case places > maxPlaces:
		r.Fail()
		return
	case places == 0:
		for i, mantissa := range ints {
			values[i] = float64(mantissa)
		}
	default:
		scale := math.Pow10(places)
		for i, mantissa := range ints {
			values[i] = float64(mantissa) / scale
		}
	}
	if form&flagCorrected != 0 {
		c.ReadInts(r, all)
		for i, correction := range ints {
			values[i] = math.Float64frombits(math.Float64bits(values[i]) + uint64(correction))
		}
	}
}

// appendDecimals stores each value as a scaled integer and a correction to its
// bits. The correction is 0 for a true decimal, small for one that arithmetic
// has nudged (45.163999999999994), and large only for exceptions such as NaN.
func (c *Codec) appendDecimals(buf []byte, values []float64, places int, effort Effort) []byte {
	both := c.borrow(2 * len(values))
	defer c.release(both)
	mantissas, corrections := both[:len(values)], both[len(values):]
	scale := math.Pow10(places)
	var mantissa, corrected int64
	for i, v := range values {
		// An exception repeats its neighbour's mantissa, which costs least.
		if scaled := math.RoundToEven(v * scale); math.Abs(scaled) < maxMantissa {
			mantissa = int64(scaled)
		}
		mantissas[i] = mantissa
		corrections[i] = distance(v, float64(mantissa)/scale)
		corrected |= corrections[i]
	}
	if corrected == 0 {
		return c.AppendInts(append(buf, byte(places)), mantissas, effort)
	}
	buf = c.AppendInts(append(buf, byte(places)|flagCorrected), mantissas, effort)
	return c.AppendInts(buf, corrections, effort)
}

// distance counts the floats from b to a.
func distance(a, b float64) int64 { return int64(math.Float64bits(a) - math.Float64bits(b)) }
