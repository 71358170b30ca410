package pointfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/series/labels"
)

type skipReason int

const (
	missingCells skipReason = iota
	stringFields
	textValues
	arrays
	asideRows
	ignoredColumns
	badValues
	badRows
)

var skipReasons = [...]string{
	missingCells:   "empty or NA cells",
	stringFields:   "string fields",
	textValues:     "values that are text",
	arrays:         "arrays",
	asideRows:      "title, comment or footer rows",
	ignoredColumns: "ignored columns",
	badValues:      "unreadable values",
	badRows:        "unreadable rows",
}

// output gathers rows into batches, and keeps the account of the file.
type output struct {
	emit    func([]Point) error
	skipBad bool
	memory  *budget.Meter
	// cached is the size of the cache of series, which is all that grows.
	cached  *int
	summary Summary
	report  table.Report
	skipped [len(skipReasons)]int64

	// row holds the points of the row being read, until endRow.
	row       []Point
	batch     []Point
	batchRows int64
	batchLine int

	finerTimes, roundedNumbers int64
}

func (o *output) add(id labels.ID, value float64) {
	o.row = append(o.row, Point{ID: id, Value: value})
}

// endRow gives the points just added their time.
func (o *output) endRow(line int, t time.Time) error {
	if len(o.batch)+len(o.row) > MaxBatch {
		if err := o.flush(); err != nil {
			return err
		}
	}
	if t.Nanosecond()%1000 != 0 {
		o.finerTimes++
	}
	micros := t.UnixMicro()
	for _, p := range o.row {
		p.Time = micros
		o.batch = append(o.batch, p)
	}
	o.row = o.row[:0]
	o.batchRows++
	o.batchLine = line
	return nil
}

func (o *output) flush() error {
	if err := o.memory.Reach(workingBytes + int64(*o.cached)); err != nil {
		return err
	}
	if len(o.batch) > 0 {
		if err := o.emit(o.batch); err != nil {
			return err
		}
	}
	o.summary.Rows += o.batchRows
	o.summary.Points += int64(len(o.batch))
	o.summary.Line = o.batchLine
	o.batch, o.batchRows = o.batch[:0], 0
	return nil
}

// reject returns the error that ends the import, or nil if the user chose to
// skip what is unreadable.
func (o *output) reject(reason skipReason, line int, err error) error {
	if !o.skipBad {
		return lineError(line, fmt.Errorf("%w (--skip-bad leaves out what cannot be read)", err))
	}
	if reason == badRows {
		o.row = o.row[:0]
	}
	o.report.Reject(line, err)
	o.skipped[reason]++
	return nil
}

func (o *output) setFormat(format string) {
	o.summary.Format = format
	o.report.Flag("--format", format)
}

func lineError(line int, err error) error { return fault.Invalidf("line %d: %w", line, err) }

func (o *output) notef(format string, args ...any) { o.report.Notef(format, args...) }

func (o *output) summarize() Summary {
	for reason, count := range o.skipped {
		if count > 0 {
			o.summary.Skipped = append(o.summary.Skipped, Skip{skipReasons[reason], count})
		}
	}
	if o.finerTimes > 0 {
		o.notef("times with digits finer than a microsecond, rounded down: %d", o.finerTimes)
	}
	if o.roundedNumbers > 0 {
		o.notef("integers that a float64 cannot hold exactly, rounded: %d", o.roundedNumbers)
	}
	if o.report.Bad > 0 {
		o.notef("first left out by --skip-bad: line %d: %s", o.report.Faults[0].Line, o.report.Faults[0].Text)
	}
	o.summary.Notes, o.summary.Flags, o.summary.Faults = o.report.Notes, o.report.Flags, o.report.Faults
	return o.summary
}

// listed quotes the first few names for a note or an error.
func listed(names []string) string {
	const most = 12
	shown := slices.Clone(names[:min(len(names), most)])
	for i, name := range shown {
		shown[i] = fmt.Sprintf("%.60q", name)
	}
	if len(names) > most {
		shown = append(shown, "and "+strconv.Itoa(len(names)-most)+" more")
	}
	return strings.Join(shown, ", ")
}
