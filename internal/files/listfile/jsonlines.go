package listfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

const (
	maxFields    = 500
	maxPathBytes = 256
	maxDepth     = 8
)

func isObject(line string) bool {
	rest, ok := strings.CutPrefix(strings.TrimSpace(line), "{")
	rest = strings.TrimSpace(rest)
	return ok && (rest == "}" || strings.HasPrefix(rest, `"`))
}

// fields gives each field of the records a column.
type fields struct {
	names   []string
	columns map[string]int
}

// walk visits a record's values by their dotted paths. Numbers keep their spelling,
// and an array of one value stands for that value.
func walk(object gjson.Result, prefix string, depth int, visit func(path, text string)) {
	object.ForEach(func(name, value gjson.Result) bool {
		if value.IsArray() && value.Get("#").Int() == 1 {
			value = value.Get("0")
		}
		switch path := prefix + name.Str; {
		case value.IsObject() && depth < maxDepth:
			walk(value, path+".", depth+1, visit)
		case value.Type == gjson.String:
			visit(path, value.Str)
		case value.Type != gjson.Null && value.Type != gjson.JSON:
			visit(path, value.Raw)
		}
		return true
	})
}

// row appends a record's cells to an empty slice.
func (f *fields) row(cells []string, line string) []string {
	cells = append(cells, make([]string, len(f.names))...)
	walk(gjson.Parse(line), "", 0, func(path, text string) {
		if i, known := f.columns[path]; known {
			cells[i] = text
		} else if len(f.names) < maxFields && len(path) <= maxPathBytes {
			path = strings.Clone(path)
			f.columns[path] = len(f.names)
			f.names, cells = append(f.names, path), append(cells, text)
		}
	})
	return cells
}

func isRecord(line string) bool { return isObject(line) && gjson.Valid(line) }

func (r *reader) readJSONLines(head []string) error {
	r.Format = "jsonl"
	f := fields{columns: map[string]int{}}
	head = slices.DeleteFunc(head, func(line string) bool { return !isRecord(line) })
	if len(head) == 0 {
		return fault.Invalidf("this seems to be JSON, but no line is a whole object; put one on each line, as jq -c does")
	}
	var t table
	for _, line := range head {
		t.sample = append(t.sample, f.row(nil, line))
	}
	t.names = f.names
	if len(head) == 1 && isDocument(head[0], r.kind) {
		return fault.Invalidf("this seems to be one JSON document, not JSON Lines; put each item of its array on a line, as jq -c '.data[]' does")
	}
	p, err := r.makePlan(t)
	if err != nil {
		return fault.Invalidf("this is JSON Lines, but %w", err)
	}
	var cells []string
	for {
		line, err := r.next()
		if err != nil {
			return err
		}
		number := r.lines.Number()
		if !isRecord(line) {
			if !r.isAside(line) {
				r.reject(number, errors.New("the line is not a whole JSON object"))
			}
			continue
		}
		cells = f.row(cells[:0], line)
		p.names = f.names
		switch {
		case p.value(cells) != "":
			r.addRow(p, textfile.Row{Line: number, Cells: cells})
		case slices.ContainsFunc(p.values, func(i int) bool { return gjson.Get(line, p.names[i]).Exists() }), r.kind == ban.IP && addressLike.MatchString(line):
			r.reject(number, fmt.Errorf("the record has no single value in %s; correct it, or pick another field with --column", p.labels(p.values)))
		default:
			r.notef("records without %s are taken for metadata", p.labels(p.values))
		}
	}
}

// isDocument reports whether a lone record keeps its entries in an array.
func isDocument(line string, kind ban.Kind) (found bool) {
	gjson.Parse(line).ForEach(func(_, value gjson.Result) bool {
		found = value.IsArray() && value.Get("#").Int() > 1 && (kind != ban.IP && value.Get("0").IsObject() || addressLike.MatchString(value.Raw))
		return !found
	})
	return found
}
