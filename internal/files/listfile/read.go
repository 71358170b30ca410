package listfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// maxSharedNotes bounds the memory of a file in which every row has its own.
const maxSharedNotes = 1 << 14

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
	lines, err := textfile.NewRecords(r)
	if err != nil {
		return Summary{}, err
	}
	in := newReader(lines, options, each)
	err = in.read()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	err = cmp.Or(in.stopped, err)
	in.End = in.end()
	if in.Bad > 0 {
		in.unread = in.Faults[0]
	}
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
	// notes are those that rows have given.
	notes map[ban.Note]*ban.Note
	// guard is nil if no ban is to be skipped.
	guard *guard
	each  func(ban.Entry) error
	// stopped is the error that each returned.
	stopped error
	// unread is the best account of why nothing was read, should that be so.
	unread table.Remark
	last   lastLines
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
	r.Format, r.notes = "list", map[ban.Note]*ban.Note{}
	r.Flag("--kind", string(options.Kind))
	return r
}

// sinkhole matches a line of a hosts file that sends a name nowhere.
var sinkhole = regexp.MustCompile(`^\s*(0\.0\.0\.0|127\.0\.0\.1|::1?)\s+[\w-]+(\.[\w-]+)*\.[a-z]+\b|\slocalhost\s*$`)

func (r *reader) read() error {
	key := r.lines.ArrayKey()
	if r.options.Note.Action != ban.Remove && objection("list", r.kind, r.options.Note.Action)(key) {
		return fault.Invalidf("the records are in the array %.60q, whose name speaks against importing them; if they are right, take them out with jq", key)
	}
	r.NoteArray(key)
	if err := r.refuseErrorReply(); err != nil {
		return err
	}
	if !r.lines.IsArray() && r.kind == ban.IP && r.options.Column == "" {
		lines := r.filledLines()
		if table.Most(lines, sinkhole.MatchString) {
			return fault.Invalidf("this is a hosts file, which blocks names and not addresses; give it to a DNS resolver, and import a list of addresses here")
		}
		read, err := r.findFail2ban(lines)
		if err != nil {
			return err
		}
		if read != nil {
			return r.readFail2ban(read)
		}
	}
	dialect := table.Dialect{IsData: hasAddress, IsHeader: r.namesAddresses, UnwrapArrays: true, SplitTimes: true}
	if r.kind != ban.IP {
		dialect.IsData, dialect.IsHeader, dialect.GuessHeader = startsWithNumber, r.namesIDs, r.guessIDHeader
	}
	t, err := table.Open(r.lines, dialect)
	switch {
	case err != nil:
		return err
	case isCrowdSec(t):
		return r.readCrowdSec(t)
	case isExport(t.Columns) && r.takesValueColumn(t.Columns):
		return r.readExport(t)
	case isMastodonFollows(t.Columns):
		return fault.Invalidf("this is Mastodon's export of the accounts that someone follows, not of those to ban; import blocked_accounts.csv instead")
	case t.IsJSON(), r.kind == ban.IP && r.isAddressTable(t), r.kind != ban.IP && r.isIDTable(t):
		return r.readTable(t)
	case r.kind == ban.IP:
		return r.readList()
	}
	return r.readIDs()
}

// filledLines returns the first lines to come, without the comments.
func (r *reader) filledLines() []string {
	return slices.DeleteFunc(slices.Clone(r.lines.Peek(table.HeadLines)), r.isAside)
}

// isAside reports whether a line is a comment or empty. An id may start with any
// character, so among ids a comment's mark needs a blank after it.
func (r *reader) isAside(line string) bool {
	if table.IsComment(line) {
		return true
	}
	line = strings.TrimSpace(line)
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
	r.emit(line, ban.Entry{Key: key, Note: note})
}

// addBan hands over a ban that has a reason and an expiry of its own.
func (r *reader) addBan(line int, key ban.Key, reason string, expires int64) {
	if r.options.Note.Action == ban.Allow {
		r.skip(line, key.Value()+" is a ban, and the import makes allowances")
		return
	}
	note := *r.banned
	note.Reason, note.Expires = cmp.Or(reason, note.Reason), expires
	if err := note.Check(); err != nil {
		r.Reject(line, err)
		return
	}
	r.emit(line, ban.Entry{Key: key, Note: r.share(note)})
}

func (r *reader) share(note ban.Note) *ban.Note {
	shared := r.notes[note]
	if shared != nil {
		return shared
	}
	if len(r.notes) == maxSharedNotes {
		clear(r.notes)
	}
	// The texts would otherwise keep their whole line alive.
	note.Source, note.Reason, note.Operator = strings.Clone(note.Source), strings.Clone(note.Reason), strings.Clone(note.Operator)
	r.notes[note] = &note
	return &note
}

// emit hands over an entry, unless it is a ban that would lock the site out.
func (r *reader) emit(line int, entry ban.Entry) {
	if entry.Action == ban.Ban && r.guard != nil {
		why := r.guard.lockout(entry.Key)
		if why != "" {
			r.skip(line, why)
			return
		}
	}
	r.last.read, r.last.key = line, entry.Key
	if r.stopped == nil {
		r.stopped = r.each(entry)
		if r.stopped == nil {
			r.Read++
		}
	}
}

func (r *reader) skip(line int, why string) {
	r.last.read, r.last.key = line, ""
	r.Skipped++
	if len(r.Skips) < table.MaxRemarks {
		r.Skips = append(r.Skips, table.Remark{Line: line, Text: why})
	}
}

// passOver notes the lines that were taken for titles.
func (r *reader) passOver(titles ...table.Remark) {
	r.NoteTitles(titles...)
	if len(titles) > 0 && r.unread.Text == "" {
		r.unread = table.Remark{Line: titles[0].Line, Text: fmt.Sprintf("%.100q seems to be a heading or a message, and no entry follows", titles[0].Text)}
	}
}

// noteZone tells in which zone the file's local times were read.
func (r *reader) noteZone() {
	zone := cmp.Or(r.options.Zone, time.UTC).String()
	r.Notef("times with no offset are read as %s; --tz names another zone", zone)
	r.Flag("--tz", zone)
}
