package series

import (
	"errors"
	"fmt"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// The three kinds of error. Test for them with errors.Is.
var (
	// ErrInvalid means the call is wrong and would fail again unchanged.
	ErrInvalid = fault.ErrInvalid
	// ErrTryAgain means the same call may succeed later.
	ErrTryAgain = fault.ErrTryAgain
	// ErrDamaged means stored data is missing or unreadable. A query fails with
	// it rather than give part of an answer.
	ErrDamaged = fault.ErrDamaged
)

var (
	// ErrNotFound is the [ErrInvalid] of a store that does not exist.
	ErrNotFound = fault.ErrNotFound
	// ErrOutcomeUnknown is the [ErrTryAgain] of a write that Redis may have
	// stored. Only [Store.WriteOnce] can repeat it with no risk of doubling.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
)

// WriteError says what became of a write that did not wholly succeed.
type WriteError struct {
	// Stored counts the samples that were stored.
	Stored int
	// Refused is the samples that a guard turned away, in order.
	Refused []Refusal
	// NotStored and Unknown hold the indexes of the others, in order.
	NotStored, Unknown []int
	// Err is the cause: of a failure if there was one, and else of a refusal.
	Err error
}

func (e *WriteError) Error() string {
	total := e.Stored + len(e.Refused) + len(e.NotStored) + len(e.Unknown)
	if len(e.Unknown) > 0 {
		return fmt.Sprintf("%v (%d of %d points stored, %d more may be)", e.Err, e.Stored, total, len(e.Unknown))
	}
	return fmt.Sprintf("%v (%d of %d points stored)", e.Err, e.Stored, total)
}

func (e *WriteError) Unwrap() error { return e.Err }

// annotate is fault.After that keeps a [*WriteError] outermost. One that has stored
// points needs no note that anything changed.
func annotate(err error, format string, args ...any) error {
	partial, ok := errors.AsType[*WriteError](err)
	if !ok {
		return fault.After(err, format, args...)
	}
	if partial.Stored == 0 {
		partial.Err = fault.After(partial.Err, format, args...)
	}
	return err
}
