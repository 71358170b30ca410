// Package plan says what data will cost in Redis before it is there, and whether
// Redis is the place for it.
//
// [Series], [Graph] and [Blocklist] are arithmetic, and need no server. Each compares
// every way of keeping a workload, shows its working, and recommends one.
// [MeasureSeries], [MeasureGraph] and [MeasureBlocklist] correct that arithmetic by
// weighing a sample on a server. [Choose] decides between Redis and SQL.
//
// Sizes are in bytes, and sums of money in the currency of the caller's prices.
// docs/reference/planning.md is the manual.
package plan

import "github.com/redoubt/redoubt/internal/base/fault"

// The kinds of error. Test for them with errors.Is.
var (
	// ErrInvalid means the call is wrong and would fail again unchanged.
	ErrInvalid = fault.ErrInvalid
	// ErrTryAgain means that a server could not be reached, or has no room for a sample.
	ErrTryAgain = fault.ErrTryAgain
)
