// Package wire reads the fields of stored binary formats and checksums them.
package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

var (
	// ErrMalformed means bytes that no encoder wrote.
	ErrMalformed = errors.New("malformed bytes")
	// ErrChecksum means bytes that changed after they were written.
	ErrChecksum = errors.New("checksum mismatch")
	// ErrVersion means a format that this build does not know.
	ErrVersion = errors.New("unknown format version; a newer Redoubt may have written it")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Extend returns the checksum of what had the given one, followed by data.
func Extend(checksum uint32, data []byte) uint32 { return crc32.Update(checksum, castagnoli, data) }

// Seal appends the checksum of buf[start:].
func Seal(buf []byte, start int) []byte {
	return binary.LittleEndian.AppendUint32(buf, Checksum(buf[start:]))
}

// Unseal verifies and removes the checksum that Seal appended.
func Unseal(data []byte) ([]byte, error) {
	end := len(data) - crc32.Size
	if end < 0 || Checksum(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, ErrChecksum
	}
	return data[:end], nil
}

// Open unseals a record whose first byte is its format version.
func Open(data []byte, version byte) (Reader, error) {
	body, err := Unseal(data)
	if err != nil {
		return Reader{}, err
	}
	r := NewReader(body)
	if r.Byte() != version {
		return Reader{}, ErrVersion
	}
	return r, nil
}

// AppendBytes appends data behind its length.
func AppendBytes[T string | []byte](buf []byte, data T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(data))), data...)
}

// Reader consumes fields. After the first bad one it returns zeros, so a
// caller checks Err once. Fixed-width fields are little-endian.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from data, which the slices it returns share.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err returns ErrMalformed if any field was bad.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Close is Err, but also refuses bytes left over.
func (r *Reader) Close() error {
	if len(r.rest) > 0 {
		r.Fail()
	}
	return r.Err()
}

// Rest returns the unread bytes without consuming them.
func (r *Reader) Rest() []byte { return r.rest }

// Take returns the next n bytes, or nil if there are fewer.
func (r *Reader) Take(n int) []byte {
	if n > len(r.rest) {
		r.Fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Count(len(r.rest))) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Uint32 reads four bytes.
func (r *Reader) Uint32() uint32 {
	if b := r.Take(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Uint64 reads eight bytes.
func (r *Reader) Uint64() uint64 {
	if b := r.Take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Uvarint reads an unsigned LEB128 number.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Varint reads a zigzag LEB128 number.
func (r *Reader) Varint() int64 { return Unzigzag(r.Uvarint()) }

// Count reads a Uvarint that may be at most limit.
func (r *Reader) Count(limit int) int {
	v := r.Uvarint()
	if v > uint64(limit) {
		r.Fail()
		return 0
	}
	return int(v)
}

// Zigzag maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ...
func Zigzag(v int64) uint64 { return uint64(v<<1) ^ uint64(v>>63) }

// Unzigzag is the inverse of Zigzag.
func Unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }
