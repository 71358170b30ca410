package pointfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// jsonLines presents objects as the rows of a table that gains a column for
// each new key. A nested key is named by its path: cpu_load.
type jsonLines struct {
	lines   *textfile.Lines
	out     *output
	found   []heading
	indexes map[string]int // by path
	path    []byte         // the keys down to the current one, each after a NUL
	cells   []string
}

func newJSONLines(lines *textfile.Lines, out *output) *jsonLines {
	return &jsonLines{lines: lines, out: out, indexes: map[string]int{}}
}

func (j *jsonLines) headings() []heading { return j.found }

func (j *jsonLines) separator() byte { return 0 }

// Python writes these where JSON allows no such word.
var bareNonFinite = regexp.MustCompile(`(":\s*)(NaN|-?Infinity)(\s*[,}])`)

func (j *jsonLines) next() (textfile.Row, error) {
	for {
		line, err := j.lines.Next()
		if err != nil {
			return textfile.Row{}, err
		}
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		if line[0] == '#' {
			j.out.skipped[asideRows]++
			continue
		}
		valid := json.Valid([]byte(line))
		if !valid {
			line = bareNonFinite.ReplaceAllString(line, `$1"$2"$3`)
			valid = json.Valid([]byte(line))
		}
		number := j.lines.Number()
		if !valid || line[0] != '{' {
			if err := j.out.reject(badRows, fmt.Errorf("line %d: %.80q is not a JSON object; put one whole object on each line", number, line)); err != nil {
				return textfile.Row{}, err
			}
			continue
		}
		clear(j.cells)
		j.path = j.path[:0]
		if err := j.flatten(gjson.Parse(line), 1); err != nil {
			return textfile.Row{}, fmt.Errorf("line %d: %w", number, err)
		}
		return textfile.Row{Line: number, Cells: j.cells}, nil
	}
}

func (j *jsonLines) flatten(object gjson.Result, depth int) (err error) {
	const maxDepth = 32
	if depth > maxDepth {
		return fault.Newf(fault.ErrTooLarge, "objects nest deeper than the limit of %d; flatten them", maxDepth)
	}
	parent := len(j.path)
	object.ForEach(func(key, value gjson.Result) bool {
		j.path = append(append(j.path[:parent], 0), key.Str...)
		switch {
		case len(j.path) > labels.MaxBytes:
			err = fault.Newf(fault.ErrTooLarge, "a key and its parents are longer than the limit of %d bytes; shorten them", labels.MaxBytes)
		case value.IsObject():
			err = j.flatten(value, depth+1)
		case value.IsArray():
			j.out.skipped[arrays]++
		case value.Type == gjson.String:
			err = j.set(strings.TrimSpace(value.Str))
		case value.Type == gjson.Null:
			err = j.set("")
		default:
			err = j.set(value.Raw)
		}
		return err == nil
	})
	return err
}

func (j *jsonLines) set(cell string) error {
	index, known := j.indexes[string(j.path)]
	if !known {
		index = len(j.found)
		if index == textfile.MaxColumns {
			return fault.Newf(fault.ErrTooLarge, "the file has more than the limit of %d different keys; split it", textfile.MaxColumns)
		}
		j.indexes[string(j.path)] = index
		j.found, j.cells = append(j.found, headingOf(string(j.path))), append(j.cells, "")
	}
	if j.cells[index] != "" {
		return fault.Invalidf("the key %.80q is given twice; keep one", j.found[index].name)
	}
	j.cells[index] = cell
	return nil
}

// headingOf knows the envelopes that Telegraf, Vector and their like write.
func headingOf(path string) heading {
	keys := strings.Split(path[1:], "\x00")
	isLabel := len(keys) > 1 && (keys[0] == "labels" || keys[0] == "tags")
	if isLabel || len(keys) > 1 && keys[0] == "fields" {
		keys = keys[1:]
	}
	return heading{name: strings.Join(keys, "_"), isLabel: isLabel}
}
