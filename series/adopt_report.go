package series

// CopyOptions are what [Store.Adopt] and [DB.Migrate] have in common.
type CopyOptions struct {
	DryRun bool `query:"dry-run" doc:"Read, compare and report, but write and create nothing"`
	// Span limits the copy to these times. Nil is all of them.
	Span *Span
	// Rate is the most points a second to read, and to write. Zero is no limit.
	// Either way, the copy rests after each step for half as long as it took.
	Rate int `query:"rate" doc:"Copy at most this many points a second"`
	// Progress, if set, is called after each step, on the caller's goroutine.
	Progress func(CopyProgress)
}

// CopyProgress is how far a copy has got.
type CopyProgress struct {
	// Keys counts those that an adoption has read.
	Keys int64
	// Done counts the points dealt with, out of about Total. Total is zero while
	// an adoption is still reading keys.
	Done, Total int64
	// CaughtUp is set while a migration from an origin has all that the origin had a moment ago.
	CaughtUp bool
}

// CopyReport accounts for every point of a copy's source.
type CopyReport struct {
	Series int   `json:"series"`
	Points int64 `json:"points" doc:"Points read: the sum of the six counts from copied to missing"`
	// Span is that of the points that were read.
	Span Span `json:"-"`

	Copied    int64 `json:"copied" doc:"Written and read back; in a dry run, to be written"`
	Present   int64 `json:"present" doc:"In the target already"`
	Differing int64 `json:"differing" doc:"Left out, since the target has another value at their time"`
	Refused   int64 `json:"refused" doc:"Not admitted by the target's guards or retention"`
	Expired   int64 `json:"expired" doc:"Left out, since the target's rollups have them or may have them"`
	Missing   int64 `json:"missing" doc:"Written, but not read back"`
	// Example is a source point that is Differing or Missing.
	Example Sample `json:"example"`

	// These are of a migration from an origin.
	Replayed int64 `json:"replayed,omitempty" doc:"Points taken from the origin's log"`
	Deletes  int64 `json:"deletes,omitempty" doc:"Deletes taken from it"`
	Gaps     int   `json:"gaps,omitempty" doc:"How often a shard was copied again, because its log could not bring it up to date"`

	Rounded  int64 `json:"rounded" doc:"Points whose time was finer than the target's precision"`
	Repeated int64 `json:"repeated" doc:"Points that share a time with an earlier one of the source, and so meet the duplicate policy"`
	// Raced counts the points whose time a live writer filled in the instant between
	// their comparison and their write. The two met under the duplicate policy. A
	// Span that ends before the live writers' times rules this out.
	Raced int64 `json:"raced" doc:"Points whose time a live writer filled during the copy"`

	// SourceBytes and TargetBytes are Redis's estimates of the memory of the source
	// and of the whole target afterwards, or -1 where it denies MEMORY USAGE.
	SourceBytes int64 `json:"source_bytes"`
	TargetBytes int64 `json:"target_bytes"`
}

// Complete reports whether the check found every point as the source has it,
// leaving aside those that are Expired.
func (r CopyReport) Complete() bool { return r.Differing+r.Refused+r.Missing+r.Raced == 0 }
