package edgefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

const absent = -1

// plan says how to read the rows of a table, or the records of JSON Lines.
type plan struct {
	table
	// ends are the columns of the follower and the followee.
	ends [2]int
	// The other columns may be absent. The clock adds a time of day to a date,
	// and edgeType may say Undirected.
	time, clock, action, ended, edgeType int
	// flags is set if the action may be given as 1 or 0, and the like.
	flags bool
	// letters is set if it is given as F or U.
	letters bool
	// needed counts the cells up to the last that is read, and a row has at most limit.
	needed, limit int
	// numeric is set if nearly all ids in the head are numbers, and rounded if a
	// spreadsheet has cut the long ones short.
	numeric, rounded bool
	// onlyNumbers is set if a row of two words would be a stray phrase.
	onlyNumbers bool
	recent      recent
}

var endFlags = [2]string{"--follower-column", "--followee-column"}

func (r *reader) makePlan(t table) (*plan, error) {
	p := &plan{table: t, ends: [2]int{absent, absent}, time: absent, clock: absent, action: absent, ended: absent, edgeType: absent}
	if err := p.takeOptions(r.options); err != nil {
		return nil, err
	}
	if err := p.findNamedEnds(); err != nil {
		return nil, err
	}
	if r.options.ActionColumn == "" {
		p.findAction(r.preamble.dynamic)
	}
	if err := r.findTime(p); err != nil {
		return nil, err
	}
	if err := p.findOtherEnds(); err != nil {
		return nil, err
	}
	p.measure()

	r.Log = p.action != absent
	r.notef("the user in column %s follows the one in column %s", p.label(p.ends[0]), p.label(p.ends[1]))
	if p.time != absent {
		r.notef("the time is read from column %s; pass --time-column none if that is something else", p.label(p.time))
	}
	if r.Log {
		r.notef("column %s says whether to follow or unfollow", p.label(p.action))
	}
	if r.preamble.symmetric {
		r.notef("the file declares that its edges go both ways")
	}
	if unused := p.free(p.isFilled); unused != nil {
		r.notef("these columns are not read: %s", p.labels(unused))
	}
	return p, nil
}

func (p *plan) taken() []int {
	return []int{p.ends[0], p.ends[1], p.time, p.clock, p.action, p.ended, p.edgeType}
}

// free returns the columns that have no role yet and pass a test.
func (p *plan) free(test func(column int) bool) (columns []int) {
	taken := p.taken()
	for i := range p.columns() {
		if !slices.Contains(taken, i) && test(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// named returns the free columns whose name, or whose last part as a JSON field's path, fits.
func (p *plan) named(name pattern) []int {
	return p.free(func(i int) bool {
		path := p.name(i)
		return name.has(path) || p.separator == 0 && strings.HasPrefix(path, "data.") && name.has(path[len("data."):])
	})
}

func (p *plan) isFilled(column int) bool {
	return p.sample == nil || slices.ContainsFunc(p.sample, func(row []string) bool { return textfile.Cell(row, column) != "" })
}

func firstOf(columns []int) int {
	if len(columns) == 0 {
		return absent
	}
	return columns[0]
}

func (p *plan) takeOptions(o Options) error {
	p.flags = o.ActionColumn != ""
	for i, option := range []struct {
		flag, value string
		column      *int
	}{
		{endFlags[0], o.FollowerColumn, &p.ends[0]},
		{endFlags[1], o.FolloweeColumn, &p.ends[1]},
		{"--time-column", o.TimeColumn, &p.time},
		{"--action-column", o.ActionColumn, &p.action},
	} {
		if option.value == "" || i >= len(p.ends) && isNone(option.value) {
			continue
		}
		column, err := p.lookUp(option.flag, option.value)
		if err != nil {
			return err
		}
		if slices.Contains(p.taken(), column) {
			return fault.Invalidf("%s %.40q is the column that another option has; give each its own", option.flag, option.value)
		}
		*option.column = column
	}
	return nil
}

func (t table) lookUp(flag, value string) (int, error) {
	if n, err := strconv.Atoi(value); err == nil && n >= 1 && n <= t.columns() {
		return n - 1, nil
	}
	var every, exact, alike []int
	folded := textfile.Fold(value)
	for i := range t.columns() {
		every = append(every, i)
		if t.name(i) == value {
			exact = append(exact, i)
		} else if folded != "" && textfile.Fold(t.name(i)) == folded {
			alike = append(alike, i)
		}
	}
	if exact == nil {
		exact = alike
	}
	switch len(exact) {
	case 0:
		return 0, fault.Invalidf("%s %.40q is not in this file, whose columns are %s", flag, value, t.labels(every))
	case 1:
		return exact[0], nil
	}
	return 0, fault.Invalidf("%d columns are named %.40q; give %s the number of one", len(exact), value, flag)
}

// measure learns from the sample what a sound row looks like.
func (p *plan) measure() {
	p.edgeType = firstOf(slices.DeleteFunc(p.named(typeName), func(i int) bool {
		return !slices.ContainsFunc(p.values(i), func(cell string) bool { return strings.HasSuffix(strings.ToLower(cell), "directed") })
	}))
	p.letters = areLetters(p.values(p.action))
	ids := slices.Concat(p.values(p.ends[0]), p.values(p.ends[1]))
	p.numeric = len(ids) > 0 && 4*count(ids, isNumber) >= 3*len(ids)
	isMixed := func(row []string) bool {
		return isDigits(textfile.Cell(row, p.ends[0])) != isDigits(textfile.Cell(row, p.ends[1]))
	}
	p.onlyNumbers = p.separator == ' ' && p.numeric && 10*count(ids, isDigits) >= 9*len(ids) && !slices.ContainsFunc(p.sample, isMixed)
	p.rounded = areRounded(ids)
	p.needed, p.limit = slices.Max(p.taken())+1, p.columns()
	if p.names != nil && !p.commented {
		return
	}
	// A wider row may have had its ids shifted by a stray separator, unless they are
	// numbers and such rows are common.
	usual := max(usualWidth(p.sample), p.needed, len(p.names))
	if wider := count(p.sample, func(row []string) bool { return len(row) > usual }); !p.numeric || 10*wider < len(p.sample) {
		p.limit = usual
	}
}
