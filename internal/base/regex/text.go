package regex

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	namedClass  = regexp.MustCompile(`^\[:\^?[a-z]+:\]`)
)

// group is one that is open while a pattern's text is read.
type group struct {
	start int
	// parts counts those of the present alternative that are not plain text, and longest is
	// the most of any before it.
	parts, longest float64
}

// priceText spends the price of parsing a pattern, which the regexp package does not bound.
func (b *Budget) priceText(pattern string) {
	b.Spend(10_000+500*float64(len(pattern)), "too many patterns, or too long ones; use fewer")
	b.Spend(500_000*float64(strings.Count(pattern, `\p`)+strings.Count(pattern, `\P`)), wideClasses)
	folds, forks := ignoresCase.MatchString(pattern), strings.Contains(pattern, "|")
	open := []group{{}}
	// The parser moves the parts that alternatives start with out of them, one at a time.
	endAlternative := func(g *group) {
		if forks {
			b.Spend(100*g.parts*g.parts, "a pattern whose alternatives have too many parts; shorten them")
		}
		g.parts, g.longest = 0, max(g.longest, g.parts)
	}
	for i := 0; i < len(pattern); i++ {
		g := &open[len(open)-1]
		switch pattern[i] {
		case '\\':
			i += escapeLength(pattern[i:]) - 1
			g.parts++
		case '[':
			i += b.priceClassText(pattern[i:], folds) - 1
			g.parts++
		case '.', '{':
			g.parts++
		case '|':
			endAlternative(g)
		case '(':
			open = append(open, group{start: i})
		case ')':
			if len(open) == 1 {
				return // The parser stops here.
			}
			endAlternative(g)
			// It goes through a group's contents again as it closes each group around them.
			b.Spend(150*float64(i-g.start), "a pattern whose groups are nested too deeply; flatten it")
			open = open[:len(open)-1]
			open[len(open)-1].parts += g.longest + 1
		}
	}
	endAlternative(&open[len(open)-1])
}

// escapeLength returns the bytes that an escape keeps from being operators.
func escapeLength(text string) int {
	if !strings.HasPrefix(text, `\Q`) {
		return 2
	}
	quoted, _, _ := strings.Cut(text, `\E`)
	return len(quoted) + len(`\E`)
}

// priceClassText returns the length of the class that text starts with.
func (b *Budget) priceClassText(text string, folds bool) (length int) {
	first := len(text) - len(strings.TrimPrefix(text[1:], "^"))
	for i := first; i < len(text); i++ {
		switch rest := text[i:]; {
		case rest[0] == ']' && i > first:
			return i + 1
		case rest[0] == '\\':
			i++
		case strings.HasPrefix(rest, "[:"):
			b.Spend(5*float64(len(rest)), wideClasses) // The parser looks for its end that far.
			i += max(len(namedClass.FindString(rest))-1, 0)
		case rest[0] == '-' && folds:
			last, _ := utf8.DecodeRuneInString(rest[1:])
			if strings.HasPrefix(rest, `-\`) {
				last = lastFolded
			}
			b.Spend(100*float64(min(last, lastFolded)), "too many wide ranges of characters under (?i); use fewer")
		}
	}
	return len(text)
}
