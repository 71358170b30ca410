package pointfile

import (
	"slices"
	"strconv"
)

// A column's name and the spelling of its cells say what it means, and the meaning gives its
// role. How the cells are spread over the rows differs from file to file of one feed, so it
// only checks that role: where it casts doubt, the import stops. The one exception is an id,
// which is left out if it counts the rows.

// meaning is what a column holds.
type meaning int

const (
	nothingYet meaning = iota
	readings
	// entityNames are called so: host, sensor_id.
	entityNames
	// keys are called id or the like, and may be those of entities or of rows.
	keys
	// hashes, such as UUIDs, are taken for the ids of rows, and are never a label by guess.
	hashes
	// otherText may name entities or describe rows. So may whole numbers under a name such as station.
	otherText
	oddNumbers
	rowNumbers
	otherTimes
	remarks
)

// whyIgnored has the meanings of the columns that are left out.
var whyIgnored = map[meaning]string{
	rowNumbers: "row numbers or ids",
	otherTimes: "other times",
	remarks:    "describes rows, not series",
}

func (s *survey) meaningOf(p profile) meaning {
	const longestName = 200
	switch {
	case p.longest == 0:
		return nothingYet
	case p.words.isZone():
		return otherTimes
	case p.isNumeric() && (!p.isWhole() || !s.hasNumbersBesides(p)):
		return readings
	case p.isWhole() && s.numbersRows(p):
		return rowNumbers
	}
	named := meaningOfName(p.words, p.isNumeric())
	switch {
	case (named == keys || named == otherText) && !p.isEmpty() && !p.isNumeric() && p.mostly(p.hashes):
		return hashes
	case named == keys && p.isWhole() && s.countsRows(p):
		return rowNumbers
	case named == entityNames, named == keys && p.times == 0: // NA alone may be a name.
		return named
	case p.isEmpty():
		return nothingYet
	case p.mostly(p.times):
		return otherTimes
	case named != otherText, p.isNumeric():
		return named
	case p.mostly(p.answers), p.longest > longestName:
		return remarks
	case p.mostly(p.oddNumbers + p.numbers):
		return oddNumbers
	}
	return otherText
}

// meaningOfName takes the name of a column of text, or of one of whole numbers.
func meaningOfName(name words, numeric bool) meaning {
	switch {
	case name.isKey() && name.has(numberedEntities), !numeric && name.isEntity():
		return entityNames
	case name.isKey() && name.has(eventWords):
		return rowNumbers
	case name.isKey() && name.isRemark(), !numeric && name.isRemark():
		return remarks
	case name.isKey():
		return keys
	case !numeric, name.isNumberedEntity():
		return otherText
	}
	return readings
}

// hasNumbersBesides reports whether there would still be readings without p.
func (s *survey) hasNumbersBesides(p profile) bool {
	return slices.ContainsFunc(s.profiles, func(other profile) bool {
		return other.column != p.column && (other.role == givesValues || other.role == undecided && other.isNumeric())
	})
}

// numbersRows takes a column of whole numbers. NO is also a gas, and index may be a price,
// so past the first column such a name is not enough.
func (s *survey) numbersRows(p profile) bool {
	switch {
	case p.unnamed:
		return p.index == 0 && p.distinct == len(s.rows) || p.savedIndex
	case p.name != "#" && (len(p.words) == 0 || !p.words.allIn(rowNumberWords) || p.words.is("s", "sr", "sl")):
		return false
	case p.index == 0:
		return true
	}
	first, _ := strconv.Atoi(p.example)
	for i, row := range s.rows {
		if p.cell(row) != strconv.Itoa(first+i) {
			return false
		}
	}
	return len(s.rows) > 2
}

// manyRows can show that a column does not repeat itself.
const manyRows = 20

// assignRoles gives a role to each column that has none and is not empty. It returns those
// whose role is unclear, which cannot happen if the user has named the labels.
func (s *survey) assignRoles(labelsGiven bool) (unclear []doubt) {
	var text, others []profile
	for _, p := range s.profiles {
		if p.role != undecided {
			continue
		}
		m := s.meaningOf(p)
		switch {
		case m == nothingYet:
		case m == readings:
			p.role, others = givesValues, append(others, p)
		case whyIgnored[m] != "":
			p.ignore(whyIgnored[m])
			others = append(others, p)
		case m == hashes && p.recurring == 0:
			p.ignore(whyIgnored[rowNumbers])
		case labelsGiven && p.isNumeric() && (m != keys || p.recurring > 0):
			p.role = givesValues
		case labelsGiven:
			p.ignore("not in --label-column")
		case m == oddNumbers:
			unclear = append(unclear, doubt{p, "looks like numbers, in a spelling that cannot be read"})
		case m == hashes:
			unclear = append(unclear, doubt{p, "could hold the ids of series or of rows"})
		case s.seldomRecurs(p, m):
			unclear = append(unclear, doubt{p, "would give nearly every row a series of its own"})
		case m == otherText:
			text = append(text, p)
		default:
			p.role = givesLabel
		}
	}
	if labelsGiven {
		return nil
	}
	for _, p := range s.profiles {
		if p.role.identifies() {
			s.series = s.splitBy(p)
		}
	}
	unclear = append(unclear, s.labelText(text)...)
	if len(unclear) > 0 || s.series.ties(s.times) == 0 {
		return unclear
	}
	return s.missedLabels(others)
}

// countsRows reports whether ids only rise, or only fall. A few sensors that report in turn
// do so too, so past the first column it takes many rows.
func (s *survey) countsRows(p profile) bool {
	var ids []uint64
	for _, row := range s.rows {
		id, _ := strconv.ParseUint(p.cell(row), 10, 64)
		ids = append(ids, id)
	}
	if ids[0] > ids[len(ids)-1] {
		slices.Reverse(ids)
	}
	return p.recurring == 0 && s.hasSeveralTimes() && (p.index == 0 || len(ids) >= manyRows) && slices.IsSorted(ids)
}

func (s *survey) seldomRecurs(p profile, m meaning) bool {
	if len(s.rows) == 1 {
		return m == keys && len(p.words) == 1 // A plain id may be the row's own.
	}
	if p.distinct < manyRows && (m == entityNames || p.recurring > 0) {
		return false
	}
	return s.hasSeveralTimes() && 10*p.recurring < p.distinct
}

// labelText makes labels of the columns that tell apart the rows of one time, and then of those
// that never change within a series. Any other could name entities that report at different
// times, or describe one entity's rows as the day's weather does.
func (s *survey) labelText(columns []profile) (unclear []doubt) {
	for len(columns) > 0 {
		best, mostParted := 0, 0
		for i, p := range columns {
			parted := s.rowsToldApart(p)
			if parted > mostParted || parted == mostParted && p.distinct < columns[best].distinct {
				best, mostParted = i, parted
			}
		}
		if mostParted == 0 {
			break
		}
		columns[best].role, s.series = givesLabel, s.splitBy(columns[best])
		columns = slices.Delete(columns, best, best+1)
	}
	for _, p := range columns {
		if s.series.changes(p.column, s.rows) > 0 {
			unclear = append(unclear, doubt{p, "could name series or describe rows"})
		} else {
			p.role, p.guessed = givesLabel, true
		}
	}
	return unclear
}

// missedLabels takes the readings and the columns that are left out, and returns those
// without which several series would merge.
func (s *survey) missedLabels(columns []profile) (unclear []doubt) {
	ties := s.series.ties(s.times)
	for _, p := range columns {
		if p.recurring == 0 || p.role == givesValues && !s.hasNumbersBesides(p) {
			continue
		}
		parted := s.rowsToldApart(p)
		// Readings and end times part rows by chance, but do not come back at every time,
		// or in blocks that each start the times over.
		inBlocks := parted == ties && s.series.changes(p.column, s.rows) < p.distinct && 2*p.distinct <= len(s.rows)
		byChance := (p.role == givesValues || p.times > 0 && s.hasClock) && !inBlocks && !s.formsGrid(p)
		if parted > 0 && !byChance {
			unclear = append(unclear, doubt{p, "tells apart rows that have the same time"})
		}
	}
	return unclear
}
