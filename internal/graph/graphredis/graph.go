// Package graphredis keeps follow graphs in Redis: as the authority, or as a copy
// of the hot part of what SQL holds. docs/internals/graphs.md has the formats.
package graphredis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/groupcommit"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Config says which graph, and how to reach it.
type Config struct {
	Peer *peer.Peer
	// Client is the peer's, or a less patient one.
	Client         *redisx.Client
	Name, Identity string
	// Tags are the shards' hash tags.
	Tags         []string
	MaxFollowing int
	// HotFollowers is how many followers a copy holds. It is zero where Redis is the authority.
	HotFollowers int
	// TempDir is where a load sorts, if not in the default place.
	TempDir string
}

// Graph is one graph's keys. It is safe for concurrent use.
type Graph struct {
	Config
	// Losses counts the times that this process found acknowledged writes missing.
	Losses atomic.Int64

	// mark is what its markers start with.
	mark          string
	shards        []*shard
	lastReconcile peer.Turn
	large         largeUsers
}

// shard is the users whose keys share a slot.
type shard struct {
	*Graph
	index     int
	keys      keys
	marker    string
	sequences redisx.SequencePool
	// knownTable and wantedBuckets are from the marker that was last seen.
	knownTable    atomic.Uint64
	wantedBuckets atomic.Uint32
	growing       sync.Mutex
	// These group concurrent single reads and changes.
	reads   *groupcommit.Queue[lookup]
	changes *groupcommit.Queue[singleChange]
}

// New touches nothing.
func New(config Config) *Graph {
	g := &Graph{Config: config}
	if config.Identity != "" {
		g.mark = "2 " + config.Identity + " "
	}
	for i, tag := range config.Tags {
		k := shardKeys(config.Peer.Prefix, config.Name, tag)
		s := &shard{Graph: g, index: i, keys: k, marker: k.marker()}
		s.reads = newQueue(g.Peer, 2, headsPerCall, g.lookUp)
		s.changes = newQueue(g.Peer, 1, follow.MaxBatch, s.changeAll)
		g.shards = append(g.shards, s)
	}
	return g
}

// newQueue is for items that borrow nothing from their callers.
func newQueue[T any](p *peer.Peer, inFlight, most int, send func(context.Context, []*T)) *groupcommit.Queue[T] {
	return &groupcommit.Queue[T]{Peer: p, InFlight: inFlight, MaxSize: most, Prepare: func(items []*T) func(context.Context) {
		return func(ctx context.Context) { send(ctx, items) }
	}}
}

func (g *Graph) holdsCopies() bool { return g.HotFollowers > 0 }

func (g *Graph) shardOf(u follow.User) *shard {
	if len(g.shards) == 1 {
		return g.shards[0]
	}
	return g.shards[wire.Checksum([]byte(u))%uint32(len(g.shards))]
}

// byShard groups the numbers from 0 to n-1 by the shard of a user, keeping their order.
func (g *Graph) byShard(n int, user func(i int) follow.User) map[*shard][]int {
	groups := map[*shard][]int{}
	for i := range n {
		s := g.shardOf(user(i))
		groups[s] = append(groups[s], i)
	}
	return groups
}

// eachShard does each shard's work at the same time, and returns one of the errors.
func eachShard[T any](work map[*shard]T, do func(*shard, T) error) error {
	var shards errgroup.Group
	for s, item := range work {
		if len(work) == 1 {
			return do(s, item)
		}
		shards.Go(func() error { return do(s, item) })
	}
	return shards.Wait()
}

// now returns Unix seconds.
func (g *Graph) now() int64 { return g.Peer.Clock.Now() / 1e6 }

// Mark writes the markers that are missing or of format 1. For copies, it also starts a new epoch
// on each shard whose server has changed. It fails with follow.ErrGone if another
// graph's markers are in the way.
func (g *Graph) Mark(ctx context.Context) error {
	markers := g.markers()
	if !g.holdsCopies() {
		return g.writeMarkers(ctx, make([]string, len(markers)))
	}
	// Some services refuse INFO in a script, so the servers are named beforehand. If
	// the names are the same afterwards, those servers are the ones that ran it.
	var marked []string
	for backoff := g.Client.Backoff(); ; {
		owners, err := g.Client.Owners(ctx, markers)
		if err != nil || slices.Equal(owners, marked) {
			return err
		}
		if marked != nil && !backoff.Pause(ctx) {
			return fault.TryAgainf("graph %s: its Redis server was replaced during the call; try again", g.Name)
		}
		if err := g.writeMarkers(ctx, owners); err != nil {
			return err
		}
		marked = owners
	}
}

func (g *Graph) markers() []string {
	markers := make([]string, len(g.shards))
	for i, s := range g.shards {
		markers[i] = s.marker
	}
	return markers
}

// Confirm returns once all that the shards have is at the client's Ack level.
func (g *Graph) Confirm(ctx context.Context) error {
	states := make([]string, len(g.shards))
	for i, s := range g.shards {
		states[i] = s.keys.state()
	}
	return g.Client.Confirm(ctx, states...)
}

// writeMarkers takes the name of each shard's server.
func (g *Graph) writeMarkers(ctx context.Context, owners []string) error {
	calls := make([]*redisx.Call, len(g.shards))
	for i, s := range g.shards {
		epoch := ""
		if g.holdsCopies() {
			epoch = shortToken()
		}
		calls[i] = s.call(markScript, []string{s.keys.bucket(0), s.keys.state()}, epoch, owners[i])
	}
	return outcome(g.Client.RunAcked(ctx, calls...), calls...)
}

func shortToken() string { return redisx.NewToken()[:tokenBytes] }

// Remove deletes every key of the graph, markers first so that writers stop. With
// no identity it deletes those of any graph of its name. It reports whether it
// found any.
func (g *Graph) Remove(ctx context.Context) (found bool, err error) {
	remove := func(byShard map[keys][]string) error {
		var calls []*redisx.Call
		for k, names := range byShard {
			calls = append(calls, (&shard{Graph: g, marker: k.marker()}).call(removeScript, names))
		}
		return g.Client.RunAcked(ctx, calls...)
	}
	markers := map[keys][]string{}
	for _, s := range g.shards {
		markers[s.keys] = nil
	}
	if err := remove(markers); err != nil {
		return false, err
	}
	var seen atomic.Bool
	err = g.Client.Scan(ctx, g.pattern(), func(_ redis.UniversalClient, names []string) error {
		seen.Store(true)
		byShard := map[keys][]string{}
		for _, name := range names {
			k, _ := splitKey(name)
			byShard[k] = append(byShard[k], name)
		}
		return remove(byShard)
	})
	return seen.Load(), err
}

// Memory returns the bytes that the graph's keys take, or -1 where Redis will not say.
func (g *Graph) Memory(ctx context.Context) (int64, error) { return g.Client.Memory(ctx, g.pattern()) }
