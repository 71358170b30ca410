package follow

import (
	"context"
	"strings"
)

// View is what one look at a user's edges of one kind shows.
type View struct {
	Kind   Kind
	Counts Counts
	// Newest is the start of each side, and More is set where that is not all.
	Newest [2]List
	More   [2]bool
	// Version is the user's in SQL. It is zero where Redis is the authority.
	Version int64
	// Rest, if set, reads on from Newest, first in what the look has fetched and not decoded.
	Rest Deep
	// Fetched is set where that is all of a side.
	Fetched [2]bool
}

// AtHand reports whether a whole side can be read with no further round trip.
func (v View) AtHand(side Side) bool { return !v.More[side] || v.Fetched[side] }

// Deep reads on where a View ends, in the lists of its kind.
type Deep interface {
	// Older returns records of a side that are older than one, newest first: about
	// as many as are wanted, and some unless there are no more.
	Older(ctx context.Context, u User, side Side, before Record, wanted int) (records List, more bool, err error)
}

// All is how many records to want of a whole side.
const All = 1 << 30

// Walk visits the records of a side that are older than one, in runs, until it has
// seen as many as are wanted. A record that stays is seen once, whatever else changes.
func (v View) Walk(ctx context.Context, deep Deep, u User, side Side, before Record, wanted int, visit func(List) error) (err error) {
	run, more := v.Newest[side].Before(before), v.More[side]
	for {
		taken, n := run.Take(wanted)
		wanted -= n
		if n > 0 {
			if err := visit(taken); err != nil {
				return err
			}
		}
		if wanted == 0 || !more {
			return nil
		} else if n > 0 {
			before = taken.Last()
		}
		if run, more, err = deep.Older(ctx, u, side, before, wanted); err != nil {
			return err
		}
	}
}

// Read returns what Walk visits.
func (v View) Read(ctx context.Context, deep Deep, u User, side Side, before Record, wanted int) (List, error) {
	if !v.More[side] && before == Newest && wanted == All {
		return v.Newest[side], nil
	}
	runs := make([]string, 0, 2)
	err := v.Walk(ctx, deep, u, side, before, wanted, func(run List) error {
		runs = append(runs, string(run))
		return nil
	})
	return List(strings.Join(runs, "")), err
}

// Update is one step in the life of a user whose edges SQL holds.
type Update struct {
	User    User
	Version int64
	// Counts are those of follows afterwards, whatever the kind.
	Counts Counts
	// Record joined a side of a kind or left it. If it is empty, the user's copy must go.
	Kind    Kind
	Side    Side
	Record  Record
	Present bool
}

// Snapshot is what a copy holds of a user at one version: all the edges that they have made,
// and their newest followers. The other kinds have no bound on their Followers sides, which stay empty.
type Snapshot struct {
	Version int64
	// Counts are those of follows.
	Counts Counts
	Lists  [Kinds][2]List
}
