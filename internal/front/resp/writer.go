// Package resp reads the commands and writes the replies of Redis's protocol, in versions 2 and 3.
//
// It is written here because no library fits a server that strangers can reach. redcon, the
// usual one, has no RESP3, and buffers a command of any size before its caller sees it.
package resp

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/budget"
)

// Writer collects replies in memory. Its zero value speaks RESP2, and is charged to no one.
// A type that RESP2 lacks is written as Redis writes it there.
type Writer struct {
	// RESP3 is set once the client has asked for it.
	RESP3 bool

	bytes []byte
	// memory is charged for the reply that begins at start. err is its refusal.
	memory *budget.Meter
	start  int
	err    error
}

// Bytes returns the replies so far. They are valid until the next write.
func (w *Writer) Bytes() []byte { return w.bytes }

// Len returns how many bytes have been written.
func (w *Writer) Len() int { return len(w.bytes) }

// Truncate takes back all but the first n bytes.
func (w *Writer) Truncate(n int) { w.bytes = w.bytes[:n] }

// Release empties the writer, and lets go of its buffer if that is larger than keep.
func (w *Writer) Release(keep int) {
	w.bytes = w.bytes[:0]
	if cap(w.bytes) > keep {
		w.bytes = nil
	}
}

// Begin starts a reply whose growth is charged to memory, which may be nil.
func (w *Writer) Begin(memory *budget.Meter) { w.memory, w.start, w.err = memory, len(w.bytes), nil }

// Err returns the meter's refusal since Begin. After one, the reply is garbage and must be taken back.
func (w *Writer) Err() error { return w.err }

// lineRoom is enough for any header, number or sample.
const lineRoom = 64

func (w *Writer) reserve(n int) {
	if cap(w.bytes)-len(w.bytes) < n {
		w.grow(n)
	}
}

func (w *Writer) grow(n int) {
	size := max(2*cap(w.bytes), len(w.bytes)+n, 512)
	if w.err == nil {
		w.err = w.memory.Reach(int64(size))
	}
	if w.err != nil {
		w.bytes = w.bytes[:w.start]
		return
	}
	w.bytes = slices.Grow(w.bytes, size-len(w.bytes))
}

func (w *Writer) number(kind byte, n int64) {
	w.reserve(lineRoom)
	w.bytes = append(strconv.AppendInt(append(w.bytes, kind), n, 10), '\r', '\n')
}

func (w *Writer) line(kind byte, text string) {
	w.reserve(len(text) + 3)
	w.bytes = append(append(append(w.bytes, kind), text...), '\r', '\n')
}

// A line break in a client's own text would end the reply, and begin a forged one.
var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// Simple writes a simple string, such as OK. Line breaks become spaces.
func (w *Writer) Simple(text string) { w.line('+', lineBreaks.Replace(text)) }

// Error writes an error, which should begin with a code such as ERR. Line breaks become spaces.
func (w *Writer) Error(text string) { w.line('-', lineBreaks.Replace(text)) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.number(':', n) }

// IntText writes an integer whose text [ParseInt] has accepted.
func (w *Writer) IntText(text string) { w.line(':', text) }

// Bulk writes a string of any bytes.
func (w *Writer) Bulk(text string) {
	w.number('$', int64(len(text)))
	w.reserve(len(text) + 2)
	w.bytes = append(append(w.bytes, text...), '\r', '\n')
}

// Verbatim writes plain text for people to read, as INFO has it.
func (w *Writer) Verbatim(text string) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	w.number('=', int64(len("txt:")+len(text)))
	w.reserve(len(text) + lineRoom)
	w.bytes = append(append(append(w.bytes, "txt:"...), text...), '\r', '\n')
}

// Null writes the absence of a string.
func (w *Writer) Null() {
	if w.RESP3 {
		w.line('_', "")
	} else {
		w.number('$', -1)
	}
}

// Array begins an array of n replies.
func (w *Writer) Array(n int) { w.number('*', int64(n)) }

// Map begins a map of n pairs. In RESP2 it is an array of twice as many replies.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.number('%', int64(n))
	} else {
		w.Array(2 * n)
	}
}

// Set begins a set of n replies. In RESP2 it is an array.
func (w *Writer) Set(n int) {
	if w.RESP3 {
		w.number('~', int64(n))
	} else {
		w.Array(n)
	}
}

// Double writes a number as Redis does. In RESP2 it is a bulk string.
func (w *Writer) Double(x float64) {
	if !w.RESP3 {
		var digits [lineRoom]byte
		w.Bulk(string(appendDouble(digits[:0], x)))
		return
	}
	w.reserve(lineRoom)
	w.bytes = append(appendDouble(append(w.bytes, ','), x), '\r', '\n')
}

// Value writes a sample's value as RedisTimeSeries does. In RESP2 it is a simple string, such as 20.5 or 5E-1.
func (w *Writer) Value(x float64) {
	if w.RESP3 {
		w.Double(x)
		return
	}
	w.reserve(lineRoom)
	w.bytes = append(appendValue(append(w.bytes, '+'), x), '\r', '\n')
}

// Sample writes the array of a timestamp and its value.
func (w *Writer) Sample(timestamp int64, value float64) {
	w.reserve(lineRoom)
	w.bytes = append(strconv.AppendInt(append(w.bytes, "*2\r\n:"...), timestamp, 10), '\r', '\n')
	w.Value(value)
}

// Raw writes replies that are encoded already.
func (w *Writer) Raw(replies []byte) {
	w.reserve(len(replies))
	w.bytes = append(w.bytes, replies...)
}
