package pointfile

import (
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// suspect is a column that is no label, but that the sample could not rule out
// as one: it may name entities that come later in the file.
type suspect struct {
	*column
	first string
	// unique is set if the sample had no cell twice; otherwise it had only first.
	unique bool
	line   int
}

func (t *tableReader) watch(p profile, first textfile.Row) {
	s := suspect{column: p.column, first: p.cell(first), line: first.Line}
	s.unique = p.role == ignored && p.words.isKey() && p.runs == p.distinct && p.distinct > 1
	constant := p.distinct == 1 && p.role != givesLabel && p.fractions == 0 && !p.isEmpty()
	if s.unique || constant {
		t.suspects = append(t.suspects, s)
	}
}

// checkSuspects stops the import before the rows of a second entity join the
// first one's series.
func (t *tableReader) checkSuspects(row textfile.Row, e *entity, at time.Time) error {
	for i := len(t.suspects) - 1; i >= 0; i-- {
		s := t.suspects[i]
		cell := s.cell(row)
		if (cell == s.first) != s.unique || row.Line <= s.line {
			continue
		}
		startsOver := e.turnsBack(at) || s.role == ignored && e.started && at.Equal(e.last)
		if s.unique || startsOver {
			return fault.Invalidf("line %d, column %q: %.80q suggests that this column tells series apart, which the rows above did not show; "+
				"name every label's column in --label-column, or pass --label-column none", row.Line, s.name, cell)
		}
		t.suspects = slices.Delete(t.suspects, i, i+1)
	}
	return nil
}

// watchLate takes a column that has its first text in the current row.
func (t *tableReader) watchLate(c *column) {
	if t.choosesLabels() && !c.words.endsIn(remarkWords) {
		t.suspects = append(t.suspects, suspect{column: c})
	}
}
