package pointfile

import (
	"slices"

	"github.com/redoubt/redoubt/internal/files/textfile"
)

// survey decides which columns tell entities apart, from the sample's rows that
// have a time. In doubt it makes a label: a query can join split series, but
// nothing can part merged ones.
type survey struct {
	rows  []textfile.Row
	times []int64
	// open are the columns that have no role yet.
	open []profile
	// entities groups the rows by the labels chosen so far.
	entities grouping
}

// enoughRows can show that a column never repeats itself.
const enoughRows = 20

func (s *survey) chooseLabels() {
	for _, p := range s.open {
		s.judgeName(p)
	}
	for s.labelBestTieBreaker() {
	}
	for _, p := range s.open {
		if p.role == undecided && !p.isEmpty() {
			s.judgeRest(p)
		}
	}
}

func (s *survey) label(p profile) {
	p.role, s.entities = givesLabel, s.splitBy(p)
}

func (s *survey) splitBy(p profile) grouping { return s.entities.split(p.column, s.rows) }

// namesRows reports whether each row has its own cell although time moves on.
func (s *survey) namesRows(p profile) bool {
	moves := slices.ContainsFunc(s.times, func(t int64) bool { return t != s.times[0] })
	return p.distinct == len(s.rows) && moves
}

// spares reports whether there would still be values without p.
func (s *survey) spares(p profile) bool {
	return slices.ContainsFunc(s.open, func(other profile) bool {
		return other.column != p.column && other.role != givesLabel && other.role != ignored && other.isNumeric()
	})
}

func (s *survey) judgeName(p profile) {
	switch key := p.words.isKey() && p.fractions == 0; {
	case p.role == givesLabel:
		s.label(p)
	case p.isNumeric() && !s.spares(p):
	case p.unnamed && p.index == 0 && p.isWhole() && p.distinct == len(s.rows):
		p.ignore("row numbers")
	case key && !p.words.has(entityWords) && s.namesRows(p):
		if len(s.rows) >= enoughRows || p.isWhole() && s.entities.ties(s.times) == 0 {
			p.ignore("differs in every row")
		}
	case p.longest == 0:
		// Its first cell will show whether it holds names. NA alone may be a name.
	case key, p.words.isEntity() && !p.isNumeric(), p.words.endsIn(entityWords) && !p.isNumeric() && !p.isEmpty():
		s.label(p)
	}
}

// labelBestTieBreaker makes a label of the column that best parts the rows that
// share a time, and reports whether there was one.
func (s *survey) labelBestTieBreaker() bool {
	ties := s.entities.ties(s.times)
	if ties == 0 {
		return false
	}
	var best profile
	bestBroken := 0
	for _, p := range s.open {
		if p.role != undecided || p.isNumeric() && !p.isWhole() || s.namesRows(p) && len(s.rows) >= enoughRows {
			continue
		}
		broken := ties - s.splitBy(p).ties(s.times)
		// A few repeated rows must not make a label of a column that they differ in.
		sorted := p.runs == p.distinct && 2*p.distinct <= len(s.rows)
		if 50*broken < len(s.rows) && (!sorted || broken < 2) {
			continue
		}
		// Measurements break ties by chance, but do not come back at every time.
		if p.isNumeric() && (broken < ties || !s.spares(p) || !sorted && !s.formsGrid(p) && !p.words.isEntity()) {
			continue
		}
		if broken > bestBroken || broken == bestBroken && best.column != nil && isBetterLabel(p, best) {
			best, bestBroken = p, broken
		}
	}
	if bestBroken > 0 {
		s.label(best)
	}
	return bestBroken > 0
}

func isBetterLabel(p, other profile) bool {
	if remark := p.words.endsIn(remarkWords); remark != other.words.endsIn(remarkWords) {
		return !remark
	}
	if p.isNumeric() != other.isNumeric() {
		return !p.isNumeric()
	}
	return p.distinct < other.distinct
}

// formsGrid reports whether nearly every time has a row for each of p's cells.
func (s *survey) formsGrid(p profile) bool {
	moments := len(s.rows) - s.entities.ties(s.times)
	return moments > 1 && 4*p.distinct*moments <= 5*len(s.rows)
}

// judgeRest takes a column that the sample does not need to tell rows apart.
// Entities may yet differ in it, by reporting at different times or further on.
func (s *survey) judgeRest(p profile) {
	const longestName = 200
	recurs := p.distinct == 1 || 2*p.distinct <= len(s.rows)
	switch {
	case p.isNumeric():
		if p.words.isEntity() && p.isWhole() && recurs && s.spares(p) && !s.tearsGaps(p) {
			s.label(p)
		}
	case 2*p.dates > p.texts:
		p.ignore("other times")
	case p.words.endsIn(remarkWords), s.tearsGaps(p):
		p.ignore("describes rows, not series")
	case !recurs && len(s.rows) >= enoughRows, 2*p.texts < len(s.rows) && p.numbers == 0, p.longest > longestName:
		p.ignore("free text")
	default:
		s.label(p)
	}
}

// tearsGaps reports whether series that keep a steady beat would lose it if
// split by p, as daily readings do when split by the day's weather.
func (s *survey) tearsGaps(p profile) bool {
	steps, offBeat := s.entities.beat(s.times)
	if steps == 0 || 10*offBeat > 3*steps {
		return false
	}
	_, offBeatIfSplit := s.splitBy(p).beat(s.times)
	return 2*offBeatIfSplit > 3*offBeat
}

// grouping gives each row the number of its group.
type grouping []int

func (g grouping) split(c *column, rows []textfile.Row) grouping {
	type key struct {
		group int
		cell  string
	}
	numbers, finer := map[key]int{}, make(grouping, len(g))
	for i, group := range g {
		k := key{group, c.cell(rows[i])}
		if _, known := numbers[k]; !known {
			numbers[k] = len(numbers)
		}
		finer[i] = numbers[k]
	}
	return finer
}

// ties counts the rows whose time an earlier row of their group has.
func (g grouping) ties(times []int64) int {
	seen := make(map[[2]int64]bool, len(g))
	for i, group := range g {
		seen[[2]int64{int64(group), times[i]}] = true
	}
	return len(g) - len(seen)
}

// beat counts the steps between the times of each group, and those that are
// not about as long as the group's median step.
func (g grouping) beat(times []int64) (steps, offBeat int) {
	groups := map[int][]int64{}
	for i, group := range g {
		groups[group] = append(groups[group], times[i])
	}
	for _, times := range groups {
		slices.Sort(times)
		for i := range len(times) - 1 {
			times[i] = times[i+1] - times[i]
		}
		gaps := times[:len(times)-1]
		slices.Sort(gaps)
		for _, gap := range gaps {
			// A sixth lets months count as equal.
			if median := gaps[len(gaps)/2]; max(gap-median, median-gap) > median/6 {
				offBeat++
			}
		}
		steps += len(gaps)
	}
	return steps, offBeat
}
