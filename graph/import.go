package graph

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MaxImport is the most rows in one import. Each takes 16 bytes of memory until it is committed.
const MaxImport = 100_000_000

// ImportOptions configure an [Import].
type ImportOptions struct {
	// Undirected takes each row for a change in both directions.
	Undirected bool
	// Replace also ends the follows that the import lacks, unless they were made after
	// the second in which it began. It refuses an import that has no follows and,
	// unless Force is set, one that would leave the graph under half of its size.
	Replace, Force bool
	// DryRun reads and reports the input, and changes nothing.
	DryRun bool
	// Progress, if not nil, hears how many changes have been stored.
	Progress func(done, total int)
	// Reserve, if not nil, hears how many bytes of memory the import will need, as that
	// grows. An error ends the import.
	Reserve func(bytes int64) error
}

// Import gathers follows and unfollows, from any number of inputs, and stores what
// they come to. It keeps the first error, and then stores nothing. It is for one
// goroutine.
//
// The rows of each pair of users count in order of time, and then of input. A row with
// no time is from when the import began. Importing the same again changes nothing.
type Import struct {
	graph   *Graph
	options ImportOptions
	began   follow.Seconds
	err     error
	report  ImportReport

	users   []follow.User
	numbers map[follow.User]uint32
	rows    []row
}

// row is a change, with its users by number.
type row struct {
	follower, followee uint32
	at                 follow.Seconds
	// order is twice its place in the input, and one more for an unfollow.
	order uint32
}

func (r row) unfollows() bool { return r.order%2 == 1 }

// ImportReport is what an import read and did.
type ImportReport struct {
	Inputs []InputReport
	// Users counts the ids that were read, and Follows the follows that the rows come to.
	Users, Follows int
	// Followed and Unfollowed count the changes to the graph.
	Followed, Unfollowed int
	// Refused counts the follows past [Settings.MaxFollowing], and AtLimit has the first
	// hundred users who had any.
	Refused int
	AtLimit []string
}

// InputReport is what became of one file, or one pattern of keys.
type InputReport struct {
	Name, Format string
	// Read counts the rows that were taken, and Bad those that could not be read.
	Read, Bad int
	// SelfFollows and Skipped count those left out. The latter are rows that the file
	// marks as ended, and keys that are not sets.
	SelfFollows, Skipped int
	// Faults has the first hundred bad rows.
	Faults []Remark
	// Notes are the choices that were made, such as who follows whom.
	Notes []string
}

// Remark is about a line of a file, counted from 1, or 0 for a key.
type Remark struct {
	Line int
	Text string
}

const mostRemarks = 100

// Import begins an import. Nothing is stored until its Commit.
func (g *Graph) Import(options ImportOptions) *Import {
	return &Import{graph: g, options: options, began: follow.Seconds(g.db.now()), numbers: map[follow.User]uint32{}}
}

func (im *Import) attempt(do func() error) error {
	if im.err == nil {
		im.err = do()
	}
	return im.err
}

// Add takes one change. Its ID is not used.
func (im *Import) Add(c Change) error {
	return im.attempt(func() error {
		change, err := c.parse(0)
		if err != nil {
			return err
		}
		return im.take(change, !c.At.IsZero(), false)
	})
}

func (im *Import) take(c follow.Change, timed, mutual bool) error {
	if len(im.rows) >= MaxImport {
		return fault.Newf(fault.ErrTooLarge, "an import has at most %d rows, and nothing was stored; split it", MaxImport)
	} else if !timed {
		c.Since = im.began
	}
	r := row{im.number(c.Follower), im.number(c.Followee), c.Since, 2 * uint32(len(im.rows))}
	if c.Verb == follow.Unfollow {
		r.order++
	}
	im.rows = append(im.rows, r)
	if mutual || im.options.Undirected {
		im.rows = append(im.rows, row{r.followee, r.follower, r.at, r.order + 2})
	}
	if im.options.Reserve == nil {
		return nil
	}
	// Each with the room in which its slice and its map grow.
	const rowBytes, userBytes = 40, 128
	return im.options.Reserve(rowBytes*int64(len(im.rows)) + userBytes*int64(len(im.users)))
}

func (im *Import) number(u follow.User) uint32 {
	n, known := im.numbers[u]
	if !known {
		n, im.users = uint32(len(im.users)), append(im.users, u)
		im.numbers[u] = n
	}
	return n
}

// FileOptions overrule what [Import.ReadFile] would work out from a file. A column is
// a name in the header, a JSON field or a number from 1.
type FileOptions struct {
	FollowerColumn, FolloweeColumn string
	// TimeColumn and ActionColumn may be "none".
	TimeColumn, ActionColumn string
	// TimeFormat is dmy, mdy, s, ms, us, ns, epoch, excel, or a strftime or Go layout.
	TimeFormat string
	// Zone is that of times that have no offset. Nil is UTC.
	Zone *time.Location
	// Header is "yes" or "no".
	Header string
}

// ReadFile takes an edge list, or a log of follows and unfollows, plain or gzipped.
// docs/reference/graph-files.md has the forms. Bad lines are reported and passed over; a file
// that is ambiguous is an error.
func (im *Import) ReadFile(name string, file io.Reader, options FileOptions) error {
	return im.attempt(func() error {
		first := len(im.rows)
		s, err := edgefile.Read(file, edgefile.Options(options), func(r edgefile.Row) error { return im.take(r.Change, r.Timed, r.Mutual) })
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		input := InputReport{Name: name, Format: s.Format, Read: s.Read, Bad: s.Bad, SelfFollows: s.SelfFollows, Skipped: s.Ended, Notes: s.Notes}
		for _, fault := range s.Faults {
			input.Faults = append(input.Faults, Remark(fault))
		}
		if s.Log && turnOldestFirst(im.rows[first:], first) {
			input.Notes = append(input.Notes, "the log is newest first, so rows of one second count from the bottom up")
		}
		im.report.Inputs = append(im.report.Inputs, input)
		return nil
	})
}

// turnOldestFirst reverses the order of rows whose times only ever fall.
func turnOldestFirst(rows []row, first int) bool {
	falling := slices.IsSortedFunc(rows, func(a, b row) int { return cmp.Compare(b.at, a.at) })
	if !falling || len(rows) == 0 || rows[0].at == rows[len(rows)-1].at {
		return false
	}
	for i := range rows {
		rows[i].order = 2*uint32(first+len(rows)-1-i) + rows[i].order%2
	}
	return true
}
