package wire

import (
	"encoding/base64"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// CursorKind is a cursor's first byte, so that one is not taken for another.
type CursorKind byte

const (
	SeriesListCursor CursorKind = iota + 1
	SeriesForwardCursor
	SeriesReverseCursor
	BlockEntriesCursor
	BlockHistoryCursor
	GraphFollowingCursor
	GraphFollowersCursor
)

// FormatCursor returns the opaque text with which a caller asks for the next page.
func FormatCursor(kind CursorKind, fields []byte) string {
	return base64.RawURLEncoding.EncodeToString(Seal(append([]byte{byte(kind)}, fields...), 0))
}

// ParseCursor calls read with a cursor's fields, unless it is empty.
func ParseCursor(text string, kind CursorKind, read func(*Reader)) error {
	if text == "" {
		return nil
	}
	data, _ := base64.RawURLEncoding.DecodeString(text) // The checksum fails for it.
	r, err := Open(data, byte(kind))
	read(&r)
	if err != nil || r.Close() != nil {
		return fault.Invalidf("the cursor is not one of this query; pass the last page's cursor unchanged, in the same direction")
	}
	return nil
}
