package promparse

import (
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"

	"github.com/redoubt/redoubt/internal/base/regex"
)

func wantError(t *testing.T, name string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %.200v, want an error with %q", name, err, words)
	}
}

func TestSlowTextsAreRefusedWithTheirCause(t *testing.T) {
	for _, shape := range slowShapes {
		_, err := Expr(shape.text(shape.size))
		wantError(t, shape.name, err, shape.words)
	}
}

func TestLargeRealQueriesPass(t *testing.T) {
	for name, text := range realQueries {
		if _, err := Expr(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSelectorsShareOneBudget(t *testing.T) {
	texts := []string{matching(repeat("a{1000}", 20))}
	if _, err := Selectors(texts); err != nil {
		t.Fatal(err)
	}
	for len(texts) < 100 {
		texts = append(texts, texts[0])
	}
	_, err := Selectors(texts)
	wantError(t, "a hundred", err, "too long to parse")
}

func TestMalformedTextGetsTheParsersError(t *testing.T) {
	for _, text := range []string{"", "a)", "sum(", `a{b=~"("}`, `a{b=~"\x"}`, `a{b=~"[\\"}`, "a + on(b) group_left(b) c", `label_replace(a)`} {
		_, err := Expr(text)
		wantError(t, text, err, "parse error")
	}
}

func TestFormatKeepsADeepExpressionOnOneLine(t *testing.T) {
	for terms, lines := range map[int]int{2: 1, 50: 81, 1500: 1} {
		text, err := Format(joined(terms, "metric%d", "+"))
		if got := strings.Count(text, "\n") + 1; err != nil || got != lines || strings.Count(text, "metric") != terms {
			t.Errorf("%d terms: got %d lines and %v, want %d", terms, got, err, lines)
		}
	}
}

// BenchmarkLargestAdmitted checks the prices, as a new Prometheus or Go calls for. No shape
// should take much over 200 ms.
func BenchmarkLargestAdmitted(b *testing.B) {
	for _, shape := range slowShapes {
		b.Run(shape.name, func(b *testing.B) {
			n := sort.Search(shape.size, func(n int) bool { return admit(new(regex.Budget), shape.text(n+1)) != nil })
			text := shape.text(n)
			for b.Loop() {
				if expr, err := Expr(text); err == nil {
					_ = expr.String()
					_, _ = promql.PreprocessExpr(expr, time.Unix(0, 0), time.Unix(60, 0), time.Second)
				}
			}
			b.ReportMetric(float64(n), "parts")
		})
	}
}
