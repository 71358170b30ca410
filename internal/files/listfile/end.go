package listfile

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// End is how a file ends, which is all that can show that it was cut short.
type End struct {
	// Sealed is set for gzip and for a JSON array, which cannot be cut without an error.
	Sealed bool
	// Unended is set if the last line has no line end, and Key is then the value that it gave, if any.
	Unended bool
	Key     ban.Key
	// Bad is set if a bad line follows the last entry, and Broken if that is the start of an
	// entry, with no line end.
	Bad, Broken bool
}

// Ragged reports whether the file ends as one that was cut short might.
func (e End) Ragged() bool { return e.Unended || e.Bad }

// lastLines has the numbers of the last line that was read and of the last that was bad.
type lastLines struct {
	read, bad int
	// key is that of the line that was read.
	key ban.Key
}

// Reject counts a line that could not be read.
func (r *reader) Reject(line int, err error) {
	r.last.bad = line
	r.Summary.Reject(line, err)
}

func (r *reader) end() End {
	last := r.lines.Unended()
	e := End{Sealed: r.lines.Sealed(), Unended: strings.TrimSpace(last) != "", Bad: r.last.bad > r.last.read}
	if e.Unended && r.last.read == r.lines.Number() {
		e.Key = r.last.key
	}
	// Words are a footer, which a whole file may have too.
	e.Broken = e.Unended && r.last.bad == r.lines.Number() && !isTitle(last)
	return e
}

// countColumn follows whether every address of a list has had a count after it. Half of an
// address is often another address, and only the missing count gives it away.
type countColumn struct{ with, without int }

func (c *countColumn) breaksOff(line string, lines *textfile.Lines) bool {
	const enough = 5
	if c.without > 0 {
		return false
	} else if strings.ContainsAny(line, " \t") {
		c.with++
		return false
	}
	c.without++
	return c.with >= enough && line == lines.Unended()
}

// refuseErrorReply catches an API's error, whose text may hold an address or pass for an id.
func (r *reader) refuseErrorReply() error {
	lines := r.lines.Peek(2)
	if len(lines) != 1 || r.lines.IsArray() || !table.IsObject(lines[0]) {
		return nil
	}
	if reply := gjson.Get(lines[0], "error"); reply.Str != "" || reply.IsObject() || reply.Type == gjson.True {
		return fault.Invalidf("this seems to be a server's error, and not a list: %.200q", lines[0])
	}
	return nil
}
