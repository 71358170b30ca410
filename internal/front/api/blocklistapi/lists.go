package blocklistapi

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/front/api"
)

// Lists is the names of all lists.
type Lists struct {
	Lists []string `json:"lists"`
}

// Lists returns them in order.
func (s *Service) Lists(ctx context.Context) (Lists, error) {
	names, err := s.db.Lists(ctx)
	return Lists{append([]string{}, names...)}, err
}

// NeedsSQL reports whether a list with these settings is kept in a database.
func NeedsSQL(s blocklist.Settings) bool {
	return api.Word[blocklist.Authority](s.Authority) == blocklist.SQL
}

// Create makes a list, or finds that it exists with the same settings.
func (s *Service) Create(ctx context.Context, list string, settings blocklist.Settings) (ListInfo, error) {
	settings.Authority = api.Word[blocklist.Authority](settings.Authority)
	settings.Structure = api.Word[blocklist.Structure](settings.Structure)
	if _, err := s.db.Create(ctx, list, settings); err != nil {
		return ListInfo{}, err
	}
	info, err := s.describe(ctx, list)
	return info, fault.After(err, "list %s was created", list)
}

// ListInfo describes a list.
type ListInfo struct {
	List        string                    `json:"list"`
	Settings    *blocklist.Settings       `json:"settings,omitempty"`
	Revision    *int64                    `json:"revision,omitempty" doc:"That of the last change"`
	Unpublished int64                     `json:"unpublished_revisions,omitempty" doc:"The revisions that SQL has and Redis lacks, or that came since this process last heard from Redis"`
	RedisError  string                    `json:"redis_error,omitempty" doc:"Why Redis could not be asked about a list that SQL has"`
	Verified    *time.Time                `json:"verified,omitempty" doc:"When the list was last verified"`
	Drift       int                       `json:"drift,omitempty" doc:"What that repaired"`
	Losses      int64                     `json:"losses,omitempty" doc:"The times that Redis lost a change that it had acknowledged to this process"`
	PlainSets   map[blocklist.Kind]string `json:"plain_sets,omitempty" doc:"The key of each kind's plain set"`
	Bytes       *int64                    `json:"bytes,omitempty" doc:"Memory in Redis, if it was asked for and the server says"`
	Mirror      *MirrorStatus             `json:"mirror,omitempty" doc:"The copy from which this server's gate answers"`
	Unavailable string                    `json:"unavailable,omitempty" doc:"Why only the mirror is described"`
}

// infoPatience keeps an outage from hiding a mirror's status for long.
const infoPatience = 3 * time.Second

// Info describes a list and its mirror, or the mirror alone if the list cannot be read.
// It looks at every key if it is to measure memory.
func (s *Service) Info(ctx context.Context, list string, memory bool) (ListInfo, error) {
	info, err := s.describeWithMirror(ctx, list)
	if err != nil || !memory {
		return info, err
	}
	bytes, err := s.db.List(list).Memory(ctx)
	info.Bytes = api.KnownBytes(bytes)
	return info, err
}

func (s *Service) describeWithMirror(ctx context.Context, list string) (ListInfo, error) {
	if s.mirrors.Of(list) == nil {
		return s.describe(ctx, list)
	}
	ctx, cancel := context.WithTimeout(ctx, infoPatience)
	defer cancel()
	info, err := s.describe(ctx, list)
	if errors.Is(err, blocklist.ErrNotFound) {
		return info, err
	}
	info.Mirror, info.Unavailable = s.mirrors.status(list), api.Message(err)
	return info, nil
}

func (s *Service) describe(ctx context.Context, list string) (ListInfo, error) {
	i, err := s.db.List(list).Info(ctx)
	if err != nil {
		return ListInfo{List: list}, err
	}
	return ListInfo{
		List: list, Settings: &i.Settings, Revision: &i.Revision, Unpublished: i.Unpublished, RedisError: api.Message(i.RedisErr),
		Verified: api.TimeOf(i.Verified), Drift: i.Drift, Losses: i.Losses, PlainSets: i.PlainSets,
	}, nil
}

// Dropping is how a list is to be dropped.
type Dropping struct {
	Force bool `query:"force" doc:"Drop it even if a gate is being asked about it"`
}

// Drop removes a list and its entries.
func (s *Service) Drop(ctx context.Context, list string, how Dropping) (api.Dropped, error) {
	if how.Force {
		return api.Dropped{Name: list}, s.db.ForceDrop(ctx, list)
	}
	return api.Dropped{Name: list}, s.db.Drop(ctx, list)
}

// Verified is what a comparison found, all of which it has repaired.
type Verified struct {
	List string `json:"list"`
	blocklist.Verification
	Examples []Entry `json:"examples,omitempty"`
}

// Verify compares and repairs a list.
func (s *Service) Verify(ctx context.Context, list string) (Verified, error) {
	v, err := s.db.List(list).Verify(ctx)
	return verifiedOf(list, v), err
}

// Sync is Verify that also accepts what cannot be repaired.
func (s *Service) Sync(ctx context.Context, list string) (Verified, error) {
	v, err := s.db.List(list).Sync(ctx)
	return verifiedOf(list, v), err
}

func verifiedOf(list string, v blocklist.Verification) Verified {
	return Verified{list, v, api.Each(v.Examples, entryOf)}
}
