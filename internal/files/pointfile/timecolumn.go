package pointfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/timetext"
)

// timeColumns are the columns that together give a row's time.
type timeColumns struct {
	parser *timetext.Column
	// The date's cells are joined by spaces, and the clock's by colons.
	date, clock []*column
	// The last time is kept, since the rows of several series tend to share it.
	lastText string
	last     timetext.Reading
}

func (t *timeColumns) all() []*column { return slices.Concat(t.date, t.clock) }

func (t *timeColumns) text(row record) string {
	text := t.date[0].cell(row)
	for _, c := range t.date[1:] {
		text += " " + c.cell(row)
	}
	joint := " "
	for _, c := range t.clock {
		text, joint = text+joint+c.cell(row), ":"
	}
	return strings.TrimSpace(text)
}

func (t *timeColumns) parse(row record) (timetext.Reading, error) {
	text := t.text(row)
	if text == t.lastText && text != "" {
		return t.last, nil
	}
	reading, err := t.parser.Parse(text)
	if err == nil {
		t.lastText, t.last = text, reading
		return reading, nil
	}
	if text == "" {
		err = errors.New("the time is missing; fill it in")
	}
	return reading, t.explain(row, err)
}

func (t *timeColumns) explain(row record, err error) error {
	return fmt.Errorf("column %s: %.80q: %w", listed(namesOf(t.all())), t.text(row), err)
}

// settle shows the parser enough rows to know the order of day and month, so
// that an ambiguous file emits nothing.
func (t *timeColumns) settle(rows *source) error {
	var ambiguity error
	settled := func(row record) bool {
		if _, err := t.parser.Parse(t.text(row)); ambiguity == nil && errors.Is(err, timetext.ErrDayOrder) {
			ambiguity = lineError(row.line, t.explain(row, err))
		}
		return !t.parser.Undecided()
	}
	for _, row := range rows.sample {
		settled(row)
	}
	if t.parser.Undecided() {
		if err := rows.spillUntil(settled); err != nil {
			return err
		}
	}
	if t.parser.Undecided() {
		return ambiguity
	}
	return nil
}
