package labels

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/base/fault"
)

func mustParse(t *testing.T, text string) ID {
	t.Helper()
	id, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func wantRefusal(t *testing.T, err error, message string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want bad input that says %q", err, message)
	}
}

func TestSpellings(t *testing.T) {
	for text, want := range map[string]string{
		` job:up { } `:                `job:up`,
		`t{ b = '2', a=` + "`\\`,}":   `t{a="\\",b="2"}`,
		`{__name__="t",gone=""}`:      `t`,
		`air temp{cpu.id="\u00e9"}`:   `{"air temp","cpu.id"="é"}`,
		`{"=1+1",a="}\",\n\xc3\xa9"}`: `{"=1+1",a="}\",\né"}`,
	} {
		if id := mustParse(t, text); id.String() != want || mustParse(t, want) != id {
			t.Errorf("%s is written %s, want %s", text, id, want)
		}
	}
}

func TestStoredForm(t *testing.T) {
	if key := mustParse(t, `t{b="2",a="1"}`).Key(); key != "t\x00a\x001\x00b\x002" {
		t.Errorf("key %q", key)
	}
	if hash := mustParse(t, "a").Hash(); hash != 0xd24ec4f1a98c6e5b {
		t.Errorf("hash %#x is not XXH64", hash)
	}
}

func TestKeepAndCompare(t *testing.T) {
	id := mustParse(t, `t{a="1",b="2"}`)
	if got := id.Keep([]string{"b", "c"}); got != mustParse(t, `t{b="2"}`) {
		t.Errorf("kept %s", got)
	}
	if Compare(id, mustParse(t, "t0")) >= 0 {
		t.Error("labels outweigh the name")
	}
}

func TestBadSeries(t *testing.T) {
	for text, message := range map[string]string{
		``:               "it is empty",
		`{a="1"}`:        "needs a name",
		`a="1"`:          "inside braces",
		`t{a=1}`:         `a value in quotes at "1}"`,
		`t{a}`:           "expected =, !=, =~ or !~",
		`t{a="1`:         "a closing quote at the end",
		`t{a="1" b="2"}`: "a comma or }",
		`t{a="\d"}`:      "a known escape",
		`t{} x`:          "nothing after }",
		`t{a=~"1"}`:      "belongs in a selector",
		`t{a="1",a="2"}`: "gives a twice",
		`t{""="1"}`:      "cannot be a label's name",
		`t{a="\x00"}`:    "no NUL byte",
		`t{a="\xff"}`:    "UTF-8",
	} {
		_, err := Parse(text)
		wantRefusal(t, err, message)
	}
}

func TestLimits(t *testing.T) {
	many := map[string]string{}
	for i := range MaxLabels {
		many[strconv.Itoa(i)] = "\x01"
	}
	small, _ := New("\x01", many)
	name := strings.Repeat("\x01", 1+MaxBytes-len(small.Key()))
	if id, err := New(name, many); err != nil || mustParse(t, id.String()) != id {
		t.Errorf("a series at both limits, all escaped: %v", err)
	}
	_, err := New(name+"x", many)
	wantRefusal(t, err, "4097 bytes and the limit is 4096")
	many["more"] = "1"
	_, err = New("t", many)
	wantRefusal(t, err, "65 labels and the limit is 64")
}

func FuzzStringRoundTrip(f *testing.F) {
	f.Add("temp", "room", "A")
	f.Add("-1 {", `"a"=`, "\\\u2028' ")
	f.Fuzz(func(t *testing.T, name, label, value string) {
		id, err := New(name, map[string]string{label: value})
		if err != nil {
			return
		}
		if text := id.String(); mustParse(t, text) != id || id.Get(label) != value || strings.ContainsAny(text[:1], "=+-@") {
			t.Errorf("%q is written %s", id.Key(), text)
		}
	})
}

func TestSelectors(t *testing.T) {
	series := []string{`t`, `t{r="A"}`, `t{r="A1",x="y"}`, `t{r="B\nA"}`, `u{r="A"}`}
	for text, want := range map[string][]int{
		`{}`:                     {0, 1, 2, 3, 4},
		`t`:                      {0, 1, 2, 3},
		`{r="A"}`:                {1, 4},
		`t{r!="A"}`:              {0, 2, 3},
		`t{r=""}`:                {0},
		`t{r=~"A|B"}`:            {1},
		`t{r=~".+A"}`:            {3},
		`t{r!~"A.*"}`:            {0, 3},
		`{r=~"A.*",r!="A"}`:      {2},
		`{__name__=~"u|v",x=""}`: {4},
	} {
		selector, err := ParseSelector(text)
		if err != nil {
			t.Fatal(err)
		}
		for i, s := range series {
			if got := selector.Matches(t.Context(), mustParse(t, s)); got != slices.Contains(want, i) {
				t.Errorf("%s picks %s: %t", text, s, got)
			}
		}
	}
}

func TestRequiredIsOnlyWhatAnIndexCanAnswer(t *testing.T) {
	selector, err := ParseSelector(`t{a="1",b="",c!="1",d=~"1"}`)
	if got := maps.Collect(selector.Required()); err != nil || !maps.Equal(got, map[string]string{NameLabel: "t", "a": "1"}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestExactlyLeavesOutSeriesWithMoreLabels(t *testing.T) {
	id := mustParse(t, `t{a="1"}`)
	if s := Exactly(id); !s.Matches(t.Context(), id) || s.Matches(t.Context(), mustParse(t, `t{a="1",b="2"}`)) {
		t.Errorf("%s picks the wrong series", s)
	}
}

func TestPatternsCannotEscapeTheirAnchors(t *testing.T) {
	_, err := ParseSelector(`t{r=~"a)|(b"}`)
	wantRefusal(t, err, "RE2")
}

func TestASelectorsPatternsShareOneBudget(t *testing.T) {
	_, err := ParseSelector("t{" + strings.Repeat(`r=~"(abcd){999}",`, 500) + "}")
	wantRefusal(t, err, "too long to parse")
}
