package plan

import (
	"math"
	"strconv"
)

// What Redis spends on its data types. The constants are from 64-bit Redis 8 with
// jemalloc and default settings; a [Measurement] corrects them for another server.

// footprint is some memory in Redis.
type footprint struct {
	bytes float64
	// objects counts the keys and other nodes in it, whose cost differs between servers.
	objects float64
}

func (f footprint) plus(other footprint) footprint {
	return footprint{f.bytes + other.bytes, f.objects + other.objects}
}

func (f footprint) times(n float64) footprint { return footprint{f.bytes * n, f.objects * n} }

// allocated rounds up to the allocator's sizes, of which there are four to each doubling.
func allocated(bytes float64) float64 {
	_, exponent := math.Frexp(bytes - 1)
	step := max(math.Ldexp(1, exponent-3), 8)
	return math.Ceil(bytes/step) * step
}

// key is one with a name of some length, whose value takes so many bytes.
func key(name, value float64) footprint {
	const header, tableEntry = 21, 18
	return footprint{allocated(name+header) + tableEntry + value, 1}
}

func stringKey(name, length float64) footprint {
	const header = 6
	return key(name, allocated(length+header))
}

// compactKey is a listpack whose entries take so many bytes.
func compactKey(name, entries float64) footprint {
	const header = 7
	return key(name, allocated(entries+header))
}

// compactInteger and compactText return the bytes of an entry of a listpack.
func compactInteger(n float64) float64 {
	for i, limit := range []float64{1 << 7, 1 << 12, 1 << 15, 1 << 23, 1 << 31} {
		if math.Abs(n) < limit {
			return float64(2 + i)
		}
	}
	return 10
}

func compactText(text string) float64 {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return compactInteger(float64(n))
	}
	return float64(len(text) + 2)
}

// sortedSet has members of some length, which with their scores take compactEach
// bytes while the set is small enough to be a listpack.
func sortedSet(name, members, length, compactEach float64) footprint {
	const mostCompact, emptySkipList, node = 128, 760, 56
	if members <= mostCompact {
		return compactKey(name, members*compactEach)
	}
	return key(name, emptySkipList).plus(footprint{node + length, 1}.times(members))
}

// sliced adds up n items that are cut into slices of at most size.
func sliced(n, size float64, slice func(items float64) footprint) footprint {
	total := slice(size).times(math.Floor(n / size))
	if rest := math.Mod(n, size); rest > 0 {
		total = total.plus(slice(rest))
	}
	return total
}

func digits(n float64) float64 { return math.Floor(math.Log10(max(n, 1))) + 1 }
