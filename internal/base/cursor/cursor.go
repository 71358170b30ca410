// Package cursor is the opaque text with which a caller asks for the next page.
package cursor

import (
	"encoding/base64"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/wire"
)

// Kind is a cursor's first byte, so that one is not taken for another.
type Kind byte

const (
	SeriesList Kind = iota + 1
	SeriesForward
	SeriesReverse
	BlockEntries
	BlockHistory
	GraphFollowing
	GraphFollowers
)

// Format returns the cursor of some fields.
func Format(kind Kind, fields []byte) string {
	return base64.RawURLEncoding.EncodeToString(wire.Seal(append([]byte{byte(kind)}, fields...), 0))
}

// Parse calls read with a cursor's fields, unless it is empty.
func Parse(text string, kind Kind, read func(*wire.Reader)) error {
	if text == "" {
		return nil
	}
	data, _ := base64.RawURLEncoding.DecodeString(text) // The checksum fails for it.
	r, err := wire.Open(data, byte(kind))
	read(&r)
	if err != nil || r.Close() != nil {
		return fault.Invalidf("the cursor is not one of this query; pass the last page's cursor unchanged, in the same direction")
	}
	return nil
}
