package graph

import "github.com/redoubt/redoubt/internal/base/fault"

// The three kinds of error, which are those of Redoubt's other stores. Test for
// them with errors.Is.
var (
	// ErrInvalid means the call is wrong and would fail again unchanged.
	ErrInvalid = fault.ErrInvalid
	// ErrTryAgain means the same call may succeed later.
	ErrTryAgain = fault.ErrTryAgain
	// ErrDamaged means stored data is missing or unreadable. A read fails with it
	// rather than give a shorter list.
	ErrDamaged = fault.ErrDamaged
)

var (
	// ErrNotFound is the [ErrInvalid] of a graph that does not exist. A user who has
	// no edges is no error.
	ErrNotFound = fault.ErrNotFound
	// ErrOutcomeUnknown is the [ErrTryAgain] of a change that may have been stored.
	// Repeating it does no harm, and with a [Change.ID] also tells what it did.
	ErrOutcomeUnknown = fault.ErrOutcomeUnknown
	// ErrFollowingTooMany is the [ErrInvalid] of a follow past [Settings.MaxFollowing].
	ErrFollowingTooMany = fault.Newf(fault.ErrConflict, "unfollow somebody first")
	// ErrListFull is the same for a user's sent requests, blocks or mutes, each of which has that limit too.
	ErrListFull = fault.Newf(fault.ErrConflict, "end one of them first")
	// ErrBlocked is the [ErrInvalid] of a follow between users of whom one blocks the other.
	ErrBlocked = fault.Newf(fault.ErrConflict, "one of them blocks the other")
)
