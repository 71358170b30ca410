package edgefile

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

const (
	formatKONECT = "konect"
	formatMatrix = "matrixmarket"
	// maxTitles may stand above a banner.
	maxTitles = 3
)

// banner is what the comments at the top of a file declare.
type banner struct {
	symmetric bool
	// dynamic is KONECT's word for a log, which has +1 and -1 for weights.
	dynamic bool
	// sizeLine is the line of a Matrix Market file that counts its entries.
	sizeLine, entries int
}

var (
	matrixBanner = regexp.MustCompile(`(?i)^%+\s*MatrixMarket\W+matrix\W+(\w+)\W+\w+\W*(\w*)`)
	konectBanner = regexp.MustCompile(`^%\s*(sym|asym|bip)\b\W*(\w*)\W*$`)
	// SNAP also says "each unordered pair of nodes is saved once" of directed graphs.
	snapBanner = regexp.MustCompile(`(?i)^[#%]\s*undirected graph\b`)
	matrixSize = regexp.MustCompile(`^\W*(\d+)\W+(\d+)\W+(\d{1,18})\W*$`)
)

func isBanner(line string) bool {
	return matrixBanner.MatchString(line) || konectBanner.MatchString(line) || snapBanner.MatchString(line)
}

// readBanner takes the lines with which Matrix Market and KONECT start, and refuses other
// forms of graph by their first line.
func (r *reader) readBanner() error {
	if r.lines.IsArray() {
		return nil
	}
	var titles []table.Remark
	for i, line := range r.lines.Peek(table.HeadLines) {
		text := strings.Trim(line, "\" \t")
		switch {
		case matrixBanner.MatchString(text), konectBanner.MatchString(text):
			r.NoteTitles(titles...)
			return r.takeBanner(text, i+1)
		case table.IsComment(text):
		case isDigit(text[0]) || len(titles) == maxTitles:
			return refuseOtherShapes(append(titles, table.Remark{Text: text})[0].Text)
		default:
			titles = append(titles, table.Remark{Line: i + 1, Text: text})
		}
	}
	if titles == nil {
		return nil
	}
	return refuseOtherShapes(titles[0].Text)
}

func (r *reader) takeBanner(text string, line int) error {
	for range line {
		if _, err := r.lines.Next(); err != nil {
			return err
		}
	}
	konect := konectBanner.FindStringSubmatch(text)
	if konect != nil {
		r.Format, r.banner.symmetric, r.banner.dynamic = formatKONECT, konect[1] == "sym", konect[2] == "dynamic"
		if konect[1] == "bip" {
			return r.refuseBipartite()
		}
		return nil
	}
	matrix := matrixBanner.FindStringSubmatch(text)
	if !strings.EqualFold(matrix[1], "coordinate") {
		return fault.Invalidf("this Matrix Market file is a dense array, not a list of edges; save the matrix in coordinate form")
	}
	r.Format, r.banner.symmetric = formatMatrix, matrix[2] != "" && !strings.EqualFold(matrix[2], "general")
	return r.readSize()
}

func (r *reader) readSize() error {
	var line string
	for table.IsComment(line) || line[0] == '%' {
		next, err := r.lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line = strings.Trim(next, "\" \t")
	}
	found := matrixSize.FindStringSubmatch(line)
	if found == nil {
		return fault.Invalidf("line %d: %.60q is not a matrix's size; Matrix Market gives its rows, columns and entries there", r.lines.Number(), line)
	}
	r.banner.sizeLine = r.lines.Number()
	r.banner.entries, _ = strconv.Atoi(found[3]) // The pattern bounds it.
	if found[1] != found[2] {
		return r.refuseBipartite()
	}
	return nil
}

// readComments takes what the lines above the table say about it.
func (r *reader) readComments(comments []table.Remark) error {
	for _, comment := range comments {
		text := strings.TrimPrefix(comment.Text, `"`)
		if strings.HasPrefix(table.Fold(text), "domainseverity") {
			return errDomainBlocks
		}
		r.banner.symmetric = r.banner.symmetric || snapBanner.MatchString(text)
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

// otherShapes would be misread as tables. Each is known by its first line.
var otherShapes = []struct {
	start *regexp.Regexp
	what  string
}{
	{regexp.MustCompile(`^[(\[][^()\[\]]*,[^()\[\]]*[)\]],?$`), "a list of tuples; take the brackets out"},
	{regexp.MustCompile(`(?i)^((strict )?(di)?graph\b[^,]*[{\[]|graph$|creator "|\*(vertices|network)\b|p (edge|sp|col) \d|nodedef>)`), "DOT, GML, GDF, Pajek or DIMACS; export its edges as CSV"},
	{regexp.MustCompile(`^[^\s,;]+:\s+\[?\d+,?\s+\d+`), "an adjacency list; put one edge on each line"},
}

func refuseOtherShapes(first string) error {
	for _, shape := range otherShapes {
		if shape.start.MatchString(first) {
			return fault.Invalidf("this seems to be %s", shape.what)
		}
	}
	return nil
}
