package logentry

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/series/point"
)

func sameBits(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }

func equal(a, b Entry) bool {
	return slices.Equal(a.Refs, b.Refs) && slices.Equal(a.Times, b.Times) && slices.EqualFunc(a.Values, b.Values, sameBits) &&
		a.Tally == b.Tally && cmp.Equal(a.Delete, b.Delete)
}

// batch returns one point for each of n series.
func batch(n int) (e Entry) {
	r := rand.New(rand.NewPCG(1, 2))
	for ref := range int64(n) {
		e.Refs, e.Times, e.Values = append(e.Refs, ref), append(e.Times, 1.7e15), append(e.Values, float64(200+r.IntN(100))/10)
	}
	return e
}

func seal(body string) []byte { return wire.Seal([]byte(body), 0) }

// Version, count, tally; refs; kind; then times and values, or a span.
const (
	storedPoints = "\x01\x02\x09" + "\x01\x06\x02" + "\x00" + "\x40\x13" + "\x01\x40\x1e"
	storedDelete = "\x01\x01\x00" + "\x40\x06" + "\x01" + "\x01\x0a"
)

func TestStoredEntries(t *testing.T) {
	for body, want := range map[string]Entry{
		storedPoints: {Refs: []int64{3, 4}, Times: []int64{-10, -10}, Values: []float64{1.5, 1.5}, Tally: 9},
		storedDelete: {Refs: []int64{3}, Delete: &point.Span{From: -1, To: 5}},
	} {
		var got Entry
		if err := got.Decode(seal(body)); err != nil || !equal(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	var got Entry // Reused, so that leftovers would show.
	for i, want := range []Entry{
		batch(MaxLen),
		{Refs: []int64{0, MaxRefs - 1}, Delete: &point.Always},
		{
			Refs:   []int64{7, 7, 0},
			Times:  []int64{point.Always.To, point.Always.From, 0},
			Values: []float64{math.Float64frombits(0x7ff0000000000002), math.Copysign(0, -1), math.Inf(1)},
			Tally:  math.MaxUint64,
		},
		batch(1),
	} {
		if err := got.Decode(want.Append([]byte("before"))[len("before"):]); err != nil || !equal(got, want) {
			t.Errorf("entry %d came back changed: %v", i, err)
		}
	}
}

func TestBatchSize(t *testing.T) {
	e := batch(1000)
	if size := len(e.Append(nil)); size > 920 {
		t.Errorf("1,000 points of seven bits took %d bytes", size)
	}
}

func TestBadEntriesAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"nothing":          {nil, wire.ErrChecksum},
		"a changed byte":   {bytes.Replace(seal(storedPoints), []byte{0x1e}, []byte{0x1f}, 1), wire.ErrChecksum},
		"unknown version":  {seal("\x02" + storedPoints[1:]), wire.ErrVersion},
		"unknown kind":     {seal(storedDelete[:5] + "\x02"), wire.ErrMalformed},
		"no series":        {seal("\x01\x00" + storedDelete[2:]), wire.ErrMalformed},
		"too many series":  {seal("\x01\xa1\x8d\x06" + storedDelete[2:]), wire.ErrMalformed},
		"a negative ref":   {seal(storedDelete[:4] + "\x01" + storedDelete[5:]), wire.ErrMalformed},
		"a byte left over": {seal(storedPoints + "\x00"), wire.ErrMalformed},
	} {
		if err := new(Entry).Decode(c.data); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// The body is sealed afresh, or the checksum would keep every mutation out.
func FuzzDecode(f *testing.F) {
	f.Add(storedPoints)
	f.Add(storedDelete)
	e := batch(60)
	body, _ := wire.Unseal(e.Append(nil))
	f.Add(string(body))
	f.Fuzz(func(t *testing.T, body string) {
		var first, second Entry
		err := first.Decode(seal(body))
		if len(first.Refs) > MaxLen {
			t.Fatalf("took space for %d points", len(first.Refs))
		}
		if err != nil {
			return
		}
		if err := second.Decode(first.Append(nil)); err != nil || !equal(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func BenchmarkAppend(b *testing.B) {
	e := batch(1000)
	var buf []byte
	for b.Loop() {
		buf = e.Append(buf[:0])
	}
}

func BenchmarkDecode(b *testing.B) {
	e := batch(1000)
	data := e.Append(nil)
	for b.Loop() {
		if err := e.Decode(data); err != nil {
			b.Fatal(err)
		}
	}
}
