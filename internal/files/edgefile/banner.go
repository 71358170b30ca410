package edgefile

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
)

const (
	formatKONECT = "konect"
	formatMatrix = "matrixmarket"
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

// readBanner takes what the lines above the table say about it.
func (r *reader) readBanner(t *table.Reader) error {
	for _, line := range slices.Concat(t.Comments, t.Titles) {
		text := strings.Trim(line.Text, `"`)
		konect, matrix := konectBanner.FindStringSubmatch(text), matrixBanner.FindStringSubmatch(text)
		switch {
		case strings.HasPrefix(table.Fold(text), "domainseverity"):
			return errDomainBlocks
		case snapBanner.MatchString(text):
			r.banner.symmetric = true
		case (konect != nil || matrix != nil) && r.options.Header == "yes":
			return fault.Invalidf("files from KONECT and Matrix Market have no header; leave --header out")
		case konect != nil:
			r.Format, r.banner.symmetric, r.banner.dynamic = formatKONECT, konect[1] == "sym", konect[2] == "dynamic"
			return r.refuseBipartite(konect[1] == "bip")
		case matrix != nil && !strings.EqualFold(matrix[1], "coordinate"):
			return fault.Invalidf("this Matrix Market file is a dense array, not a list of edges; save the matrix in coordinate form")
		case matrix != nil:
			r.Format, r.banner.symmetric = formatMatrix, matrix[2] != "" && !strings.EqualFold(matrix[2], "general")
			return r.readSize(t)
		}
	}
	return nil
}

// readSize takes the first row of a Matrix Market file.
func (r *reader) readSize(t *table.Reader) error {
	row, err := t.Next()
	for err == nil && row.Marked {
		row, err = t.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	size := matrixSize.FindStringSubmatch(row.Text)
	if size == nil {
		return fault.Invalidf("line %d: %.60q is not a matrix's size; Matrix Market gives its rows, columns and entries there", row.Line, row.Text)
	}
	t.Sample, r.banner.sizeLine = t.Sample[min(len(t.Sample), 1):], row.Line
	r.banner.entries, _ = strconv.Atoi(size[3]) // The pattern bounds it.
	return r.refuseBipartite(size[1] != size[2])
}

func (r *reader) refuseBipartite(bipartite bool) error {
	if !bipartite || r.options.FollowerColumn != "" && r.options.FolloweeColumn != "" {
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

func refuseOtherShapes(lines []string) error {
	first := strings.Trim(table.Cell(lines, slices.IndexFunc(lines, func(line string) bool { return !table.IsComment(line) })), "\" \t")
	for _, shape := range otherShapes {
		if shape.start.MatchString(first) {
			return fault.Invalidf("this seems to be %s", shape.what)
		}
	}
	return nil
}
