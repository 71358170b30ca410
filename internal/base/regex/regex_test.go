package regex

import (
	"context"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestMatchersAgreeWithTheRegexpPackage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	text := func(most int, pieces ...string) (s string) {
		for range random.IntN(most + 1) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	lists := 0
	for range 5000 {
		pattern := text(6, "a", "a", "é", "|", "|", ".*", ".*", `\.`, `\|`, `\-`, `\\`, `\`, "(", ")", ".", "?", "[", "]", `\Q`, `\E`)
		if random.IntN(4) == 0 {
			pattern = "(" + pattern + ")"
		}
		matches, err := new(Budget).Compile(pattern)
		want, wantErr := regexp.Compile(pattern)
		if wantErr == nil {
			want, wantErr = regexp.Compile("^(?s:" + pattern + ")$")
		}
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%s: got %v, want %v", pattern, err, wantErr)
		}
		if _, ok := parseList(pattern); ok {
			lists++
		}
		for i := 0; err == nil && i < 20; i++ {
			if value := text(3, "a", "a", "é", ".", "|", "-", `\`, "\n"); matches(t.Context(), value) != want.MatchString(value) {
				t.Fatalf("%s matches %q: got %t", pattern, value, !want.MatchString(value))
			}
		}
	}
	if lists < 1000 {
		t.Errorf("only %d patterns were lists", lists)
	}
}

// endingContext ends once it has been asked so many times.
type endingContext struct {
	context.Context
	left int
}

func (c *endingContext) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestALongMatchStopsWithinOneValue(t *testing.T) {
	matches, err := new(Budget).Compile("a*b{1000}|c")
	if err != nil {
		t.Fatal(err)
	}
	value := strings.Repeat("a", 3000) + strings.Repeat("b", 1000)
	if !matches(t.Context(), value) || matches(t.Context(), value[:3999]) {
		t.Error("a long value gets the wrong answer")
	}
	ctx := &endingContext{t.Context(), 10}
	matches(ctx, value)
	if ctx.left >= 0 || ctx.left < -3 {
		t.Errorf("the context was asked %d times after its end", -ctx.left)
	}
}
