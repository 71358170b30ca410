package edgefile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/files/table"
)

// Any table has two columns, so the ends that were found without a flag must bear a check.

// Fewer rows than these fall into a pattern by chance, as 1 2, 2 3, 3 4 do.
const enoughRows = 8

// doubtEnds says why the ends may not be those of edges, or returns "". left has the
// columns that they were chosen from by place.
func (r *reader) doubtEnds(p *plan, left []int) string {
	a, b := p.ends[0], p.ends[1]
	rank := pairRank(strings.TrimPrefix(p.Name(a), envelope), strings.TrimPrefix(p.Name(b), envelope))
	if len(p.Sample) == 0 || rank == followPair || r.Format != "" || rank == sourcePair && slices.ContainsFunc(p.values(p.action), namesOtherKind) {
		return ""
	}
	given := [2]bool{r.options.FollowerColumn != "" || p.oneEnd, r.options.FolloweeColumn != ""}
	forms := [2]form{p.usualForm(a), p.usualForm(b)}
	for side, usual := range forms {
		if !given[side] && (usual == amounts || usual == times || usual == truthValues) {
			return fmt.Sprintf("column %s holds %s", p.Label(p.ends[side]), usual)
		}
	}
	switch {
	case given[0] || given[1]:
		return ""
	case len(left) > 2 && p.numbersRows(left):
		return "column " + p.Label(a) + " could hold users or number the rows"
	case rank == absent && forms[0] != forms[1]:
		return fmt.Sprintf("column %s holds %s and column %s holds %s, so one of them may not hold users", p.Label(a), forms[0], p.Label(b), forms[1])
	case len(left) > 2 && (forms[1] == addresses || forms[1] == accounts) && p.usualForm(left[2]) == forms[1]:
		return "the rows seem to be lists of " + string(forms[1])
	case p.holdsRanges(forms[0]):
		return "the columns " + p.Label(a, b) + " seem to hold the first and last of ranges of " + string(forms[0])
	case p.Name(a) != "" || p.Name(b) != "":
		if rank == absent && !namesFollows(p.Name(a), p.Name(b)) {
			return p.noSides(a, b)
		}
	case r.timesReadings(p, a, b):
		return "column " + p.Label(a) + " could hold users or the times of readings"
	case r.timesReadings(p, b, a):
		return "column " + p.Label(b) + " could hold users or the times of readings"
	case len(left) > 2 && forms[1] == plainWords && len(p.Sample) > 1 && len(slices.Compact(p.values(b))) == 1:
		return "column " + p.Label(b) + " has the same text in every row, like a label or an arrow"
	case p.isRagged(left):
		return "the rows differ in length, as in an adjacency list, where they must have one edge each"
	}
	return ""
}

// holdsRanges reports whether most rows are a span from one end to the other that no other row
// reaches into. Edges meet at their users, or else have two new ones, which a graph may number in turn.
func (p *plan) holdsRanges(usual form) bool {
	compare := compareNumbers
	if usual == addresses {
		compare = compareAddresses
	} else if usual != numbers || len(p.Sample) < enoughRows {
		return false
	}
	first := func(row []string) string { return table.Cell(row, p.ends[0]) }
	rows := slices.SortedFunc(slices.Values(p.Sample), func(x, y []string) int { return compare(first(x), first(y)) })
	spans, reach := 0, ""
	for i, row := range rows {
		last := table.Cell(row, p.ends[1])
		apart := compare(reach, first(row)) < 0 && (i+1 == len(rows) || compare(last, first(rows[i+1])) < 0)
		if apart && compare(first(row), last) <= 0 && !isNext(first(row), last) {
			spans++
		}
		reach = last
	}
	return 2*spans > len(rows)
}

func isNext(x, y string) bool {
	n, err := strconv.ParseUint(x, 10, 64)
	return err == nil && y == strconv.FormatUint(n+1, 10)
}

func compareNumbers(x, y string) int { return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)) }

// compareAddresses puts whatever is no address first.
func compareAddresses(x, y string) int {
	a, _ := netip.ParseAddr(x)
	b, _ := netip.ParseAddr(y)
	return a.Compare(b)
}

// numbersRows reports whether the first column counts up, and the second and third could be the edge.
func (p *plan) numbersRows(columns []int) bool {
	second, third := p.usualForm(columns[1]), p.usualForm(columns[2])
	return second == third && p.countsRows(columns[0]) && (len(p.Sample) >= enoughRows || second != numbers) && len(slices.Compact(p.values(columns[2]))) > 1
}

// isRagged reports whether the rows fill three or more different numbers of the columns.
func (p *plan) isRagged(columns []int) bool {
	lengths := map[int]bool{}
	for _, row := range p.Sample {
		lengths[max(table.Count(columns, func(i int) bool { return table.Cell(row, i) != "" }), 2)] = true
	}
	return len(lengths) > 2
}
