package pointfile

import (
	"bufio"
	"io"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/point"
)

// The columns of the export format.
const exportSeries, exportTime, exportValue = "series", "time", "value"

// Writer writes the export format, CSV with the columns series, time and value,
// which Read gives back exactly.
type Writer struct {
	out *bufio.Writer
	// cell is series as a CSV cell, kept because points come series by series.
	series, cell string
}

// NewWriter returns a Writer whose output, the header at least, is complete
// after Flush.
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.WriteString(exportSeries + "," + exportTime + "," + exportValue + "\n") // It only fills the buffer.
	return &Writer{out: out}
}

// Write adds a point whose time is in Unix microseconds. series is the text of its ID.
func (w *Writer) Write(series string, micros int64, value float64) error {
	if series != w.series {
		w.series, w.cell = series, series
		// An ID has commas or spaces only where it has quotes, and no line ends.
		if strings.Contains(w.cell, `"`) {
			w.cell = `"` + strings.ReplaceAll(w.cell, `"`, `""`) + `"`
		}
	}
	line := append(append(w.out.AvailableBuffer(), w.cell...), ',')
	line = append(timetext.Append(line, time.UnixMicro(micros).UTC()), ',')
	_, err := w.out.Write(append(point.AppendValue(line, value), '\n'))
	return err
}

// Flush writes out what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }
