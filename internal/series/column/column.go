// Package column compresses runs of integers and floats without loss, letting
// each run choose its own encoding. docs/internals/series-formats.md describes the bytes.
//
// A column does not store its length: the container does, and it is at least 1.
package column

import (
	"slices"

	"github.com/klauspost/compress/huff0"
)

// MaxLen is the most values in one column.
const MaxLen = huff0.BlockSizeMax

// Effort says how hard the encoder searches. Decoding does not depend on it.
type Effort uint8

const (
	// Quick only packs bits. It suits data that will soon be encoded again.
	Quick Effort = iota
	// Thorough also tries entropy coding, sparse coding and a dictionary.
	Thorough
)

// Below this length, the tables that Thorough adds cost more than they save.
const minThoroughLen = 48

// Codec holds scratch space. The zero value is ready; one goroutine may use it
// at a time.
type Codec struct {
	compressor, decompressor huff0.Scratch
	symbols, extraBits       []byte
	dictionary               dictionary
	spare                    [][]int64
}

// borrow returns scratch space for n integers, to be handed back by release.
func (c *Codec) borrow(n int) []int64 {
	var buf []int64
	if last := len(c.spare) - 1; last >= 0 {
		buf, c.spare = c.spare[last], c.spare[:last]
	}
	return resize(buf, n)
}

func (c *Codec) release(buf []int64) { c.spare = append(c.spare, buf) }

func resize[T byte | int64](buf []T, n int) []T { return slices.Grow(buf[:0], n)[:n] }
