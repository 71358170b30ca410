package keyspace

import (
	"errors"
	"reflect"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/tsquery"
)

const everyField = "\x01\x01\x09\x02\x06\x03\x02\x80\x80\x80\x80\x80\x80\x80\x80\x40\x04\x40\x05\x06\x02\x01\x00" +
	"\x07\x01d\x0d\x3c\x05\x07\x01\x08\x01s\x09\xe8\x07"

func TestStoredAttributes(t *testing.T) {
	a := Attributes{
		Settings: Settings{9, Sum, Ignore{2, 2}, 64, true, []Label{{Name: "z", Value: "1"}, {Name: "a", Value: "2"}}},
		Rules:    []Rule{{"d", tsquery.TWA, tsquery.Grid{Width: 60, Align: 5}, 7, true}},
		Source:   "s", HasSource: true, ExpiresAt: 1000,
	}
	id, stored, err := a.Encode("k")
	if err != nil || stored != everyField || id.String() != `k{a="2",z="1"}` {
		t.Fatalf("got %s and %q: %v", id, stored, err)
	}
	if back, err := Decode(id, stored); err != nil || !reflect.DeepEqual(back, a) {
		t.Errorf("got %+v back: %v", back, err)
	}
	defaults := Attributes{Settings: Settings{Policy: Block, ChunkSize: DefaultChunkSize}}
	if _, stored, err := defaults.Encode("k"); stored != "" || err != nil {
		t.Errorf("the defaults are stored as %q: %v", stored, err)
	}
	for _, bad := range []string{"\x02", "\x01\x0a", "\x01\x01", "\x01\x02\x07", "\x01\x08\x02s", "\x01\x07\x01d\x01\x00\x00\x00\x00"} {
		if _, err := Decode(id, bad); !errors.Is(err, fault.ErrDamaged) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(everyField)
	f.Fuzz(func(t *testing.T, stored string) {
		if _, err := Decode(labels.FromKey("k\x00a\x002\x00z\x001"), stored); err != nil && !errors.Is(err, fault.ErrDamaged) {
			t.Error(err)
		}
	})
}
