package promread

import (
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/storage"
)

// site is a selector's place in a query.
type site struct {
	selector *parser.VectorSelector
	// matrix is nil for an instant selector, and call unless it reads the selector itself.
	matrix *parser.MatrixSelector
	call   *parser.Call
	// origin is one of the times at which the selector is evaluated, before its offset.
	origin   int64
	lookback int64
}

func newSite(statement *parser.EvalStmt, selector *parser.VectorSelector, path []parser.Node) *site {
	s := &site{selector: selector, origin: statement.Start.UnixMilli(), lookback: statement.LookbackDelta.Milliseconds()}
	for _, node := range path {
		if _, ok := node.(*parser.SubqueryExpr); ok {
			s.origin = 0 // A subquery's steps count from the Unix epoch.
		}
	}
	parent := func() (node parser.Node) {
		if len(path) > 0 {
			node, path = path[len(path)-1], path[:len(path)-1]
		}
		return node
	}
	switch n := parent().(type) {
	case *parser.MatrixSelector:
		s.matrix = n
		s.call, _ = parent().(*parser.Call)
	case *parser.Call:
		if n.Func.Name == "timestamp" {
			s.call = n
		}
	}
	return s
}

// plain reports whether the selector looks at its windows and at nothing else.
func (s *site) plain() bool { return s != nil && !s.selector.Anchored && !s.selector.Smoothed }

// windows returns the times that the engine will look at.
func (s *site) windows(hints *storage.SelectHints) windows {
	if !s.plain() {
		return oneWindow(hints.Start, hints.End)
	}
	width := s.lookback
	if s.matrix != nil {
		width = hints.Range
	}
	if hints.Step == 0 || s.selector.Timestamp != nil {
		return oneWindow(hints.End-width+1, hints.End)
	}
	origin := s.origin - s.selector.OriginalOffset.Milliseconds()
	first := origin + ceilDiv(hints.Start+width-1-origin, hints.Step)*hints.Step
	return windows{first: first, step: hints.Step, width: width, count: ceilDiv(hints.End+1-first, hints.Step)}
}

// function returns how the site's values follow from summaries, if they do.
func (s *site) function() (f function, ok bool) {
	switch {
	case !s.plain():
	case s.call != nil:
		f, ok = functions[s.call.Func.Name]
	case s.matrix == nil:
		f, ok = instantValue, true
	}
	return f, ok
}

// subject names what reads the points, for a message.
func (s *site) subject() string {
	switch {
	case !s.plain():
		return "this selector"
	case s.call != nil:
		return s.call.Func.Name
	case s.matrix != nil:
		return "a range of points"
	}
	return "an instant value"
}

// passThrough rewrites the site's call to take each step's value as it is given.
func (s *site) passThrough() {
	if s.call == nil {
		return
	}
	if s.matrix == nil {
		s.matrix = &parser.MatrixSelector{VectorSelector: s.selector, EndPos: s.selector.PosRange.End}
		s.call.Args[0] = s.matrix
	}
	s.matrix.Range = time.Millisecond
	switch s.call.Func.Name {
	case "first_over_time", "last_over_time", "absent_over_time":
		// These treat labels in ways of their own, and leave a lone value alone.
	default:
		s.call.Func = parser.Functions["max_over_time"]
	}
}
