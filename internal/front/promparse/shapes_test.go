package promparse

import (
	"fmt"
	"strings"
)

var repeat = strings.Repeat

// joined returns n items, each of which has its number where the format says.
func joined(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

// distinct returns n items, each of which has a character of its own where the format says.
func distinct(n int, format string) (text string) {
	for i := range n {
		text += fmt.Sprintf(format, 0x4e00+2*i)
	}
	return text
}

func matching(pattern string) string { return "a{b=~`" + pattern + "`}" }

// slowShapes are texts whose parsing grows faster than they do, or is slow for each part.
// Each is refused at the size given, with the words given.
var slowShapes = []struct {
	name  string
	size  int
	words string
	text  func(n int) string
}{
	{"sum of numbers", 30_000, "operators", func(n int) string { return repeat("1+", n) + "1" }},
	{"sum of series", 30_000, "operators", func(n int) string { return repeat("a+", n) + "a" }},
	{"powers", 30_000, "operators", func(n int) string { return repeat("1^", n) + "1" }},
	{"signs", 60_000, "operators", func(n int) string { return repeat("-", n) + "a" }},
	{"parentheses", 30_000, "nested", func(n int) string { return repeat("(", n) + "a" + repeat(")", n) }},
	{"calls", 12_000, "nested", func(n int) string { return repeat("abs(", n) + "a" + repeat(")", n) }},
	{"aggregations", 12_000, "nested", func(n int) string { return repeat("sum(", n) + "a" + repeat(")", n) }},
	{"subqueries", 15_000, "operators", func(n int) string { return "a" + repeat("[1:]", n) }},
	{"durations", 30_000, "operators", func(n int) string { return "a[" + repeat("1+", n) + "1]" }},
	{"signed durations", 20_000, "operators", func(n int) string { return "a offset " + repeat("-(", n) + "1" + repeat(")", n) }},
	{"long text at the bottom", 15_000, "operators", func(n int) string { return "a{b='" + repeat("x", 30_000) + "'}" + repeat("+a", n) }},
	{"comparison errors", 30_000, "operators", func(n int) string { return repeat("1<", n) + "1" }},
	{"set errors", 12_000, "operators", func(n int) string { return repeat("1 or ", n) + "1" }},
	{"modifier errors", 9000, "operators", func(n int) string { return "a" + repeat("[1:]", n) + repeat("@1", n) }},
	{"join errors", 15_000, "on(", func(n int) string { return "a+on(" + repeat("a,", n) + ")group_left(" + repeat("'a',", n/2) + ")a" }},
	{"join errors after spaces", 5000, "on(", func(n int) string {
		return "a" + repeat(" ", 40_000) + "+on(" + repeat("a,", n) + ")group_left(" + repeat("a,", n) + ")a"
	}},
	{"join", 15_000, "on(", func(n int) string { return "a+on(" + repeat("a,", n) + ")group_left(" + repeat("b,", n) + ")a" }},
	{"name errors", 8000, "long name", func(n int) string { return repeat("a", 30_000) + "{" + repeat("'a',", n) + "}" }},
	{"counts", 3000, "{n,m}", func(n int) string { return matching(repeat("a{1000}", n)) }},
	{"optional counts", 1500, "{n,m}", func(n int) string { return matching(repeat(".{0,1000}", n)) }},
	{"many patterns", 3000, "{n,m}", func(n int) string { return "a{" + repeat("b=~'(abcd){999}',", n) + "}" }},
	{"folded ranges", 7000, "(?i)", func(n int) string { return matching("(?i)" + repeat("[B-\U0001e942]", n)) }},
	{"negated classes", 15_000, "wide classes", func(n int) string { return matching(repeat("[^/]", n)) }},
	{"Unicode classes", 20_000, "wide classes", func(n int) string { return matching(repeat(`\pL`, n)) }},
	{"one folded class", 20_000, "wide classes", func(n int) string { return matching("(?i)[" + repeat(`\pL`, n) + "]") }},
	{"counted Unicode classes", 100, "too long to parse", func(n int) string { return "a{" + repeat("b=~`\\pL{990}`,", n) + "}" }},
	{"unended named classes", 30_000, "wide classes", func(n int) string { return matching("[" + repeat("[:", n) + "a]") }},
	{"nested alternatives", 7000, "alternatives", func(n int) string { return matching(repeat("(?:", n) + "a" + repeat("|b*|c)", n)) }},
	{"nested sequences", 9000, "nested", func(n int) string { return matching(repeat("(?:", n) + "a" + repeat("b*)", n)) }},
	{"common starts", 30_000, "alternatives", func(n int) string { return matching(repeat(".", n) + "a|" + repeat(".", n) + "b") }},
	{"spelled out", 20_000, "in a row", func(n int) string { return matching("[a-p][a-p]" + repeat("(a)", n)) }},
	{"many spelled out", 3000, "in a row", func(n int) string { return matching(repeat("([a-p][a-p](a)(a))|", n)) }},
	{"optional characters", 450, "optional", func(n int) string { return matching(distinct(n, "%c?")) }},
	{"groups in a loop", 200, "optional", func(n int) string { return "a{" + repeat("b=~'(?:"+distinct(n, "(%c)|")+"x)*',", 10) + "}" }},
	{"optional counted classes", 300, "optional", func(n int) string { return "a{" + repeat("b=~`"+distinct(30, "%c{0,15}")+"`,", n/2) + "}" }},
	{"replacement", 9000, "{n,m}", func(n int) string { return "label_replace(a,'b','c','d',(('" + repeat("a{300}", n) + "')))" }},
	{"large replacement", 10, "label_replace", func(n int) string { return "label_replace(a,'b','c','d','" + repeat("(.*){200}", n) + "')" }},
}

// realQueries are large, and must pass.
var realQueries = map[string]string{
	"plain values":       matching(joined(6000, "host-%d", "|")),
	"escaped values":     matching("(" + joined(2700, `10\.0\.%d\.1:9100`, "|") + ")"),
	"unescaped values":   matching(joined(3000, `10.0.%d.1:9100`, "|")),
	"values of any case": matching("(?i)(" + joined(3000, "%d-host", "|") + ")"),
	"values and a port":  matching("(" + joined(3000, "web-%d", "|") + `):\d+`),
	"parts of values":    matching(joined(2000, ".*pod%d.*", "|")),
	"long sum":           joined(500, `sum(rate(requests_total{job="j%d",code=~"5.."}[5m]))`, " + "),
	"many joins":         joined(300, `(a%d * on(job, instance) group_left(zone, team) info)`, " or "),
	"paths":              joined(20, `a%d{path=~"/api/[^/]+/items/[0-9a-f]{8}-[0-9a-f]{4}(/.*)?"}`, " + "),
	"replacements":       joined(20, `label_replace(a%d, "host", "$1", "instance", "([^:]+)(:[0-9]+)?")`, " or "),
}
