package pointfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/point"
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

func readAll(text string, opts Options) (points []Point, summary Summary, err error) {
	summary, err = Read(strings.NewReader(text), opts, func(batch []Point) error {
		points = append(points, batch...)
		return nil
	})
	return points, summary, err
}

// show writes points as "series time value" with "; " between them, and drops
// the year 2024 and a clock's trailing zeros to keep the cases short.
func show(points []Point) string {
	var shown []string
	for _, p := range points {
		at := strings.TrimPrefix(timetext.Format(time.UnixMicro(p.Time).UTC()), "2024-")
		at = strings.TrimSuffix(strings.TrimSuffix(at, ":00Z"), "T00:00")
		shown = append(shown, strings.ReplaceAll(p.ID.String(), `"`, "")+" "+at+" "+point.FormatValue(p.Value))
	}
	return strings.Join(shown, "; ")
}

func TestSpellingsOfOneTable(t *testing.T) {
	const want = "a 03-13T10:00 1234.5; b 03-13T10:00 -2; a 03-14T11:30 0.25"
	for name, text := range map[string]string{
		"plain":               "time,a,b\n2024-03-13T10:00:00Z,1234.5,-2\n2024-03-14T11:30:00Z,0.25,\n",
		"tabs and NA":         "a\tTIME\tb\n1234.5\t1710324000\t-2\n.25\t1710415800\tNA\n",
		"bars and padding":    "ts | a | b\n1710324000000 | 1.2345E+03 | −2\n1710415800000 | 0.25 | null\n",
		"blanks":              "time a b\n2024-03-13 10:00  1234.5 -2\n2024-03-14 11:30  0.25 NaN\n",
		"German":              "sep=;\r\nDatum;Zeit;a;b;;\r\n13.03.2024;10:00;1.234,5;2-;;\r\n14.03.2024;11:30;0,25;-;;\r\n;;;;;\r\n",
		"American":            "Date,a,b\n3/13/2024 10:00 AM,\"$1,234.50\",(2)\n3/14/2024 11:30 AM,$0.25,#N/A\n",
		"R":                   "\"time\",\"a\",\"b\"\n\"1\",\"2024-03-13 10:00\",1234.5,-2\n\"2\",\"2024-03-14 11:30\",0.25,NA\n",
		"pandas":              ",time,a,b\n0,2024-03-13 10:00,1234.5,-2\n1,2024-03-14 11:30,0.25,\n",
		"pandas index":        ",a,b\n2024-03-13 10:00,1234.5,-2\n2024-03-14 11:30,0.25,\n",
		"parts":               "Year,Month,Day,Hour,Minute,a,b\n2024,3,13,10,0,1234.5,-2\n2024,3,14,11,30,0.25,\n",
		"compact":             "<DATE>,<TIME>,a,b\n20240313,100000,1234.5,-2\n20240314,113000,0.25,\n",
		"dotted clock":        "Date;Time;a;b\n13/03/2024;10.00.00;1234,5;-2\n14/03/2024;11.30.00;0,25;\n",
		"dots in one cell":    "aika;a;b\n13.3.2024 10.00;1234,5;-2\n14.3.2024 11.30;0,25;\n",
		"milliseconds":        "time,a,b\n20240313 100000000,1234.5,-2\n20240314 113000000,0.25,\n",
		"one run of digits":   "time,a,b\n20240313100000000,1234.5,-2\n20240314113000000,0.25,\n",
		"row numbers":         "No,time,a,b\n7,2024-03-13 10:00,1234.5,-2\n8,2024-03-14 11:30,0.25,\n",
		"rows under a #":      "#,time,a,b\n1,2024-03-13 10:00,1234.5,-2\n2,2024-03-14 11:30,0.25,\n",
		"pandas, saved twice": ",Unnamed: 0,time,a,b\n0,0,2024-03-13 10:00,1234.5,-2\n1,0,2024-03-14 11:30,0.25,\n",
		"Grafana for Excel":   "\ufeffsep=;\n\"Time\";\"a\";\"b\"\n\"2024-03-13 10:00:00\";\"1234.5\";\"'-2\"\n\"2024-03-14 11:30:00\";\"0.25\";undefined\n",
		"JSON array":          `[{"a":1234.5,"b":-2,"ts":1710324000}, {"ts":1710415800,"a":0.25}]`,
		"JSON in an object":   "{\n\"n\": 2,\n\"data\": [{\"a\":1234.5,\"b\":-2,\"ts\":1710324000},\n{\"ts\":1710415800,\"a\":0.25}],\n\"next\": null\n}\n",
		"a buoy":              "#YY MM DD hh mm a b\n#yr mo dy hr mn degT m/s\n2024 03 13 10 00 1234.5 -2\n2024 03 14 11 30 0.25 MM\n",
		"clock first":         "time,date,a,b\n10:00,2024-03-13,1234.5,-2,\n11:30,2024-03-14,0.25,,\n",
		"commented header":    "# A logger, \"v2\n# time,a,b\n2024-03-13 10:00,1234.5,-2\n#2024-03-13 11:00,9,9\n2024-03-14 11:30,0.25,\n",
		"titles and footers": "Report for March,,\nStart,2024-03-13,7\n\ntime,a,b\nUTC,kg,m\n2024-03-13 10:00,1234.5,-2\n\ntime,a,b\n" +
			"2024-03-14 11:30,0.25,\nTotal,1234.75,-2\nSource: our 2 loggers\n",
		"JSON Lines": `{"a":1234.5,"b":"-2","ts":1710324000,"raw":[1]}` + "\n" + `{"ts":"2024-03-14T11:30:00Z","a":0.25,"b":NaN}`,
	} {
		if points, _, err := readTwice(t, text, Options{}); err != nil || show(points) != want {
			t.Errorf("%s: got %q, %v", name, show(points), err)
		}
	}
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		opts Options
		want string
	}{
		"file label":       {"date,v\n2024-03-13,1", Options{Name: "in/cpu.a.csv.gz"}, "v{file=cpu.a} 03-13 1"},
		"given label":      {"date,v\n2024-03-13,1", Options{Name: "a.csv", Labels: map[string]string{"file": "", "k": "x"}}, "v{k=x} 03-13 1"},
		"no header":        {"2024-03-13,1\n2024-03-14,2", Options{}, "value 03-13 1; value 03-14 2"},
		"title about time": {"Sales, by day\non,a,b\n2024-03-13,1,2", Options{}, "a 03-13 1; b 03-13 2"},
		"header only":      {"time,v\n", Options{}, ""},
		"one name twice":   {"date,v,v\n2024-03-13,1,2", Options{}, "v 03-13 1; v_2 03-13 2"},
		"R, last empty":    {"date,a,b\n1,2024-03-13,5,", Options{}, "a 03-13 5"},
		"before 1970":      {"time,v\n1969-12-31T23:59:59.9999999Z,1", Options{}, "v 1969-12-31T23:59:59.999999Z 1"},
		"years":            {"year,v\n1958,1", Options{}, "v 1958-01-01 1"},
		"date and epoch":   {"date,ts,v\n2024-03-13,1710324000,1", Options{}, "v 03-13T10:00 1"},
		"given column":     {"date,time,v\n2024-03-13,12.5,1", Options{TimeColumn: "DATE"}, "time 03-13 12.5; v 03-13 1"},
		"given layout":     {"on,v\n2024 73 10h,1", Options{TimeFormat: "%Y %j %Hh"}, "v 03-13T10:00 1"},
		"given order":      {"date,v\n02/03/2024,1", Options{TimeFormat: "dmy"}, "v 03-02 1"},
		"given mark":       {"date;v\n2024-03-13;1.234", Options{Decimal: "comma"}, "v 03-13 1234"},
		"borrowed mark":    {"date;a;b\n2024-03-13;1.234;0,5", Options{}, "a 03-13 1234; b 03-13 0.5"},
		"skipping":         {"date,a,b\n2024-03-13,1,2\n2024-13-45,3,4\n2024-03-14,oops,6", Options{SkipBad: true}, "a 03-13 1; b 03-13 2; b 03-14 6"},
		"resaved export":   {"Series;Time;Value\n\"v{k=\"\"x\"\"}\";13.03.2024 10:00;1,5\nw;13.03.2024 10:00;NaN", Options{Name: "a.csv"}, "v{k=x} 03-13T10:00 1.5; w 03-13T10:00 NaN"},
		"JSON export":      {`{"value":"NaN","series":"v{k=\"x\"}","time":"2024-03-13"}`, Options{Name: "a.jsonl"}, "v{k=x} 03-13 NaN"},
		"nested JSON":      {`{"tags":{"rack":7},"cpu":{"user":1},"fields":{"up":true},"timestamp":1710324000}`, Options{}, "cpu_user{rack=7} 03-13T10:00 1; up{rack=7} 03-13T10:00 1"},
		"line protocol": {
			"# note\nm,k=a\\ b value=1,n=-2i,up=f,s=\"x\" 1710324000000\nm u=3u", Options{Name: "a.txt", Now: time.Unix(60, 0)},
			"m{k=a b} 03-13T10:00 1; m_n{k=a b} 03-13T10:00 -2; m_up{k=a b} 03-13T10:00 0; m_u 1970-01-01T00:01 3",
		},
		"clocks that could be dates": {"Datum;Zeit;v\n13.03.24;10.10.00;1", Options{}, "v 03-13T10:10 1"},
		"unnamed dotted clock":       {"13.03.24;10.10.00;1\n13.03.24;11.00.00;2", Options{}, "value 03-13T10:10 1; value 03-13T11:00 2"},
		"given dotted layout":        {"date,time,v\n2024-03-13,18.50,1", Options{TimeColumn: "date,time", TimeFormat: "%F %H.%M"}, "v 03-13T18:50 1"},
		"blanks and no header":       {"2024-03-13 10:00 1 2", Options{}, "column3 03-13T10:00 1; column4 03-13T10:00 2"},
		"PM in a column":             {"2024-03-13 10:00 PM 1", Options{}, "value 03-13T22:00 1"},
		"given values":               {"date,a,b\n2024-03-13,1,2", Options{ValueColumns: []string{"b"}}, "b 03-13 2"},
		"given row numbers":          {"index,date,v\n100,2024-03-13,1", Options{ValueColumns: []string{"index", "v"}}, "index 03-13 100; v 03-13 1"},
		"a gas called NO":            {"date,NO,CO\n2024-03-13,3,1\n2024-03-14,4,1", Options{}, "NO 03-13 3; CO 03-13 1; NO 03-14 4; CO 03-14 1"},
		"awkward names":              {"\"day, local\",time,none,v\n2024-03-13,10:00,x,1", Options{}, "v{none=x} 03-13T10:00 1"},
		"start and end":              {"1710324000,1710324059,1.5", Options{ValueColumns: []string{"3"}}, "value 03-13T10:00 1.5"},
		"a column of zones":          {"time,tz,v\n2024-03-13 11:00,CET,1", Options{Zone: berlin}, "v 03-13T10:00 1"},
		"given precision":            {"m value=1 60000", Options{TimeFormat: "ms"}, "m 1970-01-01T00:01 1"},
	} {
		if points, _, err := readTwice(t, c.text, c.opts); err != nil || show(points) != c.want {
			t.Errorf("%s: got %q, %v\nwant %q", name, show(points), err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		text string
		opts Options
		want string
	}{
		{"time,v\n02/03/2024,1\n04/03/2024,2", Options{SkipBad: true}, `line 2: column "time": "02/03/2024": day and month are ambiguous; pass --time-format`},
		{"time,v\n13/03/2024,1\n03/14/2024,2", Options{SkipBad: true}, `line 3: column "time": "03/14/2024": its day and month are swapped`},
		{"time,v\n2024-03-13,1\n2024-03-14,oops", Options{}, `line 3: column "v": "oops" is not a number`},
		{"time,v\n2024-03-13,1\n,2", Options{}, "the time is missing"},
		{"time,v\n2024-03-13,1\n7,2", Options{}, "a number among dates"},
		{"time,v\n2024-03-13,13,6\n2024-03-14,13,3", Options{}, "line 2: it has 3 cells"},
		{"time,v\n2024-03-13,\"1,234\"", Options{SkipBad: true}, "could be 1234 or 1.234; pass --decimal"},
		{"time;v\n2024-03-13;1.234", Options{}, "--decimal"},
		{"time;v\n2024-03-13;1.5\n2024-03-14;1,5", Options{}, "line 3"},
		{"time,v\n2024-03-13,1.5 kg\n2024-03-14,300 g", Options{}, "is not in kg"},
		{"time,a,b\n2024-03-13,1,2\ntime,b,a\n2024-03-14,2,1", Options{}, "line 3 starts a table with other columns"},
		{"time,a\n2024-03-13,1\ntime,z\n2024-03-14,2", Options{}, "line 3 starts a table with other columns"},
		{"date,v\n45364,1", Options{}, "--time-format excel"},
		{"symbol,price\nA,1.5\nB,2.5", Options{}, "--time-column"},
		{"2024-13-45,7\n2024-03-14,1", Options{}, "line 1"},
		{"time,v\n10:00,1", Options{}, "it has no date"},
		{"m v=abc 1700000000", Options{}, "--format"},
		{"hello", Options{}, "no times and numbers"},
		{"time,host\n2024-03-13,a", Options{}, "no column but the time holds numbers"},
		{"time,v\n2024-03-13,1", Options{TimeColumn: "when"}, `"when" is not in this file, whose columns are "time", "v"`},
		{"time,v\n2024-03-31 02:30,1", Options{Zone: berlin}, "skip that time"},
		{"time,v\n2024-10-27 02:30,1", Options{Zone: berlin}, "show that time twice"},
		{"time,host,v\n2024-03-13,a,1", Options{Labels: map[string]string{"host": "b"}}, "could merge series"},
		{"time,h\xf6he\n2024-03-13,1", Options{}, "save the file as UTF-8"},
		{"m v=1 1\nm v=x 2", Options{}, "line 2: byte"},
		{"m,a=1,a=2 v=1 1", Options{}, "given twice"},
		{`{"t":1,"v":1}` + "\n" + `{"t":2,`, Options{}, "line 2"},
		{`{"rows":[{"t":1,"v":1}],"more":[{"t":2,"v":1}]}`, Options{}, "jq -c"},
		{"3456789012,61130.98,1709251200001\n3456789013,61130.99,1709251200250", Options{}, "could each hold Unix times, or ids"},
		{"time,tz_cd,v\n2024-03-13 10:00,EDT,1", Options{}, "pass their zone as in --tz"},
		{"id;datum;v;eor\n44;2024030100;1;eor\n44;2024030101;1;eor", Options{}, "--time-format %Y%m%d%H"},
		{"date,time,v\n2024-03-13,18.50,1", Options{}, "could be hours and minutes, or a decimal number; pass a --time-format"},
		{"2024y73d,1\n2024y74d,2", Options{}, "--time-format"},
		{"time,a,b\n2024-03-13,1,2", Options{LabelColumns: []string{"a"}, ValueColumns: []string{"a"}}, "is in both"},
		{"disk,path=D:\\ free=4 1710324000", Options{Name: "a.lp"}, "a trailing backslash"},
		{strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40), Options{}, "nest deeper"},
		{"", Options{Format: "xlsx"}, "--format"},
	} {
		points, _, err := readAll(c.text, c.opts)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c.want) || len(points) > 0 {
			t.Errorf("%q: got %q, %v\nwant the error %q", c.text, show(points), err, c.want)
		}
	}
}

func TestRepeatedHour(t *testing.T) {
	for local, want := range map[string]string{
		"01:30 02:00 02:30 02:00 02:30 03:00": "23:30 00:00 00:30 01:00 01:30 02:00",
		"03:00 02:30 02:00 02:30 02:00 01:30": "02:00 01:30 01:00 00:30 00:00 23:30",
		"01:00 02:00 02:00 03:00":             "23:00 00:00 01:00 02:00",
		"01:59 02:00 02:00 02:01":             "23:59 00:00 00:00 00:01",
	} {
		text := "time,host,v\n"
		for clock := range strings.FieldsSeq(local) {
			text += "2024-10-27 " + clock + ",a,1\n2024-10-27 " + clock + ",b,2\n"
		}
		points, _, err := readTwice(t, text, Options{Zone: berlin})
		var got []string
		for _, p := range points {
			if p.ID.Get("host") == "b" {
				got = append(got, time.UnixMicro(p.Time).UTC().Format("15:04"))
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, %v; want %s", local, got, err, want)
		}
	}
}

// generate returns a header and n rows.
func generate(header string, n int, row func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range n {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

func TestDayOrderSettledPastTheSample(t *testing.T) {
	start := time.Date(2024, 3, 2, 0, 0, 0, 0, time.UTC)
	row := func(i int) string { return start.Add(time.Duration(i)*time.Minute).Format("01/02/2006 15:04") + ",1" }

	points, _, err := readAll(generate("time,v", 2*sampleRows, row), Options{})
	if err != nil || len(points) != 2*sampleRows {
		t.Fatalf("got %d points, %v", len(points), err)
	}
	for i, p := range points {
		if want := start.Add(time.Duration(i) * time.Minute); p.Time != want.UnixMicro() {
			t.Fatalf("point %d is %s; want the time %s", i, show(points[i:i+1]), want)
		}
	}

	points, _, err = readAll(generate("time,v,w", sampleRows+1000, func(i int) string { return row(i) + ",2" }), Options{})
	if !errors.Is(err, timetext.ErrDayOrder) || len(points) > 0 {
		t.Errorf("a file that stays ambiguous gave %d points, %v", len(points), err)
	}
}

func TestSummary(t *testing.T) {
	_, got, err := readAll("Title\ntime;room;note;v\n2024-03-13 10:00:00.0000001;A;ok;1,5\n2024-03-14;A;fine;\n", Options{})
	want := Summary{
		Format: "csv", Rows: 2, Points: 1, Line: 4,
		Skipped: []Skip{{"empty or NA cells", 1}, {"title, comment or footer rows", 1}, {"ignored columns", 1}},
		Notes: []string{
			`time: column "time", read as dates, in UTC (--tz)`,
			`series: "v"`,
			`labels: "room" (--label-column chooses others, or none)`,
			`empty or NA cells: 1 in "v"`,
			`decimal commas: "v" (--decimal)`,
			`ignored: "note" (describes rows, not series; --label-column or --value-column keeps a column)`,
			"times with digits finer than a microsecond, rounded down: 1",
		},
		Flags:   strings.Fields("--format csv --time-column time --tz UTC --decimal comma --label-column room"),
		Missing: []Missing{{"v", 1}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}

	_, got, err = readAll(`m a=9007199254740993i,b=-9223372036854775808i,s="x" 1`, Options{})
	if err != nil || !slices.Equal(got.Skipped, []Skip{{"string fields", 1}}) || !slices.Contains(got.Notes, "integers that a float64 cannot hold exactly, rounded: 1") {
		t.Errorf("line protocol: %+v, %v", got, err)
	}
}

func TestSummaryNamesAnEmptyColumn(t *testing.T) {
	_, got, err := readAll("time,room,temp,note\n2024-03-13,A,,\n2024-03-14,A,NA,\n", Options{})
	if err != nil || got.Rows != 2 || !slices.Equal(got.Missing, []Missing{{"temp", 2}}) || !slices.Equal(got.Skipped, []Skip{{"empty or NA cells", 2}}) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestSummaryListsWhatWasSkipped(t *testing.T) {
	_, got, err := readAll("time,v\n2024-03-13,1\n2024-03-14,x\n2024-13-45,3", Options{SkipBad: true})
	if err != nil || len(got.Faults) != 2 || got.Faults[0].Line != 3 || got.Faults[1].Line != 4 || !strings.Contains(got.Faults[0].Text, `"x" is not a number`) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestSummaryAfterAnError(t *testing.T) {
	text := generate("time,a,b,c", 7000, func(i int) string { return fmt.Sprint(1700000000+i, ",1,2,3") })
	const wholeRows = MaxBatch / 3

	points, got, err := readAll(text+"1700009000,1,x,3", Options{})
	if !errors.Is(err, fault.ErrInvalid) || len(points) != 3*wholeRows || got.Points != 3*wholeRows || got.Rows != wholeRows || got.Line != wholeRows+1 {
		t.Errorf("after a bad row: %d points, %+v, %v", len(points), got, err)
	}

	full := errors.New("the store is full")
	got, err = Read(strings.NewReader(text), Options{SkipBad: true}, func([]Point) error { return full })
	if !errors.Is(err, full) || errors.Is(err, fault.ErrInvalid) || got.Points != 0 || got.Line != 0 {
		t.Errorf("after a failed emit: %+v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"Title\ntime,host,v\n2024-03-13 10:00,a,1.5\n2024-03-13 10:00,b,NA\nTotal,,1.5",
		"Datum;Zeit;v;;\n27.10.2024;01:30;1.234,5;;\n27.10.2024;02:30;2;;",
		"\"date\",\"v\"\n\"1\",\"Mar 13 2024\",1",
		"year month day v\n2024 3 13 1",
		"series,time,value\n\"v{k=\"\"x\"\"}\",2024-03-13T10:00:00Z,NaN(0x7ff0000000000002)",
		`{"ts":1710324000,"tags":{"k":"x"},"a":{"b":1}}`,
		"m,k=x a=1i,b=t,c=\"s\" 1710324000000000000",
	} {
		f.Add(seed, false)
	}
	first, last := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()-1
	f.Fuzz(func(t *testing.T, text string, skipBad bool) {
		points, summary, err := readAll(text, Options{Zone: berlin, SkipBad: skipBad})
		if err != nil && !errors.Is(err, fault.ErrInvalid) || summary.Points != int64(len(points)) {
			t.Fatalf("%d points, %+v, %v", len(points), summary, err)
		}
		for _, p := range points {
			if p.ID.Name() == "" || p.Time < first || p.Time > last {
				t.Fatalf("emitted %+v", p)
			}
		}
		if diff := roundTrip(points); diff != "" {
			t.Fatal(diff)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 500_000
	at := func(i int) string { return time.Unix(int64(1700000000+i), 0).UTC().Format(time.DateTime) }
	for name, text := range map[string]string{
		"csv":   generate("time,v", rows, func(i int) string { return fmt.Sprintf("%s,2%d.5", at(i), i%10) }),
		"long":  generate("time,host,v", rows, func(i int) string { return fmt.Sprintf("%s,h%d,2%d.5", at(i/1000), i%1000, i%10) }),
		"jsonl": generate("", rows, func(i int) string { return fmt.Sprintf(`{"time":%q,"v":2%d.5}`, at(i), i%10) }),
		"lp":    generate("", rows, func(i int) string { return fmt.Sprintf("m,h=%d v=2%d.5 %d", i%1000, i%10, 1700000000+i) }),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Read(strings.NewReader(text), Options{}, func([]Point) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "points/s")
		})
	}
}
