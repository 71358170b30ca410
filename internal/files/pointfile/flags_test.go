package pointfile

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// readTwice is readAll, and checks that the summary's flags alone give the same points again.
func readTwice(t *testing.T, text string, opts Options) ([]Point, Summary, error) {
	t.Helper()
	points, summary, err := readAll(text, opts)
	if err != nil {
		return points, summary, err
	}
	given := optionsOf(t, summary.Flags)
	given.Name, given.Now = opts.Name, opts.Now
	again, repeated, err := readAll(text, given)
	if err != nil || show(again) != show(points) || !slices.Equal(repeated.Flags, summary.Flags) {
		t.Errorf("%.200q with %q: got %.200q with %q, %v\nwant %.200q", text, summary.Flags, show(again), repeated.Flags, err, show(points))
	}
	return points, summary, nil
}

func optionsOf(t *testing.T, flags []string) Options {
	t.Helper()
	opts := Options{Labels: map[string]string{}}
	texts := map[string]*string{"--format": &opts.Format, "--time-column": &opts.TimeColumn, "--time-format": &opts.TimeFormat, "--decimal": &opts.Decimal}
	for len(flags) > 0 {
		if flags[0] == "--skip-bad" {
			opts.SkipBad, flags = true, flags[1:]
			continue
		}
		switch flag, value := flags[0], flags[1]; flag {
		case "--tz":
			zone, err := time.LoadLocation(value)
			if err != nil {
				t.Fatal(err)
			}
			opts.Zone = zone
		case "--label":
			label, text, _ := strings.Cut(value, "=")
			opts.Labels[label] = text
		case "--label-column":
			opts.LabelColumns = append(opts.LabelColumns, value)
		case "--value-column":
			opts.ValueColumns = append(opts.ValueColumns, value)
		default:
			*texts[flag] = value
		}
		flags = flags[2:]
	}
	return opts
}

func TestFlagsSettleWhatAnotherFileLeavesOpen(t *testing.T) {
	_, summary, err := readAll("Nr;Datum;Zeit;ort;v\n1;13.03.2024;10:00;x;0,5\n2;13.03.2024;11:00;x;1,5", Options{Zone: berlin})
	const want = "--format csv --time-column Datum,Zeit --time-format dmy --tz Europe/Berlin --decimal comma --label-column ort --value-column v"
	if got := strings.Join(summary.Flags, " "); err != nil || got != want {
		t.Fatalf("got %s, %v", got, err)
	}
	points, _, err := readAll("Nr;Datum;Zeit;ort;v\n3;02.04.2024;10:00;x;1.234\n3;02.04.2024;11:00;y;2", optionsOf(t, summary.Flags))
	if got := show(points); err != nil || got != "v{ort=x} 04-02T08:00 1234; v{ort=y} 04-02T09:00 2" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestFlagsMayNameAKeyThatComesLate(t *testing.T) {
	text := strings.Repeat(`{"ts":1710324000,"v":1}`+"\n", sampleRows+5) + `{"ts":1710324000,"v":2,"host":"a"}`
	points, _, err := readTwice(t, text, Options{})
	if err != nil || len(points) != sampleRows+6 || show(points[sampleRows+5:]) != "v{host=a} 03-13T10:00 2" {
		t.Errorf("got %d points, %v", len(points), err)
	}
	points, _, err = readAll(text, Options{LabelColumns: []string{"hots"}})
	if err == nil || len(points) > 0 {
		t.Errorf("a key that never comes gave %d points, %v", len(points), err)
	}
}
