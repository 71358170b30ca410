package graph

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/redoubt/redoubt/internal/base/disksort"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/files/table"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MaxImport is the most rows in one import. They wait in a temporary file, in [Options.TempDir].
const MaxImport = 1_000_000_000

// ImportOptions configure an [Import].
type ImportOptions struct {
	Undirected bool `query:"undirected" doc:"Take each edge for a follow in both directions"`
	// Replace touches only the kinds of edge that the import has, and spares the edges that were
	// made after the second in which it began. It refuses an import that has none.
	Replace bool `query:"replace" doc:"Also end the edges that the input lacks, of each kind that it has"`
	Force   bool `query:"force" doc:"Replace even if the input has under half as many edges of a kind as the graph"`
	DryRun  bool `query:"dry-run" doc:"Read and report the input, but write and create nothing"`
	// Progress, if not nil, hears how many changes have been stored.
	Progress func(done, total int)
	// Reserve, if not nil, hears how many bytes of memory the import will need, as that
	// grows, up to about 80 MB. An error ends the import.
	Reserve func(bytes int64) error
	// ReserveDisk is Reserve for the most that its temporary files may take. It is not
	// called once the import has begun to store.
	ReserveDisk func(bytes int64) error
}

// Import gathers follows, blocks and other changes, from any number of inputs, and stores what
// they come to. It states facts: its follow of a private account is a follow. It keeps the first
// error, and then stores nothing. It is for one goroutine.
//
// The rows of each pair of users count in order of time, and then of input. A row with
// no time is from when the import began. Importing the same again changes nothing.
//
// What users do once it has begun wins. It does not add an edge that they have ended since, nor one
// of a user who has been removed, and it does not end one that they have made.
type Import struct {
	graph   *Graph
	options ImportOptions
	began   follow.Seconds
	err     error
	report  ImportReport
	rows    rows
	// watch is nil in a dry run, and until the graph exists.
	watch   *watch
	cleanup runtime.Cleanup
	// disk is the most that the rows so far may take in temporary files, and reserved what ReserveDisk has heard.
	disk, reserved int64
	// read counts the rows of the inputs. done and total count the changes to store.
	read, done, total int
}

// ImportReport is what an import read and did.
type ImportReport struct {
	Inputs      []InputReport `json:"inputs"`
	Users       int           `json:"users" doc:"The ids that were read"`
	Follows     int           `json:"follows" doc:"What the rows come to, without repeats and those that a later row ends"`
	Requests    int           `json:"requests,omitempty"`
	Blocks      int           `json:"blocks,omitempty"`
	Mutes       int           `json:"mutes,omitempty"`
	Private     int           `json:"private,omitempty" doc:"The private accounts"`
	Followed    int           `json:"followed" doc:"The follows that were new; 0 in a dry run"`
	Unfollowed  int           `json:"unfollowed" doc:"The follows that were ended; 0 in a dry run"`
	OthersAdded int           `json:"others_added,omitempty" doc:"The requests, blocks, mutes and private accounts that were new"`
	OthersEnded int           `json:"others_ended,omitempty" doc:"Those that were ended"`
	Blocked     int           `json:"blocked,omitempty" doc:"The follows and requests left out because one of the two users blocks the other"`
	Overruled   int           `json:"overruled,omitempty" doc:"The changes left out because a user changed that edge, or was removed, after the import began"`
	Refused     int           `json:"refused" doc:"The edges past the graph's max_following"`
	AtLimit     []string      `json:"at_limit,omitempty" doc:"Up to 100 users who had any"`
}

// InputReport is what became of one file, one pattern of keys or one query.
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

// Import begins an import, so call it before its input is made or read. No row is stored until its
// Commit. From now until that or Discard, the graph notes what its users do.
//
// So unless it is a dry run, Import waits for the graph's store, for a minute at most. If that fails,
// the import's methods return the error. Into a graph that does not exist yet, it begins at its Commit.
func (g *Graph) Import(options ImportOptions) *Import {
	im := &Import{graph: g, options: options, began: follow.Seconds(g.db.now()), rows: rows{sorter: disksort.New(g.db.tempDir)}}
	if !options.DryRun {
		ctx, cancel := context.WithTimeout(g.db.peer.Lifetime, follow.ImportTerm)
		defer cancel()
		im.err = g.use(ctx, lifecycle.SkipIfAbsent, func(in *instance) error { return im.begin(ctx, in) })
	}
	return im
}

// begin has the graph note what its users do, unless it does so already.
func (im *Import) begin(ctx context.Context, in *instance) (err error) {
	switch {
	case im.watch == nil:
		im.watch, err = openWatch(ctx, in)
		if err == nil {
			im.cleanup = runtime.AddCleanup(im, func(stop context.CancelFunc) { stop() }, im.watch.stop)
		}
	case im.watch.identity != in.Identity:
		err = fault.TryAgainf("graph %s was dropped or restored after the import began, and does not have what the import stored; start it again", in.name)
	}
	return err
}

func (im *Import) attempt(do func() error) error {
	if im.err == nil {
		im.err = do()
	}
	if im.err != nil {
		im.end(im.err)
	}
	return im.err
}

// Add takes one change. Its ID is not used. An import has no [Approve]: give the follow itself.
func (im *Import) Add(c Change) error {
	return im.attempt(func() error {
		change, err := c.parse(0)
		if err != nil {
			return err
		} else if change.Verb == follow.Approve {
			return fault.Invalidf("an import cannot approve a request; give it the follow instead")
		}
		return im.take(change, !c.At.IsZero(), false)
	})
}

func (im *Import) take(c follow.Change, timed, mutual bool) error {
	if im.read == MaxImport {
		return fault.Newf(fault.ErrTooLarge, "an import has at most %d rows, and nothing was stored; split it", MaxImport)
	} else if !timed {
		c.Since = im.began
	}
	im.read++
	what := adds
	switch c.Verb {
	case follow.Unfollow:
		what = unfollows
	case follow.End:
		what = ends
	}
	err := im.add(what, c.Edge)
	back := follow.Edge{Follower: c.Followee, Followee: c.Follower, Since: c.Since}
	switch {
	case err != nil:
	case c.Kind == follow.KindFollow && (mutual || im.options.Undirected):
		err = im.add(what, back)
	case c.Kind == follow.KindBlock && what == adds:
		err = cmp.Or(im.add(severs, c.Edge), im.add(severs, back))
	}
	return err
}

func (im *Import) add(what effect, e follow.Edge) error {
	if err := im.reserveDisk(what, e); err != nil {
		return err
	} else if err := im.rows.add(what, e); err != nil || im.options.Reserve == nil {
		return err
	}
	// Storing the rows sorts them again by followee, and holds a batch of them.
	return im.options.Reserve(5 * int64(im.rows.sorter.Bytes()))
}

func (im *Import) reserveDisk(what effect, e follow.Edge) error {
	// A row of the input is sorted three times, by pair and for each side, in records that are no longer.
	const sorts, step = 3, 1 << 20
	size := int64(1 + len(e.Follower) + len(e.Followee) + rowTail)
	if what != isStored {
		size *= sorts
	}
	im.disk += size
	if im.options.ReserveDisk == nil || im.disk <= im.reserved {
		return nil
	}
	im.reserved += step
	return im.options.ReserveDisk(im.reserved)
}

// FileOptions overrule what [Import.ReadFile] would work out from a file. A column is
// a name in the header, a JSON field or a number from 1.
type FileOptions struct {
	FollowerColumn string `query:"follower-column" value:"column" doc:"The followers' column or JSON field, by name or number from 1"`
	FolloweeColumn string `query:"followee-column" value:"column" doc:"The column of those who are followed"`
	TimeColumn     string `query:"time-column" value:"column" doc:"The column of the follows' times, or none"`
	ActionColumn   string `query:"action-column" value:"column" doc:"The column that says follow, unfollow, block and so on, or none"`
	TimeFormat     string `query:"time-format" value:"format" doc:"The format of the times: dmy, mdy, s, ms, us, ns, epoch, excel, or a strftime or Go layout"`
	// Zone is that of times that have no offset. Nil is UTC.
	Zone     *time.Location
	Header   string `query:"header" value:"yes|no" doc:"Whether the first row is a header: yes or no (default: tell from the rows)"`
	Follower string `query:"follower" value:"user" doc:"Whose follows these are, if the file names only the followees, as Mastodon's export does"`
	Kind     string `query:"kind" value:"kind" doc:"What the rows are, where no column says: follow, request, block, mute or private"`
}

// ReadFile takes an edge list, or a log of follows and unfollows, plain or gzipped.
// docs/reference/graph-files.md has the forms. Bad lines are reported and passed over; a file
// that is ambiguous is an error.
func (im *Import) ReadFile(name string, file io.Reader, options FileOptions) error {
	return im.attempt(func() error {
		first, times := im.rows.count, trend{}
		s, err := edgefile.Read(name, file, edgefile.Options(options), func(r edgefile.Row) error {
			if !r.Timed {
				r.Since = im.began
			}
			times.note(r.Since)
			return im.take(r.Change, true, r.Mutual)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		input := InputReport{
			Name: name, Format: s.Format, Read: s.Read, Bad: s.Bad, SelfFollows: s.SelfFollows, Skipped: s.Ended,
			Faults: s.Faults, Notes: s.Notes, Flags: s.Flags,
		}
		if s.Log && times.fell && !times.rose {
			im.rows.backwards = append(im.rows.backwards, span{first, im.rows.count})
			input.Notes = append(input.Notes, "the log is newest first, so rows of one second count from the bottom up")
		}
		im.report.Inputs = append(im.report.Inputs, input)
		return nil
	})
}

// trend is which ways the times of a file have gone.
type trend struct {
	last              follow.Seconds
	begun, rose, fell bool
}

func (t *trend) note(at follow.Seconds) {
	if t.begun {
		t.rose, t.fell = t.rose || at > t.last, t.fell || at < t.last
	}
	t.last, t.begun = at, true
}
