package catalog

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/labels"
)

const (
	oldVersion  = 1
	pageVersion = 2

	// These are the bits of a slot's flags. The others are for fields that a later release
	// puts after the pairs, so a slot that has one of them is refused.
	retiringFlag, removedFlag, attributesFlag = 1, 2, 4

	// maxBody is more than the longest body, and bounds what damage can make a reader allocate.
	maxBody = 1 << 20
)

// These are made on first use, and are small, for the sake of a process that handles one page.
// Their constructors fail only for a wrong option.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(64<<10), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(2))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody), zstd.WithDecoderConcurrency(0))
		return d
	})
)

// Encode returns the page's stored form.
func (p *Page) Encode() []byte {
	return wire.Seal(compressor().EncodeAll(p.body(), append(make([]byte, 0, 512), pageVersion)), 0)
}

// body front-codes each pair against the one in the same place of the series before. It has
// attributes only where they differ from that series'.
func (p *Page) body() []byte {
	body := make([]byte, 0, 2<<10)
	var pairs, before []labels.Pair
	next, attributes := 0, ""
	for i := range PageSize {
		slot := p.Slot(i)
		if slot.Free() {
			continue
		}
		var flags byte
		if slot.Retiring {
			flags |= retiringFlag
		}
		if slot.Removed {
			flags |= removedFlag
		}
		if slot.Attributes != attributes {
			flags |= attributesFlag
		}
		pairs = slot.ID.AppendPairs(pairs[:0])
		body = binary.AppendUvarint(append(body, byte(i-next), flags), uint64(len(pairs)))
		for j, pair := range pairs {
			var above labels.Pair
			if j < len(before) {
				above = before[j]
			}
			body = appendPair(body, pair, above)
		}
		if slot.Attributes != attributes {
			body = wire.AppendBytes(body, slot.Attributes)
		}
		pairs, before, next, attributes = before, pairs, i+1, slot.Attributes
	}
	return body
}

func appendPair(body []byte, pair, above labels.Pair) []byte {
	if pair == above {
		return append(body, 0)
	}
	shared := 0
	for shared < min(len(pair), len(above)) && pair[shared] == above[shared] {
		shared++
	}
	return wire.AppendBytes(binary.AppendUvarint(body, uint64(shared+1)), string(pair[shared:]))
}

// Decode reads a page of either version.
func Decode(data []byte) (*Page, error) {
	if len(data) > 0 && data[0] == oldVersion {
		return decodeOld(data)
	}
	r, err := wire.Open(data, pageVersion)
	if err != nil {
		return nil, err
	}
	body, err := decompressor().DecodeAll(r.Rest(), nil)
	if err != nil {
		return nil, wire.ErrMalformed
	}
	return decodeBody(body)
}

func decodeBody(body []byte) (*Page, error) {
	type span struct{ start, end int }
	var pairs, before []span
	var attributes string
	p, keys, r := new(Page), make([]byte, 0, 16<<10), wire.NewReader(body)
	for i := 0; len(r.Rest()) > 0; i++ {
		i += int(r.Byte())
		flags, start := r.Byte(), len(keys)
		if flags&^(retiringFlag|removedFlag|attributesFlag) != 0 {
			return nil, wire.ErrVersion
		}
		pairs = pairs[:0]
		for j := range r.Count(labels.MaxBytes) {
			var above span
			if j < len(before) {
				above = before[j]
			}
			if j > 0 {
				keys = append(keys, labels.Separator...)
			}
			from := len(keys)
			if code := r.Count(above.end - above.start + 1); code == 0 {
				keys = append(keys, keys[above.start:above.end]...)
			} else {
				keys = append(append(keys, keys[above.start:above.start+code-1]...), r.Bytes()...)
			}
			if len(keys)-start > labels.MaxBytes {
				return nil, wire.ErrMalformed
			}
			pairs = append(pairs, span{from, len(keys)})
		}
		if flags&attributesFlag != 0 {
			attributes = string(r.Bytes())
		}
		if i >= PageSize || len(keys) == start || len(attributes) > MaxAttributes {
			return nil, wire.ErrMalformed
		}
		p.entries[i] = entry{start: uint32(start), size: uint16(len(keys) - start), retiring: flags&retiringFlag != 0, removed: flags&removedFlag != 0}
		p.setAttributes(i, attributes)
		pairs, before = before, pairs
	}
	p.keys = string(keys)
	for i := range p.entries {
		if e := &p.entries[i]; e.size > 0 {
			e.hash = labels.FromKey(p.key(e)).Hash()
		}
	}
	return p, r.Err()
}

func decodeOld(data []byte) (*Page, error) {
	r, err := wire.Open(data, oldVersion)
	if err != nil {
		return nil, err
	}
	var slots Slots
	for len(r.Rest()) > 0 {
		place, key := r.Byte(), r.Bytes()
		if len(key) == 0 || len(key) > labels.MaxBytes {
			return nil, wire.ErrMalformed
		}
		slots[place%PageSize] = Slot{ID: labels.FromKey(string(key)), Retiring: place >= PageSize}
	}
	p := NewPage(&slots)
	p.old = true
	return p, nil
}
