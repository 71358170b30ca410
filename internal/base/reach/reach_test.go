package reach

import (
	"slices"
	"testing"
)

func TestWhatAPatternCovers(t *testing.T) {
	names := []string{"iot", "iot2", "IOT", HistoryStore}
	for pattern, want := range map[string][]string{
		"series/iot": {"iot"}, "series/*": {"iot", "iot2", "IOT"}, "series/_watch": {HistoryStore}, "block/iot": {}, "graph/*": {}, "*": names,
	} {
		r := Reach{pattern}
		if got := r.Filter(Series, slices.Clone(names)); !slices.Equal(got, want) || r.Validate() != nil || r.CoversAll() != (pattern == "*") {
			t.Errorf("%s covers %q, want %q", pattern, got, want)
		}
	}
	for _, bad := range []string{"", "iot", "series", "series/", "series/iot*", "series/a/b", "lists/default", "*/iot", "Series/iot"} {
		if (Reach{bad}).Validate() == nil {
			t.Errorf("%q passes for a pattern", bad)
		}
	}
}
