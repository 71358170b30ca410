package resp_test

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/resp"
)

var (
	small = resp.Limits{Bytes: 64, Arguments: 8}
	large = resp.Limits{Bytes: 1 << 20, Arguments: 1 << 20}
)

// readAll returns the commands of a source, and the error that ends them.
func readAll(t *testing.T, r *resp.Reader, source io.Reader, most int) (all [][]string, _ error) {
	defer r.Close()
	for {
		commands, err := r.Commands(most)
		if len(commands) > most {
			t.Fatalf("%d commands came at once", len(commands))
		}
		all = append(all, commands...)
		if err == nil && len(commands) == 0 {
			if r.Pending() > r.Limits.Bytes {
				t.Fatalf("it waits for more with %d bytes", r.Pending())
			}
			err = r.Fill(t.Context(), source)
		}
		if err != nil {
			return all, err
		}
	}
}

func encode(commands ...[]string) string {
	var w resp.Writer
	for _, args := range commands {
		w.Array(len(args))
		for _, arg := range args {
			w.Bulk(arg)
		}
	}
	return string(w.Bytes())
}

var inputs = []struct {
	text string
	want [][]string
	err  error
}{
	{"*2\r\n$4\r\nECHO\r\n$4\r\n\r\n\x00*\r\n*1\r\n$0\r\n\r\n", [][]string{{"ECHO", "\r\n\x00*"}, {""}}, io.EOF},
	{"*0\r\n*-1\r\n\r\n \nPING\r\n*1\r\n$1\r\na", [][]string{{"PING"}}, io.EOF},
	{` a  "b \x41\n\"\xZ" 'c\'\n' d"e f" ""` + "\n", [][]string{{"a", "b A\n\"xZ", `c'\n`, "de f", ""}}, io.EOF},
	{"a\n\"b\nc\n", [][]string{{"a"}}, resp.ProtocolError("unbalanced quotes in request")},
	{"'a'b\n", nil, resp.ProtocolError("unbalanced quotes in request")},
	{strings.Repeat("a", 64) + "\n", nil, resp.ProtocolError("too big inline request")},
	{"a\n*x\r\n", [][]string{{"a"}}, resp.ProtocolError("invalid multibulk length")},
	{"*1\n", nil, resp.ProtocolError("invalid multibulk length")},
	{"*" + strings.Repeat("1", 30), nil, resp.ProtocolError("invalid multibulk length")},
	{"*1\r\n:1\r\n", nil, resp.ProtocolError("expected '$', got ':'")},
	{"*1\r\n$-1\r\n", nil, resp.ProtocolError("invalid bulk length")},
	{"*1\r\n$1\r\nabc\r\n", nil, resp.ProtocolError("a string is longer than its stated length")},
	{"*9\r\n", nil, resp.ErrTooLong},
	{"*1\r\n$9223372036854775807\r\n", nil, resp.ErrTooLong},
	{"*1\r\n$54\r\n", nil, resp.ErrTooLong},
	{encode([]string{strings.Repeat("a", 53)}), [][]string{{strings.Repeat("a", 53)}}, io.EOF},
	{"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nFLUSHALL\r\n", nil, resp.ErrHTTP},
	{"OPTIONS / HTTP/1.1\r\n\r\nFLUSHALL\r\n", nil, resp.ErrHTTP},
}

func TestCommandsAreTheSameHoweverTheyArrive(t *testing.T) {
	for _, input := range inputs {
		for _, source := range []io.Reader{strings.NewReader(input.text), iotest.OneByteReader(strings.NewReader(input.text))} {
			got, err := readAll(t, &resp.Reader{Limits: small}, source, math.MaxInt)
			if !cmp.Equal(got, input.want) || !errors.Is(err, input.err) {
				t.Errorf("%q gives %q and %v", input.text, got, err)
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, input := range inputs {
		f.Add(input.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, _ := readAll(t, &resp.Reader{Limits: small}, strings.NewReader(text), math.MaxInt)
		trickled, _ := readAll(t, &resp.Reader{Limits: small}, iotest.OneByteReader(strings.NewReader(text)), 1)
		again, err := readAll(t, &resp.Reader{Limits: large}, strings.NewReader(encode(whole...)), math.MaxInt)
		if !slices.EqualFunc(whole, trickled, slices.Equal) || !slices.EqualFunc(whole, again, slices.Equal) || !errors.Is(err, io.EOF) {
			t.Errorf("at once %q, a byte at a time %q, and encoded anew %q with %v", whole, trickled, again, err)
		}
	})
}

func TestTheBufferIsChargedOnlyWhileItIsLarge(t *testing.T) {
	var want [][]string
	for size := 0; size < 400<<10; size = 2*size + 1 {
		want = append(want, []string{strings.Repeat("a", size), "b"}, []string{"c"})
	}
	memory := budget.New(2<<20, 1)
	r, source := &resp.Reader{Limits: large, Budget: memory}, strings.NewReader(encode(want...))
	var got [][]string
	var most int64
	for r.Fill(t.Context(), source) == nil {
		most = max(most, memory.Held())
		for commands, _ := r.Commands(3); len(commands) > 0; commands, _ = r.Commands(3) {
			got = append(got, commands...)
		}
	}
	if !cmp.Equal(got, want) || most < 256<<10 || memory.Held() != 0 {
		t.Errorf("%d of %d commands came; it held %d bytes, and holds %d", len(got), len(want), most, memory.Held())
	}

	r = &resp.Reader{Limits: large, Budget: budget.New(128<<10, 1)}
	if _, err := readAll(t, r, strings.NewReader(encode(want...)), 1); !errors.Is(err, fault.ErrTooLarge) {
		t.Errorf("with too small a budget it ends with %v", err)
	}
}

func TestLimitsMayFallWithinACommand(t *testing.T) {
	for _, text := range []string{strings.Repeat("a", 100), "*2\r\n$80\r\n" + strings.Repeat("a", 80) + "\r\n"} {
		r := &resp.Reader{Limits: large}
		if err := r.Fill(t.Context(), strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
		_, before := r.Commands(1)
		r.Limits = small
		if _, after := r.Commands(1); before != nil || after == nil {
			t.Errorf("%q gives %v, and then %v", text, before, after)
		}
	}
}

func TestAPipelineIsReadWholeWhenThereIsNoMemoryToSpare(t *testing.T) {
	const commands = 2000
	r := resp.Reader{Limits: resp.Limits{Bytes: 1 << 20, Arguments: 10}, Budget: budget.New(1, 1)}
	source := strings.NewReader(strings.Repeat("ECHO abc\r\n", commands))
	for count := 0; count < commands; {
		if err := r.Fill(t.Context(), source); err != nil {
			t.Fatalf("after %d commands: %v", count, err)
		}
		got, err := r.Commands(commands)
		if err != nil {
			t.Fatal(err)
		}
		count += len(got)
	}
}
