package seriesapi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/internal/files/textfile"
	"github.com/redoubt/redoubt/series"
)

// DumpFormat is the export format that carries rollups.
const DumpFormat = "dump"

func (s *Service) exportDump(ctx context.Context, store string, sc scope, w io.Writer) error {
	if sc.span != series.AllTime() {
		return fault.Invalidf("a dump has its series' whole history; give --all instead of --from and --to")
	}
	return s.db.Store(store).Dump(ctx, sc.selector, w)
}

// openDump returns the content of a file that is a dump, plain or gzipped, and nil for any other.
// It reads no further into a text than its first byte, since that may be a slow stream.
func openDump(file *bufio.Reader) (io.Reader, error) {
	const gzipMagic = 0x1f
	hasMark := func(r io.Reader) bool {
		mark, _ := io.ReadAll(io.LimitReader(r, int64(len(series.DumpMark))))
		return string(mark) == series.DumpMark
	}
	first, err := file.Peek(1)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil || first[0] != series.DumpMark[0] && first[0] != gzipMagic {
		return nil, err
	}
	start, err := file.Peek(file.Size())
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if hasMark(bytes.NewReader(start)) {
		return file, nil
	}
	if unpacked, err := textfile.Gunzip(bytes.NewReader(start)); err == nil && hasMark(unpacked) {
		return textfile.Gunzip(file)
	}
	return nil, nil
}

func (im *Imported) readDump(ctx context.Context, load loader, dump io.Reader, options pointfile.Options) (pointfile.Summary, error) {
	const workingBytes = 16 << 20
	summary := pointfile.Summary{Format: DumpFormat}
	if options.Format != "" && options.Format != DumpFormat || len(options.Labels)+len(options.LabelColumns)+len(options.ValueColumns) > 0 {
		return summary, fault.Invalidf("a dump is imported as it is; leave out the flags for formats, columns and labels, and rename its series afterwards")
	}
	if err := options.Memory.Reach(workingBytes); err != nil {
		return summary, err
	}
	report, err := load.ReadDump(ctx, dump)
	summary.Points, im.Buckets, im.yielded = report.Points, im.Buckets+report.Buckets, im.yielded+report.Yielded
	return summary, err
}
