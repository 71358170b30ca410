package labels

import (
	"strings"
	"unicode/utf8"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// DatabaseLabel keeps apart the points of several Influx databases in one store. It is not
// "db", which is a common tag.
const DatabaseLabel = "influx_db"

// CheckDatabase refuses a name that could not be a label's value.
func CheckDatabase(name string) error {
	const maxBytes = 512
	if len(name) > maxBytes || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
		return fault.Invalidf("%.80q cannot name a database; use at most %d bytes of UTF-8 text with no NUL", name, maxBytes)
	}
	return nil
}
