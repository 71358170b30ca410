package edgefile

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

func isObject(line string) bool {
	rest, found := strings.CutPrefix(strings.TrimSpace(line), "{")
	return found && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}

func isRecord(line string) bool { return isObject(line) && gjson.Valid(line) }

// records presents objects as rows, with a column for each field by its dotted path.
type records struct {
	paths   []string
	columns map[string]int
	cells   []string
}

// split returns a record's cells, which the next call reuses. Numbers keep their spelling.
func (rs *records) split(line string) []string {
	clear(rs.cells)
	rs.flatten(gjson.Parse(line), "")
	return rs.cells
}

func (rs *records) flatten(object gjson.Result, prefix string) {
	const maxFields, maxPathBytes = 500, 128
	object.ForEach(func(key, value gjson.Result) bool {
		path := prefix + key.Str
		if len(path) > maxPathBytes {
			return true
		} else if value.IsObject() {
			rs.flatten(value, path+".")
			return true
		}
		column, known := rs.columns[path]
		if !known && len(rs.paths) == maxFields {
			return true
		} else if !known {
			column, path = len(rs.paths), strings.Clone(path)
			rs.columns[path], rs.paths, rs.cells = column, append(rs.paths, path), append(rs.cells, "")
		}
		if value.Type == gjson.String {
			rs.cells[column] = value.Str
		} else if value.Type != gjson.Null && value.Type != gjson.JSON {
			rs.cells[column] = value.Raw
		}
		return true
	})
}

func (r *reader) readJSONLines(head []string) error {
	r.Format = "jsonl"
	rs := records{columns: map[string]int{}}
	var t table
	for _, line := range head {
		if isRecord(line) {
			t.sample = append(t.sample, slices.Clone(rs.split(line)))
		}
	}
	t.names = rs.paths
	if t.names == nil {
		return fault.Invalidf("this seems to be JSON, but no line is a whole object; put one edge's object on each line, as jq -c does")
	}
	p, err := r.makePlan(t)
	if err != nil {
		return fault.Invalidf("this is JSON Lines, but %w", err)
	}
	for {
		line, err := r.lines.Next()
		if err != nil {
			return err
		}
		if !isRecord(line) {
			if !isAside(line) && !isMarked(strings.TrimSpace(line)) {
				r.reject(r.lines.Number(), errors.New("the line is not a whole JSON object with an edge in it"))
			}
			continue
		}
		known := len(rs.paths)
		cells := rs.split(line)
		if err := r.checkLateFields(p, rs.paths[known:]); err != nil {
			return err
		}
		if err := r.addRow(p, textfile.Row{Line: r.lines.Number(), Cells: cells[:len(t.names)]}); err != nil {
			return err
		}
	}
}

// checkLateFields refuses a time or an action that the head gave no sign of.
func (r *reader) checkLateFields(p *plan, paths []string) error {
	for _, path := range paths {
		var flag string
		if namesTime(path) && p.time == absent && r.options.TimeColumn == "" {
			flag = "--time-column"
		} else if (actionName.has(path) && p.action == absent || endedName.has(path)) && r.options.ActionColumn == "" {
			flag = "--action-column"
		}
		if flag != "" {
			return fault.Invalidf("line %d: the field %q is in none of the first records; add it to them, or pass %s none", r.lines.Number(), path, flag)
		}
	}
	return nil
}
