package blocklist

import (
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// The three kinds of error, which are those of Redoubt's other stores. Test for
// them with errors.Is.
var (
	// ErrInvalid means the call is wrong and would fail again unchanged.
	ErrInvalid = fault.ErrInvalid
	// ErrTryAgain means the same call may succeed later.
	ErrTryAgain = fault.ErrTryAgain
	// ErrDamaged means stored data is missing or unreadable. A check fails with
	// it rather than let a banned visitor in.
	ErrDamaged = fault.ErrDamaged
)

var (
	// ErrNotFound is the [ErrInvalid] of a list that does not exist.
	ErrNotFound = fault.ErrNotFound
	// ErrOutcomeUnknown is the [ErrTryAgain] of a change that may have been
	// stored. With a [Change.ID] it can be repeated with no risk.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
	// ErrStronger is the [ErrInvalid] of a change that [Change.KeepStronger] has refused.
	ErrStronger = ban.ErrStronger
)
