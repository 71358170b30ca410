package disksort

import "math/bits"

// sortByKey is a radix sort in place, from the highest bits in which the keys differ.
func sortByKey(index []entry) {
	const few = 32
	if len(index) <= few {
		for i := range index {
			e, j := index[i], i
			for ; j > 0 && index[j-1].key > e.key; j-- {
				index[j] = index[j-1]
			}
			index[j] = e
		}
		return
	}
	var differing uint64
	for _, e := range index {
		differing |= e.key ^ index[0].key
	}
	if differing == 0 {
		return
	}
	shift := max(bits.Len64(differing)-8, 0)
	var next, ends [256]int
	for _, e := range index {
		ends[byte(e.key>>shift)]++
	}
	for digit := 1; digit < len(ends); digit++ {
		next[digit] = ends[digit-1]
		ends[digit] += next[digit]
	}
	start := 0
	for digit, end := range ends {
		for ; next[digit] < end; next[digit]++ {
			e := index[next[digit]]
			for home := byte(e.key >> shift); int(home) != digit; home = byte(e.key >> shift) {
				e, index[next[home]] = index[next[home]], e
				next[home]++
			}
			index[next[digit]] = e
		}
		sortByKey(index[start:end])
		start = end
	}
}
