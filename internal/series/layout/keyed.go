package layout

import (
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A keyed head is one that has a Redis string to itself. The sliced layouts keep theirs so,
// since Redis may refuse one series' slices and take the others'. A packed store of format 1
// has them too, with tails, until they are moved into pages.

const keyedVersion = 1

// EncodeKeyed returns the stored form of a head that has no tail. owner is the hash of the
// series' name.
func (h *Head) EncodeKeyed(owner uint64) []byte {
	buf := binary.LittleEndian.AppendUint64(append(make([]byte, 0, 128), keyedVersion), owner)
	buf = h.appendDirectory(binary.AppendUvarint(buf, h.NextNumber))
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, h.Folded), h.Partial)
	if h.Partial != 0 {
		buf = binary.AppendVarint(buf, h.Through)
	}
	return wire.Seal(append(buf, 0), 0)
}

// ParseKeyed verifies and reads a stored head, which the result shares.
func ParseKeyed(data []byte) (h Head, owner uint64, _ error) {
	if len(data) == 0 {
		return Head{}, 0, ErrMissing
	}
	r, err := wire.Open(data, keyedVersion)
	if err != nil {
		return Head{}, 0, err
	}
	owner, h = r.Uint64(), Head{NextNumber: r.Uvarint(), Expired: point.Never}
	h.readDirectory(&r)
	// Records follow, each with a commit point and more of the tail.
	for {
		h.Commit = Commit{Folded: r.Uvarint(), Partial: r.Uvarint()}
		if h.Partial != 0 {
			h.Through = r.Varint()
		}
		if h.Tail, err = chunk.Split(h.Tail, r.Bytes()); err != nil {
			return Head{}, 0, err
		}
		if len(r.Rest()) == 0 {
			return h, owner, r.Err()
		}
		r.Uint32() // The last record's checksum covers this one.
	}
}

// KeyedFootprint estimates the bytes that a keyed head takes in Redis, with its series' name.
func (h *Head) KeyedFootprint() int64 {
	const fixedBytes, bytesPerPart = 120, 20
	if h.Empty() {
		return 0
	}
	parts := len(h.Parts)
	for _, t := range h.Tiers {
		parts += 1 + len(t.Blocks)
	}
	return StringFootprint(fixedBytes + bytesPerPart*parts + sizeOf(h.Tail))
}
