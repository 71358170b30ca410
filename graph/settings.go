package graph

import (
	"cmp"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// Authority is where a change is first stored, and what the rest must match.
type Authority string

const (
	// Redis alone holds every edge.
	Redis Authority = "redis"
	// SQL holds every edge, and Redis a copy of the users who are being read.
	SQL Authority = "sql"
)

// Settings are fixed when a graph is created. The zero value is a graph in [Redis].
type Settings struct {
	Authority Authority `json:"authority"`
	// MaxFollowing is the most accounts that one user may follow: 50,000 by default,
	// and at most 100,000. It also bounds a user's sent requests, blocks and mutes, each
	// on its own. Followers have no limit.
	MaxFollowing int `json:"max_following"`
	// HotFollowers is how many of an account's newest followers Redis holds in front
	// of [SQL]: 10,000 by default, and at most 100,000.
	HotFollowers int `json:"hot_followers,omitzero"`
	// IdleAfter is how long Redis holds a user whom nobody reads, in front of [SQL].
	// The default is a day.
	IdleAfter time.Duration `json:"idle_after,omitzero"`
	// Shards is among how many slots the users are spread: by default one on a single
	// server, and eight for each primary of a Cluster. A graph that is later to move
	// into a Cluster needs more than one.
	Shards int `json:"shards"`
}

const (
	mostInList       = 100_000
	shardsPerPrimary = 8
	mostShards       = 128
)

func (s Settings) withDefaults() Settings {
	s.Authority, s.MaxFollowing = cmp.Or(s.Authority, Redis), cmp.Or(s.MaxFollowing, 50_000)
	if s.Authority == SQL {
		s.HotFollowers, s.IdleAfter = cmp.Or(s.HotFollowers, 10_000), cmp.Or(s.IdleAfter, 24*time.Hour)
	}
	return s
}

func (s Settings) validate() error {
	switch {
	case s.Authority != Redis && s.Authority != SQL:
		return fault.Invalidf("%.40q is not an authority; use redis or sql", s.Authority)
	case s.MaxFollowing < 1 || s.MaxFollowing > mostInList:
		return fault.Invalidf("a user cannot be limited to %d followees; give 1 to %d", s.MaxFollowing, mostInList)
	case s.Shards < 0 || s.Shards > mostShards:
		return fault.Invalidf("a graph cannot have %d shards; give 1 to %d", s.Shards, mostShards)
	case s.Authority == Redis && (s.HotFollowers != 0 || s.IdleAfter != 0):
		return fault.Invalidf("with the redis authority every user stays whole in Redis; leave out the hot followers and the idle time, or use sql")
	case s.Authority == SQL && (s.HotFollowers < 1 || s.HotFollowers > mostInList):
		return fault.Invalidf("Redis cannot hold %d followers of an account; give 1 to %d", s.HotFollowers, mostInList)
	case s.Authority == SQL && s.IdleAfter < time.Minute:
		return fault.Invalidf("users cannot leave Redis after %v; give a minute or more", s.IdleAfter)
	}
	return nil
}

// A record of oldFormat is that of a graph whose keys may be in that format too.
const recordFormat, oldFormat = 2, 1

// record is a graph's entry in the registry, and in SQL. The zero record is none.
type record struct {
	registry.Header
	Settings
	// Tags are the shards' hash tags.
	Tags []string `json:"tags"`
}

func newRecord(settings Settings) record {
	header := registry.Header{Format: recordFormat, Identity: redisx.NewToken()}
	return record{header, settings, redisx.SpreadTags(max(settings.Shards, 1))}
}

// Usable is lifecycle.Record's.
func (r record) Usable() bool {
	return (r.Format == recordFormat || r.Format == oldFormat) && len(r.Tags) > 0 && r.validate() == nil
}

func (r record) at(stage registry.Stage) record { return lifecycle.At(r, stage) }
