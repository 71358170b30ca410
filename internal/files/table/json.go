package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const maxDepth, maxPathBytes = 32, 4096

// IsObject reports whether a line starts as a JSON object does.
func IsObject(line string) bool {
	rest, found := strings.CutPrefix(strings.TrimSpace(line), "{")
	rest = strings.TrimSpace(rest)
	return found && (rest == "}" || strings.HasPrefix(rest, `"`))
}

// flattener presents JSON records as the rows of a table that gains a column for each
// new field. Numbers keep their spelling.
type flattener struct {
	// columns are by path, which is the keys down to a field, each after a NUL.
	columns map[string]int
	path    []byte
	cells   []string
}

func (r *Reader) openJSON(head []string) error {
	r.Separator, r.json = 0, &flattener{columns: map[string]int{}}
	if !r.lines.IsArray() && !gjson.Valid(head[0]) {
		if err := CheckText(head); err != nil {
			return err
		}
	}
	rows, _ := r.Peek(HeadLines) // An error waits for Next to reach it.
	for _, row := range rows {
		if row.Err == nil {
			r.Sample = append(r.Sample, row.Cells)
		}
	}
	switch {
	case r.Sample != nil:
		return nil
	case len(rows) > 0:
		return fault.Invalidf("line %d: %w", rows[0].Line, rows[0].Err)
	}
	_, err := r.Peek(1)
	return err
}

// Python writes these where JSON allows no such word.
var bareNonFinite = regexp.MustCompile(`(":\s*)(NaN|-?Infinity)(\s*[,}])`)

func (r *Reader) readRecord(row Row) (Row, error) {
	valid := gjson.Valid(row.Text)
	if !valid {
		row.Text = bareNonFinite.ReplaceAllString(row.Text, `$1"$2"$3`)
		valid = gjson.Valid(row.Text)
	}
	record := gjson.Parse(row.Text)
	if !valid || !record.IsObject() && !r.lines.IsArray() {
		row.Err = fmt.Errorf("%.80q is not a whole JSON object; put one on each line", row.Text)
		return row, nil
	}
	clear(r.json.cells)
	r.json.path = r.json.path[:0]
	var err error
	if record.Type == gjson.JSON {
		err = r.flatten(record, 1)
	} else {
		err = r.set(record)
	}
	if err != nil {
		return Row{}, fmt.Errorf("line %d: %w", row.Line, err)
	}
	row.Cells = r.json.cells
	return row, nil
}

// flatten fills the cells from an object, or from a record that is an array, whose
// columns have no names.
func (r *Reader) flatten(object gjson.Result, depth int) (err error) {
	if depth > maxDepth {
		return fault.Newf(fault.ErrTooLarge, "objects nest deeper than the limit of %d; flatten them", maxDepth)
	}
	f, parent := r.json, len(r.json.path)
	object.ForEach(func(key, value gjson.Result) bool {
		f.path = f.path[:parent]
		if key.Type == gjson.Number {
			f.path = strconv.AppendInt(f.path, int64(key.Num), 10)
		} else {
			f.path = append(append(f.path, 0), key.Str...)
		}
		if r.dialect.UnwrapArrays && value.IsArray() && value.Get("#").Int() == 1 {
			value = value.Get("0")
		}
		switch {
		case len(f.path) > maxPathBytes:
			err = fault.Newf(fault.ErrTooLarge, "a key and its parents are longer than the limit of %d bytes; shorten them", maxPathBytes)
		case value.IsObject():
			err = r.flatten(value, depth+1)
		case value.IsArray():
			r.Arrays++
		default:
			err = r.set(value)
		}
		return err == nil
	})
	return err
}

func (r *Reader) set(value gjson.Result) error {
	f := r.json
	column, known := f.columns[string(f.path)]
	if !known {
		column = len(f.cells)
		if column == MaxColumns {
			return fault.Newf(fault.ErrTooLarge, "the file has more than the limit of %d different keys; split it", MaxColumns)
		}
		path := string(f.path)
		keys := slices.Delete(strings.Split(path, "\x00"), 0, 1)
		f.columns[path], f.cells = column, append(f.cells, "")
		r.Paths, r.Names = append(r.Paths, keys), append(r.Names, strings.Join(keys, "."))
	}
	switch {
	case f.cells[column] != "":
		return fault.Invalidf("the key %.80q is given twice; keep one", r.Name(column))
	case value.Type == gjson.String:
		f.cells[column] = value.Str
	case value.Type != gjson.Null:
		f.cells[column] = value.Raw
	}
	return nil
}
