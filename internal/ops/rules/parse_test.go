package rules_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/front/promparse"
	"github.com/redoubt/redoubt/internal/ops/rules"
)

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	const head, rule = "groups:\n- name: g\n", "  rules:\n  - alert: A\n    expr: up\n"
	path := filepath.Join(t.TempDir(), "rules.yml")
	read := func(text string, paths ...string) string {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := rules.ReadFiles(append(paths, path), promparse.Expr); err != nil {
			return strings.TrimPrefix(err.Error(), path+": ")
		}
		return "accepted"
	}
	for text, want := range map[string]string{
		head + rule:           "accepted",
		head + rule + "---\n": "accepted",
		"\ufeff# redoubt-store: a\r\n" + strings.ReplaceAll(head+rule, "\n", "\r\n"):  "accepted",
		head + rule + "    labels: &l {a: b}\n  - {alert: B, expr: up, labels: *l}\n": "accepted",
		head + rule + "    # store: berlin\n":                                         "accepted",
		"":                                                                            "line 1: the file is empty",
		"group: []":                                                                   "line 1: field group is unknown",
		"- alert: A":                                                                  "line 1: unexpected seq",
		head + "\trules: []":                                                          "line 2: found a tab",
		head + rule + "    four: 5m\n":                                                "line 6: field four is unknown",
		head + rule + "    for: 5 minutes\n":                                          "line 6: for: unknown unit",
		head + rule + "    expr: down\n":                                              `line 6: mapping key "expr" already defined`,
		head + rule + "  - alert: B\n":                                                "line 6: field 'expr' must be set",
		head + rule + "  -\n":                                                         "line 6: one of 'record' or 'alert' must be set",
		head + rule + "  interval: often\n":                                           "line 6: interval: not a valid duration",
		head + rule + "  interval: 1ms\n":                                             "line 6: give an interval of 100ms or more",
		head + rule + "  limit: some\n":                                               "line 6: unexpected str",
		head + rule + "  labels: {__name__: a}\n":                                     "line 6: invalid label name",
		head + rule + "- name: g\n":                                                   `line 6: group "g" is also at line 2`,
		head + rule + "- rules: []\n":                                                 "line 6: the group has no name",
		head + rule + "---\n" + head:                                                  "line 6: a second YAML document",
		head + rule + "  - alert: B\n    expr: sum(\n":                                "line 7: could not parse expression",
		head + rule + "  - alert: B\n    expr: up[5m]\n":                              "line 7: the expression gives a range vector",
		head + rule + "    annotations:\n      a: b\n      c: '{{ $v }}'":             `line 8: annotation "c": `,
		"# Redoubt store = a\n" + head:                                                "line 1: to name the store",
		"# store: a\n" + head:                                                         "line 1: to name the store",
		"# redoubt-store: a/b\n" + head:                                               "line 1: ",
		"# redoubt-store: a\n# redoubt-store: b\n" + head:                             "line 2: the file has named its store already",
	} {
		if got := read(text); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
	aliased := head + "  rules: &r\n  - &a {alert: A, expr: up}\n" + strings.Repeat("  - *a\n", 1000) + strings.Repeat("- {name: h, rules: *r}\n", 1000)
	for text, want := range map[string]string{aliased: "with its aliases written out", strings.Repeat("#", 9<<20): "larger than 8 MiB"} {
		if got := read(text); !strings.Contains(got, want) {
			t.Errorf("a huge file gave %q, want %q", got, want)
		}
	}
	if got := read("groups:\n- name: threshold\n", thresholdExample); !strings.HasPrefix(got, `line 2: store default has a group "threshold" already`) {
		t.Errorf("a group in two files gave %q", got)
	}
}
