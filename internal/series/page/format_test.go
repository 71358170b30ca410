package page

import (
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/chunk"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// example returns a page that has every field, and its one block. A page does not look
// into columns, so letters stand for them.
func example() (*Editor, Update) {
	of := func(from int64, values string) chunk.Chunk {
		return chunk.Chunk{Span: point.Span{From: from, To: from + 15}, Count: 2, Times: []byte("TT"), Values: []byte(values)}
	}
	e := New().Edit()
	e.Append(1, of(100, "aa"), layout.Commit{Folded: 7})
	e.Append(2, of(100, "bb"), layout.Commit{Folded: 7})
	e.Replace(4, &layout.Head{
		Commit: layout.Commit{Folded: 5, Partial: 7, Through: -1}, Tail: []chunk.Chunk{of(90, "c"), of(110, "d")}, Expired: point.Never, NextNumber: 9,
	}, []byte("DIR"))
	e.MarkLost(127)
	u, _ := e.Flush()
	return e, u
}

func TestStoredBytes(t *testing.T) {
	e, u := example()
	for what, c := range map[string]struct {
		got  []byte
		want string
	}{
		"manifest": {u.Manifest, "010a" + // version, next number
			"0100008180def2dfffdfdc01" + "02040ee881def2dfffdfdc01" + "01000de781def2dfffdfdc01" + // slots 0 to 3
			"01060afc81def2dfffdfdc010701" + "7a0009fb81def2dfffdfdc01" + "010100" + "8080f9b9f98282e108" + // slots 4 to 127
			"01" + "096408dee4af83fe9ac79983a28407" + "16000000000000000000000000000000" + // a run of one block
			"8bb2f186"},
		"block": {u.Put[0].Data, "01c80101" + "040505000c" + // version, base, first slot; lengths
			"12" + "02000f025454" + "02130f025454" + "02140f025454" + // clocks
			"0200026161" + "0200026262" + "0500034449520601630c0164"},
	} {
		if got := hex.EncodeToString(c.got); got != c.want {
			t.Errorf("the %s is\n%s, want\n%s", what, got, c.want)
		}
	}
	if parsed, err := Parse(u.Manifest); err != nil || !reflect.DeepEqual(parsed, e.Manifest) {
		t.Errorf("the manifest reads back as %+v, %v", parsed, err)
	}
}

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	e, u := example()
	for what, c := range map[string]struct {
		data []byte
		open func([]byte) error
	}{
		"manifest": {u.Manifest, func(data []byte) error { _, err := Parse(data); return err }},
		"block":    {u.Put[0].Data, func(data []byte) error { _, err := e.runs[0][0].Open(data); return err }},
	} {
		if err := c.open(nil); !errors.Is(err, layout.ErrMissing) {
			t.Errorf("no %s gives %v", what, err)
		}
		for i := range c.data {
			changed := slices.Clone(c.data)
			changed[i] ^= 1 << (i % 8)
			if c.open(changed) == nil || c.open(c.data[:i]) == nil {
				t.Errorf("a %s opens that is changed or cut at byte %d", what, i)
			}
		}
	}
}

// The input is given a good checksum, so that it reaches the parser.
func FuzzParse(f *testing.F) {
	_, u := example()
	for _, manifest := range [][]byte{u.Manifest, New().Encode()} {
		f.Add(manifest[:len(manifest)-4])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(wire.Seal(slices.Clone(data), 0))
		if err != nil {
			return
		}
		if again, err := Parse(m.Encode()); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v reads back as %+v, %v", m, again, err)
		}
		e := m.Edit()
		merge := e.SettlingMerge()
		e.Absorb(merge, make([]*Content, len(merge.Blocks)))
		e.Replace(1, new(layout.NewHead()), nil)
		if left := slices.Collect(e.Blocks(1, math.MinInt64)); len(left) > 0 {
			t.Fatalf("an empty head has blocks %v", left)
		}
	})
}

func FuzzOpen(f *testing.F) {
	_, u := example()
	f.Add(u.Put[0].Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		content, err := Block{Size: len(data), Checksum: wire.Checksum(data)}.Open(data)
		if err != nil {
			return
		}
		for slot := range Size {
			record, err := content.Record(slot)
			if err != nil {
				continue
			}
			w := blockWriter{offsets: map[string]int{}}
			w.add(slot, &record)
			written := w.finish()
			again, err := Block{Size: len(written), Checksum: wire.Checksum(written)}.Open(written)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := again.Record(slot); err != nil || got.size() != record.size() || len(got.Tail) != len(record.Tail) {
				t.Fatalf("%+v reads back as %+v, %v", record, got, err)
			}
		}
	})
}
