package edgefile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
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
	// refusedFlag is set once an action such as 1 or 0 was a bad line.
	refusedFlag bool
}

// addRow hands a row over, or counts why not. An error ends the file.
func (r *reader) addRow(p *plan, source table.Row) error {
	if len(p.Names) > p.fields {
		if err := r.checkLateFields(p, source.Line); err != nil {
			return err
		}
	}
	row := Row{Line: source.Line, Mutual: r.banner.symmetric}
	switch err := r.parseRow(p, source.Cells, &row); {
	case err != nil && errors.Is(err, timetext.ErrDayOrder):
		return fault.Invalidf("line %d: %w", row.Line, err)
	case err != nil:
		r.Reject(row.Line, err)
	case row.Follower == row.Followee && row.Kind != follow.KindPrivate:
		r.SelfFollows++
	case p.ended != absent && isSet(table.Cell(source.Cells, p.ended)):
		r.Ended++
	default:
		if err := r.each(row); err != nil {
			return err
		}
		r.Read++
	}
	return nil
}

// checkLateFields refuses a time or an action in JSON that the sample gave no sign of.
func (r *reader) checkLateFields(p *plan, line int) error {
	for i, path := range p.Names[p.fields:] {
		if !isNone(r.options.ActionColumn) {
			p.addLabel(p.fields + i)
		}
		var flag string
		if namesTime(path) && p.time == absent && r.options.TimeColumn == "" {
			flag = "--time-column"
		} else if (actionName.has(path) && p.action == absent || endedName.has(path)) && r.options.ActionColumn == "" {
			flag = "--action-column"
		}
		if flag != "" {
			return fault.Invalidf("line %d: the field %q is in none of the first records; add it to them, or pass %s none", line, path, flag)
		}
	}
	p.fields = len(p.Names)
	if !isNone(r.options.ActionColumn) {
		p.findSpareEnds()
	}
	return nil
}

func isSet(cell string) bool { return !isNoTime(cell) && flagOf(cell) != follow.Unfollow }

func (r *reader) parseRow(p *plan, cells []string, row *Row) (err error) {
	width := table.Width(cells)
	if width > p.limit && !p.IsJSON() {
		return fmt.Errorf("the row has %d cells where %d are expected; put double quotes around a cell that holds the separator", width, p.limit)
	}
	// Which users a row needs depends on its kind, but what is wrong with them says more.
	kindErr := p.parseKind(cells, row)
	if err := cmp.Or(r.parseEnds(p, cells, row), kindErr); err != nil {
		return err
	}
	last := &p.recent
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
	switch kind := table.Cell(cells, p.edgeType); {
	case kind == "" || strings.EqualFold(kind, "directed"):
	case strings.EqualFold(kind, "undirected") || strings.EqualFold(kind, "mutual"):
		row.Mutual = true
	default:
		return fmt.Errorf("%.40q in column %s is not a type of edge; write Directed or Undirected", kind, p.Label(p.edgeType))
	}
	return nil
}

func (r *reader) parseEnds(p *plan, cells []string, row *Row) error {
	last, ends := &p.recent, p.endsOf(cells)
	if row.Kind == follow.KindPrivate && p.follower == "" {
		ends = namedOnce(cells, ends)
	}
	for side, column := range ends {
		if column == absent {
			last.users[side] = p.follower
			continue
		}
		cell := table.Cell(cells, column)
		if cell == "" {
			return fmt.Errorf("there is no id in column %s", p.Label(column))
		}
		if cell != last.ids[side] {
			user, err := r.parseID(p, cell, row.Line)
			if err != nil {
				return err
			}
			last.ids[side], last.users[side] = cell, user
		}
	}
	row.Follower, row.Followee = last.users[0], last.users[1]
	switch a, b := last.ids[0], last.ids[1]; {
	case row.Kind == follow.KindPrivate && row.Follower != row.Followee:
		return fmt.Errorf("an account is private or public to everybody, but the row names both %.64q and %.64q", row.Follower, row.Followee)
	case !p.IsJSON() && isFooter(a, b):
		return fmt.Errorf("%q seems to be a row of totals; take it out, or put a ' before an id", a+" "+b)
	case p.onlyNumbers && !p.oneEnd && !table.StartsWithDigit(a) && table.IsWord(a) && !table.StartsWithDigit(b):
		return fmt.Errorf("%.60q stands among numbers, like a stray phrase; if it is an edge, part the file's cells with tabs or commas", a+" "+b)
	}
	return nil
}

// namedOnce lets the one end that a row has stand for both.
func namedOnce(cells []string, ends [2]int) [2]int {
	for side, column := range ends {
		if table.Cell(cells, column) == "" && ends[1-side] != absent {
			ends[side] = ends[1-side]
		}
	}
	return ends
}
