package wire

import (
	"bytes"
	"errors"
	"math"
	"testing"
)

func TestChecksumIsCRC32C(t *testing.T) {
	got, want := Seal([]byte("..123456789"), 2), "..123456789\x83\x92\x06\xe3"
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOpen(t *testing.T) {
	sealed := Seal([]byte("\x01body"), 0)
	if r, err := Open(sealed, 1); err != nil || string(r.Rest()) != "body" {
		t.Errorf("got %q, %v", r.Rest(), err)
	}
	if _, err := Open(sealed, 2); !errors.Is(err, ErrVersion) {
		t.Errorf("another version: %v", err)
	}
	for bit := range 8 * len(sealed) {
		flipped := bytes.Clone(sealed)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, err := Open(flipped, 1); !errors.Is(err, ErrChecksum) {
			t.Errorf("bit %d flipped: %v", bit, err)
		}
	}
	for n := range sealed {
		if _, err := Open(sealed[:n], 1); !errors.Is(err, ErrChecksum) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}

func TestReaderReadsFieldsInOrder(t *testing.T) {
	r := NewReader([]byte("\x07" + "\x01\x02\x00\x00" + "\x01\x00\x00\x00\x00\x00\x00\x80" + "\xac\x02" + "\x05" + "\x02hi"))
	if r.Byte() != 7 || r.Uint32() != 513 || r.Uint64() != 1<<63+1 || r.Uvarint() != 300 || r.Varint() != -3 ||
		string(r.Bytes()) != "hi" || r.Close() != nil {
		t.Errorf("misread the field before %q", r.Rest())
	}
}

func TestReaderStaysFailed(t *testing.T) {
	for name, c := range map[string]struct {
		data string
		read func(*Reader)
	}{
		"short fixed field":  {"\x01\x01\x01", func(r *Reader) { r.Uint32() }},
		"unfinished varint":  {"\x80", func(r *Reader) { r.Uvarint() }},
		"overlong varint":    {"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x01", func(r *Reader) { r.Uvarint() }},
		"count over a limit": {"\x05\x01", func(r *Reader) { r.Count(4) }},
		"bytes past the end": {"\x03ab", func(r *Reader) { r.Bytes() }},
		"bytes left over":    {"\x01", func(r *Reader) { _ = r.Close() }},
	} {
		r := NewReader([]byte(c.data))
		c.read(&r)
		if next := r.Byte(); next != 0 || !errors.Is(r.Err(), ErrMalformed) {
			t.Errorf("%s: then read %d, with error %v", name, next, r.Err())
		}
	}
}

func TestZigzag(t *testing.T) {
	for v, u := range map[int64]uint64{0: 0, -1: 1, 1: 2, math.MaxInt64: math.MaxUint64 - 1, math.MinInt64: math.MaxUint64} {
		if Zigzag(v) != u || Unzigzag(u) != v {
			t.Errorf("Zigzag(%d) = %d, Unzigzag(%d) = %d", v, Zigzag(v), u, Unzigzag(u))
		}
	}
}
