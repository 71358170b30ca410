package promparse

import (
	"fmt"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/strutil"

	"github.com/redoubt/redoubt/internal/base/regex"
)

// The prices here are upper bounds in nanoseconds, measured with Prometheus 3.16.

const tooDeep = "too many operators in a row, or brackets nested too deeply; split it, or select the terms with one pattern and aggregate them"

func admit(budget *regex.Budget, texts ...string) error {
	if err := CheckSize(texts); err != nil {
		return err
	}
	for _, text := range texts {
		tokens := lex(text)
		// The type check, and each error's position, go down the tree again from every node.
		budget.Spend(float64(depthBound(tokens))*(15*float64(len(tokens))+float64(len(text))), tooDeep)
		priceJoins(budget, tokens, len(text))
		if err := priceMatchers(budget, tokens); err != nil {
			return err
		}
	}
	return budget.Err()
}

// lex returns the tokens that the parser would get.
func lex(text string) (tokens []parser.Item) {
	lexer := parser.Lex(text)
	for token := new(parser.Item); ; {
		lexer.NextItem(token)
		switch token.Typ {
		case parser.EOF, parser.ERROR:
			return tokens
		case parser.COMMENT:
		default:
			tokens = append(tokens, *token)
		}
	}
}

// depthBound returns at least the depth of the tokens' tree.
func depthBound(tokens []parser.Item) int {
	// A level is a pair of parentheses. Its operators may all lie above its deepest inner level.
	type level struct{ operators, inner int }
	open := []level{{}}
	closeLevel := func() {
		closed, outer := open[len(open)-1], &open[len(open)-2]
		outer.inner, open = max(outer.inner, closed.operators+closed.inner+1), open[:len(open)-1]
	}
	inBraces := false
	for _, token := range tokens {
		switch t := token.Typ; {
		case t == parser.LEFT_BRACE, t == parser.RIGHT_BRACE:
			inBraces = t == parser.LEFT_BRACE
		case t == parser.LEFT_PAREN:
			open = append(open, level{})
		case t == parser.RIGHT_PAREN && len(open) > 1:
			closeLevel()
		case t == parser.LEFT_BRACKET, t.IsOperator() && !inBraces:
			open[len(open)-1].operators++
		}
	}
	for len(open) > 1 {
		closeLevel()
	}
	return open[0].operators + open[0].inner + 1
}

// priceJoins prices on(…) group_left(…). The parser compares each label of one list with each
// of the other, and searches the text for an error's position whenever they are the same.
func priceJoins(budget *regex.Budget, tokens []parser.Item, textBytes int) {
	const cause = "too many labels in on(…) and group_left(…) or group_right(…); name each once"
	var on, last []string
	inList := false
	for _, token := range tokens {
		switch token.Typ {
		case parser.LEFT_PAREN:
			last, inList = nil, true
		case parser.RIGHT_PAREN:
			budget.Spend(5*float64(len(on)*len(last)), cause)
			budget.Spend(float64(equalPairs(on, last))*(2000+20*float64(textBytes)), cause)
			on, inList = nil, false
		case parser.COMMA:
		default:
			if inList {
				last = append(last, unquoted(token))
			} else if token.Typ == parser.GROUP_LEFT || token.Typ == parser.GROUP_RIGHT {
				on = last
			}
		}
	}
}

func equalPairs(a, b []string) (pairs int) {
	counts := make(map[string]int, len(a))
	for _, label := range a {
		counts[label]++
	}
	for _, label := range b {
		pairs += counts[label]
	}
	return pairs
}

func unquoted(token parser.Item) string {
	if token.Typ != parser.STRING {
		return token.Val
	}
	text, _ := strutil.Unquote(token.Val) // The parser reports a bad one, and takes it as empty.
	return text
}

// priceMatchers leaves it to the parser to report a malformed pattern, with its position.
func priceMatchers(budget *regex.Budget, tokens []parser.Item) error {
	var previous parser.Item
	nameBytes := 0
	for _, token := range tokens {
		switch {
		case token.Typ == parser.LEFT_BRACE:
			nameBytes = len(previous.Val)
		case token.Typ == parser.RIGHT_BRACE:
			nameBytes = 0
		case token.Typ != parser.STRING:
		case previous.Typ != parser.EQL_REGEX && previous.Typ != parser.NEQ_REGEX, regex.IsPlain(unquoted(token)):
		default:
			_, _ = budget.Admit(unquoted(token))
		}
		if token.Typ == parser.STRING {
			// Each matcher may be an error that quotes the metric's name.
			budget.Spend(20*float64(nameBytes), "too many matchers after a long name; use fewer")
		}
		if err := budget.Err(); err != nil {
			return err
		}
		previous = token
	}
	return nil
}

// admitReplacements prices the patterns of label_replace, which are compiled when it is planned.
// It cannot be stopped within one value, so their size is bounded too.
func admitReplacements(budget *regex.Budget, node parser.Node) error {
	// At this size the longest value that a store has takes about 0.2 s.
	const maxSize = 6000
	if pattern, ok := replacementPattern(node); ok {
		// A malformed pattern has no size, and is the engine's to report.
		size, _ := budget.Admit(pattern)
		if err := budget.Err(); err != nil {
			return err
		}
		if size.Instructions*(1+size.Groups/32) > maxSize {
			return fmt.Errorf("the pattern %.40q is too large for label_replace; shorten it, or use fewer groups and smaller counts in {n,m}", pattern)
		}
	}
	for child := range parser.ChildrenIter(node) {
		if err := admitReplacements(budget, child); err != nil {
			return err
		}
	}
	return nil
}

func replacementPattern(node parser.Node) (pattern string, ok bool) {
	call, ok := node.(*parser.Call)
	if !ok || call.Func.Name != "label_replace" {
		return "", false
	}
	// The type check has left only a string, perhaps in parentheses.
	parser.Inspect(call.Args[4], func(node parser.Node, _ []parser.Node) error {
		if literal, ok := node.(*parser.StringLiteral); ok {
			pattern = literal.Val
		}
		return nil
	})
	return pattern, true
}
