package pointfile

import (
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
)

// heading is what the file itself says of a column.
type heading struct {
	name string
	role role
	// savedIndex is set where pandas and R put the numbers of the rows.
	savedIndex bool
	// skipsText is set if the column has the values of all series, of which some are not numbers.
	skipsText bool
}

type role int

const (
	// undecided columns have been empty so far.
	undecided role = iota
	givesTime
	givesValues
	ignored
	// bookkeeping and namesResult are the columns that InfluxDB adds to a query's result.
	bookkeeping
	namesResult

	givesLabel
	// givesSeries is the column of an export that holds whole IDs.
	givesSeries
	givesMeasurement
	givesField
	givesTags
)

// identifies reports whether the column says which series a row belongs to.
func (r role) identifies() bool { return r >= givesLabel }

type column struct {
	heading
	index   int
	words   words
	unnamed bool
	// holdsIDs is set if the name is that of an id, and the file does not vouch for the cells.
	holdsIDs bool
	// The role is declared if it comes from the file, given if it comes from a flag, and
	// guessed if only the sample's sameness speaks for it.
	declared, given, guessed bool
	// why says, for the notes, why the column is ignored.
	why      string
	notation notation
	// slot is the place of the column's ID in an entity.
	slot    int
	missing int64
}

func newColumn(index int, h heading) *column {
	c := &column{heading: h, index: index, declared: h.role != undecided}
	c.name = strings.Join(strings.Fields(h.name), " ")
	// pandas names the columns that it read without a name.
	c.unnamed = c.name == "" || strings.HasPrefix(c.name, "Unnamed: ")
	if c.unnamed {
		c.name = "column" + strconv.Itoa(index+1)
	}
	c.words = wordsOf(c.name)
	c.holdsIDs = c.words.isKey() && !c.declared
	return c
}

// cell gives the id 7.0 as 7, since pandas writes it so in any file where an id is missing.
func (c *column) cell(row record) string {
	cell := table.Cell(row.cells, c.index)
	if !c.holdsIDs {
		return cell
	}
	if id, found := strings.CutSuffix(cell, ".0"); found && table.IsDigits(id) {
		return id
	}
	return cell
}

func (c *column) ignore(why string) { c.role, c.why = ignored, why }

// awaitsReadings reports whether a column has no role yet, and a name that readings may have.
func (c *column) awaitsReadings() bool {
	return c.role == undecided && !c.unnamed && meaningOfName(c.words, false) == otherText
}

func namesOf(columns []*column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.name
	}
	return names
}
