package follow

import (
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// Side is one of a user's two lists.
type Side int

const (
	// Following is whom the user follows. It is the truth about an edge.
	Following Side = iota
	Followers
)

// Counts is the length of each side.
type Counts [2]int

// Edge is a follow.
type Edge struct {
	Follower, Followee User
	Since              Seconds
}

// EdgeOf returns the edge of which a record in one of a user's lists is an end.
func EdgeOf(u User, side Side, r Record) Edge {
	if side == Following {
		return Edge{u, r.User(), r.Time()}
	}
	return Edge{r.User(), u, r.Time()}
}

// Verb is what a Change does.
type Verb byte

const (
	Follow   Verb = 'f'
	Unfollow Verb = 'u'
	// Restate makes the followee's list agree with the follower's about this very edge.
	Restate Verb = 'r'
)

// Change is a verb and its edge. An Unfollow spares a follow that is newer than its time.
type Change struct {
	Verb Verb
	Edge
}

// NewChange refuses a bad id, and a user who would follow themselves.
func NewChange(verb Verb, follower, followee string, since Seconds) (c Change, err error) {
	c.Verb, c.Since = verb, since
	if c.Follower, err = ParseUser(follower); err != nil {
		return c, err
	} else if c.Followee, err = ParseUser(followee); err != nil {
		return c, err
	} else if c.Follower == c.Followee {
		return c, ErrSelf
	}
	return c, nil
}

// ErrSelf is the error of an edge from a user to the same user.
var ErrSelf = fault.Invalidf("a user cannot follow themselves; give two different ids")

// Result is what came of a Change.
type Result byte

const (
	Unchanged Result = '0'
	Changed   Result = '1'
	// Capped is a Follow by a user who already follows as many as is allowed.
	Capped Result = 'c'
)

// MaxBatch is the most changes that go to Redis in one call.
const MaxBatch = 64

// Request lets a caller repeat a single change. The zero Request is of none.
type Request struct {
	// ID recognises a repeat, and Digest tells that from another use of the ID.
	ID, Digest string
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
	Users, Follows int64
	// Halves counts edges that were in one direction only, Counts those that were
	// wrong, Keys those that were missing or unreadable, and Copies the users of
	// whom Redis had something else than SQL.
	Halves, Counts, Keys, Copies int64
}
