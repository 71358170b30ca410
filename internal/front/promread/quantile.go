package promread

import (
	"math"
	"slices"
	"sort"
)

// quantile interpolates as PromQL does among n values, which ranked gives in order, NaN first.
func quantile(q float64, n int, ranked func(rank int) float64) float64 {
	switch {
	case math.IsNaN(q):
		return q
	case q < 0:
		return math.Inf(-1)
	case q > 1:
		return math.Inf(1)
	}
	whole, weight := math.Modf(q * float64(n-1))
	if weight == 0 {
		return ranked(int(whole))
	}
	return ranked(int(whole))*(1-weight) + ranked(min(int(whole)+1, n-1))*weight
}

// sortedValues is a window's values in order. They are in blocks, so that adding or removing
// one moves only a few hundred others, however large the window is.
type sortedValues struct {
	// No block is empty, unless it is the only one.
	blocks [][]float64
	nans   int
}

const valuesPerBlock = 256

func (s *sortedValues) reset() {
	if s.blocks == nil {
		s.blocks = [][]float64{nil}
	}
	s.blocks, s.nans = append(s.blocks[:0], s.blocks[0][:0]), 0
}

// find returns where a number is, or belongs.
func (s *sortedValues) find(v float64) (block, at int) {
	block = sort.Search(len(s.blocks)-1, func(i int) bool { return s.blocks[i][len(s.blocks[i])-1] >= v })
	values := s.blocks[block]
	for end := len(values); at < end; {
		if middle := int(uint(at+end) / 2); values[middle] < v {
			at = middle + 1
		} else {
			end = middle
		}
	}
	return block, at
}

func (s *sortedValues) add(v float64) {
	if math.IsNaN(v) {
		s.nans++
		return
	}
	block, at := s.find(v)
	values := slices.Insert(s.blocks[block], at, v)
	s.blocks[block] = values
	if len(values) == valuesPerBlock {
		s.blocks[block] = values[:valuesPerBlock/2]
		s.blocks = slices.Insert(s.blocks, block+1, slices.Clone(values[valuesPerBlock/2:]))
	}
}

// remove takes a value that has been added.
func (s *sortedValues) remove(v float64) {
	if math.IsNaN(v) {
		s.nans--
		return
	}
	block, at := s.find(v)
	s.blocks[block] = append(s.blocks[block][:at], s.blocks[block][at+1:]...)
	if len(s.blocks[block]) == 0 && len(s.blocks) > 1 {
		s.blocks = slices.Delete(s.blocks, block, block+1)
	}
}

func (s *sortedValues) ranked(rank int) float64 {
	rank -= s.nans
	if rank < 0 {
		return math.NaN()
	}
	block := 0
	for ; rank >= len(s.blocks[block]); block++ {
		rank -= len(s.blocks[block])
	}
	return s.blocks[block][rank]
}

func slidingQuantile(f *frame) error {
	f.sorted.reset()
	var in bounds
	for k, b := range f.bounds {
		if b.from >= in.end {
			f.sorted.reset()
			in = bounds{b.from, b.from}
		}
		for ; in.from < b.from && f.spend(8) == nil; in.from++ {
			f.sorted.remove(f.samples[in.from].F)
		}
		for ; in.end < b.end && f.spend(8) == nil; in.end++ {
			f.sorted.add(f.samples[in.end].F)
		}
		if err := f.spend(len(f.sorted.blocks)); err != nil {
			return err
		}
		if b.size() > 0 {
			f.out[k] = quantile(f.arguments[0].at(f.from+k), b.size(), f.sorted.ranked)
		}
	}
	return nil
}
