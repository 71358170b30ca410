package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/redoubt/redoubt/internal/base/wire"
)

// kind is one of the two sorts of column, so that both take the same tests.
type kind[T int64 | float64] struct {
	shapes []shape[T]
	append func(*Codec, []byte, []T, Effort) []byte
	read   func(*Codec, *wire.Reader, []T)
	bits   func(T) uint64
}

var (
	ints   = kind[int64]{intShapes, (*Codec).AppendInts, (*Codec).ReadInts, func(v int64) uint64 { return uint64(v) }}
	floats = kind[float64]{floatShapes, (*Codec).AppendFloats, (*Codec).ReadFloats, math.Float64bits}
)

func (k kind[T]) decode(c *Codec, data []byte, n int) ([]T, error) {
	values, r := make([]T, n), wire.NewReader(data)
	k.read(c, &r, values)
	return values, r.Close()
}

func (k kind[T]) wantDecoded(t *testing.T, c *Codec, data []byte, want []T) {
	t.Helper()
	got, err := k.decode(c, data, len(want))
	if err != nil {
		t.Fatalf("%d values: %v", len(want), err)
	}
	for i := range want {
		if k.bits(got[i]) != k.bits(want[i]) {
			t.Fatalf("value %d of %d is %v (%#x), want %v (%#x)", i, len(want), got[i], k.bits(got[i]), want[i], k.bits(want[i]))
		}
	}
}

func (k kind[T]) roundTrip(t *testing.T, c *Codec, values []T) {
	t.Helper()
	for _, effort := range []Effort{Quick, Thorough} {
		data, kept := bytes.CutPrefix(k.append(c, []byte("before"), slices.Clone(values), effort), []byte("before"))
		if !kept {
			t.Fatal("the start of the buffer was overwritten")
		}
		k.wantDecoded(t, c, data, values)
	}
}

func (k kind[T]) testRoundTrip(t *testing.T) {
	lengths := []int{161, 162, 163, 164, 255, 256, 257, 511, 512, 513, 514, 1023, 1024, 1025}
	for n := range minThoroughLen + 20 {
		lengths = append(lengths, n+1)
	}
	var c Codec // Shared, so that stale scratch space would show.
	for _, s := range k.shapes {
		t.Run(s.name, func(t *testing.T) {
			for _, n := range lengths {
				k.roundTrip(t, &c, s.column(n))
			}
		})
	}
}

func TestIntsRoundTrip(t *testing.T)   { ints.testRoundTrip(t) }
func TestFloatsRoundTrip(t *testing.T) { floats.testRoundTrip(t) }

func TestLongestColumn(t *testing.T) {
	floats.roundTrip(t, new(Codec), shape[float64]{next: sensor}.column(MaxLen))
}

func (k kind[T]) testSizes(t *testing.T) {
	const n = 1024
	for _, s := range k.shapes {
		if bits := float64(8*len(k.append(new(Codec), nil, s.column(n), Thorough))) / n; bits > s.bits {
			t.Errorf("%s: %.2f bits a value, want at most %v", s.name, bits, s.bits)
		}
	}
}

func TestIntSizes(t *testing.T)   { ints.testSizes(t) }
func TestFloatSizes(t *testing.T) { floats.testSizes(t) }

func (k kind[T]) testTruncation(t *testing.T) {
	const n = 64
	var c Codec
	for _, s := range k.shapes {
		data := k.append(&c, nil, s.column(n), Thorough)
		for cut := range data {
			if _, err := k.decode(&c, data[:cut], n); err == nil {
				t.Errorf("%s: accepted %d of %d bytes", s.name, cut, len(data))
			}
		}
	}
}

func TestTruncatedIntsAreRefused(t *testing.T)   { ints.testTruncation(t) }
func TestTruncatedFloatsAreRefused(t *testing.T) { floats.testTruncation(t) }

func FuzzRoundTrip(f *testing.F) {
	for _, s := range floatShapes {
		raw, _ := binary.Append(nil, binary.LittleEndian, s.column(minThoroughLen))
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if len(raw) < 8 || len(raw) > MaxLen {
			t.Skip()
		}
		var whole []int64
		var patterns, decimals []float64
		for i, b := range raw {
			decimals = append(decimals, float64(int8(b))*0.1)
			if i%8 == 7 {
				word := binary.LittleEndian.Uint64(raw[i-7:])
				whole, patterns = append(whole, int64(word)), append(patterns, math.Float64frombits(word))
			}
		}
		var c Codec
		ints.roundTrip(t, &c, whole)
		floats.roundTrip(t, &c, patterns)
		floats.roundTrip(t, &c, decimals)
	})
}

// Integer columns are reached through the floats that are made of them.
func FuzzDecode(f *testing.F) {
	for _, s := range floatShapes {
		f.Add(new(Codec).AppendFloats(nil, s.column(100), Thorough), uint8(99))
	}
	f.Fuzz(func(t *testing.T, data []byte, more uint8) {
		var c Codec
		values, err := floats.decode(&c, data, 1+int(more))
		for _, scratch := range c.spare {
			if cap(scratch) > 2*max(len(values), maxEntries) {
				t.Fatalf("took space for %d integers to read %d values", cap(scratch), len(values))
			}
		}
		if err == nil {
			floats.roundTrip(t, &c, values)
		}
	})
}

func (k kind[T]) benchmark(b *testing.B) {
	var c Codec
	for _, s := range k.shapes {
		values := s.column(1024)
		data := k.append(&c, nil, values, Thorough)
		var buf []byte
		run := func(name string, op func()) {
			b.Run(s.name+"/"+name, func(b *testing.B) {
				b.SetBytes(8 * int64(len(values)))
				for b.Loop() {
					op()
				}
			})
		}
		run("quick", func() { buf = k.append(&c, buf[:0], values, Quick) })
		run("thorough", func() { buf = k.append(&c, buf[:0], values, Thorough) })
		run("decode", func() { r := wire.NewReader(data); k.read(&c, &r, values) })
	}
}

func BenchmarkInts(b *testing.B)   { ints.benchmark(b) }
func BenchmarkFloats(b *testing.B) { floats.benchmark(b) }
