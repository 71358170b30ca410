package seriesapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Imported is the report of an import.
type Imported struct {
	Store  string `json:"store"`
	DryRun bool   `json:"dry_run,omitempty" doc:"If set, the counts are of what would happen, and leave out repeats"`
	series.ImportReport
	Skipped  int64          `json:"skipped" doc:"Cells, rows and columns left out; each file gives its reasons"`
	Inputs   []ImportedFile `json:"inputs"`
	Warnings []string       `json:"warnings,omitempty" doc:"What became of differing repeats and of rounded times"`
	Buckets  int64          `json:"buckets,omitempty" doc:"The rollup buckets that dumps had"`
	// yielded counts the series whose own points took the place of some of those.
	yielded int64
}

// shortfall returns an error if no points were read, or some that the store does not have.
func (im Imported) shortfall() error {
	var refused int64
	for _, points := range im.Refused {
		refused += points
	}
	switch {
	case refused > 0 && im.DryRun:
		return fault.Newf(api.ErrIncomplete, "guards would refuse %s, such as %s", amount.Of(refused, "point"), im.RefusalExample)
	case refused > 0:
		return fault.Newf(api.ErrIncomplete, "guards refused %s, such as %s", amount.Of(refused, "point"), im.RefusalExample)
	case im.yielded > 0:
		return fault.Newf(api.ErrIncomplete, "the rollups of %d series were left out from the first time at which the store has points of theirs, "+
			"which those may include; to have both, import into a new store", im.yielded)
	case im.Stored == 0 && im.Buckets == 0:
		return api.ErrNothingToStore
	}
	return nil
}

// ImportedFile says how one source was read.
type ImportedFile struct {
	Name string `json:"name,omitempty"`
	pointfile.Summary
}

// conclude adds to an error, which may be nil, what the import has stored.
func (im Imported) conclude(err error) (Imported, error) {
	switch {
	case err == nil, errors.Is(err, api.ErrNothingToStore):
	case im.DryRun, im.Stored == 0 && im.Buckets == 0 && !errors.Is(err, series.ErrOutcomeUnknown):
		err = fmt.Errorf("%w (nothing was stored)", err)
	default:
		err = fmt.Errorf("%w (%s stored in all)", err, amount.Of(im.Stored, "point"))
	}
	return api.WithReport(im, err)
}

var duplicateOutcomes = map[series.Duplicates]string{
	series.KeepLast:  "the later value replaced the earlier",
	series.KeepFirst: "the earlier value was kept",
	series.KeepMin:   "the smaller value was kept",
	series.KeepMax:   "the larger value was kept",
	series.KeepSum:   "the values were added up",
	series.KeepAll:   "every point was kept",
}

func (s *Service) finishImport(ctx context.Context, load loader, im *Imported) error {
	for _, file := range im.Inputs {
		for _, skip := range file.Skipped {
			im.Skipped += skip.Count
		}
	}
	report, err := load.Finish(ctx)
	im.ImportReport = report
	if report.Rounded > 0 {
		were := "were"
		if im.DryRun {
			were = "would be"
		}
		im.Warnings = append(im.Warnings, fmt.Sprintf(
			"the times of %s %s rounded down to milliseconds; a store created with --precision us keeps microseconds",
			amount.Of(report.Rounded, "point"), were))
	}
	if err != nil || report.Repeated == 0 {
		return err
	}
	settings, err := s.db.Store(im.Store).Settings(ctx)
	if err != nil {
		return err
	}
	if warning := describeRepeats(report, settings.Duplicates); warning != "" {
		im.Warnings = append(im.Warnings, warning)
	}
	return nil
}

// describeRepeats returns "" if the repeats changed nothing.
func describeRepeats(report series.ImportReport, policy series.Duplicates) string {
	outcome := fmt.Sprintf("%s (duplicates: %s)", duplicateOutcomes[policy], policy)
	keepsAll := policy == series.KeepAll || policy == series.KeepSum
	switch {
	case report.Differing == 0 && !keepsAll:
		return ""
	case report.Differing == 0:
		return fmt.Sprintf("%s repeated a time and its value; %s", amount.Of(report.Repeated, "point"), outcome)
	case !keepsAll:
		outcome += "; a store created with --duplicates keep holds both"
	}
	return fmt.Sprintf("%s repeated a time with a different value, such as %s at %s; %s",
		amount.Of(report.Differing, "point"), report.ExampleSeries, report.ExampleTime, outcome)
}
