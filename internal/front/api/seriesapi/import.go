package seriesapi

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// ImportOptions overrule what an import would work out from each file.
type ImportOptions struct {
	api.PointFile
	SkipBad bool `query:"skip-bad" doc:"Count unreadable rows and values, and go on"`
	DryRun  bool `query:"dry-run" doc:"Report what would be stored and refused, but write and create nothing"`
}

// Import reads sources into a store, in order, and folds what it stored. It
// stops at the first fault, but goes on past points that guards refuse, which are
// an error at the end. Once reading has begun, an error is an [*api.ReportError].
func (s *Service) Import(ctx context.Context, store string, o ImportOptions, sources ...api.File) (Imported, error) {
	options, err := o.Options()
	if err != nil {
		return Imported{}, err
	}
	options.SkipBad, options.Now, options.Memory = o.SkipBad, s.now(), budget.Of(ctx).Meter()
	load, err := beginLoad(ctx, s.db.Store(store), o.DryRun)
	if err != nil {
		return Imported{}, err
	}
	options.ClaimDatabase = func(name string) (bool, error) { return load.ClaimDatabase(ctx, name) }
	imported := Imported{Store: store, DryRun: o.DryRun, Inputs: []ImportedFile{}}
	for _, source := range sources {
		var summary pointfile.Summary
		summary, err = imported.readSource(ctx, load, source, options)
		imported.Inputs = append(imported.Inputs, ImportedFile{source.Path, summary})
		if err != nil {
			if source.Path != "" {
				err = fmt.Errorf("%s: %w", source.Path, err)
			}
			break
		}
	}
	// What was stored is folded and accounted for, also after an interruption.
	finishErr := s.finishImport(context.WithoutCancel(ctx), load, &imported)
	return imported.conclude(cmp.Or(err, finishErr, imported.shortfall()))
}

// loader is an import, or its dry run.
type loader interface {
	ClaimDatabase(ctx context.Context, name string) (first bool, err error)
	Write(context.Context, []series.Sample) error
	ReadDump(context.Context, io.Reader) (series.DumpReport, error)
	Finish(context.Context) (series.ImportReport, error)
}

// beginLoad finds a missing store before any file is read.
func beginLoad(ctx context.Context, store *series.Store, dryRun bool) (loader, error) {
	if dryRun {
		return store.PreviewImport(ctx)
	}
	load := store.Import()
	return load, load.Write(ctx, nil)
}

func (im *Imported) readSource(ctx context.Context, load loader, source api.File, options pointfile.Options) (pointfile.Summary, error) {
	file := source.Open()
	defer file.Close()
	content := bufio.NewReader(file)
	dump, err := openDump(content)
	if err != nil {
		return pointfile.Summary{}, err
	}
	if dump != nil {
		return im.readDump(ctx, load, dump, options)
	}
	options.Name = source.Path
	writer := overlappedWriter{load: load}
	summary, err := pointfile.Read(content, options, func(points []pointfile.Point) error { return writer.write(ctx, points) })
	if writeErr := writer.wait(); writeErr != nil {
		return summary, fmt.Errorf("writing the batch of rows that ends at line %d: %w", summary.Line, writeErr)
	}
	if _, stores := load.(*series.Import); stores && err != nil && summary.Points > 0 {
		return summary, fmt.Errorf("%w; its rows up to line %d are stored", err, summary.Line)
	}
	return summary, err
}

// overlappedWriter stores one batch while the next is being read. Batches still
// arrive in order, on which the duplicate policies depend.
type overlappedWriter struct {
	load    loader
	samples []series.Sample
	writing sync.WaitGroup
	err     error
}

func (w *overlappedWriter) write(ctx context.Context, points []pointfile.Point) error {
	if err := cmp.Or(w.wait(), ctx.Err()); err != nil {
		return err
	}
	w.samples = w.samples[:0]
	for _, p := range points {
		w.samples = append(w.samples, series.Sample{Series: series.ID(p.ID), Time: series.Time(p.Time), Value: p.Value})
	}
	// A write cut short would leave its outcome unknown.
	w.writing.Go(func() { w.err = w.load.Write(context.WithoutCancel(ctx), w.samples) })
	return nil
}

func (w *overlappedWriter) wait() error {
	w.writing.Wait()
	return w.err
}
