package seriesapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/series"
)

// exportPage is how many points an export holds in memory at once.
const exportPage = 100_000

// Export asks for points in a form that an import reads back exactly.
type Export struct {
	Scope
	Format string `query:"format" doc:"csv (default), jsonl, or dump, which also carries history that only rollups hold"`
	// LeftOut, if set, is told before any output of the series that have such history, if the format cannot carry it.
	LeftOut func(series int, within series.Span)
}

// Export streams points to w, with no bound on their number. If its first page
// fails, it has written nothing.
func (s *Service) Export(ctx context.Context, store string, e Export, w io.Writer) (Remark, error) {
	sc, err := e.parse(s.now(), startRequired)
	if e.Format == DumpFormat {
		if err == nil {
			err = s.exportDump(ctx, store, sc, w)
		}
		return Remark{}, err
	}
	write, formatErr := newPointWriter(e.Format, w)
	if err := cmp.Or(formatErr, err); err != nil {
		return Remark{}, err
	}
	if e.LeftOut != nil {
		count, within, err := s.db.Store(store).RolledUp(ctx, sc.selector, sc.span)
		if err != nil {
			return Remark{}, err
		}
		if count > 0 {
			e.LeftOut(count, within)
		}
	}
	for rq := (series.RangeQuery{Selector: sc.selector, Span: sc.span, Limit: exportPage}); ; {
		page, err := s.db.Store(store).Range(ctx, rq)
		if err != nil {
			return Remark{}, err
		}
		if err := write(page.Series); err != nil {
			return Remark{}, err
		}
		if page.Next == "" {
			return s.remark(ctx, store, sc, len(page.Series) == 0 && rq.Cursor == "")
		}
		rq.Cursor = page.Next
	}
}

// WriteCSV writes an answer's raw points in the export format.
func (a Answer) WriteCSV(w io.Writer) error {
	page := make([]series.Points, len(a.Series))
	for i, s := range a.Series {
		page[i] = series.Points{Series: s.ID, Points: s.Points}
	}
	return writeCSV(pointfile.NewWriter(w), page)
}

// newPointWriter returns a function that writes and flushes a page. Not even a
// header comes before the first page, which may turn out to be an error.
func newPointWriter(format string, w io.Writer) (func([]series.Points) error, error) {
	switch format {
	case "", "csv":
		csv := sync.OnceValue(func() *pointfile.Writer { return pointfile.NewWriter(w) })
		return func(page []series.Points) error { return writeCSV(csv(), page) }, nil
	case "jsonl":
		buffered := bufio.NewWriter(w)
		return func(page []series.Points) error { return writeJSONLines(buffered, page) }, nil
	}
	return nil, fault.Invalidf("--format %.40q is unknown; use csv or jsonl, or in an export dump", format)
}

func writeCSV(w *pointfile.Writer, page []series.Points) error {
	for _, s := range page {
		name := s.Series.String()
		for _, p := range s.Points {
			if err := w.Write(name, int64(p.Time), p.Value); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}

func writeJSONLines(w *bufio.Writer, page []series.Points) error {
	var line []byte
	for _, s := range page {
		name, err := json.Marshal(s.Series.String())
		if err != nil {
			return err
		}
		for _, p := range s.Points {
			line = append(append(append(line[:0], `{"series":`...), name...), ',')
			line = append(appendPointMembers(line, p), "}\n"...)
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}
