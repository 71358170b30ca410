package pointfile

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/series/labels"
)

const (
	formatCSV          = "csv"
	formatTSV          = "tsv"
	formatJSONLines    = "jsonl"
	formatLineProtocol = "lp"

	// headRows show the format, and which columns hold times.
	headRows = 300
	// workingBytes is for the lines and rows that are read ahead, and the batches under way.
	workingBytes = 16 << 20
)

// Read calls emit with the points of a plain or gzipped file, in file order and
// in batches that never split a row. The slice is reused once emit returns.
// Memory does not grow with the file.
//
// Faults in the file match fault.ErrInvalid. Errors from r and emit come back
// as they are.
func Read(r io.Reader, opts Options, emit func([]Point) error) (Summary, error) {
	out := &output{emit: emit, skipBad: opts.SkipBad, memory: opts.Memory, cached: new(int)}
	if err := out.memory.Reach(workingBytes); err != nil {
		return Summary{}, err
	}
	err := read(r, opts, out)
	if err == nil {
		err = out.flush()
	}
	noteGivenFlags(&out.report, opts)
	return out.summarize(), err
}

func read(r io.Reader, opts Options, out *output) error {
	if _, err := labels.New("any", opts.Labels); err != nil {
		return fault.Invalidf("--label: %w", err)
	}
	if _, known := decimalMarks[opts.Decimal]; !known {
		return fault.Invalidf("--decimal %.80q is unknown; use point or comma", opts.Decimal)
	}
	if !slices.Contains([]string{"", formatCSV, formatTSV, formatJSONLines, formatLineProtocol}, opts.Format) {
		return fault.Invalidf("--format %.80q is unknown; use csv, tsv, jsonl or lp", opts.Format)
	}
	lines, err := textfile.NewRecords(r)
	if err != nil {
		return err
	}
	if opts.Format == formatLineProtocol || opts.Format == "" && !lines.IsArray() && holdsLineProtocol(lines.Peek(headRows), opts.Name) {
		out.setFormat(formatLineProtocol)
		return readLineProtocol(lines, opts, out)
	}
	source, err := openTable(lines, opts, out)
	if err != nil {
		return err
	}
	err = readTable(source, opts, out)
	out.skipped[asideRows] += int64(source.reader.Skipped)
	out.skipped[arrays] += int64(source.reader.Arrays)
	return err
}

func openTable(lines *textfile.Lines, opts Options, out *output) (*source, error) {
	times, err := timetext.NewColumn(opts.TimeFormat, opts.Zone)
	if err != nil {
		return nil, err
	}
	cells := cellJudge{times, opts.TimeColumn}
	dialect := cells.dialect()
	_, extension := splitName(opts.Name)
	dialect.JSON = opts.Format == formatJSONLines || opts.Format == "" && (extension == ".jsonl" || extension == ".ndjson")
	if opts.Format == formatTSV {
		dialect.Separator = '\t'
	}
	reader, err := table.Open(lines, dialect)
	if err != nil {
		return nil, err
	}
	switch format := reader.Format(); format {
	case formatJSONLines, formatTSV:
		out.setFormat(format)
	default:
		out.setFormat(formatCSV)
	}
	out.report.NoteArray(lines.ArrayKey())
	if reader.Names == nil && len(reader.Sample) > 0 {
		out.notef("no header row: columns are named by their number")
	}
	return newSource(reader, cells, out)
}

// holdsLineProtocol goes by what most of the first lines are. The name counts only
// where the content says nothing, since a .csv or .txt may hold anything.
func holdsLineProtocol(head []string, path string) bool {
	var filled, entries int
	for _, line := range head {
		line = strings.TrimSpace(line)
		if line == "" || new(lineproto.Dump).Take([]byte(line)) {
			continue
		}
		filled++
		if filled == 1 && table.IsObject(line) {
			return false
		}
		if (filled == 1 || entries > 0) && isLineProtocol(line) {
			entries++ // A table's text may look like a field, but its header does not.
		}
	}
	_, extension := splitName(path)
	return entries > 0 && 2*entries >= filled || extension == ".lp"
}

// splitName drops the folders and .gz, and cuts the extension off. Other dots
// stay, so that cpu.host1.csv and cpu.host2.csv remain two files.
func splitName(path string) (stem, extension string) {
	if path == "" {
		return "", ""
	}
	stem = filepath.Base(path)
	if strings.EqualFold(filepath.Ext(stem), ".gz") {
		stem = stem[:len(stem)-len(".gz")]
	}
	extension = filepath.Ext(stem)
	if extension == stem || hasDigit(extension) {
		return stem, ""
	}
	return strings.TrimSuffix(stem, extension), strings.ToLower(extension)
}
