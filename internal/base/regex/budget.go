package regex

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"time"
	"unicode/utf8"
)

// maxCost is the processor time that one request may spend on text before it can be stopped.
const maxCost = 200 * time.Millisecond

// Budget adds up what the parts of one request's text would cost to compile. The prices
// are upper bounds in nanoseconds, measured for this package and for Prometheus's matcher,
// whichever is slower. The zero Budget has spent nothing.
type Budget struct {
	spent  float64
	causes map[string]float64
}

// Spend adds a cost. Its cause completes "it has", and says what to do about it.
func (b *Budget) Spend(nanoseconds float64, cause string) {
	if b.causes == nil {
		b.causes = map[string]float64{}
	}
	b.spent += nanoseconds
	b.causes[cause] += nanoseconds
}

// Err names the greatest cause, if too much has been spent.
func (b *Budget) Err() error {
	if b.spent <= float64(maxCost) {
		return nil
	}
	var worst string
	for cause, cost := range b.causes {
		if cost > b.causes[worst] {
			worst = cause
		}
	}
	return fmt.Errorf("it would take too long to parse, because it has %s", worst)
}

// Size is what the time to match a pattern grows with.
type Size struct{ Instructions, Groups int }

// Admit spends the price of a pattern. It fails if that is malformed, or the budget is spent.
func (b *Budget) Admit(pattern string) (Size, error) {
	b.priceText(pattern)
	if err := b.Err(); err != nil {
		return Size{}, err
	}
	re, err := syntax.Parse(pattern, syntax.Perl|syntax.DotNL)
	if err != nil {
		return Size{}, err
	}
	whole := b.priceTree(re)
	b.Spend(600*whole.instructions, "patterns that are too large; use fewer or smaller counts in {n,m}")
	// The regexp package tries to make a short program deterministic, by merging the sets
	// of characters that may follow each fork.
	const longProgram = 1000
	if whole.least < longProgram {
		forks := min(whole.forks, longProgram)
		b.Spend(10*forks*(forks+whole.branches)*whole.ranges, "too many optional parts and groups in a pattern; use fewer")
		b.Spend(15*whole.ranges, wideClasses)
	}
	return Size{int(whole.instructions), re.MaxCap()}, b.Err()
}

// IsPlain reports whether a pattern is only texts with | between them, which need no compiling.
func IsPlain(pattern string) bool {
	return utf8.ValidString(pattern) && !strings.ContainsAny(pattern, strings.ReplaceAll(operators, "|", ""))
}

// shape is what the price of a part of a pattern depends on.
type shape struct {
	// instructions is the most that it compiles to, and least the fewest.
	instructions, least float64
	// These count the places where a match can go two ways or enters a group, the
	// alternatives, and the ranges of characters with which its literals and classes start.
	forks, branches, ranges float64
	// It spells so many texts, of which the longest has so many parts and characters.
	texts, parts, length float64
}

// Prometheus spells out up to so many of the texts that a pattern matches.
const maxTexts = 256

func (b *Budget) priceTree(re *syntax.Regexp) shape {
	s := shape{texts: 1, parts: 1}
	for i, sub := range re.Sub {
		t := b.priceTree(sub)
		s.instructions, s.least = s.instructions+t.instructions, s.least+t.least
		s.forks, s.branches, s.ranges = s.forks+t.forks, s.branches+t.branches, s.ranges+t.ranges
		if re.Op == syntax.OpAlternate && i > 0 {
			s.texts, s.parts, s.length = s.texts+t.texts, max(s.parts, t.parts+1), max(s.length, t.length)
		} else {
			s.texts, s.parts, s.length = s.texts*t.texts, s.parts+t.parts, s.length+t.length
		}
		s.texts = min(s.texts, maxTexts)
	}
	switch re.Op {
	case syntax.OpLiteral:
		n := float64(len(re.Rune))
		s.instructions, s.least, s.length, s.ranges = n, n, n, 1
	case syntax.OpCharClass:
		s.instructions, s.least, s.length, s.ranges = 1, 1, 1, float64(len(re.Rune)/2)
		s.texts = b.priceClass(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		s.instructions, s.least, s.ranges = 1, 1, 1
	case syntax.OpConcat:
		b.Spend(s.texts*s.parts*(100+s.length), "a pattern with too many parts in a row; shorten it")
	case syntax.OpAlternate:
		n := float64(len(re.Sub))
		s.instructions, s.forks, s.branches = s.instructions+n, s.forks+1, s.branches+n
	case syntax.OpRepeat:
		copies, optional := float64(max(re.Min, re.Max, 1)), float64(max(re.Max-re.Min, 0))
		s = shape{
			instructions: (s.instructions + 1) * copies, least: s.least * float64(max(re.Min, re.Max)),
			forks: s.forks*copies + 1, branches: s.branches*copies + optional, ranges: s.ranges * copies, texts: 1, parts: 1,
		}
	default:
		s.instructions, s.forks = s.instructions+2, s.forks+1
	}
	return s
}

// Only the characters up to lastFolded have another case.
const lastFolded = 0x1e943

// priceClass returns how many texts a class spells. To print one, Prometheus looks up the
// other cases of each of its characters.
func (b *Budget) priceClass(ranges []rune) (texts float64) {
	for i := 0; i < len(ranges); i += 2 {
		texts += float64(max(min(ranges[i+1], lastFolded)-ranges[i], 0) + 1)
	}
	b.Spend(25*texts, wideClasses)
	if texts > maxTexts {
		return 1
	}
	return max(texts, 1)
}

const wideClasses = `too many wide classes of characters, such as [^/], \S or \pL; use fewer`
