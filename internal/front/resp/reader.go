package resp

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"

	"github.com/redoubt/redoubt/internal/base/budget"
)

// ProtocolError is input after which the start of the next command cannot be found.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// ErrTooLong is a command that passes the reader's limits.
const ErrTooLong = ProtocolError("the command is too long")

// Limits bound one command.
type Limits struct{ Bytes, Arguments int }

const (
	// RestingBytes is the buffer that a Reader has without charge.
	RestingBytes = 4 << 10
	// busyBytes is what the buffer first grows to, so that one read takes in a usual pipeline.
	busyBytes = 64 << 10
	// batchBytes is about as much as Commands returns at once.
	batchBytes = 256 << 10
	// maxHeader is the longest line that can announce an array or a string.
	maxHeader = len("*-9223372036854775808\r\n")
	maxInline = 64 << 10
)

// Reader splits a client's bytes into commands. However they arrive, it scans each only once
// before the command is whole, and takes memory only for those that have come.
type Reader struct {
	Limits Limits
	// Budget is charged for a buffer above RestingBytes. It may be nil.
	Budget *budget.Budget

	// buffer[start:] is what has come and has not been returned.
	buffer []byte
	start  int
	// resting is the buffer that it goes back to.
	resting []byte
	// scanned is how much of the first unfinished command is known to be in order. If it is an
	// array, it has so many arguments, of which missing lie beyond.
	scanned, arguments, missing int

	account *budget.Account
	memory  *budget.Meter
}

// Pending returns how many bytes have come that have not been returned as commands.
func (r *Reader) Pending() int { return len(r.buffer) - r.start }

// Fill reads once from source. It waits a few seconds if it needs memory that others hold.
func (r *Reader) Fill(ctx context.Context, source io.Reader) error {
	if err := r.makeRoom(ctx); err != nil {
		return err
	}
	n, err := source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	r.buffer = r.buffer[:len(r.buffer)+n]
	if n > 0 {
		return nil // The next read repeats the error.
	}
	return err
}

// CutShort reports whether the last read ended within a command, only because the buffer was at rest.
func (r *Reader) CutShort() bool {
	return r.Pending() > 0 && len(r.buffer) == RestingBytes && cap(r.buffer) == RestingBytes
}

func (r *Reader) makeRoom(ctx context.Context) error {
	pending, size := r.buffer[r.start:], cap(r.buffer)
	switch {
	case size == 0 || len(pending) == 0 && size > RestingBytes:
		r.Close()
		if r.resting == nil {
			r.resting = make([]byte, 0, RestingBytes)
		}
		r.buffer = r.resting
	case len(pending) > 0 && len(r.buffer) < size:
		return nil
	case len(pending) > 0 && size < min(batchBytes, r.Limits.Bytes) || len(pending) > size/2 && (r.start == 0 || size > RestingBytes):
		if err := r.grow(ctx, max(2*size, min(busyBytes, r.Limits.Bytes))); err != nil {
			return err
		}
	default:
		r.buffer = append(r.buffer[:0], pending...)
	}
	r.start = 0
	return nil
}

// grow moves what is pending to the start of a larger buffer. If memory is short, it makes do with the
// buffer that it has unless that is full, since a client resends all of a pipeline that is cut off.
func (r *Reader) grow(ctx context.Context, size int) error {
	if r.account == nil && r.Budget != nil {
		_, r.account = r.Budget.Open(ctx)
		r.memory = r.account.Meter()
	}
	pending := r.buffer[r.start:]
	if granted := r.memory.Reach(int64(size)) == nil; r.start > 0 && !granted {
		r.buffer = append(r.buffer[:0], pending...)
		return nil
	}
	if err := r.memory.Await(ctx, int64(size)); err != nil {
		return err
	}
	defer recycle(r.buffer)
	if size == busyBytes {
		r.buffer = busyBuffers.Get().(*[busyBytes]byte)[:0]
	} else {
		r.buffer = make([]byte, 0, size)
	}
	r.buffer = append(r.buffer, pending...)
	return nil
}

// A client that sends large commands one by one needs a busy buffer for each.
var busyBuffers = sync.Pool{New: func() any { return new([busyBytes]byte) }}

func recycle(buffer []byte) {
	if cap(buffer) == busyBytes {
		busyBuffers.Put((*[busyBytes]byte)(buffer[:busyBytes]))
	}
}

// Close gives back the reader's memory.
func (r *Reader) Close() {
	if r.account != nil {
		r.account.Close()
	}
	recycle(r.buffer)
	r.buffer, r.start, r.account, r.memory = nil, 0, nil, nil
}

// Commands returns up to most of the whole commands that have come, each with its name first.
// It returns none only if more must be read. An error, always a ProtocolError, follows the
// commands that are returned with it.
//
// The arguments share one allocation, so clone any that is kept for long.
func (r *Reader) Commands(most int) (commands [][]string, err error) {
	for len(commands) == 0 && err == nil {
		var end, count, arguments int
		for pending := r.buffer[r.start:]; count < most && end < batchBytes; count++ {
			var size int
			size, err = r.scan(pending[end:])
			if size == 0 {
				break
			}
			end, arguments = end+size, arguments+r.arguments
			r.scanned, r.arguments = 0, 0
		}
		if end == 0 {
			break
		}
		var unsplit error
		commands, unsplit = split(string(r.buffer[r.start:r.start+end]), count, arguments)
		r.start += end
		if unsplit != nil {
			err = unsplit
		}
	}
	return commands, err
}

// scan returns the size of the command with which input begins, or 0 if it is not whole.
func (r *Reader) scan(input []byte) (size int, err error) {
	if len(input) == 0 {
		return 0, nil
	}
	if input[0] != '*' {
		return r.scanInline(input)
	}
	if r.scanned == 0 {
		n, size, ok := header(input)
		if !ok {
			return 0, ProtocolError("invalid multibulk length")
		}
		if n > int64(r.Limits.Arguments) {
			return 0, ErrTooLong
		}
		if size == 0 {
			return 0, nil
		}
		r.scanned, r.arguments, r.missing = size, int(max(n, 0)), int(max(n, 0))
	}
	for ; r.missing > 0; r.missing-- {
		rest := input[r.scanned:]
		if len(rest) > 0 && rest[0] != '$' {
			return 0, ProtocolError("expected '$', got '" + string(rest[:1]) + "'")
		}
		n, size, ok := header(rest)
		if !ok || n < 0 {
			return 0, ProtocolError("invalid bulk length")
		}
		if n > int64(r.Limits.Bytes-r.scanned-size-2) || size == 0 && len(input) >= r.Limits.Bytes {
			return 0, ErrTooLong
		}
		end := size + int(n) + 2
		if size == 0 || len(rest) < end {
			return 0, nil
		}
		if rest[end-2] != '\r' || rest[end-1] != '\n' {
			return 0, ProtocolError("a string is longer than its stated length")
		}
		r.scanned += end
	}
	return r.scanned, nil
}

// header reads a line such as "$5\r\n". Its size is 0 if the line is not whole.
func header(input []byte) (n int64, size int, ok bool) {
	if len(input) >= 5 && input[1]-'1' < 9 { // Nearly all have one digit or two.
		first := int64(input[1] - '0')
		switch {
		case input[2] == '\r' && input[3] == '\n':
			return first, 4, true
		case input[2]-'0' <= 9 && input[3] == '\r' && input[4] == '\n':
			return 10*first + int64(input[2]-'0'), 5, true
		}
	}
	for i := 1; i < min(len(input), maxHeader); i++ {
		if input[i] == '\n' {
			n, ok = ParseInt(string(input[1:max(i-1, 1)]))
			return n, i + 1, ok && input[i-1] == '\r'
		}
	}
	return 0, 0, len(input) < maxHeader
}

func (r *Reader) scanInline(input []byte) (size int, err error) {
	limit := min(maxInline, r.Limits.Bytes)
	input = input[:min(len(input), limit)]
	r.scanned = min(r.scanned, limit) // The limits may have been lowered meanwhile.
	if at := bytes.IndexByte(input[r.scanned:], '\n'); at >= 0 {
		return r.scanned + at + 1, nil
	}
	r.scanned = len(input)
	if r.scanned == limit {
		return 0, ProtocolError("too big inline request")
	}
	return 0, nil
}

// split takes apart commands that scan has passed. It leaves out empty ones, as Redis does.
func split(text string, count, arguments int) (commands [][]string, err error) {
	commands = make([][]string, 0, count)
	all := make([]string, 0, arguments)
	for text != "" {
		first := len(all)
		if text[0] == '*' {
			all, text = appendArray(all, text)
		} else {
			var line string
			line, text, _ = strings.Cut(text, "\n")
			if all, err = appendInline(all, line); err != nil {
				return commands, err
			}
		}
		if len(all) > first {
			commands = append(commands, all[first:len(all):len(all)])
		}
	}
	return commands, nil
}

func appendArray(arguments []string, text string) (_ []string, rest string) {
	if text[1] == '-' {
		_, rest, _ = strings.Cut(text, "\n")
		return arguments, rest
	}
	count, text := cutLength(text)
	for range count {
		size, rest := cutLength(text)
		arguments, text = append(arguments, rest[:size]), rest[size+2:]
	}
	return arguments, text
}

func cutLength(text string) (n int, rest string) {
	i := 1
	for ; text[i] != '\r'; i++ {
		n = 10*n + int(text[i]-'0')
	}
	return n, text[i+2:]
}
