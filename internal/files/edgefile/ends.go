package edgefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

// findNamedEnds finds the follower and the followee by their columns' names.
func (p *plan) findNamedEnds() error {
	if p.follower != "" {
		return p.findFollowees()
	}
	for rank, pair := range sideNames {
		found := [2][]int{p.preferIDs(p.named(pair[0])), p.preferIDs(p.named(pair[1]))}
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
	var doubt string
	switch {
	case len(left) < missing:
		doubt = "there are not two columns of ids"
	case slices.ContainsFunc(left[:missing], func(i int) bool { return unclearName.has(p.Name(i)) }),
		missing == 1 && len(left) > 1, missing == 2 && p.IsJSON() && p.Name(left[0]) != "":
		doubt = "the names " + p.Label(left...) + " do not say who follows whom"
	case slices.ContainsFunc(left[:missing], func(i int) bool { return table.All(p.values(i), truthValue.has) }):
		doubt = "a column that would hold users has only true and false"
	case missing == 2 && p.Names == nil && p.hasListTitles(left):
		doubt = "the first column holds no accounts as the second does, so it may name lists, as in Mastodon's lists.csv, which has no follows"
	case missing == 2 && len(left) > 2 && p.startsWithRowNumbers(left):
		doubt = "column " + p.Label(left[0]) + " could hold users or number the rows"
	case missing == 2 && p.Names == nil && len(left) > 2 && p.hasLabel(left):
		doubt = "one of the first two columns has the same text in every row, like a label or an arrow"
	case missing == 2 && p.Names == nil && p.isRagged(left):
		doubt = "the rows differ in length, as in an adjacency list, where they must have one edge each"
	}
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

// startsWithRowNumbers reports whether the second and third columns could be the edge.
func (p *plan) startsWithRowNumbers(columns []int) bool {
	// Fewer rows count up by chance, as in 1 2, 2 3, 3 4.
	const enoughRows = 8
	first, second, third := p.values(columns[0]), p.values(columns[1]), p.values(columns[2])
	if table.All(first, table.IsDigits) && table.All(second, table.IsWord) && table.All(third, table.IsWord) {
		return true
	}
	return len(first) >= enoughRows && p.countsRows(columns[0]) && len(slices.Compact(slices.Clone(third))) > 1 &&
		table.All(third, func(cell string) bool {
			return table.IsDigits(cell) == table.IsDigits(table.Cell(second, 0)) && !strings.Contains(cell, ".")
		})
}

// hasLabel reports whether rows are like "ann knows bob" or "e 1 2".
func (p *plan) hasLabel(columns []int) bool {
	first, second, third := p.values(columns[0]), p.values(columns[1]), p.values(columns[2])
	isLabel := func(values []string) bool {
		return len(values) > 1 && !table.IsDigits(values[0]) && len(slices.Compact(slices.Clone(values))) == 1
	}
	return isLabel(second) && table.All(first, table.IsDigits) == table.All(third, table.IsDigits) || isLabel(first) && table.All(second, table.IsDigits) && table.All(third, table.IsDigits)
}

// isRagged reports whether rows have three or more different numbers of cells like ids.
func (p *plan) isRagged(columns []int) bool {
	lengths, numeric := map[int]bool{}, table.Most(p.Sample, startsWithNumbers)
	for _, row := range p.Sample {
		n := table.Count(columns, func(i int) bool {
			return table.Cell(row, i) != "" && table.IsDigits(row[i]) == table.IsDigits(table.Cell(row, columns[0]))
		})
		if n > 1 && (table.IsDigits(row[0]) || !numeric) {
			lengths[n] = true
		}
	}
	return len(lengths) > 2
}
