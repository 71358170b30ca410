// Package chart draws series over time as text.
package chart

import (
	"fmt"
	"strings"
	"time"

	"github.com/guptarohit/asciigraph"

	"github.com/redoubt/redoubt/series"
)

// MaxLines is how many lines a chart can tell apart.
const MaxLines = len(pens)

// Line is one curve. Its points are in order of time; any that is not finite
// makes a gap.
type Line struct {
	Name   string
	Points []series.Point
}

// Options say how a chart looks.
type Options struct {
	// Width is the most columns to fill.
	Width int
	// Zone is that of the time axis.
	Zone *time.Location
	// Color tells lines apart by colour rather than by stroke.
	Color bool
}

const (
	height       = 14
	minColumns   = 20
	columnsATick = 20
	// margin is the room for the axis and for half of the last time.
	margin = 14
)

var pens = [...]struct {
	color  asciigraph.AnsiColor
	stroke asciigraph.CharSet
}{
	{asciigraph.DodgerBlue, asciigraph.DefaultCharSet},
	{asciigraph.DarkOrange, stroke("━┃┏┓┗┛")},
	{asciigraph.LimeGreen, stroke("═║╔╗╚╝")},
	{asciigraph.Crimson, asciigraph.CreateCharSet("•")},
	{asciigraph.MediumPurple, asciigraph.CreateCharSet("+")},
	{asciigraph.DarkTurquoise, asciigraph.CreateCharSet("x")},
	{asciigraph.Goldenrod, asciigraph.CreateCharSet("o")},
	{asciigraph.HotPink, asciigraph.CreateCharSet("#")},
}

func stroke(glyphs string) asciigraph.CharSet {
	g := strings.Split(glyphs, "")
	return asciigraph.CharSet{
		Horizontal: g[0], VerticalLine: g[1], ArcDownRight: g[2], ArcDownLeft: g[3], ArcUpRight: g[4], ArcUpLeft: g[5],
		StartCap: g[0], EndCap: g[0],
	}
}

// Draw returns the chart of up to [MaxLines] lines, with its axes and legend, or
// "" if they have no finite value. A column shows the mean of its points.
func Draw(lines []Line, o Options) string {
	span, all := extent(lines...)
	if all.low > all.high {
		return ""
	}
	labelWidth := max(len(all.format(all.low)), len(all.format(all.high)))
	columns := max(o.Width-labelWidth-margin, minColumns)

	curves, drawn := make([][]float64, len(lines)), noValues()
	for i, line := range lines {
		curves[i] = resample(line.Points, span, columns)
		for _, v := range curves[i] {
			drawn.include(v)
		}
	}
	var colors []asciigraph.AnsiColor
	var strokes []asciigraph.CharSet
	for i, curve := range curves {
		// The plotter turns values into rows by way of ints, so it gets them from 0 to 1.
		for x, v := range curve {
			curve[x] = drawn.fraction(v)
		}
		if o.Color {
			colors = append(colors, pens[i].color)
		} else {
			strokes = append(strokes, pens[i].stroke)
		}
	}
	ticks := max(columns/columnsATick+1, 2)
	layout := timeLayout(span, ticks)
	plot := asciigraph.PlotMany(curves,
		asciigraph.Height(height), asciigraph.SeriesColors(colors...), asciigraph.SeriesChars(strokes...),
		asciigraph.YAxisValueFormatter(func(f float64) string { return drawn.format(drawn.at(f)) }),
		asciigraph.XAxisRange(float64(span.From), float64(span.To)), asciigraph.XAxisTickCount(ticks),
		asciigraph.XAxisValueFormatter(func(t float64) string { return series.Time(t).UTC().In(o.Zone).Format(layout) }),
	)
	return plot + "\n\n" + legend(lines, span, o)
}

func legend(lines []Line, span series.Span, o Options) string {
	var b strings.Builder
	for i, line := range lines {
		key := strings.Repeat(pens[i].stroke.Horizontal, 2)
		if o.Color {
			key = pens[i].color.String() + "──" + asciigraph.Default.String()
		}
		fmt.Fprintf(&b, " %s %s", key, line.Name)
		if _, r := extent(line); r.low <= r.high {
			fmt.Fprintf(&b, "  min %.6g  max %.6g", r.low, r.high)
		}
		b.WriteByte('\n')
	}
	from, to := span.From.UTC().In(o.Zone), span.To.UTC().In(o.Zone)
	fmt.Fprintf(&b, "    %s to %s, %s\n", from.Format(time.DateTime), to.Format(time.DateTime), o.Zone)
	return b.String()
}

// timeLayout returns the shortest layout that tells the ticks apart.
func timeLayout(span series.Span, ticks int) string {
	const day = 24 * 60 * 60
	seconds := float64(span.To-span.From) / 1e6
	switch between := seconds / float64(ticks-1); {
	case between >= 365*day:
		return "2006-01"
	case between >= 2*day:
		return time.DateOnly
	case seconds >= day:
		return "Jan 2 15:04"
	case between >= 5*60:
		return "15:04"
	case between >= 1:
		return time.TimeOnly
	}
	return "15:04:05.000"
}
