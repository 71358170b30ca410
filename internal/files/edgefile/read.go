package edgefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// none is the value of an option that turns a column off.
const none = "none"

// Read calls each with the rows of a plain or gzipped file, in file order and
// repeats included, except that a first row which looked like counts may come last.
// Memory does not grow with the file.
//
// Bad lines are counted and passed over. A file with nothing readable, or one that
// is ambiguous, is a fault.ErrInvalid. Errors from r and each come back as they are.
// The name, which may be empty, only serves to doubt that the rows are follows.
func Read(name string, r io.Reader, options Options, each func(Row) error) (Summary, error) {
	if !slices.Contains([]string{"", "yes", "no"}, options.Header) {
		return Summary{}, fault.Invalidf("--header %.40q is unknown; use yes or no", options.Header)
	}
	if options.Follower != "" && options.FollowerColumn != "" {
		return Summary{}, fault.Invalidf("--follower and --follower-column both say who follows; give one of the two")
	}
	if err := options.checkKind(); err != nil {
		return Summary{}, err
	}
	times, err := timetext.NewColumn(options.TimeFormat, options.Zone)
	if err != nil {
		return Summary{}, err
	}
	lines, err := textfile.NewRecords(r)
	if err != nil {
		return Summary{}, err
	}
	in := &reader{name: name, options: options, lines: lines, times: times, each: each}
	err = in.read()
	return in.Summary, err
}

// reader is one pass over a file.
type reader struct {
	Summary
	name    string
	options Options
	lines   *textfile.Lines
	times   *timetext.Column
	banner  banner
	each    func(Row) error
}

func (r *reader) read() error {
	t, err := r.open()
	if err != nil {
		return err
	}
	if t.Names == nil && t.UsualWidth() < 2 && (!r.options.oneEnd() || t.Sample == nil) {
		return refuseSingleColumn(t)
	}
	counts := r.findCountLine(t)
	p, err := r.makePlan(t)
	if err != nil {
		return err
	}
	r.Format = cmp.Or(r.Format, t.Format())
	for {
		row, err := t.Next()
		switch {
		case errors.Is(err, io.EOF):
			return r.finish(p, counts)
		case err != nil:
			return err
		case row.Err != nil:
			r.Reject(row.Line, row.Err)
		case row.Marked && !isMissing(row.Cells[0]):
			if !p.numeric && table.Width(row.Cells) >= p.needed && row.Line > t.HeaderLine && !isBanner(row.Text) {
				r.Reject(row.Line, errMarked(row.Text))
			}
		case counts.holds(row):
		default:
			err = r.addRow(p, row)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) open() (*table.Reader, error) {
	err := refuseOtherShapes(r.lines.Peek(table.HeadLines))
	if err != nil && !r.lines.IsArray() {
		return nil, err
	}
	t, err := table.Open(r.lines, table.Dialect{
		IsData: isEdge, IsHeader: r.isHeader, GuessHeader: r.guessHeader, Header: r.options.Header,
		TrailingComments: true, UnwrapArrays: true,
	})
	if err != nil {
		return nil, err
	}
	r.NoteTitles(t.Titles...)
	r.NoteArray(r.lines.ArrayKey())
	// A line of counts, or a sentence, may stand in the place of a header and name no column.
	if t.HeaderLine > 0 && (!slices.ContainsFunc(t.Names, table.IsWord) || isSentence(t.Columns)) {
		t.Names = nil
	}
	return t, r.readBanner(t)
}

// refuseSingleColumn returns nil for a file that has only comments.
func refuseSingleColumn(t *table.Reader) error {
	for {
		row, err := t.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !row.Marked:
			return fault.Invalidf("no edge could be read from this file; line %d: %.60q is not two ids with a comma, tab, semicolon, bar or blank between them", row.Line, row.Text)
		case len(t.Sample) == 0:
			return fault.Invalidf("line %d: %w", row.Line, errMarked(row.Text))
		}
	}
}

func errMarked(line string) error {
	return fmt.Errorf("%.60q could be a comment or an edge; put a blank after a comment's mark, and double quotes around an id", line)
}

func (r *reader) finish(p *plan, counts *countLine) error {
	if err := r.settleCountLine(p, counts); err != nil {
		return err
	}
	rows := r.Read + r.SelfFollows + r.Ended
	if rows == 0 && r.Bad > 0 {
		return fault.Invalidf("no edge could be read from this file; line %d: %s", r.Faults[0].Line, r.Faults[0].Text)
	}
	if r.banner.sizeLine > 0 && r.banner.entries != rows+r.Bad {
		r.Reject(r.banner.sizeLine, fmt.Errorf("the matrix declares %d entries and has %d; get a whole copy of the file", r.banner.entries, rows+r.Bad))
	}
	how := r.times.String()
	if how != "" {
		r.Notef("times are read as %s", how)
	}
	r.setFlags(p)
	return nil
}

// setFlags states every choice as an option.
func (r *reader) setFlags(p *plan) {
	switch {
	case p.IsJSON(), r.Format == formatKONECT, r.Format == formatMatrix:
	case p.HeaderLine > 0:
		r.Flag("--header", "yes")
	default:
		r.Flag("--header", "no")
	}
	r.Flag("--follower", r.options.Follower)
	r.Flag("--kind", r.options.Kind)
	for side, column := range p.ends {
		if column != absent {
			r.Flag(endFlags[side], p.FlagValue(column))
		}
	}
	if p.time == absent {
		r.Flag("--time-column", none)
	} else {
		r.Flag("--time-column", p.FlagValue(p.time))
		r.Flag("--time-format", cmp.Or(r.options.TimeFormat, r.dayOrder()))
	}
	if p.time != absent && r.options.Zone != nil {
		r.Flag("--tz", r.options.Zone.String())
	}
	// Naming the column would turn the bad lines with 1 and 0 into actions, and "none"
	// would bring back the follows that have ended, and take other kinds for follows.
	switch {
	case p.action != absent && !p.recent.refusedFlag:
		r.Flag("--action-column", p.FlagValue(p.action))
	case p.action == absent && p.ended == absent && p.labels == nil:
		r.Flag("--action-column", none)
	}
}

func leadingDigits(text string) (n int) {
	for n < len(text) && text[n] >= '0' && text[n] <= '9' {
		n++
	}
	return n
}

func isNone(option string) bool { return strings.EqualFold(option, none) }
