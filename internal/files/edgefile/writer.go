package edgefile

import (
	"encoding/csv"
	"io"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Writer writes edges as CSV that Read gives back whole, and that is safe to open
// and save in a spreadsheet.
type Writer struct {
	out *csv.Writer
	// cells is the last row, whose follower the next edge is likely to share.
	cells    [3]string
	follower follow.User
}

// NewWriter starts a file with the header follower,followee,time.
func NewWriter(w io.Writer) *Writer {
	out := csv.NewWriter(w)
	_ = out.Write([]string{"follower", "followee", "time"}) // It only fills the buffer.
	return &Writer{out: out}
}

// Write adds an edge between two valid users.
func (w *Writer) Write(edge follow.Edge) error {
	if edge.Follower != w.follower {
		w.follower, w.cells[0] = edge.Follower, escapeID(edge.Follower.String())
	}
	w.cells[1], w.cells[2] = escapeID(edge.Followee.String()), timetext.Format(edge.Since.Time())
	return w.out.Write(w.cells[:])
}

// Close flushes the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	w.out.Flush()
	return w.out.Error()
}
