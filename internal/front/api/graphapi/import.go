package graphapi

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Batch is what an import and an adoption both take.
type Batch struct {
	graph.ImportOptions
	api.BadLines
}

// Import asks to load files.
type Import struct {
	Batch
	graph.FileOptions
	api.TimeZone
}

// Adopt asks to load another program's sets or sorted sets.
type Adopt struct {
	Batch
	Patterns []string `query:"pattern,explode" required:"true" flag:"-" doc:"The keys' name with {id} in the user's place, such as following:{id}; repeat it for more"`
	Members  string   `query:"members" value:"list" doc:"Which list of its user a key holds: following or followers (default: what the pattern says)"`
	Kind     string   `query:"kind" value:"kind" doc:"What the keys hold: follow, request, block or mute"`
}

// Loaded is the report of an import or an adoption.
type Loaded struct {
	Graph  string `json:"graph"`
	DryRun bool   `json:"dry_run,omitempty"`
	graph.ImportReport
}

// UnitOf returns what the Read and Bad of an input count: a file's lines, the members of keys, or a query's rows.
func UnitOf(in graph.InputReport) string {
	switch in.Format {
	case "sets":
		return "member"
	case "sql":
		return "row"
	}
	return "line"
}

// Import reads all files before it stores anything. Bad lines and refused follows are
// passed over, and are a [*api.ReportError] at the end.
func (s *Service) Import(ctx context.Context, name string, r Import, files ...api.File) (Loaded, error) {
	zone, err := api.ParseZone(r.TZ)
	if err != nil {
		return Loaded{}, err
	}
	r.Zone, r.Header = zone, strings.ToLower(r.Header)
	loaded, err := s.load(ctx, name, r.Batch, func(im *graph.Import) error {
		return api.ReadEach(files, func(name string, content io.Reader) error { return im.ReadFile(name, content, r.FileOptions) })
	})
	// Only a load that got as far as its report has inputs.
	if len(loaded.Inputs) > 0 && loaded.Users == 0 {
		return api.WithReport(loaded, api.ErrNothingToStore)
	}
	return loaded, err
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
			if err := im.ReadSets(ctx, source, graph.Sets{Pattern: pattern, Members: members, Kind: r.Kind}); err != nil {
				return err
			}
		}
		return nil
	})
}

// AdoptQuery is Import from the rows of a query. With no tz, its times are in the database's zone.
func (s *Service) AdoptQuery(ctx context.Context, name string, b Batch, source *sql.DB, query, tz string) (_ Loaded, err error) {
	var zone *time.Location
	if tz != "" {
		if zone, err = api.ParseZone(tz); err != nil {
			return Loaded{}, err
		}
	}
	return s.load(ctx, name, b, func(im *graph.Import) error { return im.ReadQuery(ctx, source, query, zone) })
}

// load commits what read gathers.
func (s *Service) load(ctx context.Context, name string, b Batch, read func(*graph.Import) error) (Loaded, error) {
	g := s.db.Graph(name)
	// This finds a missing graph before a long input is read.
	if _, err := g.Info(ctx); errors.Is(err, graph.ErrInvalid) && name != graph.DefaultGraph {
		return Loaded{}, err
	}
	b.Reserve, b.ReserveDisk = budget.Of(ctx).Meter().Reach, budget.Of(ctx).ReachDisk
	im := g.Import(b.ImportOptions)
	defer im.Discard()
	if err := read(im); err != nil {
		return Loaded{}, err
	}
	r, err := im.Commit(ctx)
	if err != nil && r.Followed+r.Unfollowed+r.OthersAdded+r.OthersEnded == 0 {
		return Loaded{}, err
	}
	loaded := Loaded{name, b.DryRun, r}
	return api.WithReport(loaded, cmp.Or(err, loaded.shortfall(b)))
}

// shortfall is the error of a load that has left something out.
func (l Loaded) shortfall(b Batch) error {
	if l.Refused > 0 {
		return fault.Newf(api.ErrIncomplete, "%s would pass the limit of a user's followees, and the rest is stored; to keep them, import into a graph created with a higher limit",
			amount.Of(l.Refused, "follow"))
	}
	bad, unit := 0, ""
	for _, in := range l.Inputs {
		bad, unit = bad+in.Bad, UnitOf(in)
	}
	return b.Judge(bad, unit, b.DryRun)
}
