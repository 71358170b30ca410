// Package promparse is the one place where PromQL text becomes a tree. Prometheus's parser
// cannot be interrupted, and some short texts take it minutes. So a text is priced first,
// and refused if it is dear.
package promparse

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/redoubt/redoubt/internal/base/regex"
)

var prometheus = parser.NewParser(parser.Options{})

// CheckSize refuses an expression, or a request's selectors, for length alone. The other
// functions check that too, but this costs nothing.
func CheckSize(texts []string) error {
	const maxBytes = 64 << 10
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size > maxBytes {
		return fmt.Errorf("it has %d bytes and the limit is %d", size, maxBytes)
	}
	return nil
}

// Expr parses an expression and checks its types. The tree is also cheap to preprocess and
// to turn into a string. See [SelectorText] for its matchers.
func Expr(text string) (parser.Expr, error) {
	var budget regex.Budget
	if err := admit(&budget, text); err != nil {
		return nil, err
	}
	expr, err := prometheus.ParseExpr(text)
	if err != nil {
		return nil, err
	}
	if err := admitReplacements(&budget, expr); err != nil {
		return nil, err
	}
	return expr, nil
}

// Selectors parses the match[] parameters of one request.
func Selectors(texts []string) ([][]*labels.Matcher, error) {
	if err := admit(new(regex.Budget), texts...); err != nil {
		return nil, err
	}
	selectors, err := prometheus.ParseMetricSelectors(texts)
	if err != nil {
		return nil, err
	}
	for _, matchers := range selectors {
		if !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches("") }) {
			return nil, errors.New("match[] must contain at least one non-empty matcher")
		}
	}
	return selectors, nil
}

// SelectorText returns matchers as a store's own ParseSelector takes them. Label values must
// be matched that way: Prometheus's matcher can take hours over one, and cannot be stopped.
func SelectorText(matchers []*labels.Matcher) string {
	terms := make([]string, len(matchers))
	for i, m := range matchers {
		terms[i] = fmt.Sprintf("%q%s%q", m.Name, m.Type, m.Value)
	}
	return "{" + strings.Join(terms, ",") + "}"
}

// Format lays an expression out over several lines, or on one if it is too deep for that.
func Format(text string) (string, error) {
	expr, err := Expr(text)
	if err != nil {
		return "", err
	}
	// At each level Pretty prints all that is below, which copies the text at each level again.
	line, depth := expr.String(), float64(depthOf(expr))
	var budget regex.Budget
	budget.Spend(depth*float64(len(line))*(100+depth/4), tooDeep)
	if fits := budget.Err() == nil; !fits {
		return line, nil
	}
	return expr.Pretty(0), nil
}

func depthOf(node parser.Node) (depth int) {
	for child := range parser.ChildrenIter(node) {
		depth = max(depth, depthOf(child))
	}
	return depth + 1
}
