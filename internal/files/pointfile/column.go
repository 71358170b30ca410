package pointfile

import (
	"math"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// heading is what a source knows of a column.
type heading struct {
	name    string
	isLabel bool
}

type role int

const (
	// undecided columns have been empty so far.
	undecided role = iota
	givesTime
	givesValues
	givesLabel
	ignored
)

type column struct {
	index   int
	name    string
	words   words
	unnamed bool
	role    role
	// why says, for the notes, why the column is ignored.
	why      string
	notation notation
	// slot is the place of the column's ID in an entity.
	slot int
}

func newColumn(index int, h heading) *column {
	c := &column{index: index, name: strings.Join(strings.Fields(h.name), " "), notation: notation{mark: eitherMark}}
	// pandas names the columns that it read without a name.
	c.unnamed = c.name == "" || strings.HasPrefix(c.name, "Unnamed: ")
	if c.unnamed {
		c.name = "column" + strconv.Itoa(index+1)
	}
	c.words = wordsOf(c.name)
	if h.isLabel {
		c.role = givesLabel
	}
	return c
}

func (c *column) cell(row textfile.Row) string {
	if c.index < len(row.Cells) {
		return row.Cells[c.index]
	}
	return ""
}

func (c *column) ignore(why string) { c.role, c.why = ignored, why }

func namesOf(columns []*column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return names
}

// profile is what the sample shows of a column.
type profile struct {
	*column
	numbers, fractions, texts, dates int
	// distinct counts the different cells, and runs the stretches of equal ones.
	distinct, runs int
	longest        int
	// provenMark is the mark that the first cell to need one needs, or 0.
	provenMark decimalMark
	// ambiguous is the first cell whose value depends on the mark.
	ambiguous string
}

func profileOf(c *column, rows []textfile.Row, times *timetext.Column) profile {
	p := profile{column: c}
	seen := map[string]numeral{}
	for i, row := range rows {
		cell := c.cell(row)
		if i == 0 || cell != c.cell(rows[i-1]) {
			p.runs++
		}
		n, again := seen[cell]
		if !again {
			n = scanNumeral(cell)
			seen[cell] = n
		}
		p.longest = max(p.longest, len(cell))
		switch {
		case isMissing(cell):
		case n.fits == 0:
			p.texts++
			if times.Kind(cell) != timetext.NoTime {
				p.dates++
			}
		default:
			p.countNumber(cell, n)
		}
	}
	p.distinct = len(seen)
	return p
}

func (p *profile) countNumber(cell string, n numeral) {
	p.numbers++
	if n.withPoint != math.Trunc(n.withPoint) || n.withComma != math.Trunc(n.withComma) {
		p.fractions++
	}
	if n.fits != eitherMark && p.provenMark == 0 {
		p.provenMark = n.fits
	}
	if n.isAmbiguous() && p.ambiguous == "" {
		p.ambiguous = cell
	}
}

func (p profile) isEmpty() bool { return p.numbers+p.texts == 0 }

// isNumeric errs towards numbers: a stray word then stops the import with its
// line, whereas a column taken for text would just be missing.
func (p profile) isNumeric() bool {
	if p.texts > 0 && p.fractions == 0 && (p.words.isKey() || p.words.isEntity()) {
		return false
	}
	return p.numbers > 0 && (p.numbers >= p.texts || 10*p.fractions > p.texts)
}

func (p profile) isWhole() bool { return p.numbers > 0 && p.fractions+p.texts == 0 }
