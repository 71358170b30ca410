package column

import (
	"math"
	"math/bits"
)

const (
	// Powers of ten up to this are exact as floats.
	maxPlaces   = 22
	maxMantissa = 1 << 53
	notDecimal  = maxPlaces + 1
	bitsPerTen  = math.Ln10 / math.Ln2
)

// choosePlaces estimates, on a sample, how many decimal places encode values
// in the fewest bits. It reports false if their own bits would do better.
func choosePlaces(values []float64) (places int, ok bool) {
	const sampleLen = 32
	// For each count of places: the sampled values that need it, and the binary
	// places that those would take as exceptions.
	var needing, exceptionBits [notDecimal + 1]int
	sampled, binaryPlaces, spareBits := 0, 0, 52
	stride := (len(values) + sampleLen - 1) / sampleLen
	previous := 0.0
	for i := 0; i < len(values); i++ {
		v := values[i]
		// Zeros and repeats are cheap at any scale, so they say nothing.
		if v == 0 || v == previous || math.IsNaN(v) || math.IsInf(v, 0) {
			continue
		}
		_, exponent := math.Frexp(v)
		need := placesOf(v)
		needing[need]++
		exceptionBits[need] += max(53-exponent, 0) + 8
		binaryPlaces += 53 - exponent
		spareBits = min(spareBits, bits.TrailingZeros64(math.Float64bits(v)))
		sampled++
		previous = v
		i += stride - 1
	}

	covered, uncoveredBits := 0, 0
	for _, n := range exceptionBits {
		uncoveredBits += n
	}
	bestCost, bestCovered := math.Inf(1), 0
	for p := range maxPlaces + 1 {
		covered += needing[p]
		uncoveredBits -= exceptionBits[p]
		if cost := float64(covered*p)*bitsPerTen + float64(uncoveredBits); needing[p] > 0 && cost < bestCost {
			places, bestCost, bestCovered = p, cost, covered
		}
	}
	// A short decimal always wins: its common divisor removes what the estimate
	// overcounts. Long ones compete with bits that end in zeros, as float32s do.
	short := places <= 9 && 2*bestCovered >= sampled
	return places, short || bestCost < float64(binaryPlaces-sampled*spareBits)
}

// placesOf returns the fewest decimal places that give v, or nearly.
func placesOf(v float64) int {
	// With more digits than this, any float is near some decimal by chance.
	const maxNudged = 1 << 46
	for places := range maxPlaces + 1 {
		scale := math.Pow10(places)
		mantissa := math.RoundToEven(v * scale)
		if math.Abs(mantissa) >= maxMantissa {
			break
		}
		off := distance(v, mantissa/scale)
		if off == 0 || -4 <= off && off <= 4 && math.Abs(mantissa) < maxNudged {
			return places
		}
	}
	return notDecimal
}
