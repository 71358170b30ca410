package listfile

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/files/textfile"
)

// Writer writes entries in one format.
type Writer struct {
	out      *bufio.Writer
	table    *csv.Writer
	write    func(ban.Entry) error
	left     int
	nginx    bool
	wroteBan bool
	last     ban.Entry
	// cells is the last CSV row, whose note the next entry is likely to share.
	cells []string
	note  *ban.Note
}

// NewWriter starts a file in the format plain, csv or nginx.
func NewWriter(w io.Writer, format string) (*Writer, error) {
	writer := &Writer{out: bufio.NewWriter(w)}
	switch format {
	case "plain":
		writer.write = writer.writePlain
	case "nginx":
		writer.write, writer.nginx = writer.writeNginx, true
	case "csv":
		writer.write, writer.table = writer.writeCSV, csv.NewWriter(writer.out)
		return writer, writer.table.Write(exportHeader)
	default:
		return nil, fault.Invalidf("--format %.40q is unknown; use plain, csv, nginx, haproxy, nft or ipset", format)
	}
	return writer, nil
}

// CanAllow reports whether the format can state an allowance of a key.
func (w *Writer) CanAllow(key ban.Key) bool { return w.table != nil || w.nginx && suitsNginx(key) }

// Write adds an entry, or counts it as left if the format cannot express it. For
// nginx, which takes the first match, allowances must come before bans. The formats
// that name no source write a run of entries for one value once.
func (w *Writer) Write(entry ban.Entry) error {
	if entry.Action != ban.Ban && entry.Action != ban.Allow {
		w.left++
		return nil
	}
	if w.table == nil && entry.Key == w.last.Key && entry.Action == w.last.Action {
		return nil
	}
	left := w.left
	err := w.write(entry)
	if w.left == left {
		w.last = entry
	}
	return err
}

// Close flushes the file, and returns how many entries were left out of it. It
// does not close the underlying writer.
func (w *Writer) Close() (left int, err error) {
	if w.table != nil {
		w.table.Flush() // A failure stays in out.
	}
	return w.left, w.out.Flush()
}

func (w *Writer) writePlain(entry ban.Entry) error {
	value := entry.Key.Value()
	if entry.Action == ban.Allow || entry.Key.Kind() != ban.IP && !standsAlone(value) {
		w.left++
		return nil
	}
	_, err := w.out.WriteString(value + "\n")
	return err
}

// broadcast is how nginx's parser spells failure, so it refuses a file that has it.
var broadcast = ban.PrefixKey(netip.MustParsePrefix("255.255.255.255/32"))

func suitsNginx(key ban.Key) bool { return key.Kind() == ban.IP && key != broadcast }

func (w *Writer) writeNginx(entry ban.Entry) error {
	directive := "allow "
	switch {
	case !suitsNginx(entry.Key):
		w.left++
		return nil
	case entry.Action == ban.Ban:
		directive, w.wroteBan = "deny ", true
	case w.wroteBan:
		return errors.New("an allowance came after a ban, where nginx might not reach it; write allowances first")
	}
	for _, prefix := range entry.Key.Range().Prefixes() {
		value := prefix.String()
		if prefix.IsSingleIP() {
			value = prefix.Addr().String()
		}
		if _, err := w.out.WriteString(directive + value + ";\n"); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) writeCSV(entry ban.Entry) error {
	if entry.Note != w.note {
		w.note = entry.Note
		w.cells = append(w.cells[:0], "", "", string(entry.Action), textfile.Escape(entry.Source), textfile.Escape(entry.Reason),
			textfile.Escape(entry.Operator), formatTime(entry.Created), formatTime(entry.Expires))
	}
	kind, value := entry.Key.Kind(), entry.Key.Value()
	if kind != ban.IP {
		value = textfile.Escape(value)
	}
	w.cells[kindColumn], w.cells[valueColumn] = string(kind), value
	return w.table.Write(w.cells)
}

// formatTime leaves a time that RFC 3339 cannot reach empty, which means never.
func formatTime(milliseconds int64) string {
	t := time.UnixMilli(milliseconds).UTC()
	if t.Year() > 9999 {
		return ""
	}
	return t.Format("2006-01-02T15:04:05.000Z")
}
