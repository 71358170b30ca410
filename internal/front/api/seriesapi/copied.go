package seriesapi

import (
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
	"github.com/redoubt/redoubt/series"
)

// Copied is the account of an adoption or a migration.
type Copied struct {
	Store    string `json:"store" doc:"The target"`
	DryRun   bool   `json:"dry_run"`
	Complete bool   `json:"complete" doc:"Whether the target has, or in a dry run would have, every point as the source has it"`
	Keys     *int64 `json:"keys,omitempty" doc:"Keys that fit an adoption's pattern"`
	Series   int    `json:"series"`
	Points   int64  `json:"points" doc:"Points read: the sum of the six counts from copied to missing"`
	First    *Time  `json:"first,omitempty"`
	Last     *Time  `json:"last,omitempty"`

	Copied    int64   `json:"copied" doc:"Written and read back; in a dry run, to be written"`
	Present   int64   `json:"present" doc:"In the target already"`
	Differing int64   `json:"differing" doc:"Left out, since the target has another value at their time"`
	Refused   int64   `json:"refused" doc:"Not admitted by the target's guards or retention"`
	Expired   int64   `json:"expired" doc:"At times for which the target has only rollups left"`
	Missing   int64   `json:"missing" doc:"Written, but not read back"`
	Example   *Sample `json:"example,omitempty" doc:"A point that is differing or missing"`

	Rounded    int64      `json:"rounded" doc:"Points whose time was finer than the target's precision"`
	Repeated   int64      `json:"repeated" doc:"Points that share a time with an earlier one of the source"`
	Raced      int64      `json:"raced" doc:"Points whose time a live writer filled during the copy"`
	Unreadable []Omission `json:"unreadable,omitempty" doc:"Keys, or items of them, that gave no point"`
	Ignored    []Omission `json:"ignored,omitempty" doc:"Keys that only resemble the pattern, and Redoubt's own"`

	SourceBytes *int64 `json:"source_bytes,omitempty" doc:"The source's memory; absent where MEMORY USAGE is denied"`
	TargetBytes *int64 `json:"target_bytes,omitempty" doc:"The whole target's memory afterwards; absent in a dry run too"`
	Remark
}

// Omission is all that was left out for one reason.
type Omission struct {
	Reason  string `json:"reason"`
	Count   int64  `json:"count"`
	Example string `json:"example"`
}

// CopyError is a copy that failed or left points out, with its account.
type CopyError struct {
	Copied Copied
	Err    error
}

func (e *CopyError) Error() string { return e.Err.Error() }
func (e *CopyError) Unwrap() error { return e.Err }

func copiedOf(store string, dryRun bool, r series.CopyReport) Copied {
	c := Copied{
		Store: store, DryRun: dryRun, Series: r.Series, Points: r.Points,
		Copied: r.Copied, Present: r.Present, Differing: r.Differing, Refused: r.Refused, Expired: r.Expired, Missing: r.Missing,
		Rounded: r.Rounded, Repeated: r.Repeated, Raced: r.Raced, SourceBytes: api.KnownBytes(r.SourceBytes),
	}
	c.First, c.Last = ends(r.Points, r.Span)
	if r.Example.Series != (series.ID{}) {
		c.Example = new(sampleOf(r.Example))
	}
	if !dryRun {
		c.TargetBytes = api.KnownBytes(r.TargetBytes)
	}
	return c
}

func omissionsOf(found []series.Omission) (all []Omission) {
	for _, o := range found {
		all = append(all, Omission(o))
	}
	return all
}

func (c Copied) conclude(complete bool, err error) (Copied, error) {
	switch {
	case err != nil && c.Points == 0:
		return Copied{}, err
	case err != nil:
		c.TargetBytes = nil // It was never measured.
		return c, &CopyError{c, err}
	case !complete:
		return c, &CopyError{c, fault.Newf(api.ErrIncomplete,
			"the copy is not complete; mend what its report counts as unreadable, differing, refused or raced, and run it again")}
	}
	c.Complete = true
	return c, nil
}
