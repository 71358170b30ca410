package table

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

var numeric = regexp.MustCompile(`^\d[\d:.-]*(,\d+| \d\d:.*)?$`)

// readings is a dialect whose rows have two numbers, and whose header has the name time.
var readings = Dialect{
	IsData:           func(cells []string) bool { return Count(cells, numeric.MatchString) > 1 },
	IsHeader:         func(c Columns) bool { return len(c.Names) > 1 && c.Index("time") >= 0 },
	TrailingComments: true,
}

func open(r io.Reader) (*Reader, error) {
	lines, err := textfile.NewRecords(r)
	if err != nil {
		return nil, err
	}
	return Open(lines, readings)
}

// spell gives the names and then each row, with bars between cells.
func spell(r io.Reader, withLines bool) (string, error) {
	t, err := open(r)
	var rows []string
	for err == nil {
		var row Row
		if row, err = t.Next(); err != nil {
			break
		}
		text := strings.Join(row.Cells[:Width(row.Cells)], "|")
		if row.Err != nil {
			text = "bad"
		}
		if withLines {
			text = fmt.Sprint(row.Line, ":", text)
		}
		rows = append(rows, text)
	}
	if !errors.Is(err, io.EOF) {
		return strings.Join(rows, " / "), err
	}
	return strings.Join(slices.Insert(rows, 0, strings.Join(t.Names[:Width(t.Names)], "|")), " / "), nil
}

func TestSpellingsOfOneTable(t *testing.T) {
	for name, text := range map[string]string{
		"commas":              "time,v\n1,2\n3,4",
		"tabs":                "time\tv\r\n1\t2\r\n3\t4\r\n",
		"padding":             " time ; \"v\" ;;\n1; 2;;\n;;;\n3 ;4;;\n",
		"bars":                "time | v\n-----+--\n1 | 2\n3 | 4\n",
		"blanks":              "  time \t v \n1 2\n 3   4\n",
		"declared":            "sep=;\ntime;v\n1;2\n3;4\n",
		"titles":              "Our report\nStart,1,7\n\ntime,v,\n1,2\n3,4\n",
		"comments":            "; a\n# b \"c\n% d\n\"# e, f\"\n#g\ntime,v\n// h\n1,2 # i, j\n3,4\n",
		"long preamble":       strings.Repeat("# licence\n", 2*HeadLines) + "time,v\n1,2\n3,4\n",
		"commented header":    "My data\n# Columns: time, v\n1 2\n3 4\n",
		"marked header":       "#time,v\n1,2\n3,4\n",
		"header again":        "time,v\n1,2\n\ufeff\"TIME\",\"V\"\n3,4\n",
		"fence":               "```csv\ntime,v\n1,2\n3,4\n```\n",
		"JSON Lines":          "# a\n" + `{"time":1,"v":"2","raw":[5]}` + "\n\n" + `{"v":4,"time":3}`,
		"JSON array":          `[{"time":1,"v":2,"raw":["],\""]},{"time":3,"v":4}]`,
		"wrapped array":       "\n" + `{"n":[1],"data":[{"time":1,"v":2},{"time":3,"v":4}],"next":{"page":2}}` + "\n",
		"records with arrays": `{"time":1,"v":2,"raw":[{"a":1}]}` + "\n" + `{"time":3,"v":4}`,
		"indented array":      "\ufeff[\n  {\n    \"time\": 1,\n    \"v\": 2\n  },\n  {\"time\": 3, \"v\": 4}\n]\n",
	} {
		got, err := spell(iotest.OneByteReader(strings.NewReader(text)), false)
		if err != nil || got != "time|v / 1|2 / 3|4" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestLayouts(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "",
		"# only this\n":         "",
		"[]":                    "",
		"1,2\n3,4":              " / 1:1|2 / 2:3|4",
		"1 2 0,5\n3 4 1,5":      " / 1:1|2|0,5 / 2:3|4|1,5",
		"1;0,5\n3;1,5":          " / 1:1|0,5 / 2:3|1,5",
		"on,v\n13 Mai 2024,5":   "on|v / 2:13 Mai 2024|5",
		"A, b\non,a,b\n1,2,3":   "on|a|b / 3:1|2|3",
		"time,v\nUTC,kg\n1,2":   "time|v / 2:UTC|kg / 3:1|2",
		"1x,7\n1,2":             " / 1:1x|7 / 2:1|2",
		"time,v\n#1,\"2\n3,4":   "time|v / 2:#1 / 3:3|4",
		"[[1,2],\n[3,null]]":    " / 1:1|2 / 2:3",
		"[\n\"a\",\n\"b\"\n]":   " / 2:a / 3:b",
		"{\"a\":1}\n{\"a\":":    "a / 1:1 / 2:bad",
		`{"a":{"b":1,"c":NaN}}`: "a.b|a.c / 1:1|NaN",

		"time v\n2024-03-13 10:00 PM 5":                     "time|v / 2:2024-03-13 10:00 PM|5",
		"date time v\n2024-03-13 10:00 5":                   "date|time|v / 2:2024-03-13|10:00|5",
		"\"time\",\"v\"\n\"1\",5,6":                         "|time|v / 2:1|5|6",
		"time,v\n\"a,\"\"\nb\",5\" disk\n1,2":               "time|v / 2:a,\"\nb|5\" disk / 4:1|2",
		"time,note,v\n1,a # b,2":                            "time|note|v / 2:1|a # b|2",
		"{\"id\":18446744073709551615}\n{\"late\":\" a \"}": "id|late / 1:18446744073709551615 / 2:| a ",
	} {
		got, err := spell(strings.NewReader(text), true)
		if err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"a" + strings.Repeat(",", MaxColumns) + "\n1" + strings.Repeat(",", MaxColumns), "more than the limit"},
		{"1,2\n\"b\nc", "line 2: a quote opens"},
		{"1,2\n\"a,1\n\"b\",2\n", "line 2: a quote opens"},
		{"1,2\n\"" + strings.Repeat("x\n", textfile.MaxLineBytes) + "\"", "line 2: a quote opens"},
		{"time,a,b\n1,2,3\ntime,b,a\n", "line 3 starts a table with other columns"},
		{"<!DOCTYPE html>\n<p>", "HTML"},
		{"404: Not Found", "failed download"},
		{"\x89PNG\r\n\x1a\n\x01\x02", "binary"},
		{"{\n \"a\": 1\n}", "JSON document"},
		{`{"data":[{"a":1}],"more":[{"a":2}]}`, "several arrays"},
		{`{"data":[` + strings.Repeat(`{"a":"`+strings.Repeat("x", 1000)+`"},`, 1100) + `{"a":1}],"more":[{"a":2}]}`, "several arrays"},
		{`{"data":[{"a":1}],"next":`, "breaks off"},
		{`[{"a":1},{"a"`, "breaks off"},
		{"[{\"a\":1}]\n[{\"a\":2}]", "line 2: text follows"},
		{`{"a":1,"a":2}`, "given twice"},
		{strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40), "nest deeper"},
	} {
		if _, err := spell(strings.NewReader(c.text), false); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got the error %v; want %q", c.text, err, c.want)
		}
	}
}

func TestArrayLongerThanALine(t *testing.T) {
	const records = textfile.MaxLineBytes / 4
	got, err := spell(strings.NewReader("["+strings.Repeat(`{"a":1},`, records-1)+`{"a":1}]`), false)
	if err != nil || strings.Count(got, "1") != records {
		t.Errorf("got %d records, %v", strings.Count(got, "1"), err)
	}
}

func TestPeekedRowsComeAgain(t *testing.T) {
	broken := errors.New("connection lost")
	r, err := open(io.MultiReader(strings.NewReader("Title\n# note\ntime,v\n1,2\n3,4\n5,"), iotest.ErrReader(broken)))
	if err != nil {
		t.Fatal(err)
	}
	peeked, err := r.Peek(5)
	if len(peeked) != 2 || !errors.Is(err, broken) || r.Skipped != 2 || !slices.Equal(r.Titles, []Remark{{1, "Title"}}) {
		t.Fatalf("got %v, %v, %d skipped and the titles %v", peeked, err, r.Skipped, r.Titles)
	}
	for _, want := range []string{"1", "3"} {
		if row, err := r.Next(); err != nil || row.Cells[0] != want {
			t.Errorf("got %v, %v; want %s", row, err, want)
		}
	}
	if _, err := r.Next(); !errors.Is(err, broken) {
		t.Errorf("got %v; want the reader's error", err)
	}
}

func TestFindIsTheInverseOfFlagValue(t *testing.T) {
	c := Columns{Names: []string{"User ID", "x", "x", "", "none", "2024"}}
	for column, want := range []string{"User ID", "2", "3", "4", "5", "2024"} {
		found, err := c.Find("--column", c.FlagValue(column))
		if c.FlagValue(column) != want || found != column || err != nil {
			t.Errorf("column %d is %q, which finds %d, %v", column, c.FlagValue(column), found, err)
		}
	}
	if found, err := c.Find("--column", "user_id"); found != 0 || err != nil {
		t.Errorf("got %d, %v", found, err)
	}
	for value, want := range map[string]string{"x": "2 columns are named", "7": `whose columns are "User ID", "x", "x", 4`} {
		if _, err := c.Find("--column", value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %q", value, err, want)
		}
	}
}

func TestRowsAllocateOnlyTheirLine(t *testing.T) {
	r, err := open(strings.NewReader("time,a,b,c\n" + strings.Repeat("1,2,3,4\n", 3*HeadLines)))
	if err != nil {
		t.Fatal(err)
	}
	if allocs := testing.AllocsPerRun(2*HeadLines, func() { _, _ = r.Next() }); allocs > 1 {
		t.Errorf("a row takes %v allocations", allocs)
	}
}
