package promwrite

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/redoubt/redoubt/internal/base/fault"
)

var errMalformed = fault.Invalidf("the body is not the protobuf message that its Content-Type names; check the sender (nothing was stored)")

// A tag is a field's number and wire type. As protobuf has it, a known number with
// another type is an unknown field.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
	fixed32   = uint64(protowire.Fixed32Type)

	v1Series   = 1<<3 | delimited
	v1Label    = 1<<3 | delimited
	labelName  = 1<<3 | delimited
	labelValue = 2<<3 | delimited

	v2Symbol = 4<<3 | delimited
	v2Series = 5<<3 | delimited
	v2Refs   = 1<<3 | delimited
	v2Ref    = 1<<3 | varint

	seriesSample = 2<<3 | delimited
	sampleValue  = 1<<3 | fixed64
	sampleTime   = 2<<3 | varint

	// The versions number these two the other way round.
	v1Exemplar, v1Histogram = 3<<3 | delimited, 4<<3 | delimited
	v2Histogram, v2Exemplar = 3<<3 | delimited, 4<<3 | delimited
)

// fields steps through a protobuf message in place. Generated code would allocate
// every label of every series, which costs more than storing the points.
type fields struct {
	message []byte
	// end is where the current field ends.
	end int
	tag uint64
	// One of these is the current field's value.
	bytes  []byte
	number uint64
	err    error
}

// next reports whether there is another field. If not, err says whether that is the end.
func (f *fields) next() bool {
	rest := f.message[f.end:]
	if len(rest) == 0 {
		return false
	}
	// Most fields have a byte of tag, a byte of length, and that many more.
	if len(rest) >= 2 && rest[0]&0x87 == byte(delimited) && rest[0] >= 1<<3 && rest[1] < 0x80 {
		if size := 2 + int(rest[1]); size <= len(rest) {
			f.tag, f.bytes, f.end = uint64(rest[0]), rest[2:size], f.end+size
			return true
		}
	}
	tag, tagSize := protowire.ConsumeVarint(rest)
	size := -1
	if tagSize > 0 && tag >= 1<<3 {
		rest = rest[tagSize:]
		switch tag & 7 {
		case varint:
			f.number, size = protowire.ConsumeVarint(rest)
		case fixed64:
			f.number, size = protowire.ConsumeFixed64(rest)
		case delimited:
			f.bytes, size = protowire.ConsumeBytes(rest)
		case fixed32:
			_, size = protowire.ConsumeFixed32(rest)
		}
	}
	if size < 0 {
		f.err = errMalformed
		return false
	}
	f.tag, f.end = tag, f.end+tagSize+size
	return true
}
