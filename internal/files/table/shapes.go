package table

import (
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const documentAdvice = "one JSON document, not a JSON array or JSON Lines; put each record of its array on a line, as jq -c '.data[]' does"

// ErrDocument refuses a JSON object in which the records cannot be found.
var ErrDocument = fault.Invalidf("this seems to be %s", documentAdvice)

// otherShapes would be misread as tables. Each is known by its first line.
var otherShapes = []struct {
	start *regexp.Regexp
	what  string
}{
	{regexp.MustCompile(`(?i)^<(!|\?xml|(html|head|body|title|meta|script|h1|div|center|p|error|graphml|gexf)[\s>])`),
		"HTML or XML, such as an error page; check the download's address and fetch the raw file, or export the data as CSV"},
	{regexp.MustCompile(`(?i)^(([45]\d\d:? )?(not found|forbidden|access denied|bad gateway|service unavailable)$|version https://git-lfs)`),
		"what a failed download leaves; check its address, and fetch the raw file"},
	{regexp.MustCompile(`^(\[\s*([{\["]|$)|\{\s*$|\{\s*".*[,\[{]$)`), documentAdvice},
	{regexp.MustCompile(`(?i)^(insert into |create table |-- \w+ (database )?dump)`), "SQL; export the table as CSV"},
	{regexp.MustCompile(`^(CREATE DATABASE |[\pL_][^\s,=:]*(,(\\.|[^\s\\])+=(\\.|[^\s\\])+\\?)? [^\s,=]+=(-?\d[\d.e+-]*[iu]?|true|false|".*")(,\S+=.*)?( \d+)?$)`),
		"Influx line protocol, which only series import --format lp reads"},
}

// CheckText refuses a file whose first lines, which must not be empty, show that it is
// neither a table nor a list.
func CheckText(lines []string) error {
	first := strings.TrimSpace(lines[0])
	for _, shape := range otherShapes {
		if shape.start.MatchString(first) {
			return fault.Invalidf("this seems to be %s (it starts with %.40q)", shape.what, first)
		}
	}
	if slices.ContainsFunc(lines[:min(len(lines), 20)], startsPage) {
		return fault.Invalidf("this seems to be %s", otherShapes[0].what)
	}
	if strings.HasPrefix(first, "%PDF-") || strings.HasPrefix(first, "BZh9") || Most(lines, HasControl) {
		return fault.Invalidf("this seems to be a binary file; unpack it, or save it as UTF-8 text")
	}
	return nil
}

func startsPage(line string) bool {
	line = strings.ToLower(line)
	return strings.HasPrefix(line, "<html") || strings.HasPrefix(line, "<!doctype")
}

// HasControl reports whether text has a control character other than a tab.
func HasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' })
}
