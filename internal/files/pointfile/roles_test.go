package pointfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestWhichColumnsBecomeLabels(t *testing.T) {
	const late = sampleRows + 100
	at := func(minute int) int { return 1700000000 + 60*minute }
	sky := func(i int) string { return []string{"sun", "rain", "fog"}[i*i/7%3] }
	ab := func(i int) string { return string(rune('a' + i%2)) }
	for name, c := range map[string]struct {
		header string
		rows   int
		cells  func(i int) string // after the time
		minute func(i int) int
		given  []string
		want   string
	}{
		"interleaved, with a description": {
			"sky,where,v", 200, func(i int) string { return sky(i) + "," + ab(i) + ",1.5" }, func(i int) int { return i / 2 },
			nil, "v{where=a} v{where=b}",
		},
		"a description and one repeated row": {
			"sky,v", 200, func(i int) string { return sky(i) + ",1.5" }, func(i int) int { return i - min(i/3, 1) },
			nil, "v",
		},
		"entities that take turns": {
			"where,v", 200, func(i int) string { return ab(i) + ",1.5" }, func(i int) int { return i },
			nil, "v{where=a} v{where=b}",
		},
		"entities at irregular times": {
			"where,v", 200, func(i int) string { return ab(i*i/7) + ",1.5" }, func(i int) int { return 10*i + i*i%9 },
			nil, "v{where=a} v{where=b}",
		},
		"second entity past the sample": {
			"where,v", 2 * late, func(i int) string { return ab(i/late) + ",1.5" }, func(i int) int { return i % late },
			nil, "v{where=a} v{where=b}",
		},
		"numeric id past the sample": {
			"sensorId,v", 2 * late, func(i int) string { return fmt.Sprint(i/late, ",1.5") }, func(i int) int { return i % late },
			nil, "v{sensorId=0} v{sensorId=1}",
		},
		"numbers that form a grid": {
			"depth,v", 200, func(i int) string { return fmt.Sprint(i%2, ",1.5") }, func(i int) int { return i / 2 },
			nil, "v{depth=0} v{depth=1}",
		},
		"ticks that share a time": {
			"trade_id,size,v", 200, func(i int) string { return fmt.Sprint(i, ",", i*i%17, ",1.5") }, func(i int) int { return i / 2 },
			nil, "size v",
		},
		"free text": {
			"what,v", 200, func(i int) string { return fmt.Sprint("event ", i, ",1.5") }, func(i int) int { return i * i },
			nil, "v",
		},
		"overruled": {
			"host,n,v", 4, func(i int) string { return ab(i) + ",7,1.5" }, func(i int) int { return i },
			[]string{"n"}, "v{n=7}",
		},
		"overruled with none": {
			"host,v", 4, func(i int) string { return ab(i) + ",1.5" }, func(i int) int { return i },
			[]string{"none"}, "v",
		},
		"values that start past the sample": {
			"v,w", late + 1, func(i int) string { return "1," + strings.Repeat("2", i/late) }, func(i int) int { return i },
			nil, "v w",
		},
		"unnamed numeric entity past the sample": {
			"depth,v", 2 * late, func(i int) string { return fmt.Sprint(i/late, ",1.5") }, func(i int) int { return i % late },
			nil, `error: line 10102, column "depth": "1" suggests that this column tells series apart`,
		},
		"text entity that starts past the sample": {
			"where,v", 2 * late, func(i int) string { return strings.Repeat("b", i/late) + ",1.5" }, func(i int) int { return i % late },
			nil, `error: line 10102, column "where"`,
		},
		"ids that recur past the sample": {
			"id,v", 2 * late, func(i int) string { return fmt.Sprint(i%late, ",1.5") }, func(i int) int { return i },
			nil, `error: line 10102, column "id"`,
		},
	} {
		text := generate("time,"+c.header, c.rows, func(i int) string { return fmt.Sprint(at(c.minute(i)), ",", c.cells(i)) })
		points, _, err := readAll(text, Options{LabelColumns: c.given})
		series := map[string]bool{}
		for _, p := range points {
			series[strings.ReplaceAll(p.ID.String(), `"`, "")] = true
		}
		got := strings.Join(slices.Sorted(maps.Keys(series)), " ")
		if err != nil {
			got = fmt.Sprintf("error: %.*s", max(len(c.want)-len("error: "), 0), err)
		}
		if got != c.want {
			t.Errorf("%s: got %.200q, %v; want %q", name, got, err, c.want)
		}
	}
}
