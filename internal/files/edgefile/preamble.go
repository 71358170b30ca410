package edgefile

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	formatKONECT = "konect"
	formatMatrix = "matrixmarket"
	// maxComments bounds those in which a header is looked for.
	maxComments = 20
	fence       = "```"
	marks       = "#%"
)

// preamble is what the comments at the top of a file declare.
type preamble struct {
	// comments are the last few, without their marks.
	comments  []string
	symmetric bool
	// dynamic is KONECT's word for a log, which has +1 and -1 for weights.
	dynamic bool
	// size is the line of a Matrix Market file that counts its entries.
	size struct{ line, entries int }
}

var (
	matrixBanner = regexp.MustCompile(`(?i)^%+\s*MatrixMarket\W+matrix\W+(\w+)\W+\w+\W*(\w*)`)
	konectBanner = regexp.MustCompile(`^%\s*(sym|asym|bip)\b\W*(\w*)\W*$`)
	// SNAP also says "each unordered pair of nodes is saved once" of directed graphs.
	snapBanner = regexp.MustCompile(`(?i)^[#%]\s*undirected graph\b`)
	matrixSize = regexp.MustCompile(`^\W*(\d+)\W+(\d+)\W+(\d{1,18})\W*$`)
)

// readPreamble consumes the comments, which may be longer than the head.
func (r *reader) readPreamble() error {
	for next := r.lines.Peek(1); len(next) == 1; next = r.lines.Peek(1) {
		text := strings.Trim(next[0], "\" \t")
		var err error
		switch {
		case isAside(next[0]), isMarked(text) && (r.Format != "" || isBanner(text)):
			err = r.readComment(text)
		case r.Format == formatMatrix && r.preamble.size.line == 0:
			err = r.readSize(text)
		case r.isTitleOfComments(text):
			r.notef(titleNote, r.lines.Number()+1, text)
		default:
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := r.lines.Next(); err != nil {
			return err
		}
	}
	return nil
}

func isBanner(line string) bool {
	return matrixBanner.MatchString(line) || konectBanner.MatchString(line) || snapBanner.MatchString(line)
}

// isTitleOfComments reports whether the next line is text that stands above a banner
// or a commented header, which must not be missed for it.
func (r *reader) isTitleOfComments(line string) bool {
	namesEnds := func(text string) bool {
		return r.namesEnds(strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(separators, c) }))
	}
	if !isWord(line) || isMarked(line) || isDigit(line[0]) || strings.ContainsAny(strings.TrimRight(line, separators), "\t;,|{") || namesEnds(line) ||
		r.lines.Number() > maxTitleRows {
		return false
	}
	for _, next := range r.lines.Peek(maxTitleRows)[1:] {
		if isBanner(next) || isAside(next) && namesEnds(next) {
			return true
		} else if !isAside(next) {
			break
		}
	}
	return false
}

func (r *reader) readComment(line string) error {
	p := &r.preamble
	if found := matrixBanner.FindStringSubmatch(line); found != nil {
		if !strings.EqualFold(found[1], "coordinate") {
			return fault.Invalidf("this Matrix Market file is a dense array, not a list of edges; save the matrix in coordinate form")
		}
		r.Format, p.symmetric = formatMatrix, found[2] != "" && !strings.EqualFold(found[2], "general")
	} else if found := konectBanner.FindStringSubmatch(line); found != nil {
		r.Format, p.symmetric, p.dynamic = formatKONECT, found[1] == "sym", found[2] == "dynamic"
		if found[1] == "bip" {
			return r.refuseBipartite()
		}
	} else if snapBanner.MatchString(line) {
		p.symmetric = true
	} else if isMarked(line) {
		p.comments = append(p.comments[max(0, len(p.comments)+1-maxComments):], strings.TrimLeft(line, marks))
	}
	return nil
}

func (r *reader) readSize(line string) error {
	number := r.lines.Number() + 1
	found := matrixSize.FindStringSubmatch(line)
	if found == nil {
		return fault.Invalidf("line %d: %.60q is not a matrix's size; Matrix Market gives its rows, columns and entries there", number, line)
	}
	r.preamble.size.line = number
	r.preamble.size.entries, _ = strconv.Atoi(found[3]) // The pattern bounds it.
	if found[1] != found[2] {
		return r.refuseBipartite()
	}
	return nil
}

func (r *reader) refuseBipartite() error {
	if r.options.FollowerColumn != "" && r.options.FolloweeColumn != "" {
		return nil
	}
	return fault.Invalidf("this file declares two kinds of node, each numbered from 1, so one id would stand for two users; " +
		"give each kind its own ids, or pass --follower-column 1 --followee-column 2 to merge them")
}

// isAside reports whether a line is empty, a rule, or plainly a comment. An id may
// start with a mark too, so a comment has a blank or another mark after it.
func isAside(line string) bool {
	if line != "" && (isDigit(line[0]) || 'a' <= line[0] && line[0] <= 'z') {
		return false
	}
	if strings.Trim(line, ",;|\" \t\x1a") == "" || strings.Contains(line, "---") && strings.Trim(line, "-+:| \t") == "" {
		return true
	}
	// A spreadsheet puts quotes around a comment that holds its separator.
	line = strings.TrimPrefix(strings.TrimSpace(line), `"`)
	return isMarked(line) && (strings.Trim(line[1:], ",;") == "" || strings.ContainsAny(line[1:2], marks+" \t")) || strings.HasPrefix(line, "// ") || strings.HasPrefix(line, fence)
}

func isMarked(line string) bool {
	for line != "" && line[0] == ' ' {
		line = line[1:]
	}
	return line != "" && (line[0] == '#' || line[0] == '%')
}

// otherShapes would be misread as tables. Each is known by its first line.
var otherShapes = []struct {
	start *regexp.Regexp
	what  string
}{
	{regexp.MustCompile(`(?i)^<(!|\?xml|(html|head|body|graphml|gexf)\b)`), "HTML or XML, such as an error page or GraphML; fetch the raw file, or export its edges as CSV"},
	{regexp.MustCompile(`^(\[\s*([{\[]|$)|\{\s*$|\{\s*".*[,\[{]$|\{\s*".*\[\s*\{.*"(source|from|follower)")`), "a JSON array or document; put one edge's object on each line, as jq -c '.[]' does"},
	{regexp.MustCompile(`(?i)^(([45]\d\d:? )?(not found|forbidden|access denied|bad gateway|service unavailable)$|version https://git-lfs)`), "what a failed download leaves; check its address, and fetch the raw file"},
	{regexp.MustCompile(`^[(\[][^()\[\]]*,[^()\[\]]*[)\]],?$`), "a list of tuples; take the brackets out"},
	{regexp.MustCompile(`(?i)^((strict )?(di)?graph\b[^,]*[{\[]|graph$|creator "|\*(vertices|network)\b|p (edge|sp|col) \d|nodedef>)`), "DOT, GML, GDF, Pajek or DIMACS; export its edges as CSV"},
	{regexp.MustCompile(`(?i)^(insert into |create table |-- \w+ (database )?dump)`), "SQL; export the table as CSV"},
	{regexp.MustCompile(`^[^\s,;]+:\s+\[?\d+,?\s+\d+`), "an adjacency list; put one edge on each line"},
}

func refuseOtherShapes(filled []string) error {
	first := strings.TrimSpace(filled[0])
	for _, shape := range otherShapes {
		if shape.start.MatchString(first) {
			return fault.Invalidf("this seems to be %s", shape.what)
		}
	}
	isControl := func(c rune) bool { return c < ' ' && c != '\t' }
	if strings.HasPrefix(first, "%PDF-") || strings.HasPrefix(first, "BZh9") || most(filled, func(line string) bool { return strings.ContainsFunc(line, isControl) }) {
		return fault.Invalidf("this seems to be a binary file, not an edge list; unpack it, or save it as UTF-8 text")
	}
	return nil
}
