// Package regex compiles the regular expressions that users send. Compiling cannot be
// interrupted, so it is priced first. Matching stops when its context ends.
package regex

import (
	"context"
	"io"
	"regexp"
	"strings"
)

// Matcher reports whether a pattern matches the whole of a value. Once ctx has ended it
// returns soon, and its answer means nothing.
type Matcher func(ctx context.Context, value string) bool

// Compile returns the matcher of a pattern in RE2 syntax, in which a dot matches a newline too.
func (b *Budget) Compile(pattern string) (Matcher, error) {
	if list, ok := parseList(pattern); ok {
		return list.matches, nil
	}
	// This parses the pattern alone, so "a)|(b" cannot escape the anchors.
	size, err := b.Admit(pattern)
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile("^(?s:" + pattern + ")$")
	if err != nil {
		return nil, err
	}
	// A match takes at most a step for each instruction and byte. So many take some milliseconds.
	const uncheckedSteps = 1 << 20
	return func(ctx context.Context, value string) bool {
		if size.Instructions*len(value) <= uncheckedSteps {
			return re.MatchString(value)
		}
		return re.MatchReader(stoppingReader{ctx, strings.NewReader(value)})
	}, nil
}

// stoppingReader ends its text when its context ends.
type stoppingReader struct {
	ctx  context.Context
	text *strings.Reader
}

func (r stoppingReader) ReadRune() (rune, int, error) {
	if r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}
