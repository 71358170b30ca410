package edgefile

import (
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

// findNamedEnds finds the follower and the followee by their columns' names.
func (p *plan) findNamedEnds() error {
	if p.oneEnd {
		return p.findFollowees()
	}
	for rank, pair := range sideNames {
		found := [2][]int{p.namedUsers(pair[0]), p.namedUsers(pair[1])}
		if rank == numberedPair && (found[0] == nil || found[1] == nil) {
			break
		}
		if rank == kindPair {
			// Beside two users, "blocked" says yes or no.
			found[1] = slices.DeleteFunc(found[1], p.holdsFlags)
		}
		for side, columns := range found {
			if p.ends[side] != absent || len(columns) == 0 {
				continue
			}
			// Beside "user" and "followee", "source" may as well be where the click came from.
			if rank > 0 && p.ends[1-side] != absent && len(found[1-side]) == 0 {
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
	if followers != nil && p.follower != "" {
		return fault.Invalidf("column %s names the followers; leave --follower out", p.Label(followers...))
	}
	for _, columns := range [][]int{p.named(sideNames[0][1]), p.named(sideNames[1][1]), slices.DeleteFunc(p.named(sideNames[kindPair][1]), p.holdsFlags), p.users()} {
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
	if p.oneEnd {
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

// findOtherEnds takes the ends that no name gives from the first columns left. It returns
// the columns that were left, if it had to choose among them.
func (p *plan) findOtherEnds() (left []int, err error) {
	// An edge may have a weight and a label after its ends. A wider table is about something else.
	const mostExtras = 2
	missing := p.missingEnds()
	if missing == 0 {
		return nil, nil
	}
	left = p.free(func(i int) bool { return p.isFilled(i) && !weightName.has(p.Name(i)) })
	if len(left) > missing && p.hasHeaderRow() && (p.Name(left[0]) == "" || rowName.has(p.Name(left[0])) && p.countsRows(left[0])) {
		left = left[1:]
	}
	if len(left) < missing && p.time != absent {
		return nil, p.askForEnds("column " + p.Label(p.time) + " holds times, so there are not two columns of ids")
	} else if len(left) < missing {
		return nil, p.askForEnds("there are not two columns of ids")
	}
	if slices.ContainsFunc(left[:missing], func(i int) bool { return unclearName.has(p.Name(i)) }) ||
		missing == 1 && len(left) > 1 || len(left) > missing+mostExtras {
		return nil, p.askForEnds(p.noSides(left...))
	}
	next := left
	for side, end := range p.ends {
		if end == absent && (side == 1 || !p.oneEnd) {
			p.ends[side], next = next[0], next[1:]
		}
	}
	return left, nil
}

func (p *plan) noSides(columns ...int) string {
	return "the columns " + p.Label(columns...) + " do not say who follows whom"
}

func (p *plan) askForEnds(doubt string) error {
	if p.oneEnd {
		return fault.Invalidf("it is not clear which column holds the followees; pass --followee-column")
	}
	return fault.Invalidf("%s; if this is a graph, pass --follower-column and --followee-column", doubt)
}
