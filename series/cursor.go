package series

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// position names the first point of the next page. The zero position is the start.
type position struct {
	kind   wire.CursorKind
	series labels.ID
	time   int64
	// rank is the point's place among those that share its time, in order of
	// arrival. New ones go behind, so in either direction it stays the same.
	rank int
}

func (c position) String() string {
	return wire.FormatCursor(c.kind, binary.AppendUvarint(binary.AppendVarint(wire.AppendBytes(nil, c.series.Key()), c.time), uint64(c.rank)))
}

func parseCursor(text string, kind wire.CursorKind) (c position, err error) {
	err = wire.ParseCursor(text, kind, func(r *wire.Reader) {
		c = position{kind, labels.FromKey(string(r.Bytes())), r.Varint(), r.Count(math.MaxInt32)}
	})
	return c, err
}

// skip returns the ordered series from the cursor's on.
func (c position) skip(ids []labels.ID) []labels.ID {
	i, _ := slices.BinarySearchFunc(ids, c.series, labels.Compare)
	return ids[i:]
}
