package table

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// separators are in the order in which they win a tie.
	separators = "\t;,| "
	// maxTitles may stand above the header.
	maxTitles = 100
	// scoredRows decide between the separators.
	scoredRows = 200
)

// head is the first lines of a file, split at one separator.
type head struct {
	splitter
	dialect *Dialect
	// rows are the lines that are no comments and are not marked. They start at numbers[i].
	rows    [][]string
	numbers []int
	// known is the row that the dialect knows as a header, or -1.
	known int
}

func (r *Reader) splitHead(lines []string, s splitter) head {
	h := head{splitter: s, dialect: &r.dialect}
	for i, line := range lines {
		if !isCommentRow(line) && !isMarked(line) {
			h.rows, h.numbers = append(h.rows, s.try(line)), append(h.numbers, r.lines.Number()+1+i)
		}
	}
	h.known = h.findKnownHeader()
	return h
}

// at returns the columns as they would be if a row were the header.
func (h head) at(row int) Columns {
	return Columns{h.separator, h.rows[row][:Width(h.rows[row])], h.rows[row+1:]}
}

func isSplit(cells []string) bool { return len(cells) > 1 }

// chooseSeparator prefers the separator that gives a known header, then the most rows of
// data, then the most rows of several cells. Counting the separators themselves would be
// misled by decimal commas.
func (r *Reader) chooseSeparator(lines []string) head {
	s := splitter{separator: r.dialect.Separator, joinTimes: true}
	if r.dialect.TrailingComments {
		s.commentAfter = 2
	}
	if s.separator != 0 {
		return r.splitHead(lines, s)
	}
	s.separator = ','
	best, bestScore := r.splitHead(lines, s), []int{0, 0, 0}
	for _, separator := range []byte(separators) {
		// Blanks part dates into numbers, so they do not compete with a table that has a header.
		if separator == ' ' && All(best.rows, isSplit) && len(best.rows) > 1 && isWords(best.rows[0]) && !strings.Contains(best.rows[0][0], " ") {
			break
		}
		s.separator = separator
		h := r.splitHead(lines, s)
		score := h.score()
		if slices.Compare(score, bestScore) > 0 {
			best, bestScore = h, score
		}
	}
	return best
}

func (h head) score() []int {
	known, data, split := 0, 0, 0
	rows := h.rows[max(h.known, 0):]
	if h.known >= 0 && isSplit(rows[0]) && (len(rows) == 1 || Most(rows[1:], isSplit)) {
		known = 1
	}
	for _, row := range h.rows[:min(len(h.rows), scoredRows)] {
		if isSplit(row) {
			split++
			if h.dialect.IsData(row) {
				data++
			}
		}
	}
	// A title or two may have blanks where the rows have none, and must not tip the balance.
	if h.separator == ' ' {
		split = (split + 1) / 2
		if 2*data < min(len(rows)-1, scoredRows) {
			data = 0
		}
	}
	return []int{known, data, split}
}

// findKnownHeader returns the widest row above the data that the dialect knows. Of equals
// it takes the first, since units follow the names that they belong to.
func (h head) findKnownHeader() int {
	best := -1
	if h.dialect.Header == "no" {
		return best
	}
	for i := range h.dataStart() {
		if !h.dialect.IsData(h.rows[i]) && (best < 0 || Width(h.rows[i]) > Width(h.rows[best])) && h.dialect.IsHeader(h.at(i)) {
			best = i
		}
	}
	return best
}

// dataStart returns a row by which the data has surely begun. A few details such as
// "Start,2024-03-13,7" may look like data and yet stand above the header.
func (h head) dataStart() int {
	const maxDetails = 3
	top := h.rows[:min(len(h.rows), maxTitles)]
	details, hasData := 0, slices.ContainsFunc(top, h.dialect.IsData)
	for i, row := range top {
		if !hasData && isSplit(row) && h.at(i).FirstRecurs() {
			return i + 1
		}
		if hasData && h.dialect.IsData(row) {
			details++
			if details > maxDetails || !IsWord(Cell(row, 0)) || StartsWithDigit(row[0]) {
				return i
			}
		}
	}
	return len(top)
}

// skipTitles returns the first row that could be the header or a row of the table.
func (h head) skipTitles() int {
	for i := range min(len(h.rows), maxTitles) {
		if !h.isTitle(i) {
			return i
		}
	}
	return 0
}

// isTitle reports whether a row is words that do not line up with the rows below.
func (h head) isTitle(i int) bool {
	c := h.at(i)
	usual, width := c.UsualWidth(), len(c.Names)
	switch {
	case usual < 2 || !slices.ContainsFunc(c.Names, IsWord) || h.dialect.IsData(h.rows[i]) || c.FirstRecurs():
		return false
	case Count(c.Names, func(cell string) bool { return cell != "" }) < 2:
		return width < 2 || width < usual && c.Names[0] == ""
	case StartsWithDigit(c.Names[0]):
		return false
	case h.separator == ' ' && width > usual:
		return Count(c.Names, IsWord) > 1
	case !Most(c.Sample, h.dialect.IsData):
		return false
	}
	if 2*width <= usual {
		return true
	}
	// The row below is a better header if it fits the table better, or an empty line parts the two.
	next := c.Sample[0]
	fitsBetter := Width(next) > width || Width(next) == usual && (width > usual || h.numbers[i+1] > h.numbers[i]+1)
	return fitsBetter && isWords(next) && !h.dialect.IsData(next)
}

// isWords reports whether no cell is a number, a date or the like.
func isWords(cells []string) bool {
	return slices.ContainsFunc(cells, IsWord) && !slices.ContainsFunc(cells, func(cell string) bool { return StartsWithDigit(cell) && !IsWord(cell) })
}

// findLayout chooses the separator and the header, and takes the sample.
func (r *Reader) findLayout(lines []string) error {
	h := r.chooseSeparator(lines)
	r.splitter, r.Separator = h.splitter, h.separator
	if len(h.rows) == 0 {
		return nil
	}
	first, isHeader, err := r.findHeader(h, lines)
	if err != nil {
		return err
	}
	top := r.lines.Number() + 1
	for _, number := range h.numbers[:first] {
		r.Titles = append(r.Titles, Remark{number, lines[number-top]})
		r.above = number - top + 1
	}
	if isHeader {
		r.Names, r.HeaderLine = h.rows[first], h.numbers[first]
		r.above = r.HeaderLine - top + 1
	}
	if slices.ContainsFunc(r.Names, IsWord) {
		r.header = slices.Clone(r.Names)
	}
	r.takeSample(lines[r.above:])
	if isHeader && r.hasRowNames(lines[r.above-1:]) {
		r.Names = slices.Insert(r.Names, 0, "")
	}
	return nil
}

// findHeader returns the first row after the titles, and whether it is the header. It sets
// Names if they are in a comment.
func (r *Reader) findHeader(h head, lines []string) (first int, isHeader bool, err error) {
	first = h.known
	if first < 0 {
		first = h.skipTitles()
	}
	// Comments count up to the second row, since the first may be the header or a title.
	second := first
	if first+1 < len(h.rows) && !r.dialect.IsData(h.rows[first]) {
		second++
	}
	for i, line := range lines[:h.numbers[second]-r.lines.Number()-1] {
		if isCommentRow(line) || isMarked(line) {
			r.addComment(r.lines.Number()+1+i, line)
		}
	}
	if h.known >= 0 || r.dialect.Header == "yes" {
		return first, true, nil
	}

	c := h.at(first)
	names, line := r.findCommentedHeader(h.rows[first:])
	switch {
	case line > h.numbers[first] && (h.separator == ' ' || len(c.Names) < 2) && !c.FirstRecurs():
		r.Names = names
		return second, false, nil
	case r.dialect.Header == "no", r.dialect.IsData(h.rows[first]), names != nil && !Most(c.Sample, r.dialect.IsData):
	case r.dialect.GuessHeader == nil:
		isHeader = isWords(c.Names)
	default:
		if isHeader, err = r.dialect.GuessHeader(c); err != nil {
			return 0, false, fmt.Errorf("line %d: %w", h.numbers[first], err)
		}
	}
	if !isHeader {
		r.Names = names
	}
	return first, isHeader, nil
}

// findCommentedHeader returns the names in a comment such as "# FromNodeId ToNodeId", and its
// line. It takes the last that fits, unless that is the row of units right below the names.
// In a narrow table, a sentence may have a word for each column by chance.
func (r *Reader) findCommentedHeader(rows [][]string) (names []string, line int) {
	width := Columns{Sample: rows}.Len()
	for _, comment := range slices.Backward(r.Comments) {
		if names != nil && comment.Line != line-1 {
			break
		}
		found := r.namesIn(comment.Text, rows, width)
		if found != nil && (names == nil || len(found) == width && len(names) == width && width > 3) {
			names, line = found, comment.Line
		}
	}
	return names, line
}

// namesIn returns nil unless a comment is a header of the rows.
func (r *Reader) namesIn(comment string, rows [][]string, width int) []string {
	text := strings.TrimLeft(comment, "#%;/")
	label, list, found := strings.Cut(text, ":")
	if found && slices.Contains([]string{"format", "columns", "fields", "header"}, Fold(label)) {
		text = list
	}
	for _, separator := range []byte(separators) {
		names, most := splitter{separator: separator}.try(text), width
		if separator == ' ' {
			names = slices.DeleteFunc(names, func(name string) bool { return !IsWord(name) }) // Such as an arrow.
			most = max(width, len(splitter{separator: ' '}.try(strings.Join(rows[0], " "))))
		}
		names = names[:Width(names)]
		if len(names) > width && names[0] == "" {
			names = names[1:]
		}
		if len(names) > 1 && len(names) <= most && r.dialect.IsHeader(Columns{separator, names, rows}) {
			return names
		}
	}
	return nil
}

// takeSample settles how rows are split, now that the header shows how wide they are.
func (r *Reader) takeSample(lines []string) {
	take := func() {
		r.Sample = nil
		for _, line := range lines {
			if isCommentRow(line) || isMarked(line) {
				continue
			}
			cells := r.try(line)
			if !r.repeatsHeader(cells) {
				r.Sample = append(r.Sample, cells)
			}
		}
	}
	// A header such as "date time value" has a name for each half of a time.
	r.joinTimes = false
	take()
	timed := slices.DeleteFunc(r.Sample, func(row []string) bool { return !slices.ContainsFunc(row, isClock) })
	r.joinTimes = !Most(timed, func(row []string) bool { return len(row) <= len(r.Names) }) && (r.Names != nil || !r.dialect.SplitTimes)
	if r.commentAfter > 0 && r.HeaderLine > 0 {
		r.commentAfter = Width(r.Names)
	}
	take()
}

// hasRowNames reports whether rows start with a number in quotes that the header, which
// is the first of the lines, does not name. R writes its tables so.
func (r *Reader) hasRowNames(lines []string) bool {
	return len(lines) > 1 && strings.HasPrefix(lines[0], `"`) && strings.HasPrefix(lines[1], `"`) &&
		Most(r.Sample, func(row []string) bool { return len(row) == len(r.Names)+1 && IsDigits(row[0]) })
}
