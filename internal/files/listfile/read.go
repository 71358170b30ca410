package listfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

const (
	// headLines are looked at to find the format, the header and the column.
	headLines  = 1000
	maxRemarks = 100
	maxNotes   = 20
)

// Read calls each with the entries of a plain or gzipped file, in file order.
// Entries with equal notes share one. Memory does not grow with the file.
//
// Bad lines are counted and passed over. A file with nothing readable, or one that
// is ambiguous, is a fault.ErrInvalid. Errors from r and each come back as they are.
func Read(r io.Reader, options Options, each func(ban.Entry) error) (Summary, error) {
	options.Note.Action = cmp.Or(options.Note.Action, ban.Ban)
	if err := options.Note.Check(); err != nil {
		return Summary{}, err
	}
	if options.Kind != "" && !slices.Contains(ban.Kinds, options.Kind) {
		return Summary{}, fault.Invalidf("--kind %.40q is unknown; use ip, user or device", options.Kind)
	}
	lines, err := textfile.NewLines(r)
	if err != nil {
		return Summary{}, err
	}
	in := newReader(lines, options, each)
	err = in.read()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	err = cmp.Or(in.stopped, err)
	if err == nil && in.Read+in.Skipped == 0 && in.unread.Text != "" {
		err = fault.Invalidf("no %s could be read from this file; line %d: %s", in.noun(), in.unread.Line, in.unread.Text)
	}
	return in.Summary, err
}

// reader is one pass over a file. Its read methods end with io.EOF.
type reader struct {
	Summary
	options Options
	lines   *textfile.Lines
	// kind is options.Kind with its default.
	kind           ban.Kind
	banned, allows *ban.Note
	// guard is nil if no ban is to be skipped.
	guard *guard
	each  func(ban.Entry) error
	// stopped is the error that each returned.
	stopped error
	// unread is the best account of why nothing was read, should that be so.
	unread Remark
}

func newReader(lines *textfile.Lines, options Options, each func(ban.Entry) error) *reader {
	banned, allows := options.Note, options.Note
	banned.Action, allows.Action = ban.Ban, ban.Allow
	r := &reader{options: options, lines: lines, kind: cmp.Or(options.Kind, ban.IP), banned: &banned, allows: &allows, each: each}
	if options.Note.Action == ban.Remove {
		r.banned = &options.Note
	}
	if !options.KeepPrivate {
		r.guard = newGuard(options.Protected)
	}
	r.Format = "list"
	return r
}

func (r *reader) read() error {
	// A preamble may be longer than the head, and its last line may be the header.
	var preamble string
	for next := r.lines.Peek(1); len(next) == 1 && r.isAside(next[0]); next = r.lines.Peek(1) {
		if text := strings.TrimLeft(next[0], "#;/ \t"); strings.ContainsFunc(text, unicode.IsLetter) {
			preamble = text
		}
		if _, err := r.lines.Next(); err != nil {
			return err
		}
	}
	head := slices.Clone(r.lines.Peek(headLines))
	if len(head) == 0 {
		_, err := r.lines.Next()
		return err
	}
	if t, ok := findExport(head, r.options.Column); ok {
		return r.readExport(t, head)
	}
	filled := slices.DeleteFunc(slices.Clone(head), r.isAside)
	if err := refuseOtherShapes(filled); err != nil {
		return err
	}
	if most(filled, isObject) {
		return r.readJSONLines(filled)
	}
	if r.kind != ban.IP {
		return r.readIDs(head, preamble)
	}
	return r.readAddresses(head, filled, preamble)
}

var (
	markup       = regexp.MustCompile(`(?i)^<(!doctype|!--|\?xml|(html|head|body|title|meta|script|h1|div|center|p|error)\b)`)
	jsonDocument = regexp.MustCompile(`^(\[\s*([{\["\]]|\d+\s*[,\]]|$)|\{\s*$|\{\s*".*[,\[{]$)`)
)

func refuseOtherShapes(filled []string) error {
	first := strings.TrimSpace(filled[0])
	switch {
	case markup.MatchString(first), slices.ContainsFunc(filled[:min(len(filled), 20)], startsPage):
		return fault.Invalidf("this seems to be an HTML or XML page, not a list; check the download's address, and fetch the raw file")
	case jsonDocument.MatchString(first):
		return fault.Invalidf("this seems to be a JSON array or document, not JSON Lines; put one value or object on each line, as jq -c '.[]' does")
	case strings.HasPrefix(first, "%PDF-"), most(filled, isBinary):
		return fault.Invalidf("this seems to be a binary file, not a list; unpack it, or save it as UTF-8 text")
	}
	return nil
}

func startsPage(line string) bool {
	line = strings.ToLower(line)
	return strings.HasPrefix(line, "<html") || strings.HasPrefix(line, "<!doctype")
}

func isBinary(line string) bool {
	return strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' })
}

// most reports whether at least half of the lines, and at least one, pass a test.
func most[T any](lines []T, test func(T) bool) bool {
	passed := 0
	for _, line := range lines {
		if test(line) {
			passed++
		}
	}
	return passed > 0 && 2*passed >= len(lines)
}

// isAside reports whether a line is a comment, an empty row or a code fence. An id may start with
// any character, so among ids a comment's mark needs a blank after it.
func (r *reader) isAside(line string) bool {
	line = strings.TrimSpace(line)
	if strings.Trim(line, `,;" `+"\t\x1a") == "" || strings.HasPrefix(line, "```") {
		return true
	}
	text := strings.TrimLeft(line, "#")
	if text == line {
		text = strings.TrimPrefix(line, "//")
		if text == line {
			text = strings.TrimPrefix(line, ";")
		}
	}
	switch {
	case text == line:
		return false
	case text == "" || text[0] == ' ' || text[0] == '\t':
		return true
	}
	// A row whose first cell is empty also starts with a semicolon, but has more.
	return r.kind == ban.IP && (line[0] != ';' || !strings.Contains(strings.TrimLeft(line, ";"), ";"))
}

func (r *reader) noun() string {
	if r.kind == ban.IP {
		return "address"
	}
	return string(r.kind)
}

// next returns the next line, unless the caller's function has failed.
func (r *reader) next() (string, error) {
	if r.stopped != nil {
		return "", r.stopped
	}
	return r.lines.Next()
}

// add hands over an entry with the caller's note. An empty action is the caller's too.
func (r *reader) add(line int, key ban.Key, action ban.Action) {
	note := r.banned
	if cmp.Or(action, r.options.Note.Action) == ban.Allow {
		note = r.allows
	}
	if note.Action == ban.Ban && r.guard != nil {
		if why := r.guard.lockout(key); why != "" {
			r.skip(line, why)
			return
		}
	}
	r.emit(ban.Entry{Key: key, Note: note})
}

func (r *reader) emit(entry ban.Entry) {
	if r.stopped == nil {
		r.stopped = r.each(entry)
		if r.stopped == nil {
			r.Read++
		}
	}
}

func (r *reader) skip(line int, why string) {
	r.Skipped++
	if len(r.Skips) < maxRemarks {
		r.Skips = append(r.Skips, Remark{line, why})
	}
}

func (r *reader) reject(line int, err error) {
	r.Bad++
	if len(r.Faults) < maxRemarks {
		r.Faults = append(r.Faults, Remark{line, err.Error()})
		r.unread = r.Faults[0]
	}
}

// passOver notes a line that was taken for a title or a header.
func (r *reader) passOver(line int, text string) {
	r.notef("line %d, %.60q, is taken for a heading", line, text)
	r.unread = cmp.Or(r.unread, Remark{line, fmt.Sprintf("%.100q seems to be a heading or a message, and no entry follows", text)})
}

func (r *reader) notef(format string, args ...any) {
	if len(r.Notes) == maxNotes {
		return
	}
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}
