package pointfile

import (
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/lineproto"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/internal/series/labels"
)

const (
	formatCSV          = "csv"
	formatTSV          = "tsv"
	formatJSONLines    = "jsonl"
	formatLineProtocol = "lp"

	// headLines are looked at to find the format, the separator and the header.
	headLines = 300
	// workingBytes is for the lines and rows that are read ahead, and the batches under way.
	workingBytes = sampleBytes + 8<<20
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
	return out.summarize(), err
}

func read(r io.Reader, opts Options, out *output) error {
	if _, err := labels.New("any", opts.Labels); err != nil {
		return fault.Invalidf("--label: %w", err)
	}
	if _, known := decimalMarks[opts.Decimal]; !known {
		return fault.Invalidf("--decimal %.80q is unknown; use point or comma", opts.Decimal)
	}
	lines, err := textfile.NewLines(r)
	if err != nil {
		return err
	}
	head := lines.Peek(headLines)
	format := opts.Format
	if format == "" {
		if format, err = detectFormat(head, opts.Name); err != nil {
			return err
		}
	}
	out.summary.Format = format

	switch format {
	case formatLineProtocol:
		return readLineProtocol(lines, opts, out)
	case formatJSONLines:
		return readTable(newJSONLines(lines, out), opts, out)
	case formatCSV, formatTSV:
		rows, err := newDelimited(lines, format == formatTSV, opts, out)
		if err != nil {
			return err
		}
		return readTable(rows, opts, out)
	}
	return fault.Invalidf("--format %.80q is unknown; use csv, tsv, jsonl or lp", format)
}

var jsonDocument = regexp.MustCompile(`^(\[\s*(\{|\[|$)|\{\s*$)`)

// detectFormat goes by what most of the first lines are. The name counts only
// where the content says nothing, since a .csv or .txt may hold anything.
func detectFormat(head []string, path string) (string, error) {
	var filled, objects, entries int
	for _, line := range head {
		line = strings.TrimSpace(line)
		if line == "" || new(lineproto.Dump).Take([]byte(line)) {
			continue
		}
		filled++
		if filled == 1 && jsonDocument.MatchString(line) {
			return "", fault.Invalidf("this is one JSON document, not JSON Lines; put one object on each line, as jq -c '.[]' does")
		}
		if line[0] == '{' && line[len(line)-1] == '}' {
			objects++
		} else if (filled == 1 || entries > 0) && isLineProtocol(line) {
			entries++ // A table's text may look like a field, but its header does not.
		}
	}
	_, extension := splitName(path)
	switch {
	case objects > 0 && 2*objects >= filled:
		return formatJSONLines, nil
	case entries > 0 && 2*entries >= filled, extension == ".lp":
		return formatLineProtocol, nil
	case extension == ".jsonl", extension == ".ndjson":
		return formatJSONLines, nil
	}
	return formatCSV, nil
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
	if extension == stem || slices.ContainsFunc([]byte(extension[min(1, len(extension)):]), isDigit) {
		return stem, ""
	}
	return strings.TrimSuffix(stem, extension), strings.ToLower(extension)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
