package layout

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/point"
)

const owner = 0x0102030405060708

const storedDirectory = "\x08\x07\x06\x05\x04\x03\x02\x01" + "\x06" + // Owner, next number.
	"\x02" + "\x01\x05\x13\x0e\x03\x20\x01\x00\x00\x00\x08" + // Two parts: a cold one,
	"\x00\x02\x02\x05\x04\x30\x02\x00\x00\x00" + // and a segment.
	"\x01\x3b\x09" + // The expired span.
	"\x01" + "\x14\x3b" + "\x01\x14\x59" + // A tier: step, horizon, a stale span,
	"\x01" + "\x03\x04\x3b\x27\x04\x40\x03\x00\x00\x00" // and a block.

func storedHead(version string) []byte {
	head := wire.Seal([]byte(version+storedDirectory+"\x07\x00"+"\x09\x01\x28\x00\x05\x40\x00\x00\x40\x02"), 0)
	return wire.Seal(append(head, "\x09\x0c\x2a"+"\x09\x01\x2a\x00\x05\x40\x00\x00\x40\x04"...), 0)
}

func TestStoredHead(t *testing.T) {
	h, hash, err := ParseKeyed(storedHead("\x01"))
	if err != nil || hash != owner || h.NextNumber != 6 ||
		h.Commit != (Commit{Folded: 9, Partial: 12, Through: 21}) || h.Expired != (point.Span{From: -30, To: -21}) {
		t.Fatalf("got %+v, %v", h, err)
	}
	parts := []Part{
		{Kind: Cold, Number: 5, Offset: 8, Span: point.Span{From: -10, To: 4}, Count: 3, Size: 32, checksum: 1},
		{Kind: Segment, Number: 2, Span: point.Span{From: 5, To: 10}, Count: 4, Size: 48, checksum: 2},
	}
	if !slices.Equal(h.Parts, parts) {
		t.Errorf("got parts %v, want %v", h.Parts, parts)
	}
	tiers := []Tier{{
		Step: 10, Horizon: -30, Stale: []point.Span{{From: 10, To: 99}},
		Blocks: []Part{{Kind: OldBlock, Number: 4, Span: point.Span{From: -30, To: 9}, Count: 4, Size: 64, checksum: 3}},
	}}
	if !reflect.DeepEqual(h.Tiers, tiers) {
		t.Errorf("got tiers %v, want %v", h.Tiers, tiers)
	}
	if got := h.EncodeKeyed(owner); !bytes.Equal(got, wire.Seal([]byte("\x01"+storedDirectory+"\x09\x0c\x2a\x00"), 0)) {
		t.Errorf("without its tail, it is written as %x", got)
	}
	tail, err := chunk.Decode(nil, h.Tail, point.Always)
	if want := []point.Point{{Time: 20, Value: 1}, {Time: 21, Value: 2}}; err != nil || !slices.Equal(tail, want) {
		t.Errorf("got tail %v, %v; want %v", tail, err, want)
	}
}

func TestBadHeadsAreRefused(t *testing.T) {
	if _, _, err := ParseKeyed(storedHead("\x02")); !errors.Is(err, wire.ErrVersion) {
		t.Errorf("unknown version: %v", err)
	}
	head := storedHead("\x01")
	for bit := range 8 * len(head) {
		flipped := bytes.Clone(head)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, _, err := ParseKeyed(flipped); !errors.Is(err, wire.ErrChecksum) {
			t.Errorf("bit %d flipped: %v", bit, err)
		}
	}
}

func TestLatestCoversWhatATierCanAnswerFor(t *testing.T) {
	h := NewHead()
	h.AddTier(100)
	if h.Latest() == Nothing {
		t.Error("a tier with no buckets would never be read")
	}
	h.Tail = []chunk.Chunk{chunk.Encode([]point.Point{{Time: 110}})}
	h.Tiers[0].Blocks = []Part{{Kind: Block, Span: point.Span{From: 0, To: 199}}}
	h.Tiers[0].Stale[0].From = 200
	if got := h.Latest(); got != 199 {
		t.Errorf("with its last bucket rolled up, Latest is %d", got)
	}
	h.MarkStale(point.Change{Points: []point.Logged{{Point: point.Point{Time: 110}}}})
	if got := h.Latest(); got != 110 {
		t.Errorf("with its last bucket stale, Latest is %d, so no point of that bucket can be added unread", got)
	}
}
