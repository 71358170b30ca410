package edgefile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// recent is the last cells read and their values, which sorted files repeat.
type recent struct {
	ids   [2]string
	users [2]follow.User
	time  string
	since follow.Seconds
	timed bool
	// sawText is set once an id among numbers was not one.
	sawText bool
}

// addRow hands a row over, or counts why not. An error ends the file.
func (r *reader) addRow(p *plan, source textfile.Row) error {
	row := Row{Line: source.Line, Mutual: r.preamble.symmetric}
	switch err := r.parseRow(p, source.Cells, &row); {
	case err != nil && errors.Is(err, timetext.ErrDayOrder):
		return fault.Invalidf("line %d: %w", row.Line, err)
	case err != nil:
		r.reject(row.Line, err)
	case row.Follower == row.Followee:
		r.SelfFollows++
	case p.ended != absent && isSet(textfile.Cell(source.Cells, p.ended)):
		r.Ended++
	default:
		r.stopped = r.each(row)
		if r.stopped == nil {
			r.Read++
		}
	}
	return r.stopped
}

func isSet(cell string) bool { return !isNoTime(cell) && flagOf(cell) != follow.Unfollow }

func (r *reader) parseRow(p *plan, cells []string, row *Row) (err error) {
	if width := textfile.Width(cells); width > p.limit {
		return fmt.Errorf("the row has %d cells where %d are expected; put double quotes around a cell that holds the separator", width, p.limit)
	}
	last := &p.recent
	for side, column := range p.ends {
		cell := textfile.Cell(cells, column)
		if cell == "" {
			return fmt.Errorf("there is no id in column %s", p.label(column))
		}
		if cell != last.ids[side] {
			user, err := r.parseID(p, cell, row.Line)
			if err != nil {
				return err
			}
			last.ids[side], last.users[side] = cell, user
		}
	}
	if p.separator != 0 && isFooter(last.ids[0], last.ids[1]) {
		return fmt.Errorf("%q seems to be a row of totals; take it out, or put a ' before an id", last.ids[0]+" "+last.ids[1])
	}
	if p.onlyNumbers && !isDigit(last.ids[0][0]) && isWord(last.ids[0]) && !isDigit(last.ids[1][0]) {
		return fmt.Errorf("%.60q stands among numbers, like a stray phrase; if it is an edge, part the file's cells with tabs or commas", last.ids[0]+" "+last.ids[1])
	}
	row.Verb, row.Follower, row.Followee = follow.Follow, last.users[0], last.users[1]
	if p.action != absent {
		if row.Verb, err = p.parseAction(textfile.Cell(cells, p.action)); err != nil {
			return err
		}
	}
	if p.time != absent {
		if text := p.timeText(cells); text != last.time {
			since, timed, err := r.parseTime(p, text)
			if err != nil {
				return err
			}
			last.time, last.since, last.timed = text, since, timed
		}
		row.Since, row.Timed = last.since, last.timed
	}
	switch kind := textfile.Cell(cells, p.edgeType); {
	case kind == "" || strings.EqualFold(kind, "directed"):
	case strings.EqualFold(kind, "undirected") || strings.EqualFold(kind, "mutual"):
		row.Mutual = true
	default:
		return fmt.Errorf("%.40q in column %s is not a type of edge; write Directed or Undirected", kind, p.label(p.edgeType))
	}
	return nil
}
