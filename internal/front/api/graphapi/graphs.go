package graphapi

import (
	"context"
	"fmt"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Graphs is the names of all graphs.
type Graphs struct {
	Graphs []string `json:"graphs"`
}

// Graphs returns them in order.
func (s *Service) Graphs(ctx context.Context) (Graphs, error) {
	names, err := s.db.Graphs(ctx)
	return Graphs{append([]string{}, names...)}, err
}

// Settings are fixed when a graph is created.
type Settings struct {
	Authority    string `json:"authority,omitempty" value:"name" doc:"What holds every follow: redis (default) or sql"`
	MaxFollowing int    `json:"max_following,omitempty" doc:"The most accounts that one user may follow; also ask to follow, block or mute (default 50000)"`
	HotFollowers int    `json:"hot_followers,omitempty" doc:"With sql, how many of an account's newest followers Redis holds (default 10000)"`
	IdleAfter    string `json:"idle_after,omitempty" value:"duration" doc:"With sql, how long Redis holds a user whom nobody reads (default 1d)"`
	Shards       int    `json:"shards,omitempty" doc:"Among how many slots the users are spread (default: 1, or 8 for each primary of a Cluster)"`
}

// NeedsSQL reports whether a graph with these settings is kept in a database.
func (s Settings) NeedsSQL() bool { return api.Word[graph.Authority](s.Authority) == graph.SQL }

// Create makes a graph, or finds that it exists with the same settings.
func (s *Service) Create(ctx context.Context, name string, asked Settings) (_ Info, err error) {
	settings := graph.Settings{
		Authority: api.Word[graph.Authority](asked.Authority), MaxFollowing: asked.MaxFollowing, HotFollowers: asked.HotFollowers, Shards: asked.Shards,
	}
	if asked.IdleAfter != "" {
		if settings.IdleAfter, err = timetext.ParseDuration(asked.IdleAfter); err != nil {
			return Info{}, fmt.Errorf("the idle time: %w", err)
		} else if settings.IdleAfter == 0 {
			return Info{}, fault.Invalidf("users cannot leave Redis at once; give an idle time of a minute or more")
		}
	}
	if _, err := s.db.Create(ctx, name, settings); err != nil {
		return Info{}, err
	}
	info, err := s.Info(ctx, name, false)
	return info, fault.After(err, "graph %s was created", name)
}

// Info describes a graph.
type Info struct {
	Graph       string   `json:"graph"`
	Settings    Settings `json:"settings"`
	Pending     int64    `json:"pending" doc:"What the upkeep has yet to see to: half-written edges, or rows of SQL's outbox"`
	NeedsRepair bool     `json:"needs_repair,omitempty" doc:"Whether a rollback has been noticed since the last verify"`
	Removing    []string `json:"removing,omitempty" doc:"The users whose removal is under way"`
	Losses      int64    `json:"losses,omitempty" doc:"The times that Redis lost changes that it had acknowledged to this process"`
	Bytes       *int64   `json:"bytes,omitempty" doc:"Memory in Redis, if it was asked for and the server says"`
	Follows     *int64   `json:"follows,omitempty" doc:"How many that memory holds, if it was asked for and Redis is the authority"`
}

// Info looks at every key if it is to measure memory.
func (s *Service) Info(ctx context.Context, name string, memory bool) (Info, error) {
	i, err := s.db.Graph(name).Info(ctx)
	if err != nil {
		return Info{}, err
	}
	info := Info{Graph: name, Pending: i.Pending, NeedsRepair: i.NeedsRepair, Removing: i.Removing, Losses: i.Losses, Settings: Settings{
		Authority: string(i.Settings.Authority), MaxFollowing: i.Settings.MaxFollowing, HotFollowers: i.Settings.HotFollowers, Shards: i.Settings.Shards,
	}}
	if i.Settings.IdleAfter > 0 {
		info.Settings.IdleAfter = timetext.FormatDuration(i.Settings.IdleAfter)
	}
	if !memory {
		return info, nil
	}
	bytes, err := s.db.Graph(name).Memory(ctx)
	info.Bytes = api.KnownBytes(bytes)
	if err == nil && i.Settings.Authority == graph.Redis {
		info.Follows = new(int64)
		err = s.db.Graph(name).Edges(ctx, func(string, graph.Link) error { *info.Follows++; return nil })
	}
	return info, err
}

// Drop removes a graph and its edges.
func (s *Service) Drop(ctx context.Context, name string) (api.Dropped, error) {
	return api.Dropped{Name: name}, s.db.Drop(ctx, name)
}

// Verified is what a reading of the whole graph found, all of which it has repaired.
type Verified struct {
	Graph string `json:"graph"`
	graph.Verification
	Repaired int64 `json:"repaired" doc:"The sum of halves, counts, keys, copies and forbidden"`
}

// Verify compares and repairs a graph.
func (s *Service) Verify(ctx context.Context, name string) (Verified, error) {
	v, err := s.db.Graph(name).Verify(ctx)
	return Verified{name, v, v.Repaired()}, err
}

// AcceptLoss gives up a graph that was lost, and leaves alone any that has taken its name.
func (s *Service) AcceptLoss(ctx context.Context, name string) (api.Accepted, error) {
	return api.Accepted{Name: name}, s.db.AcceptLoss(ctx, name)
}
