package pointfile

import (
	"math"
	"net/netip"
	"regexp"
	"strings"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/table"
)

// profile is what the sample shows of a column.
type profile struct {
	*column
	// Each cell that is not missing is one of the numbers or one of the texts.
	numbers, texts int
	// fractions are among the numbers; times, answers, hashes and oddNumbers are among the texts.
	fractions, times, answers, hashes, oddNumbers int
	// formatted is set if some number is more than a sign and digits.
	formatted bool
	// distinct counts the different cells, and recurring those of them that come at several times.
	distinct, recurring int
	longest             int
	// example is the first cell that is not missing.
	example string
	// provenMark is the mark that the first cell to need one needs, or 0.
	provenMark decimalMark
	// ambiguous is the first cell whose value depends on the mark.
	ambiguous string
}

func (s *survey) profile(c *column, parser *timetext.Column) profile {
	type sighting struct {
		count  int
		time   int64
		recurs bool
	}
	var cells []string
	seen := map[string]sighting{}
	for i, row := range s.rows {
		cell := c.cell(row)
		first, again := seen[cell]
		if !again {
			cells, first.time = append(cells, cell), s.times[i]
		}
		seen[cell] = sighting{first.count + 1, first.time, first.recurs || first.time != s.times[i]}
	}
	p := profile{column: c, distinct: len(cells)}
	for _, cell := range cells {
		if seen[cell].recurs {
			p.recurring++
		}
		p.longest = max(p.longest, len(cell))
		if isMissing(cell) {
			continue
		}
		if p.example == "" {
			p.example = cell
		}
		n := scanNumeral(cell)
		if n.fits == 0 {
			p.countText(cell, seen[cell].count, parser)
		} else {
			p.countNumber(cell, seen[cell].count, n)
		}
	}
	return p
}

var (
	answerWords = table.NewWords(`yes no Yes No YES on off On Off ON OFF`)
	hash        = regexp.MustCompile(`^\{?(0x)?[[:xdigit:]][[:xdigit:]-]{15,}\}?$`)
	// oddNumber matches digits with a few signs or letters about them, as in <0.5, 1.2K, 10h30 and R$ 5,00.
	oddNumber = regexp.MustCompile(`^(?:[^\pL\d]*\d(?:\pL{0,4}[^\pL])*\pL{0,4}|\pL{1,3}\.?\p{Sc}? ?-?\d[\d.,']*[.,]\d\d)$`)
)

func (p *profile) countText(cell string, count int, parser *timetext.Column) {
	p.texts += count
	switch {
	case parser.Kind(cell) != timetext.NoTime, timetext.IsDayOrMonth(cell):
		p.times += count
	case answerWords[cell]:
		p.answers += count
	case hash.MatchString(cell):
		p.hashes += count
	case oddNumber.MatchString(cell) && !isAddress(cell):
		p.oddNumbers += count
	}
}

func isAddress(cell string) bool {
	host, _, _ := strings.Cut(cell, ":")
	_, err := netip.ParseAddr(host)
	return err == nil
}

func (p *profile) countNumber(cell string, count int, n numeral) {
	p.numbers += count
	p.formatted = p.formatted || !table.IsDigits(strings.TrimPrefix(cell, "-"))
	if n.withPoint != math.Trunc(n.withPoint) || n.withComma != math.Trunc(n.withComma) {
		p.fractions += count
	}
	if n.fits != eitherMark && p.provenMark == 0 {
		p.provenMark = n.fits
	}
	if n.isAmbiguous() && p.ambiguous == "" {
		p.ambiguous = cell
	}
}

func (p profile) isEmpty() bool { return p.numbers+p.texts == 0 }

// mostly reports whether count is at least half of the cells that are not missing.
func (p profile) mostly(count int) bool { return 2*count >= p.numbers+p.texts }

// isNumeric errs towards numbers: a stray word then stops the import with its
// line, whereas a column taken for text would just be missing.
func (p profile) isNumeric() bool {
	if p.texts > 0 && p.fractions == 0 && (p.words.isKey() || p.words.isNumberedEntity()) {
		return false
	}
	return p.numbers > 0 && (p.numbers >= p.texts || 10*p.fractions > p.texts)
}

func (p profile) isWhole() bool { return p.numbers > 0 && p.fractions+p.texts == 0 }
