package graph

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MaxImport is the most rows in one import. Each takes 16 bytes of memory until it is committed.
const MaxImport = 100_000_000

// ImportOptions configure an [Import].
type ImportOptions struct {
	Undirected bool `query:"undirected" doc:"Take each edge for a follow in both directions"`
	// Replace spares the follows that were made after the second in which the import
	// began. It refuses an import that has no follows.
	Replace bool `query:"replace" doc:"Also end the follows that the input lacks"`
	Force   bool `query:"force" doc:"Replace even if the input has under half as many follows as the graph"`
	DryRun  bool `query:"dry-run" doc:"Read and report the input, but write and create nothing"`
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
	Inputs     []InputReport `json:"inputs"`
	Users      int           `json:"users" doc:"The ids that were read"`
	Follows    int           `json:"follows" doc:"What the rows come to, without repeats and those that a later row ends"`
	Followed   int           `json:"followed" doc:"The follows that were new; 0 in a dry run"`
	Unfollowed int           `json:"unfollowed" doc:"The follows that were ended; 0 in a dry run"`
	Refused    int           `json:"refused" doc:"The follows past the graph's max_following"`
	AtLimit    []string      `json:"at_limit,omitempty" doc:"The first 100 users who had any"`
}

// InputReport is what became of one file, or one pattern of keys.
type InputReport struct {
	Name        string   `json:"name"`
	Format      string   `json:"format"`
	Read        int      `json:"read" doc:"The rows or members that were taken"`
	Bad         int      `json:"bad" doc:"Lines or members that could not be read"`
	SelfFollows int      `json:"self_follows" doc:"Those left out because a user would follow themselves"`
	Skipped     int      `json:"skipped" doc:"Rows that the file marks as ended, or keys that are not sets"`
	Faults      []Remark `json:"faults,omitempty" doc:"The first 100 bad ones"`
	Notes       []string `json:"notes,omitempty" doc:"Choices that the import made, such as who follows whom"`
	Flags       []string `json:"flags,omitempty" doc:"The words of a command line that makes the same choices"`
}

// Remark has the Line of a file or the row of a query, numbered from 1, and a Text about
// it. Line is zero if the input has no lines.
type Remark = table.Remark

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
	FollowerColumn string `query:"follower-column" value:"column" doc:"The followers' column or JSON field, by name or number from 1"`
	FolloweeColumn string `query:"followee-column" value:"column" doc:"The column of those who are followed"`
	TimeColumn     string `query:"time-column" value:"column" doc:"The column of the follows' times, or none"`
	ActionColumn   string `query:"action-column" value:"column" doc:"The column that says follow or unfollow, or none"`
	TimeFormat     string `query:"time-format" value:"format" doc:"The format of the times: dmy, mdy, s, ms, us, ns, epoch, excel, or a strftime or Go layout"`
	// Zone is that of times that have no offset. Nil is UTC.
	Zone     *time.Location
	Header   string `query:"header" value:"yes|no" doc:"Whether the first row is a header: yes or no (default: tell from the rows)"`
	Follower string `query:"follower" value:"user" doc:"Whose follows these are, if the file names only the followees, as Mastodon's export does"`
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
		input := InputReport{
			Name: name, Format: s.Format, Read: s.Read, Bad: s.Bad, SelfFollows: s.SelfFollows, Skipped: s.Ended,
			Faults: s.Faults, Notes: s.Notes, Flags: s.Flags,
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
