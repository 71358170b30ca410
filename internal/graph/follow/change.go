package follow

import (
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Verb is what a Change does. Decide has the rules.
type Verb byte

// The first three are acts of users, and their Kind is KindFollow.
const (
	// Follow makes a follow, or a request if the followee is private.
	Follow Verb = 'f'
	// Unfollow ends a follow or a request.
	Unfollow Verb = 'u'
	// Approve turns a request into a follow.
	Approve Verb = 'p'
	// Add makes an edge of its kind, whoever is private.
	Add Verb = 'a'
	// End ends an edge of its kind, and no other.
	End Verb = 'e'
	// Restate makes the followee's list agree with the follower's about this very edge.
	Restate Verb = 'r'
	// Remove is only in a Note, whose follower is being removed.
	Remove Verb = 'x'
)

// Change is a verb and its edge. An Unfollow or an End spares an edge that is newer than its time.
type Change struct {
	Verb Verb
	Edge
}

// Protects reports whether it is a block or going private, after which a user is told that they are safe.
func (c Change) Protects() bool {
	return c.Verb == Add && (c.Kind == KindBlock || c.Kind == KindPrivate)
}

// NewEdge refuses a bad id, and a user at both ends. KindPrivate alone must have that,
// and may leave out the followee.
func NewEdge(kind Kind, follower, followee string, since Seconds) (e Edge, err error) {
	e.Kind, e.Since = kind, since
	if kind == KindPrivate && followee == "" {
		followee = follower
	}
	if e.Follower, err = ParseUser(follower); err != nil {
		return e, err
	}
	e.Followee, err = ParseUser(followee)
	switch self := e.Follower == e.Followee; {
	case err != nil || self == (kind == KindPrivate):
		return e, err
	case kind == KindPrivate:
		return e, fault.Invalidf("an account is private or public to everybody; give one id, not %s and %s", e.Follower, e.Followee)
	case kind == KindBlock || kind == KindMute:
		return e, selfError{fault.Invalidf("a user cannot %s themselves; give two different ids", kind)}
	}
	return e, ErrSelf
}

// ErrSelf matches the error of an edge from a user to the same user.
var ErrSelf = fault.Invalidf("a user cannot follow themselves; give two different ids")

// selfError is ErrSelf in other words.
type selfError struct{ error }

func (selfError) Unwrap() error { return ErrSelf }

// Result is what came of a Change.
type Result byte

const (
	Unchanged Result = '0'
	Changed   Result = '1'
	// Requested is a change that made a request, and StillRequested one that found it there.
	Requested      Result = 'q'
	StillRequested Result = 'w'
	// Capped is a change whose follower already has as many edges of the kind as is allowed.
	Capped Result = 'c'
	// CappedRequests is Capped for a request, which a Follow may turn out to be.
	CappedRequests Result = 'd'
	// Blocked is a follow or a request between users of whom one blocks the other.
	Blocked Result = 'b'
	// Overruled is an import's change that gave way to what a user has done since the import began.
	Overruled Result = 'o'
)

// Refused reports whether the change was not allowed. No receipt is kept of such a one.
func (r Result) Refused() bool { return r == Capped || r == CappedRequests || r == Blocked }

// Altered reports whether the change altered the graph.
func (r Result) Altered() bool { return r == Changed || r == Requested }

// MaxBatch is the most changes that go to Redis in one call.
const MaxBatch = 64

// Request is how some changes are asked for. Only a single one may have an ID, which lets its caller repeat it.
type Request struct {
	// ID recognises a repeat, and Digest tells that from another use of the ID.
	ID, Digest string
	// Unnoted is set if the changes are no acts of users, and so overrule no import.
	Unnoted bool
}

// RepeatWindow is the least time for which a repeated write is recognised.
const RepeatWindow = 10 * time.Minute

// ErrRequestReused is the error of a Request whose ID was another change's.
var ErrRequestReused = fault.Newf(fault.ErrConflict, "this id was already used for another change; give each change an id of its own")

// Receipt is what came of some changes, all of which are stored.
type Receipt struct {
	Results []Result
	// Unpublished says why some reads do not show them yet.
	Unpublished error
}

// ErrGone means that a graph's marker or row is missing, or is another's.
var ErrGone = errors.New("the graph is gone")

// Findings is what a verification saw and repaired.
type Findings struct {
	Users int64
	Edges [Kinds]int64
	// Forbidden counts the follows and requests that were ended since a block forbids them.
	Forbidden int64
	// Halves counts edges that were in one direction only, Counts those that were
	// wrong, Keys those that were missing or unreadable, and Copies the users of
	// whom Redis had something else than SQL.
	Halves, Counts, Keys, Copies int64
}
