package edgefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

// Fewer rows than these may agree with a line by chance: in number and ids, or in one of the two.
const enoughForBoth, enoughForOne = 3, 10

// countLine is a first row that may give the numbers of nodes and of edges. Only the rest
// of the file shows whether it does, so the row is held back until then.
type countLine struct {
	row          table.Row
	nodes, edges uint64
	// rows counts those below it, and largest is their greatest id.
	rows, largest uint64
	// wrongNodes is set if the file is known to have another number of different ids.
	wrongNodes bool
}

// findCountLine returns nil if the first row is surely an edge. Otherwise it takes the
// row out of the sample.
func (r *reader) findCountLine(t *table.Reader) *countLine {
	if r.options.Header != "" || r.options.oneEnd() || r.Format != "" || t.IsJSON() || t.HeaderLine > 0 || len(t.Sample) < 2 {
		return nil
	}
	first, below := t.Sample[0][:table.Width(t.Sample[0])], t.Sample[1:]
	if len(first) == 3 && first[0] == first[1] {
		first = first[1:] // A matrix has as many rows as columns.
	}
	nodes, badNodes := strconv.ParseUint(table.Cell(first, 0), 10, 63)
	edges, badEdges := strconv.ParseUint(table.Cell(first, 1), 10, 63)
	if len(first) != 2 || badNodes != nil || badEdges != nil {
		return nil
	}
	ids, trial := map[string]bool{}, countLine{nodes: nodes, edges: edges}
	for _, row := range below {
		ids[table.Cell(row, 0)], ids[table.Cell(row, 1)] = true, true
		trial.add(row)
	}
	trial.wrongNodes = t.Whole && nodes != uint64(len(ids))
	if nodes < uint64(len(ids)) || 2*edges < trial.rows || t.Whole && !trial.matches() && !trial.isDoubtful() {
		return nil
	}
	t.Sample = below
	return &countLine{nodes: nodes, edges: edges, wrongNodes: trial.wrongNodes}
}

// holds takes each row in turn, and reports whether it is the one held back.
func (c *countLine) holds(row table.Row) bool {
	if c == nil {
		return false
	}
	if c.row.Line > 0 {
		c.add(row.Cells)
		return false
	}
	c.row, c.row.Cells = row, slices.Clone(row.Cells)
	return true
}

func (c *countLine) add(cells []string) {
	c.rows++
	for _, cell := range cells[:min(len(cells), 2)] {
		if table.IsDigits(cell) {
			id, _ := strconv.ParseUint(cell, 10, 64) // An overflow gives the greatest number.
			c.largest = max(c.largest, id)
		}
	}
}

// matches allows for files that list each edge in both directions.
func (c *countLine) matches() bool {
	if c.largest > c.nodes {
		return c.rows == c.edges && c.rows >= enoughForOne && !c.wrongNodes
	}
	return c.rows == c.edges || c.rows == 2*c.edges
}

// isDoubtful reports whether the line counts the nodes but not the edges, as in a file
// that was cut short, or matches so few rows that it may do so by chance.
func (c *countLine) isDoubtful() bool {
	if c.matches() {
		return c.rows < enoughForBoth
	}
	return c.rows >= enoughForOne && c.largest <= c.nodes && c.edges > c.nodes
}

func (r *reader) settleCountLine(p *plan, c *countLine) error {
	switch {
	case c == nil:
		return nil
	case c.isDoubtful():
		return fault.Invalidf("line %d: %.60q could be an edge, or count the nodes and edges of a file that has %d; pass --header no if it is an edge, or --header yes",
			c.row.Line, strings.TrimSpace(c.row.Text), c.rows)
	case !c.matches():
		return r.addRow(p, c.row)
	}
	p.HeaderLine = c.row.Line
	r.Notef("line %d counts the nodes and edges; pass --header no if it is an edge", c.row.Line)
	return nil
}
