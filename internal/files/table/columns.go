package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Columns is what the first lines of a file show of its table.
type Columns struct {
	// Separator is ' ' for any run of blanks, and zero for JSON.
	Separator byte
	// Names is nil without a header. In JSON it has each field's dotted path, and grows
	// as rows bring new fields.
	Names []string
	// Sample is the cells of the first rows below the header, without the marked ones.
	Sample [][]string
}

// IsJSON reports whether the rows are JSON records.
func (c Columns) IsJSON() bool { return c.Separator == 0 }

// Len is the number of columns that have a name, or a filled cell in the sample.
func (c Columns) Len() int {
	n := Width(c.Names)
	for _, row := range c.Sample {
		n = max(n, Width(row))
	}
	return n
}

// UsualWidth returns the commonest width in the sample, other than 1 if there is another.
func (c Columns) UsualWidth() (usual int) {
	counts := map[int]int{}
	for _, row := range c.Sample {
		n := Width(row)
		if n > 1 {
			counts[n]++
		}
		if counts[n] > counts[usual] || counts[n] == counts[usual] && (usual < 2 || n > 1 && n < usual) {
			usual = n
		}
	}
	return usual
}

// Name returns a column's name, or "".
func (c Columns) Name(column int) string { return Cell(c.Names, column) }

// Where returns the columns whose name passes a test.
func (c Columns) Where(test func(name string) bool) (columns []int) {
	for i, name := range c.Names {
		if name != "" && test(name) {
			columns = append(columns, i)
		}
	}
	return columns
}

// Index returns the first column whose folded name is the one given, or -1.
func (c Columns) Index(folded string) int {
	return slices.IndexFunc(c.Names, func(name string) bool { return Fold(name) == folded })
}

// Values returns a column's filled cells in the sample.
func (c Columns) Values(column int) (values []string) {
	for _, row := range c.Sample {
		if Cell(row, column) != "" {
			values = append(values, row[column])
		}
	}
	return values
}

// Find returns the column that a flag's value stands for: a number from 1, or else an
// exact name, or else a name in another case or punctuation.
func (c Columns) Find(flag, value string) (int, error) {
	number, err := strconv.Atoi(value)
	if err == nil && number >= 1 && number <= c.Len() {
		return number - 1, nil
	}
	found := c.Where(func(name string) bool { return name == value })
	folded := Fold(value)
	if found == nil && folded != "" {
		found = c.Where(func(name string) bool { return Fold(name) == folded })
	}
	switch len(found) {
	case 0:
		return 0, fault.Invalidf("%s %.40q is not in this file, whose columns are %s", flag, value, c.AllLabels())
	case 1:
		return found[0], nil
	}
	return 0, fault.Invalidf("%d columns are named %.40q; give %s the number of one", len(found), value, flag)
}

// FlagValue is the inverse of Find. It prefers the name, which outlasts a change of order.
func (c Columns) FlagValue(column int) string {
	name := c.Name(column)
	found, err := c.Find("", name)
	if err != nil || found != column || strings.EqualFold(name, "none") {
		return strconv.Itoa(column + 1)
	}
	return name
}

// Label names columns for a message, by their names in quotes or else their numbers.
func (c Columns) Label(columns ...int) string {
	const maxLabels = 20
	var labels []string
	for _, column := range columns[:min(len(columns), maxLabels)] {
		label := strconv.Itoa(column + 1)
		if c.Name(column) != "" {
			label = fmt.Sprintf("%.40q", c.Name(column))
		}
		labels = append(labels, label)
	}
	return strings.Join(labels, ", ")
}

// AllLabels is the Label of every column.
func (c Columns) AllLabels() string {
	every := make([]int, c.Len())
	for i := range every {
		every[i] = i
	}
	return c.Label(every...)
}

// FirstRecurs reports whether one of the first two names is a cell of those columns
// in the sample, which shows that the names are a row of data.
func (c Columns) FirstRecurs() bool {
	first := c.Names[:min(len(c.Names), 2)]
	return slices.ContainsFunc(c.Sample, func(row []string) bool {
		return !slices.Equal(c.Names, row) && slices.ContainsFunc(row[:min(len(row), 2)], func(cell string) bool {
			return cell != "" && !IsDigits(cell) && slices.Contains(first, cell)
		})
	})
}
