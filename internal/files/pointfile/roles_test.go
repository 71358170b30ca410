package pointfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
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
			nil, `error: column "where" (such as "a") could name series or describe rows; pass --label-column "where" to`,
		},
		"entities at irregular times": {
			"where,v", 200, func(i int) string { return ab(i*i/7) + ",1.5" }, func(i int) int { return 10*i + i*i%9 },
			nil, `error: column "where" (such as "a") could name series or describe rows`,
		},
		"named entities at irregular times": {
			"site,v", 200, func(i int) string { return ab(i*i/7) + ",1.5" }, func(i int) int { return 10*i + i*i%9 },
			nil, "v{site=a} v{site=b}",
		},
		"unknown text and one repeated row": {
			"cover,v", 200, func(i int) string { return sky(i) + ",1.5" }, func(i int) int { return i - min(i/3, 1) },
			nil, `error: column "cover"`,
		},
		"a remark that tells rows apart": {
			"host,status,v", 200, func(i int) string { return "h," + ab(i) + ",1.5" }, func(i int) int { return i / 2 },
			nil, `error: column "status" (such as "a") tells apart rows that have the same time; ` +
				`pass --label-column "host,status" to give each value its own series, or else --label-column "host"`,
		},
		"an attribute of each entity": {
			"where,iso,v", 200, func(i int) string { return ab(i) + ",x" + ab(i) + ",1.5" }, func(i int) int { return i / 2 },
			nil, "v{iso=xa,where=a} v{iso=xb,where=b}",
		},
		"weekdays": {
			"day_name,d,v", 12, func(i int) string { return "Friday," + time.Weekday(i/4).String() + ",1.5" }, func(i int) int { return 10*i + i*i%9 },
			nil, "v",
		},
		"uuids in a few rows that share times": {
			"symbol,id,v", 6, func(i int) string { return fmt.Sprintf("A,%08x-0000-4000-8000-00000000000a,1.5", i) }, func(i int) int { return i / 3 },
			nil, "v{symbol=A}",
		},
		"end times": {
			"until,v", 6, func(i int) string { return fmt.Sprintf("2024-03-13 10:0%d,1.5", i%4) }, func(i int) int { return i / 3 },
			nil, "v",
		},
		"forecasts for the same times": {
			"valid,v", 20, func(i int) string { return fmt.Sprintf("2024-03-13 10:0%d,1.5", i%4) }, func(i int) int { return i / 4 },
			nil, `error: column "valid"`,
		},
		"odd numbers": {
			"vol,v", 200, func(i int) string { return fmt.Sprint(i, ".5K,1.5") }, func(i int) int { return i },
			nil, `error: column "vol" (such as "0.5K") looks like numbers`,
		},
		"one odd number": {
			"lead,v", 3, func(int) string { return "<0.5,1.5" }, func(i int) int { return i },
			nil, `error: column "lead"`,
		},
		"addresses": {
			"peer,v", 4, func(i int) string { return fmt.Sprint("10.0.0.", i%2, ",1.5") }, func(i int) int { return i / 2 },
			nil, "v{peer=10.0.0.0} v{peer=10.0.0.1}",
		},
		"a new name in each row": {
			"customer,v", 200, func(i int) string { return fmt.Sprint("c", i, ",1.5") }, func(i int) int { return i },
			nil, `error: column "customer" (such as "c0") would give nearly every row a series of its own`,
		},
		"a logger's count of records": {
			"RECORD,v", 5, func(i int) string { return fmt.Sprint(40+i, ",1.5") }, func(i int) int { return i },
			nil, "v",
		},
		"a description that first changes past the sample": {
			"cover,v", 2 * late, func(i int) string { return ab(i/late) + ",1.5" }, func(i int) int { return i },
			nil, `error: line 10102: column "cover": "b" suggests that this column describes rows`,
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
			nil, `error: column "depth" (such as "0") tells apart rows that have the same time`,
		},
		"numbers that form a grid, settled": {
			"depth,v", 200, func(i int) string { return fmt.Sprint(i%2, ",1.5") }, func(i int) int { return i / 2 },
			[]string{"depth"}, "v{depth=0} v{depth=1}",
		},
		"ticks that share a time": {
			"trade_id,size,v", 200, func(i int) string { return fmt.Sprint(i, ",", i*i%17, ",1.5") }, func(i int) int { return i / 2 },
			nil, "size v",
		},
		"free text": {
			"what,v", 200, func(i int) string { return fmt.Sprint("event ", i, ",1.5") }, func(i int) int { return i * i },
			nil, `error: column "what" (such as "event 0") would give nearly every row a series of its own`,
		},
		"text that most rows lack": {
			"code,site,v", 12, func(i int) string { return strings.Repeat("x", i%3/2) + fmt.Sprint(",s", i%3, ",1.5") }, func(i int) int { return i / 3 },
			nil, "v{code=x,site=s2} v{site=s0} v{site=s1}",
		},
		"a few ids that each come once": {
			"id,v", 3, func(i int) string { return fmt.Sprint(i, ",1.5") }, func(i int) int { return i },
			nil, `error: column "id"`,
		},
		"uuids that recur": {
			"id,v", 6, func(i int) string { return fmt.Sprintf("%08x-0000-4000-8000-00000000000a,1.5", i%2) }, func(i int) int { return i / 2 },
			nil, `error: column "id" (such as "00000000-0000-4000-8000-00000000000a") could hold the ids of series or of rows`,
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
			nil, `error: line 10102: column "depth": "1" suggests that this column tells series apart`,
		},
		"text entity that starts past the sample": {
			"where,v", 2 * late, func(i int) string { return strings.Repeat("b", i/late) + ",1.5" }, func(i int) int { return i % late },
			nil, `error: line 10102: column "where"`,
		},
		"ids that recur past the sample": {
			"order_id,v", 2 * late, func(i int) string { return fmt.Sprint(i%late, ",1.5") }, func(i int) int { return i },
			nil, `error: line 10102: column "order_id"`,
		},
	} {
		text := generate("time,"+c.header, c.rows, func(i int) string { return fmt.Sprint(at(c.minute(i)), ",", c.cells(i)) })
		points, _, err := readTwice(t, text, Options{LabelColumns: c.given})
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

// Whichever rows of a feed a file has, each row goes to the same series or the import stops.
func TestFilesOfOneFeedGiveTheSameSeries(t *testing.T) {
	const header = "No,time,station,weekday,weather,maker,count,temp"
	var rows []string
	for i := range 120 {
		at := time.Unix(int64(1710324000+i/3*20_000+i*i%5), 0).UTC()
		rows = append(rows, fmt.Sprintf("%d,%s,s%d,%s,%s,m%c,%d,%d.5",
			i+1, at.Format(time.DateTime), i%3, at.Weekday(), []string{"sun", "rain"}[i*i/11%2], 'a'+i%3/2, i*i%7, i%9))
	}
	whole, _, err := readAll(header+"\n"+strings.Join(rows, "\n"), Options{})
	if err != nil || show(whole[:2]) != "count{maker=ma,station=s0} 03-13T10:00 0; temp{maker=ma,station=s0} 03-13T10:00 0.5" {
		t.Fatalf("got %.200q, %v", show(whole), err)
	}
	for _, size := range []int{1, 2, 5, 30} {
		for from := 0; from < len(rows); from += size {
			part, _, err := readAll(header+"\n"+strings.Join(rows[from:from+size], "\n"), Options{})
			if err != nil && size == 2 && strings.Contains(err.Error(), `--label-column "station,maker"`) {
				continue // Two makers in two rows may as well be two ids.
			}
			if want := whole[2*from : 2*(from+size)]; err != nil || !slices.Equal(part, want) {
				t.Fatalf("%d rows from row %d: got %q, %v\nwant %q", size, from, show(part), err, show(want))
			}
		}
	}
}

// Devices that report in turn look like numbered rows until one of them comes again.
func TestIDsAreLabelsOrTheImportAsks(t *testing.T) {
	const devices = 25
	for header, format := range map[string]string{"id,time,temp": "%[1]d,%[2]d,1.5", "time,bike_id,temp": "%[2]d,%[1]d,1.5"} {
		for _, perTime := range []int{1, devices} {
			for _, rows := range []int{1, 3, devices, 2 * devices} {
				text := generate(header, rows, func(i int) string { return fmt.Sprintf(format, i%devices, 1700000000+i/perTime) })
				points, _, err := readTwice(t, text, Options{})
				if rows <= devices {
					if err == nil || !strings.Contains(err.Error(), "could hold the ids of series or of rows; pass --label-column") {
						t.Errorf("%q: got %q, %v; want a question", text, show(points), err)
					}
				} else if err != nil || len(points) != rows || points[0].ID != points[devices].ID || points[0].ID == points[1].ID {
					t.Errorf("%q: got %q, %v; want a series for each device", text, show(points), err)
				}
				points, _, err = readAll(text, Options{LabelColumns: []string{noColumns}})
				if err != nil || len(points) != rows || points[0].ID.String() != "temp" {
					t.Errorf("%q with no labels: got %q, %v", text, show(points), err)
				}
			}
		}
	}
}

func TestChanceGivesNoColumnAnotherRole(t *testing.T) {
	for text, want := range map[string]string{
		"time,sensor_id,temp\n2024-03-13,7,NA":                                    "",
		"time,station,temp\n2024-03-13,7,":                                        "",
		"time,sensor_id,v\n2024-03-13,7.0,1.5":                                    "v{sensor_id=7} 03-13 1.5",
		"time,sensor_id,v\n2024-03-13,1.001E+03,1.5":                              `column "sensor_id"`,
		"time,station,v\n2024-03-13,7.0,1.5":                                      `column "station"`,
		"time,RECORD,v\n2024-03-13,40,1.5":                                        "v 03-13 1.5",
		"time,id,v\n2024-03-13,1.1,1.5\n2024-03-14,1.2,1.5":                       `column "id"`,
		"time,NO,v\n2024-03-13,3,1\n2024-03-14,4,1\n2024-03-15,5,1":               `column "NO"`,
		"nr,time,v\n1,2024-03-13,1\n2,2024-03-14,1\n1,2024-03-15,1":               `column "nr"`,
		"nr,time,v\n1,2024-03-13,1\n2,2024-03-13,1":                               `column "nr"`,
		"1,2024-03-13,1.5\n2,2024-03-14,1.5":                                      `column "column1"`,
		"7,2024-03-13,1.5\n7,2024-03-14,1.5":                                      `column "column1"`,
		"id,time,v\n70b3d57ed0000a01,2024-03-13,1\n70b3d57ed0000a02,2024-03-14,1": `column "id"`,
	} {
		points, _, err := readAll(text, Options{})
		got := show(points)
		if err != nil && strings.Contains(err.Error(), "--label-column") {
			got, _, _ = strings.Cut(err.Error(), " (")
		} else if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q; want %q", text, got, want)
		}
	}
}
