package pointfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
)

type skipReason int

const (
	missingCells skipReason = iota
	stringFields
	arrays
	asideRows
	ignoredColumns
	badValues
	badRows
)

var skipReasons = [...]string{
	missingCells:   "empty or NA cells",
	stringFields:   "string fields",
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
	skipped [len(skipReasons)]int64

	// row holds the points of the row being read, until endRow.
	row       []Point
	batch     []Point
	batchRows int64
	batchLine int

	firstBad                   error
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
func (o *output) reject(reason skipReason, err error) error {
	if !o.skipBad {
		return fault.Invalidf("%w (--skip-bad leaves out what cannot be read)", err)
	}
	if reason == badRows {
		o.row = o.row[:0]
	}
	if o.firstBad == nil {
		o.firstBad = err
	}
	o.skipped[reason]++
	return nil
}

func (o *output) notef(format string, args ...any) {
	o.summary.Notes = append(o.summary.Notes, fmt.Sprintf(format, args...))
}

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
	if o.firstBad != nil {
		o.notef("first left out by --skip-bad: %v", o.firstBad)
	}
	return o.summary
}

// withLabels adds the user's labels to those found in the data.
func withLabels(found, given map[string]string) error {
	for label, value := range given {
		if old := found[label]; old != "" && old != value {
			return fmt.Errorf("the data has the label %s=%.80q, and replacing it could merge series; give --label another name", label, old)
		}
		found[label] = value
	}
	return nil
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
