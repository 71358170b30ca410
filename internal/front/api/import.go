package api

import (
	"errors"
	"fmt"
	"io"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
)

// File is a file to import.
type File struct {
	// Name is for messages. Path is empty for a stream that has none.
	Name, Path string
	Open       func() io.ReadCloser
}

// ReadEach calls read with one file after another, until that fails.
func ReadEach(files []File, read func(name string, content io.Reader) error) error {
	for _, file := range files {
		content := file.Open()
		err := read(file.Name, content)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// ErrIncomplete is the [fault.ErrInvalid] of a request that was carried out but
// for some of its input.
var ErrIncomplete = fmt.Errorf("%w: incomplete", fault.ErrInvalid)

// ErrNothingToStore is the error of an import whose input is empty, or all left out. An
// import of what is already stored has found something, and is a success.
var ErrNothingToStore = fault.Invalidf("found nothing to store; check that the input is whole, and what the report says was left out")

// ReportError is the error of an import or a copy that had begun, with its report.
type ReportError[Report any] struct {
	Report Report
	Err    error
}

// WithReport adds a report to an error that may be nil.
func WithReport[Report any](report Report, err error) (Report, error) {
	if err == nil {
		return report, nil
	}
	return report, &ReportError[Report]{report, err}
}

func (e *ReportError[Report]) Error() string { return e.Err.Error() }
func (e *ReportError[Report]) Unwrap() error { return e.Err }

// ReportIn returns the report that an error carries, or nil.
func ReportIn[Report any](err error) *Report {
	if failed, ok := errors.AsType[*ReportError[Report]](err); ok {
		return &failed.Report
	}
	return nil
}

// BadLines is part of a request to load a list or a graph.
type BadLines struct {
	SkipBad bool `query:"skip-bad" doc:"Do not count input that cannot be read as a failure"`
}

// Judge returns the error, if any, of a load that passed over count of what noun names.
func (b BadLines) Judge(count int, noun string, dryRun bool) error {
	if count == 0 || b.SkipBad {
		return nil
	}
	rest := "the rest is stored"
	if dryRun {
		rest = "the rest would be stored"
	}
	return fault.Newf(ErrIncomplete, "%s could not be read, and %s; correct the input, or accept that with --skip-bad", amount.Of(count, noun), rest)
}
