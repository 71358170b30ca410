package banredis

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banhits"
)

var (
	//go:embed lua/hits.lua
	hitsSource string
	hitsScript = redisx.NewScript(redisx.Grows, hitsSource)
)

// The last two keep a call short, even if it must trim each of its shards.
const hitShards, shardsPerCall, countsPerCall = 64, 8, 128

func hitField(e banhits.Entry) string { return string(wire.AppendBytes(nil, e.Source)) + string(e.Key) }

func hitShard(field string) int { return int(wire.Checksum([]byte(field)) % hitShards) }

// HitWriter stores one mirror's hits. It is for one goroutine.
//
// Its batches are numbered by the clock, and go one at a time. Redis keeps each writer's last
// number, so a batch whose reply was lost is sent again, and counts once.
type HitWriter struct {
	catalog Catalog
	keys    keys
	self    string
	number  int64
	batches []*redisx.Call
}

// NewHitWriter returns a writer for the list of a name.
func (c Catalog) NewHitWriter(list string) *HitWriter {
	return &HitWriter{catalog: c, keys: keysOf(c.Prefix, list), self: redisx.NewToken()}
}

// Queue makes batches of the hits of the list that has an identity. The sources go first, so
// that Redis never has fewer hits for a source than for its entries.
func (w *HitWriter) Queue(identity, now int64, sources, entries []banhits.Tally) {
	const fixedKeys, fixedArgs = 3, 4
	var batch *redisx.Call
	add := func(key, field string, n banhits.Count) {
		if batch == nil || len(batch.Args) == fixedArgs+4*countsPerCall || len(batch.Keys) == fixedKeys+shardsPerCall && !slices.Contains(batch.Keys, key) {
			w.number = max(w.number+1, now)
			batch = &redisx.Call{
				Script: hitsScript, Keys: []string{w.keys.marker(), w.keys.hitWriters(), w.keys.sourceHits()},
				Args: []any{identity, w.self, w.number, banhits.MostSources},
			}
			w.batches = append(w.batches, batch)
		}
		if !slices.Contains(batch.Keys, key) {
			batch.Keys = append(batch.Keys, key)
		}
		batch.Args = append(batch.Args, slices.Index(batch.Keys, key)+1, field, n.Hits, n.Last)
	}
	for _, t := range sources {
		add(w.keys.sourceHits(), t.Source, t.Count)
	}
	var byShard [hitShards][]banhits.Tally
	for _, t := range entries {
		shard := hitShard(hitField(t.Entry))
		byShard[shard] = append(byShard[shard], t)
	}
	for shard, tallies := range byShard {
		for _, t := range tallies {
			add(w.keys.entryHits(shard), hitField(t.Entry), t.Count)
		}
	}
}

// ErrNoRoomForHits means that what memory Redis has left is kept for bans.
var ErrNoRoomForHits = fault.TryAgainf("Redis is near maxmemory, and the rest is kept for bans; delete data or raise the limit")

// Send stores what is queued. If it fails, the rest stays queued.
func (w *HitWriter) Send(ctx context.Context) error {
	if len(w.batches) == 0 {
		return nil
	}
	if err := w.checkRoom(ctx); err != nil {
		return err
	}
	for ; len(w.batches) > 0; w.batches = w.batches[1:] {
		if err := w.catalog.Client.Run(ctx, w.batches[0]); err != nil {
			return err
		}
		if w.batches[0].Reply[0] == "absent" {
			return fault.TryAgainf("the list is lost or is being restored")
		}
	}
	w.batches = nil
	return nil
}

func (w *HitWriter) checkRoom(ctx context.Context) error {
	const mostReserved = 16 << 20
	used, limit, err := w.catalog.Client.MemoryAt(ctx, w.keys.marker())
	if limit > 0 && limit-used < min(limit/10, mostReserved) {
		return ErrNoRoomForHits
	}
	return err
}

// Hits returns the stored hits of a list's sources and of its entries. It reads the sources
// last, so that each has at least the hits of its entries.
func (c Catalog) Hits(ctx context.Context, list string) (sources, entries []banhits.Tally, err error) {
	keys := keysOf(c.Prefix, list)
	var hashes []*redis.MapStringStringCmd
	// A pipeline of all the shards could hold Redis for too long.
	for some := range slices.Chunk(keys.hitCounts(), shardsPerCall) {
		replies, err := redisx.Get(ctx, c.Client, func() (replies []*redis.MapStringStringCmd, err error) {
			pipe := c.Client.Redis.Pipeline()
			for _, key := range some {
				replies = append(replies, pipe.HGetAll(ctx, key))
			}
			_, err = pipe.Exec(ctx)
			return replies, err
		})
		if err != nil {
			return nil, nil, err
		}
		hashes = append(hashes, replies...)
	}
	for _, shard := range hashes[:hitShards] {
		for field, text := range shard.Val() {
			r := wire.NewReader([]byte(field))
			source := string(r.Bytes())
			t := banhits.Tally{Entry: banhits.Entry{Key: ban.Key(r.Rest()), Source: source}, Count: parseCount(text)}
			if !t.Key.Valid() || t.Hits == 0 {
				return nil, nil, fault.Damagedf("list %s has hits that cannot be read; delete the key %s", list, shard.Args()[1])
			}
			entries = append(entries, t)
		}
	}
	return parseSources(hashes[hitShards].Val()), entries, nil
}

// SourceHits returns the stored hits of as many of a list's most hit sources as metrics tell apart.
func (c Catalog) SourceHits(ctx context.Context, list string) (map[string]int64, error) {
	fields, err := redisx.Get(ctx, c.Client, func() (map[string]string, error) {
		return c.Client.Redis.HGetAll(ctx, keysOf(c.Prefix, list).sourceHits()).Result()
	})
	sources, hits := parseSources(fields), map[string]int64{}
	slices.SortFunc(sources, banhits.MostHitFirst)
	for _, t := range sources[:min(len(sources), banhits.MostTotals)] {
		hits[t.Source] = t.Hits
	}
	return hits, err
}

func parseSources(fields map[string]string) (sources []banhits.Tally) {
	for source, text := range fields {
		sources = append(sources, banhits.Tally{Entry: banhits.Entry{Source: source}, Count: parseCount(text)})
	}
	return sources
}

// HitsOf returns the stored hits of each of some entries.
func (c Catalog) HitsOf(ctx context.Context, list string, entries []banhits.Entry) (counts []banhits.Count, err error) {
	keys := keysOf(c.Prefix, list)
	for some := range slices.Chunk(entries, 4*countsPerCall) {
		replies, err := redisx.Get(ctx, c.Client, func() (replies []*redis.SliceCmd, err error) {
			pipe := c.Client.Redis.Pipeline()
			for _, e := range some {
				field := hitField(e)
				replies = append(replies, pipe.HMGet(ctx, keys.entryHits(hitShard(field)), field))
			}
			_, err = pipe.Exec(ctx)
			return replies, err
		})
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			text, _ := reply.Val()[0].(string)
			counts = append(counts, parseCount(text))
		}
	}
	return counts, nil
}

// parseCount takes what it cannot read for no hits, as the script does.
func parseCount(text string) (n banhits.Count) {
	if _, err := fmt.Sscanf(text, "%d %d", &n.Hits, &n.Last); err != nil {
		return banhits.Count{}
	}
	return n
}
