package pointfile

import (
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
)

// suspect is a column whose role the rows past the sample may yet prove wrong.
type suspect struct {
	*column
	first string
	// unique is set if the sample had no cell twice; otherwise it had only first.
	unique bool
	line   int
}

func (t *tableReader) watch(p profile, s *survey) {
	first := s.rows[0]
	unique := p.role == ignored && p.words.isKey() && p.distinct == len(s.rows) && p.distinct > 1
	constant := p.distinct == 1 && p.fractions == 0 && !p.isEmpty() && !p.declared && !p.given && (p.role != givesLabel || p.guessed)
	if unique || constant || p.role == namesResult {
		t.suspects = append(t.suspects, suspect{p.column, p.cell(first), unique, first.line})
	}
}

// checkSuspects stops the import before the rows of a second entity join the first one's
// series, or a remark that was constant so far splits a series in two.
func (t *tableReader) checkSuspects(row record, e *entity, at time.Time) error {
	for i := len(t.suspects) - 1; i >= 0; i-- {
		s := t.suspects[i]
		cell := s.cell(row)
		if (cell == s.first) != s.unique || row.line <= s.line {
			continue
		}
		var why string
		switch {
		case s.role == namesResult:
			why = "starts the result of a second query"
		case s.role == givesLabel:
			if t.all.goesOn(at) {
				why = "suggests that this column describes rows"
			}
		case s.unique, e.turnsBack(at), s.role == ignored && e.started && at.Equal(e.last):
			why = "suggests that this column tells series apart"
		}
		if why != "" {
			sure := slices.DeleteFunc(t.chosenLabels(), func(c *column) bool { return c == s.column })
			return fault.Invalidf("line %d: column %q: %.80q %s, which the rows above did not show; %s",
				row.line, s.name, cell, why, labelAdvice(sure, s.column))
		}
		t.suspects = slices.Delete(t.suspects, i, i+1)
	}
	if len(t.suspects) > 0 {
		t.all.advance(at)
	}
	return nil
}

// assignLate gives a role to a column whose first cell comes past the sample. Only its name
// can make it a label, and text under another name might be one in another file.
func (t *tableReader) assignLate(c *column, row record) error {
	number := isNumber(c.cell(row))
	switch m := meaningOfName(c.words, number); {
	case t.choosesLabels() && m == entityNames:
		c.role = givesLabel
	case whyIgnored[m] != "":
		c.ignore(whyIgnored[m])
	case t.choosesLabels() && (m == keys || !number && t.time.parser.Kind(c.cell(row)) == timetext.NoTime):
		return fault.Invalidf("line %d: column %q: %.80q could name a series or describe a row, and the rows above had no such cell; %s",
			row.line, c.name, c.cell(row), labelAdvice(t.chosenLabels(), c))
	case number && !c.words.isKey() && t.series == nil && len(t.opts.ValueColumns) == 0:
		c.role = givesValues
	default:
		c.ignore("first comes late in the file")
	}
	return nil
}
