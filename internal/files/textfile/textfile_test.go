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

	"github.com/redoubt/redoubt/internal/base/fault"
)

func readLines(r io.Reader) (all []string, err error) {
	lines, err := NewLines(r)
	if err != nil {
		return nil, err
	}
	lines.Peek(2)
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		all = append(all, line)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestLines(t *testing.T) {
	for name, text := range map[string]string{
		"LF":     "a,b\nc,\n",
		"CRLF":   "a,b\r\nc,\r\n",
		"CR":     "a,b\rc,\r",
		"BOM":    "\uFEFFa,b\nc,",
		"UTF-16": "\xff\xfea\x00,\x00b\x00\n\x00c\x00,\x00",
		"gzip":   gzipped("a,b\n") + gzipped("c,\n"),
	} {
		got, err := readLines(iotest.OneByteReader(strings.NewReader(text)))
		if err != nil || !slices.Equal(got, []string{"a,b", "c,"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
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
		{whole[:len(whole)-4], "gzip data breaks off"},
		{gzipped(strings.Repeat(strings.Repeat("x", 30_000)+"\n", 300)), "over 300 times its size"},
		{"PK\x03\x04\x14\x00", "not UTF-8 text"},
	} {
		if _, err := readLines(strings.NewReader(c.text)); !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got the error %v; want %q", err, c.want)
		}
	}
}

func TestFailedReadGivesNoPartialLine(t *testing.T) {
	broken := errors.New("connection lost")
	lines, err := readLines(io.MultiReader(strings.NewReader("a,123\nb,12"), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) || len(lines) != 1 {
		t.Errorf("got %v, %v; want one line and the reader's error", lines, err)
	}
}
