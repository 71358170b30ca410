package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api/seriesapi"
	"github.com/redoubt/redoubt/internal/front/cli/chart"
	"github.com/redoubt/redoubt/series"
)

// eachRow calls emit with the cells of each point or bucket, until ctx ends. It reuses them.
func eachRow(ctx context.Context, answer seriesapi.Answer, zone *time.Location, formatAggregate func(float64) string, emit func(cells ...string)) error {
	var cells []string
	for _, s := range answer.Series {
		for i := 0; i < len(s.Points) && ctx.Err() == nil; i++ {
			emit(s.Series, formatTime(s.Points[i].Time, zone), series.FormatValue(s.Points[i].Value))
		}
		for b := 0; s.Buckets != nil && b < len(s.Buckets.Starts) && ctx.Err() == nil; b++ {
			cells = append(cells[:0], s.Series, formatTime(s.Buckets.Starts[b], zone))
			for _, values := range s.Buckets.Values {
				cells = append(cells, formatAggregate(values[b]))
			}
			emit(cells...)
		}
	}
	return cutShort(ctx)
}

func cutShort(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return fault.TryAgainf("the answer was cut short: %w", err)
	}
	return nil
}

// untilDone is a writer that fails once its context has ended.
type untilDone struct {
	ctx context.Context
	w   io.Writer
}

func (u untilDone) Write(p []byte) (int, error) {
	if err := cutShort(u.ctx); err != nil {
		return 0, err
	}
	return u.w.Write(p)
}

func (a *app) printTable(ctx context.Context, answer seriesapi.Answer, aggregations []series.Aggregation, zone *time.Location) error {
	header := []string{"SERIES", "TIME"}
	for _, name := range aggregations {
		header = append(header, strings.ToUpper(string(name)))
	}
	if aggregations == nil {
		header = append(header, "VALUE")
	}
	t := a.newTable(header...)
	defer t.flush()
	return eachRow(ctx, answer, zone, readable, t.row)
}

// readable rounds an aggregate's fraction to ten significant digits.
func readable(v float64) string {
	if math.IsNaN(v) {
		return "-"
	}
	if math.Abs(v) < 1e9 {
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 10, 64), 64)
	}
	return series.FormatValue(v)
}

// printBucketsCSV prints the export format, but for several aggregations, which
// get a column each.
func (a *app) printBucketsCSV(ctx context.Context, answer seriesapi.Answer, aggregations []series.Aggregation) error {
	header := []string{"series", "time", "value"}
	if len(aggregations) > 1 {
		header = header[:2]
		for _, name := range aggregations {
			header = append(header, string(name))
		}
	}
	w := csv.NewWriter(a.out)
	row := func(cells ...string) { _ = w.Write(cells) } // w keeps the error.
	row(header...)
	err := eachRow(ctx, answer, time.UTC, series.FormatValue, row)
	w.Flush()
	return cmp.Or(err, w.Error())
}

const defaultChartWidth = 100

func (a *app) printChart(answer seriesapi.Answer, zone *time.Location, reversed bool) {
	all := chartLines(answer)
	lines := all[:min(len(all), chart.MaxLines)]
	if reversed {
		for _, line := range lines {
			slices.Reverse(line.Points)
		}
	}
	width, terminal := terminalWidth(a.Stdout)
	drawing := chart.Draw(lines, chart.Options{
		Width: cmp.Or(width, defaultChartWidth), Zone: zone, Color: terminal && a.Getenv("NO_COLOR") == "",
	})
	fmt.Fprint(a.out, drawing)
	if drawing == "" && len(all) > 0 {
		a.note("no value is finite, so there is nothing to draw; use --format table")
	}
	if len(all) > len(lines) {
		a.note("only the first %d of %d lines are drawn; narrow the selector, or pool series with --by", len(lines), len(all))
	}
}

// chartLines returns a line for each series, or for each aggregation of each.
func chartLines(answer seriesapi.Answer) (lines []chart.Line) {
	for _, s := range answer.Series {
		if s.Buckets == nil {
			lines = append(lines, chart.Line{Name: s.Series, Points: s.Points})
			continue
		}
		for a, name := range s.Buckets.Aggregations {
			points := make([]series.Point, len(s.Buckets.Starts))
			for b, start := range s.Buckets.Starts {
				points[b] = series.Point{Time: start, Value: s.Buckets.Values[a][b]}
			}
			lines = append(lines, chart.Line{Name: fmt.Sprintf("%s(%s)", name, s.Series), Points: points})
		}
	}
	return lines
}
