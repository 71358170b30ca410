package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Kind is where and how a part is stored.
type Kind byte

// The kinds. Their numbers are stored.
const (
	// Segment is a run of chunks in a Redis string. It is replaced, never changed.
	Segment Kind = iota
	// Cold is a run of chunks in a file of the object store.
	Cold
	// Slice is points in a form that plain Redis commands read. It only grows.
	Slice
	// OldBlock is a Block of format 1, which does not keep a counter's resets.
	OldBlock
	// Directory is a head's own directory in a Redis string.
	Directory
	// Block is a run of a tier's buckets in a Redis string.
	Block
	// InlineBlock is a small Block in the directory itself. It has no number and no key.
	InlineBlock
)

// Part is an entry of a head's directory.
type Part struct {
	Kind Kind
	// Number tells it from the series' other parts, past and present. For a cold
	// part it names the file, in which the part starts at Offset.
	Number uint64
	Offset int64
	Span   point.Span
	// Size is in bytes; for a slice, it is an estimate.
	Count, Size int
	checksum    uint32
	// inline is an InlineBlock's data, of which other series may have the first shared bytes too.
	inline string
	shared int
}

// Inline returns the data of an InlineBlock.
func (p Part) Inline() []byte { return []byte(p.inline) }

// StringFootprint estimates the bytes that a string takes in Redis, from what keys and
// the allocator's rounding were measured to cost.
func StringFootprint(size int) int64 { return 96 + int64(size)*11/10 }

// Footprint estimates the bytes that the part's own key takes in Redis.
func (p Part) Footprint() int64 {
	if p.Kind == Cold || p.Kind == InlineBlock {
		return 0
	}
	return StringFootprint(p.Size)
}

// Content is what fetching a part found, unverified: Points for a slice, and
// Data for the others.
type Content struct {
	Part   Part
	Data   []byte
	Points []point.Point
}

// PartError reports a part that is missing or does not match its head.
type PartError struct {
	Part Part
	Err  error
}

func (e *PartError) Error() string { return fmt.Sprintf("part %d: %v", e.Part.Number, e.Err) }
func (e *PartError) Unwrap() error { return e.Err }

// ErrMissing means that a key or file is not there.
var ErrMissing = errors.New("it is missing, or something else is in its place")

// Verify returns a *PartError unless the content is the part's.
func (c *Content) Verify() error {
	switch p := c.Part; {
	case len(c.Data) == 0 && len(c.Points) == 0:
		return &PartError{p, ErrMissing}
	case p.Kind == InlineBlock:
		return nil // It was verified with its directory.
	case p.Kind == Slice && len(c.Points) >= p.Count:
		// It may have grown since the head was read.
		c.Points = c.Points[:p.Count]
		if sliceChecksum(0, c.Points) == p.checksum {
			return nil
		}
	case p.Kind != Slice && len(c.Data) == p.Size && wire.Checksum(c.Data) == p.checksum:
		return nil
	}
	return &PartError{c.Part, wire.ErrChecksum}
}

// Chunks appends the chunks of a verified segment or cold part to dst.
func (c *Content) Chunks(dst []chunk.Chunk) ([]chunk.Chunk, error) {
	dst, err := chunk.Split(dst, c.Data)
	return dst, c.blame(err)
}

// Summaries appends to dst those of a verified block that start in the piece, whose tier has it.
func (c *Content) Summaries(dst []bucket.Summary, piece Piece, funcs bucket.Funcs) ([]bucket.Summary, error) {
	dst, err := bucket.Block{Step: piece.Tier.Step, Span: c.Part.Span, Data: c.Data}.Decode(dst, piece.Span, funcs)
	return dst, c.blame(err)
}

func (c *Content) blame(err error) error {
	if err != nil {
		return &PartError{c.Part, err}
	}
	return nil
}

// sliceChecksum continues a checksum over points, so a slice can grow unread.
func sliceChecksum(checksum uint32, points []point.Point) uint32 {
	buf := make([]byte, 0, 16*len(points))
	for _, p := range points {
		buf = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(buf, uint64(p.Time)), math.Float64bits(p.Value))
	}
	return wire.Extend(checksum, buf)
}
