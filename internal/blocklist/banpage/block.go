package banpage

import (
	"encoding/binary"
	"math/bits"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

const (
	blockIDs    = 1 << ban.BlockBits
	bitmapBytes = blockIDs / 8
	// Fewer ids than this are smaller in the page's run of numbers.
	fewestInBlock = 12
	// Fewer ids than this are smaller in a sorted column.
	fewestInBitmap = blockIDs / 4
)

// block is one source's permanent bans of neighbouring numeric users, in a bitmap list.
type block struct {
	first  uint64
	source string
	// offsets has the ids, less first, unless bitmap has them.
	offsets sortedColumn
	bitmap  []byte
}

func bareNote(source string) *ban.Note {
	return &ban.Note{Action: ban.Ban, Source: source, Expires: ban.Never}
}

// encodeBlock spoils the ids, which rise and are all of one block.
func encodeBlock(buf []byte, source string, ids []uint64) []byte {
	buf = wire.AppendBytes(binary.AppendUvarint(buf, ids[0]/blockIDs), source)
	for i := range ids {
		ids[i] %= blockIDs
	}
	if len(ids) < fewestInBitmap {
		return appendSorted(binary.AppendUvarint(buf, uint64(len(ids))), ids)
	}
	var bitmap [bitmapBytes]byte
	for _, offset := range ids {
		bitmap[offset/8] |= 1 << (offset % 8)
	}
	return append(append(buf, 0), bitmap[:]...)
}

func (r *reader) block() block {
	b := block{first: r.Uvarint() * blockIDs, source: r.text()}
	if count := r.Count(blockIDs); count > 0 {
		b.offsets = r.sortedColumn(count)
	} else {
		b.bitmap = r.Take(bitmapBytes)
	}
	return b
}

func (b *block) has(id uint64) (found bool) {
	offset := id - b.first
	if b.bitmap != nil {
		return offset < blockIDs && b.bitmap[offset/8]&(1<<(offset%8)) != 0
	}
	b.offsets.between(offset, offset, func(int, uint64) { found = true })
	return found
}

// appendBlock appends all of a block's entries, or else that of the key only.
func (f Format) appendBlock(entries []ban.Hashed, b *block, only ban.Key) []ban.Hashed {
	if only != "" {
		if id, numeric := only.Number(); numeric && b.has(id) {
			entries = append(entries, ban.Hashed{Hash: f.Hash(only), Entry: ban.Entry{Key: only, Note: bareNote(b.source)}})
		}
		return entries
	}
	at, note := f.Hash(ban.NumberKey(b.first)), bareNote(b.source)
	add := func(_ int, offset uint64) {
		entries = append(entries, ban.Hashed{Hash: at, Entry: ban.Entry{Key: ban.NumberKey(b.first + offset), Note: note}})
	}
	b.offsets.each(add)
	for i, set := range b.bitmap {
		for ; set != 0; set &= set - 1 {
			add(0, uint64(8*i+bits.TrailingZeros8(set)))
		}
	}
	return entries
}
