package edgefile

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

// findNamedEnds finds the follower and the followee by their columns' names.
func (p *plan) findNamedEnds() error {
	if p.follower != "" {
		return p.findFollowees()
	}
	for rank, pair := range sideNames {
		found := [2][]int{p.namedUsers(pair[0]), p.namedUsers(pair[1])}
		if rank == numberedPair && (found[0] == nil || found[1] == nil) {
			break
		}
		for side, columns := range found {
			if p.ends[side] != absent || columns == nil {
				continue
			}
			// Beside "user" and "followee", "source" may as well be where the click came from.
			if rank > 0 && p.ends[1-side] != absent && found[1-side] == nil {
				columns = slices.Concat(columns, p.users())
			}
			if len(columns) > 1 {
				return fault.Invalidf("it is not clear which of the columns %s holds the %s; pass --follower-column and --followee-column",
					p.Label(columns...), [2]string{"follower", "followee"}[side])
			}
			p.ends[side] = columns[0]
		}
	}
	if twins, found := findTwins(p.Names); found && p.ends == [2]int{absent, absent} && !slices.Contains(twins[:], p.time) && !slices.Contains(twins[:], p.action) {
		p.ends = twins
	}
	if side := slices.Index(p.ends[:], absent); side >= 0 && p.ends[1-side] != absent {
		// In "user_id,follower_id", the user is the one followed. "user,following,followers" has counts.
		if users := p.users(); len(users) == 1 && p.named(followName) == nil {
			p.ends[side] = users[0]
		}
	}
	return nil
}

// namedUsers leaves out the columns of times, which may be called start and end too.
func (p *plan) namedUsers(name pattern) []int {
	columns := slices.DeleteFunc(p.named(name), func(i int) bool { return p.usualForm(i) == times })
	if len(columns) == 0 {
		return nil
	}
	return p.preferIDs(columns)
}

// findFollowees is findNamedEnds for a file of one user's follows.
func (p *plan) findFollowees() error {
	followers := p.named(sideNames[0][0])
	if followers != nil {
		return fault.Invalidf("column %s names the followers; leave --follower out", p.Label(followers...))
	}
	for _, columns := range [][]int{p.named(sideNames[0][1]), p.named(sideNames[1][1]), p.users()} {
		columns = p.preferIDs(columns)
		if p.ends[1] == absent && len(columns) == 1 {
			p.ends[1] = columns[0]
		}
	}
	return nil
}

// missingEnds counts the ends that still need a column.
func (p *plan) missingEnds() int {
	missing := table.Count(p.ends[:], func(end int) bool { return end == absent })
	if p.follower != "" {
		missing--
	}
	return missing
}

// countsRows reports whether a column goes up by one from each row to the next.
func (p *plan) countsRows(column int) bool {
	values := p.values(column)
	first, err := strconv.Atoi(table.Cell(values, 0))
	for i, value := range values {
		if value != strconv.Itoa(first+i) {
			return false
		}
	}
	return err == nil
}

// users returns the free columns that name a user but no side. A bare "id" may number the rows.
func (p *plan) users() []int {
	return p.preferIDs(slices.DeleteFunc(p.named(userName), func(i int) bool { return rowName.has(p.Name(i)) }))
}

// preferIDs chooses follower_id over follower_name.
func (p *plan) preferIDs(columns []int) []int {
	if ids := slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return !idName.has(p.Name(i)) }); len(ids) > 0 {
		return ids
	}
	return columns
}

// findOtherEnds takes the ends that no name gives from the first columns left.
func (p *plan) findOtherEnds() error {
	missing := p.missingEnds()
	if missing == 0 {
		return nil
	}
	left := p.free(func(i int) bool { return p.isFilled(i) && !weightName.has(p.Name(i)) })
	if len(left) > missing && p.hasHeaderRow() && (p.Name(left[0]) == "" || rowName.has(p.Name(left[0])) && p.countsRows(left[0])) {
		left = left[1:]
	}
	doubt := p.doubtPlaces(left, missing)
	if doubt != "" && p.follower != "" {
		return fault.Invalidf("it is not clear which column holds the followees; pass --followee-column")
	}
	if doubt != "" {
		return fault.Invalidf("%s; correct the file, or pass --follower-column and --followee-column", doubt)
	}
	for side, end := range p.ends {
		if end == absent && (side == 1 || p.follower == "") {
			p.ends[side], left = left[0], left[1:]
		}
	}
	return nil
}

// doubtPlaces says why the first columns left may not be the missing ends, or returns "".
func (p *plan) doubtPlaces(left []int, missing int) string {
	// An edge may have a weight and a label after its ends. A wider table is about something else.
	const mostExtras = 2
	if len(left) < missing {
		return "there are not two columns of ids"
	}
	if slices.ContainsFunc(left[:missing], func(i int) bool { return unclearName.has(p.Name(i)) }) ||
		missing == 1 && len(left) > 1 || missing == 2 && p.IsJSON() && p.Name(left[0]) != "" || len(left) > missing+mostExtras {
		return "the columns " + p.Label(left...) + " do not say who follows whom"
	}
	for _, column := range left[:missing] {
		usual := p.usualForm(column)
		if usual == amounts || usual == times || usual == truthValues {
			return fmt.Sprintf("column %s holds %s", p.Label(column), usual)
		}
	}
	if missing == 1 {
		return ""
	}
	first, second := p.usualForm(left[0]), p.usualForm(left[1])
	switch {
	case len(left) > 2 && p.numbersRows(left):
		return "column " + p.Label(left[0]) + " could hold users or number the rows"
	case first != second:
		return fmt.Sprintf("column %s holds %s and column %s holds %s, so one of them may not hold users", p.Label(left[0]), first, p.Label(left[1]), second)
	case len(left) > 2 && second == plainWords && len(p.Sample) > 1 && len(slices.Compact(p.values(left[1]))) == 1:
		return "column " + p.Label(left[1]) + " has the same text in every row, like a label or an arrow"
	case p.Names == nil && p.isRagged(left):
		return "the rows differ in length, as in an adjacency list, where they must have one edge each"
	}
	return ""
}

// numbersRows reports whether the first column counts up, and the second and third could be the edge.
func (p *plan) numbersRows(columns []int) bool {
	// Fewer rows count up by chance, as in 1 2, 2 3, 3 4.
	const enoughRows = 8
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
