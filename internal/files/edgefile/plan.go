package edgefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

const absent = -1

// envelope starts the paths of the fields that an event wraps.
const envelope = "data."

// plan says how to read the rows of a table, or the records of JSON.
type plan struct {
	*table.Reader
	// oneEnd is set if there is no column of followers. The follower is then the one here,
	// or if that is empty, the same user as the followee.
	oneEnd   bool
	follower follow.User
	// kind is that of the rows which do not say theirs, and kindStated is set if an option or the header gives it.
	kind       follow.Kind
	kindStated bool
	// labels are the other columns that may tell a row's kind, or that it has ended.
	labels []label
	// spareEnds are the pairs of columns to look in if the ends are empty, as in an export.
	spareEnds [][2]int
	// ends are the columns of the follower and the followee.
	ends [2]int
	// The other columns may be absent. The clock adds a time of day to a date,
	// and edgeType may say Undirected.
	time, clock, action, ended, edgeType int
	// flags is set if the action may be given as 1 or 0, and the like.
	flags bool
	// letters is set if it is given as F or U.
	letters bool
	// fields counts the columns of JSON that have been seen.
	fields int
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

func (r *reader) makePlan(t *table.Reader) (p *plan, err error) {
	p = &plan{Reader: t, ends: [2]int{absent, absent}, time: absent, clock: absent, action: absent, ended: absent, edgeType: absent, fields: len(t.Names)}
	p.oneEnd = r.options.oneEnd()
	p.kind, p.kindStated = kindsByName[strings.ToLower(r.options.Kind)]
	if r.options.Follower != "" {
		if p.follower, err = follow.ParseUser(r.options.Follower); err != nil {
			return nil, fault.Invalidf("--follower: %w", err)
		}
	}
	if err := p.takeOptions(r.options); err != nil {
		return nil, err
	}
	if err := p.takeMastodon(); err != nil {
		return nil, err
	}
	if err := p.findNamedEnds(); err != nil {
		return nil, err
	}
	if !isNone(r.options.ActionColumn) {
		p.ended = firstOf(p.named(endedName))
		p.findSpareEnds()
	}
	if r.options.ActionColumn == "" {
		p.findAction(r.banner.dynamic)
	}
	if err := r.findTime(p); err != nil {
		return nil, err
	}
	left, err := p.findOtherEnds()
	if err != nil {
		return nil, err
	}
	if doubt := r.doubtEnds(p, left); doubt != "" {
		return nil, p.askForEnds(doubt)
	}
	p.measure()
	if err := r.findKinds(p); err != nil {
		return nil, err
	}

	r.Log = p.action != absent
	r.noteEnds(p)
	if p.time != absent {
		r.Notef("the time is read from column %s; pass --time-column none if that is something else", p.Label(p.time))
	}
	if r.Log {
		r.noteAction(p)
	}
	if r.banner.symmetric {
		r.Notef("the file declares that its edges go both ways")
	}
	if unused := p.free(func(i int) bool { return p.isFilled(i) && !p.tellsKind(i) }); unused != nil {
		r.Notef("these columns are not read: %s", p.Label(unused...))
	}
	return p, nil
}

func (r *reader) noteEnds(p *plan) {
	follower := "the user in column " + p.Label(p.ends[0])
	if p.oneEnd {
		follower = strconv.Quote(r.options.Follower)
	}
	if p.kind == follow.KindPrivate {
		r.Notef("the user in column %s is private", p.Label(p.ends[1]))
		return
	}
	r.Notef("%s %s the one in column %s", follower, [...]string{"follows", "asks to follow", "blocks", "mutes"}[p.kind], p.Label(p.ends[1]))
}

func (r *reader) noteAction(p *plan) {
	if p.kind == follow.KindFollow && !slices.ContainsFunc(p.values(p.action), namesOtherKind) {
		r.Notef("column %s says whether to follow or unfollow", p.Label(p.action))
	} else {
		r.Notef("column %s says what each row is", p.Label(p.action))
	}
}

func (p *plan) taken() []int {
	taken := []int{p.ends[0], p.ends[1], p.time, p.clock, p.action, p.ended, p.edgeType}
	for _, spare := range p.spareEnds {
		taken = append(taken, spare[:]...)
	}
	return taken
}

// free returns the columns that have no role yet and pass a test.
func (p *plan) free(test func(column int) bool) (columns []int) {
	taken := p.taken()
	for i := range p.width() {
		if !slices.Contains(taken, i) && test(i) {
			columns = append(columns, i)
		}
	}
	return columns
}

// named returns the free columns whose name, or whose last part as a JSON field's path, fits.
func (p *plan) named(name pattern) []int {
	return p.free(func(i int) bool {
		path := p.Name(i)
		return name.has(path) || p.IsJSON() && name.has(strings.TrimPrefix(path, envelope))
	})
}

func (p *plan) isFilled(column int) bool {
	return p.Sample == nil || slices.ContainsFunc(p.Sample, func(row []string) bool { return table.Cell(row, column) != "" })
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
		column, err := p.Find(option.flag, option.value)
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

// values returns a column's cells in the sample, without the missing ones.
func (p *plan) values(column int) []string { return slices.DeleteFunc(p.Values(column), isMissing) }

// hasHeaderRow reports whether the names cover every column. Those in a comment may not.
func (p *plan) hasHeaderRow() bool {
	return (p.IsJSON() || p.HeaderLine > 0) && table.Width(p.Names) > 0
}

// width is the number of columns that may have a role.
func (p *plan) width() int {
	if p.hasHeaderRow() {
		return table.Width(p.Names)
	}
	return p.Len()
}

// measure learns from the sample what a sound row looks like.
func (p *plan) measure() {
	p.edgeType = firstOf(slices.DeleteFunc(p.named(typeName), func(i int) bool {
		return !slices.ContainsFunc(p.values(i), func(cell string) bool { return strings.HasSuffix(strings.ToLower(cell), "directed") })
	}))
	p.letters = areLetters(p.values(p.action))
	ids := slices.Concat(p.values(p.ends[0]), p.values(p.ends[1]))
	p.numeric = len(ids) > 0 && 4*table.Count(ids, isNumber) >= 3*len(ids)
	isMixed := func(row []string) bool {
		return table.IsDigits(table.Cell(row, p.ends[0])) != table.IsDigits(table.Cell(row, p.ends[1]))
	}
	p.onlyNumbers = p.Separator == ' ' && p.numeric && 10*table.Count(ids, table.IsDigits) >= 9*len(ids) && !slices.ContainsFunc(p.Sample, isMixed)
	p.rounded = areRounded(ids)
	p.needed, p.limit = slices.Max(p.taken())+1, p.width()
	if p.hasHeaderRow() {
		return
	}
	// A wider row may have had its ids shifted by a stray separator, unless they are
	// numbers and such rows are common.
	usual := max(p.UsualWidth(), p.needed, len(p.Names))
	if wider := table.Count(p.Sample, func(row []string) bool { return table.Width(row) > usual }); !p.numeric || 10*wider < len(p.Sample) {
		p.limit = usual
	}
}
