package pointfile

import (
	"slices"
	"strconv"
)

// A column's name and the spelling of its cells say what it means, and the meaning gives its
// role. How the cells are spread over the rows differs from file to file of one feed, so it
// only checks that role: where it casts doubt, the import stops. It never picks another role.

// meaning is what a column holds.
type meaning int

const (
	nothingYet meaning = iota
	readings
	// entityNames are called so: host, sensor_id.
	entityNames
	// keys are called id or the like. They are labels, but only once they are plainly not those of rows.
	keys
	// hashes, such as UUIDs, are never a label by guess.
	hashes
	// unclearNumbers may number the rows, name entities or be readings.
	unclearNumbers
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
	named := meaningOfName(p.words, p.isNumeric())
	switch {
	case p.longest == 0:
		return nothingYet
	case p.words.isZone():
		return otherTimes
	case p.isNumeric() && p.formatted && (named == keys || named == entityNames):
		return unclearNumbers
	case p.isNumeric() && (!p.isWhole() || !p.words.isKey() && !s.hasNumbersBesides(p)):
		return readings
	case p.isWhole() && (p.unnamed || p.name == "#" || p.words.isRowNumber()):
		return s.meaningOfCount(p)
	case p.isWhole() && p.formatted && named == otherText:
		return unclearNumbers
	case (named == keys || named == otherText) && !p.isEmpty() && !p.isNumeric() && p.mostly(p.hashes):
		return hashes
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

// hasNumbersBesides reports whether there would still be readings without p. An empty column
// counts, since the next file may fill it.
func (s *survey) hasNumbersBesides(p profile) bool {
	return slices.ContainsFunc(s.profiles, func(other profile) bool {
		return other.column != p.column && (other.role == givesValues || other.role == undecided && other.isNumeric() && !other.words.isKey() ||
			other.isEmpty() && other.awaitsReadings())
	})
}

// meaningOfCount takes whole numbers that have no name, or one that row numbers have. NO is also
// a gas, and index may be a price, so past the first column such a name is not enough.
func (s *survey) meaningOfCount(p profile) meaning {
	switch {
	case p.savedIndex, !p.unnamed && (p.index == 0 || p.name == "#" || p.words.has(rowWords)):
		return rowNumbers
	case p.index == 0, !p.unnamed && s.countsUp(p):
		return unclearNumbers
	}
	return readings
}

func (s *survey) countsUp(p profile) bool {
	first, _ := strconv.Atoi(p.example)
	for i, row := range s.rows {
		if p.cell(row) != strconv.Itoa(first+i) {
			return false
		}
	}
	return len(s.rows) > 2
}

// namesEntities reports whether some column is known to say whose the rows are.
func (s *survey) namesEntities() bool {
	return slices.ContainsFunc(s.profiles, func(p profile) bool { return p.declared && p.role.identifies() || s.meaningOf(p) == entityNames })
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
		case m == rowNumbers && p.words.isRowNumber() && p.recurring > 0 && !labelsGiven:
			unclear = append(unclear, doubt{p, "is named as row numbers are, but has a number twice"})
		case whyIgnored[m] != "":
			p.ignore(whyIgnored[m])
			others = append(others, p)
		case m == hashes && p.recurring == 0 && s.namesEntities():
			p.ignore(whyIgnored[rowNumbers])
			others = append(others, p)
		case labelsGiven && p.isNumeric() && !p.words.isKey():
			p.role = givesValues
		case labelsGiven:
			p.ignore("not in --label-column")
		case m == oddNumbers:
			unclear = append(unclear, doubt{p, "looks like numbers, in a spelling that cannot be read"})
		case m == unclearNumbers:
			unclear = append(unclear, doubt{p, "could hold the ids of series or of rows, or readings (--value-column lists those)"})
		case m == hashes, m == keys && p.recurring == 0 && (p.isWhole() || len(s.rows) == 1):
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

func (s *survey) seldomRecurs(p profile, m meaning) bool {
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
		if p.recurring == 0 && s.hasSeveralTimes() || p.role == givesValues && !s.hasNumbersBesides(p) {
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
