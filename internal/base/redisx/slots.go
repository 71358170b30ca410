package redisx

import "strconv"

const slotCount = 16384

// SpreadTags returns n hash tags whose slots lie evenly apart, so that any even
// split of the slots among primaries splits the tags evenly too.
func SpreadTags(n int) []string {
	wanted := make(map[int]int, n)
	for i := range n {
		wanted[(2*i+1)*slotCount/(2*n)] = i
	}
	tags := make([]string, n)
	for candidate := int64(0); len(wanted) > 0; candidate++ {
		tag := strconv.FormatInt(candidate, 36)
		slot := Slot(tag)
		if i, ok := wanted[slot]; ok {
			tags[i] = tag
			delete(wanted, slot)
		}
	}
	return tags
}

// Slot returns the cluster slot of keys with the given hash tag: its
// CRC-16/XMODEM, which go-redis computes but does not export.
func Slot(tag string) int {
	var crc uint16
	for i := range len(tag) {
		crc ^= uint16(tag[i]) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return int(crc % slotCount)
}
