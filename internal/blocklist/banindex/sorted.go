package banindex

import "math/bits"

// sorted is ascending numbers, with a directory by their top bits that leaves a
// search only a few to look at.
type sorted struct {
	values []uint32
	// starts[p] is the index of the first value whose top bits are p or more.
	starts []uint32
	shift  uint8
}

func newSorted(values []uint32) sorted {
	topBits := max(bits.Len(uint(len(values)))-2, 0)
	s := sorted{values, make([]uint32, 1<<topBits+1), uint8(32 - topBits)}
	for _, v := range values {
		s.starts[v>>s.shift+1]++
	}
	for p := 1; p < len(s.starts); p++ {
		s.starts[p] += s.starts[p-1]
	}
	return s
}

// floor returns the index of the last value that is at most v, or -1.
func (s *sorted) floor(v uint32) int {
	low, high := s.starts[v>>s.shift], s.starts[v>>s.shift+1]
	for low < high {
		if middle := (low + high) / 2; s.values[middle] <= v {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return int(low) - 1
}
