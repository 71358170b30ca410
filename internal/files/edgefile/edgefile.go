// Package edgefile reads the edge lists that people publish and logs of follows
// and unfollows, and writes a graph as CSV. docs/reference/graph-files.md has the rules.
package edgefile

import (
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Options overrule what Read would work out from the file. Errors call each by
// the flag named here. A column is a header name, a JSON field or a number from 1.
type Options struct {
	// FollowerColumn is --follower-column, and FolloweeColumn --followee-column.
	FollowerColumn, FolloweeColumn string
	// TimeColumn (--time-column) and ActionColumn (--action-column) may be none.
	TimeColumn, ActionColumn string
	// TimeFormat (--time-format) is dmy, mdy, s, ms, us, ns, epoch, excel, or a
	// strftime or Go layout.
	TimeFormat string
	// Zone (--tz) is the zone of times that have no offset. Nil is UTC.
	Zone *time.Location
	// Header (--header) is yes or no. Empty means to tell from the rows.
	Header string
	// Follower (--follower) is the user whose follows the file lists, if it names only
	// the followees.
	Follower string
	// Kind (--kind) is that of the rows which do not say theirs: follow, request, block, mute or private.
	Kind string
}

// oneEnd reports whether each row names only one user.
func (o Options) oneEnd() bool {
	return o.Follower != "" || kindsByName[strings.ToLower(o.Kind)] == follow.KindPrivate
}

// Row is a Follow or an Unfollow, or else an Add or an End of some kind. It keeps no part of the file alive.
type Row struct {
	follow.Change
	// Line is where the row starts, from 1.
	Line int
	// Timed is whether the row had a time. If not, Since is zero.
	Timed bool
	// Mutual is set if the file declares that this edge, or every edge, goes both
	// ways. The other way is the caller's to add.
	Mutual bool
}

// Summary is what became of a file.
type Summary struct {
	// Format is csv, tsv, table, jsonl, konect or matrixmarket.
	Format string
	// Log is set if the rows have an action, so that their order matters.
	Log bool
	// Read counts the rows handed over.
	Read int
	// SelfFollows and Ended count the rows left out: those from a user to the same
	// user, and those that a column such as deleted_at marks as over.
	SelfFollows, Ended int
	table.Report
}
