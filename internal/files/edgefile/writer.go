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
	out   *csv.Writer
	cells []string
	// follower is that of the last row, which the next is likely to share.
	follower follow.User
	escaped  string
}

// columns are those of an export. The edges that are no follows leave the first two empty, so
// that a program which reads only the first three cannot take a block for a follow.
var columns = []string{"follower", "followee", "time", "from", "to", "kind"}

// NewWriter starts a file, which has three columns if it is for follows only.
func NewWriter(w io.Writer, onlyFollows bool) *Writer {
	header := columns
	if onlyFollows {
		header = columns[:3]
	}
	out := csv.NewWriter(w)
	_ = out.Write(header) // It only fills the buffer.
	return &Writer{out: out, cells: make([]string, len(header))}
}

// Write adds a valid edge, of a kind that the file is for.
func (w *Writer) Write(edge follow.Edge) error {
	if edge.Follower != w.follower {
		w.follower, w.escaped = edge.Follower, escapeID(edge.Follower.String())
	}
	from, to, at := w.escaped, escapeID(edge.Followee.String()), timetext.Format(edge.Since.Time())
	switch edge.Kind {
	case follow.KindFollow:
		copy(w.cells, []string{from, to, at, "", "", edge.Kind.String()})
	case follow.KindPrivate:
		copy(w.cells, []string{"", "", at, from, "", edge.Kind.String()})
	default:
		copy(w.cells, []string{"", "", at, from, to, edge.Kind.String()})
	}
	return w.out.Write(w.cells)
}

// Close flushes the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	w.out.Flush()
	return w.out.Error()
}
