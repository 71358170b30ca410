package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func readRows(r io.Reader, separator byte) (all []Row, err error) {
	lines, err := NewLines(r)
	if err != nil {
		return nil, err
	}
	lines.Peek(2)
	for rows := NewRows(lines, separator); ; {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		all = append(all, Row{row.Line, slices.Clone(row.Cells)})
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestRows(t *testing.T) {
	two := []Row{{1, []string{"a", "b"}}, {2, []string{"c", ""}}}
	for name, c := range map[string]struct {
		text      string
		separator byte
		want      []Row
	}{
		"LF":          {"a,b\nc,\n", ',', two},
		"CRLF":        {"a,b\r\nc,\r\n", ',', two},
		"CR":          {"a,b\rc,\r", ',', two},
		"BOM":         {"\uFEFFa,b\nc,", ',', two},
		"UTF-16":      {"\xff\xfea\x00,\x00b\x00\n\x00c\x00,\x00", ',', two},
		"gzip":        {gzipped("a,b\n") + gzipped("c,\n"), ',', two},
		"padding":     {" a ; \"b\" \nc; ", ';', two},
		"blanks":      {"  a \t b \nc \"\"", ' ', two},
		"quotes":      {"\"a,\"\"\nb\",5\" disk\nc", ',', []Row{{1, []string{"a,\"\nb", `5" disk`}}, {3, []string{"c"}}}},
		"in comments": {"# a,\"b\nc", ',', []Row{{1, []string{"# a", `"b`}}, {2, []string{"c"}}}},
	} {
		got, err := readRows(iotest.OneByteReader(strings.NewReader(c.text)), c.separator)
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "0": "0", "12345678901": "12345678901", "ada": "ada", `a\x41`: `a\x41`,
		"007": "'007", "123456789012": "'123456789012", "1-2": "'1-2", "=1": "'=1", "'a": "''a", "a\\\nb": `'a\x5c\x0ab`, "a,@b": `'a\x2c@b`,
	} {
		if got := Escape(text); got != want || Unescape(got) != text {
			t.Errorf("%q becomes %q and then %q; want %q", text, got, Unescape(got), want)
		}
	}
}

func TestRefusals(t *testing.T) {
	whole := gzipped("a,b\nc,d\n")
	for _, c := range []struct{ text, want string }{
		{"a\n" + strings.Repeat("x", MaxLineBytes+1) + "\n", "line 2 is longer than the limit"},
		{strings.Repeat(",", MaxColumns), "line 1 has more than the limit"},
		{"a\n\"b\nc", "line 2: a quote opens"},
		{"\"a,1\n\"b\",2\n", "line 1: a quote opens"},
		{"\"" + strings.Repeat("x\n", MaxLineBytes) + "\"", "line 1: a quote opens"},
		{whole[:len(whole)-4], "gzip data breaks off"},
		{gzipped(strings.Repeat(strings.Repeat("x", 30_000)+"\n", 300)), "over 300 times its size"},
		{"PK\x03\x04\x14\x00", "not UTF-8 text"},
	} {
		if _, err := readRows(strings.NewReader(c.text), ','); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v; want %q", err, c.want)
		}
	}
}

func TestFailedReadGivesNoPartialLine(t *testing.T) {
	broken := errors.New("connection lost")
	rows, err := readRows(io.MultiReader(strings.NewReader("a,123\nb,12"), iotest.ErrReader(broken)), ',')
	if !errors.Is(err, broken) || len(rows) != 1 {
		t.Errorf("got %v, %v; want one row and the reader's error", rows, err)
	}
}
