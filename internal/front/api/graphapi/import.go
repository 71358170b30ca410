package graphapi

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Batch is what an import and an adoption both take.
type Batch struct {
	Undirected bool `query:"undirected" doc:"Take each edge for a follow in both directions"`
	Replace    bool `query:"replace" doc:"Also end the follows that the input lacks"`
	Force      bool `query:"force" doc:"Replace even if the input has under half as many follows as the graph"`
	DryRun     bool `query:"dry-run" doc:"Read and report the input, and change nothing"`
	SkipBad    bool `query:"skip-bad" doc:"Do not count unreadable lines or members as a failure"`
	// Progress, if not nil, hears how many changes have been stored.
	Progress func(done, total int)
}

// Import asks to load files.
type Import struct {
	Batch
	FollowerColumn string `query:"follower-column" doc:"A header name, a JSON field or a number from 1"`
	FolloweeColumn string `query:"followee-column" doc:"A header name, a JSON field or a number from 1"`
	TimeColumn     string `query:"time-column" doc:"The same, or none"`
	ActionColumn   string `query:"action-column" doc:"The column that says follow or unfollow, or none"`
	TimeFormat     string `query:"time-format" doc:"dmy, mdy, s, ms, us, ns, epoch, excel, or a strftime or Go layout"`
	TZ             string `query:"tz" doc:"IANA zone of times with no offset; the default is UTC"`
	Header         string `query:"header" doc:"yes or no: whether the first row is a header"`
}

// Adopt asks to load another program's sets or sorted sets.
type Adopt struct {
	Batch
	Patterns []string `query:"pattern,explode" required:"true" doc:"The keys' name with {id} in the user's place, such as following:{id}; repeat it for more"`
	Members  string   `query:"members" doc:"following or followers; the default is what each pattern says"`
}

// Loaded is the account of an import or an adoption.
type Loaded struct {
	Graph      string   `json:"graph"`
	DryRun     bool     `json:"dry_run,omitempty"`
	Users      int      `json:"users" doc:"The ids that were read"`
	Follows    int      `json:"follows" doc:"What the rows come to, without repeats and those that a later row ends"`
	Followed   int      `json:"followed" doc:"The follows that were new; 0 in a dry run"`
	Unfollowed int      `json:"unfollowed" doc:"The follows that were ended; 0 in a dry run"`
	Refused    int      `json:"refused" doc:"The follows past the graph's max_following"`
	AtLimit    []string `json:"at_limit,omitempty" doc:"The first 100 users who had any"`
	Inputs     []Input  `json:"inputs"`
}

// Input says how one file, or one pattern of keys, was read.
type Input struct {
	Name        string            `json:"name"`
	Format      string            `json:"format"`
	Read        int               `json:"read" doc:"Rows or members"`
	SelfFollows int               `json:"self_follows" doc:"Those left out because a user would follow themselves"`
	Skipped     int               `json:"skipped" doc:"Rows that the file marks as ended, or keys that are not sets"`
	Bad         int               `json:"bad" doc:"Lines or members that could not be read"`
	Faults      []api.InputRemark `json:"faults,omitempty" doc:"The first 100 of those"`
	Notes       []string          `json:"notes,omitempty" doc:"Choices that the import made"`
}

// FromKeys reports whether the input is a pattern of keys.
func (in Input) FromKeys() bool { return in.Format == "sets" }

// Unit is what Read and Bad count.
func (in Input) Unit() string {
	if in.FromKeys() {
		return "member"
	}
	return "line"
}

// LoadError is an import or adoption that was carried out in part, with its account.
type LoadError struct {
	Loaded Loaded
	error
}

func (e *LoadError) Unwrap() error { return e.error }

// Import reads all files before it stores anything. Bad lines and refused follows are
// passed over, and are a [*LoadError] at the end.
func (s *Service) Import(ctx context.Context, name string, r Import, files ...api.File) (Loaded, error) {
	zone, err := api.ParseZone(r.TZ)
	if err != nil {
		return Loaded{}, err
	}
	options := graph.FileOptions{
		FollowerColumn: r.FollowerColumn, FolloweeColumn: r.FolloweeColumn, TimeColumn: r.TimeColumn, ActionColumn: r.ActionColumn,
		TimeFormat: r.TimeFormat, Zone: zone, Header: strings.ToLower(r.Header),
	}
	return s.load(ctx, name, r.Batch, func(im *graph.Import) error {
		return api.ReadEach(files, func(name string, content io.Reader) error { return im.ReadFile(name, content, options) })
	})
}

// Adopt is Import from the keys of source, or of the Service's own Redis if that is nil.
func (s *Service) Adopt(ctx context.Context, name string, r Adopt, source redis.UniversalClient) (Loaded, error) {
	members := strings.ToLower(r.Members)
	if members != "" && members != "following" && members != "followers" {
		return Loaded{}, fault.Invalidf("--members %.40q is unknown; use following or followers", r.Members)
	} else if source == nil {
		source = s.redis
	}
	return s.load(ctx, name, r.Batch, func(im *graph.Import) error {
		for _, pattern := range r.Patterns {
			if err := im.ReadSets(ctx, source, graph.Sets{Pattern: pattern, Members: members}); err != nil {
				return err
			}
		}
		return nil
	})
}

// load commits what read gathers.
func (s *Service) load(ctx context.Context, name string, b Batch, read func(*graph.Import) error) (Loaded, error) {
	g := s.db.Graph(name)
	// This finds a missing graph before a long input is read.
	if _, err := g.Info(ctx); errors.Is(err, graph.ErrInvalid) && name != graph.DefaultGraph {
		return Loaded{}, err
	}
	im := g.Import(graph.ImportOptions{
		Undirected: b.Undirected, Replace: b.Replace, Force: b.Force, DryRun: b.DryRun, Progress: b.Progress, Reserve: budget.Of(ctx).Meter().Reach,
	})
	if err := read(im); err != nil {
		return Loaded{}, err
	}
	r, err := im.Commit(ctx)
	if err != nil && r.Followed+r.Unfollowed == 0 {
		return Loaded{}, err
	}
	loaded := Loaded{name, b.DryRun, r.Users, r.Follows, r.Followed, r.Unfollowed, r.Refused, r.AtLimit, api.Each(r.Inputs, inputOf)}
	if err == nil {
		err = loaded.shortfall(b)
	}
	if err != nil {
		return loaded, &LoadError{loaded, err}
	}
	return loaded, nil
}

func inputOf(in graph.InputReport) Input {
	faults := api.Each(in.Faults, func(r graph.Remark) api.InputRemark { return api.InputRemark(r) })
	return Input{in.Name, in.Format, in.Read, in.SelfFollows, in.Skipped, in.Bad, faults, in.Notes}
}

// shortfall is the error of a load that has left something out.
func (l Loaded) shortfall(b Batch) error {
	if l.Refused > 0 {
		return fault.Newf(api.ErrIncomplete, "%s would pass the limit of a user's followees, and the rest is stored; to keep them, import into a graph created with a higher limit",
			amount.Of(l.Refused, "follow"))
	}
	bad := 0
	for _, in := range l.Inputs {
		bad += in.Bad
	}
	if bad > 0 && !b.SkipBad {
		return api.BadInput(bad, l.Inputs[0].Unit(), b.DryRun)
	}
	return nil
}
