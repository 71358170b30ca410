package shard

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
)

// These are the parts of a store's guards that all its processes must share.

// Admit lists as many of the series as leave the store with no more than limit,
// and returns those that it did not. Processes that do so at the same moment may
// together pass the limit.
func (set *Set) Admit(ctx context.Context, ids iter.Seq[labels.ID], limit int) (refused map[labels.ID]bool, err error) {
	isNew := func(id labels.ID) bool {
		_, listed := set.shards[set.ShardOf(id)].catalog.lookup(id)
		return !listed
	}
	var unknown []labels.ID
	for id := range ids {
		if isNew(id) {
			unknown = append(unknown, id)
		}
	}
	if len(unknown) == 0 {
		return nil, nil
	}
	if err := set.admitting.lock(ctx); err != nil {
		return nil, err
	}
	defer set.admitting.unlock()
	room, err := set.roomFor(ctx, unknown, limit)
	if err != nil {
		return nil, err
	}
	refused = map[labels.ID]bool{}
	admitted := make([][]labels.ID, set.Len())
	for _, id := range unknown {
		if _, decided := refused[id]; decided || !isNew(id) {
			continue
		}
		refused[id] = room <= 0
		if room > 0 {
			admitted[set.ShardOf(id)], room = append(admitted[set.ShardOf(id)], id), room-1
		}
	}
	return refused, set.each(func(s *Shard) error {
		if len(admitted[s.index]) == 0 {
			return nil
		}
		return s.registerOptimistically(ctx, admitted[s.index], redisx.Grows)
	})
}

// roomFor brings the mirrors up to date for some series, and returns how many may be added.
// It loads whole catalogs only if the number of their pages leaves that in doubt.
func (set *Set) roomFor(ctx context.Context, ids []labels.ID, limit int) (int, error) {
	room := func() int {
		room := limit
		for _, s := range set.shards {
			room -= s.catalog.len()
		}
		return room
	}
	err := set.each(func(s *Shard) error {
		return s.updateCatalog(ctx, s.catalog.uncovered(func(yield func(labels.ID) bool) {
			for _, id := range ids {
				if set.ShardOf(id) == s.index && !yield(id) {
					return
				}
			}
		})...)
	})
	if err == nil && room() < len(ids) {
		err = set.each(func(s *Shard) error {
			if _, complete := s.catalog.revisionCovering(everything); complete {
				return nil
			}
			return s.refreshCatalog(ctx)
		})
	}
	return room(), err
}

// CatalogIsFull reports whether this process's mirrors have reached [Tuning.MaxCatalogBytes].
func (set *Set) CatalogIsFull() bool {
	var bytes int64
	for _, s := range set.shards {
		bytes += s.catalog.bytes.Load()
	}
	return bytes >= set.Tuning.MaxCatalogBytes
}

// Spend takes tokens from senders' buckets, each of which gains one every interval
// and holds burst. wanted is by a hash of the sender, and is lowered to what each
// was given.
func (set *Set) Spend(ctx context.Context, wanted map[uint64]int, interval time.Duration, burst int) error {
	type place struct {
		shard  int
		bucket byte
	}
	senders := map[place][]uint64{}
	for sender := range wanted {
		p := place{set.shardOfHash(sender), byte(sender % rateBuckets)}
		senders[p] = append(senders[p], sender)
	}
	var calls []*redisx.Call
	var asked [][]uint64
	for p, all := range senders {
		s := set.shards[p.shard]
		for some := range slices.Chunk(all, maxCallItems) {
			call := s.call(rateScript, []string{s.keys.rates(0, p.bucket), s.keys.rates(1, p.bucket)}, set.Now(), interval.Seconds()*1e6, burst)
			for _, sender := range some {
				call.Args = append(call.Args, strconv.FormatUint(sender, 36), wanted[sender])
			}
			calls, asked = append(calls, call), append(asked, some)
		}
	}
	_ = set.Client.Run(ctx, calls...) // Each call keeps its error.
	for i, call := range calls {
		r, err := replyOf(call)
		if err != nil {
			return err
		}
		for _, sender := range asked[i] {
			wanted[sender] = r.int()
		}
	}
	return nil
}

// A shard's senders are spread over this many keys, of about 64 bytes a sender.
const rateBuckets = 16

// HasReceipt reports whether any shard has stored its part of this very write.
func (set *Set) HasReceipt(ctx context.Context, r *Receipt) (found bool, err error) {
	err = set.Client.Retry(ctx, func() error {
		pipe := set.Client.Redis.Pipeline()
		var replies []*redis.SliceCmd
		for _, s := range set.shards {
			for generation := range 2 {
				replies = append(replies, pipe.HMGet(ctx, s.keys.receipts(generation, r.ID[0]), string(r.ID[:])))
			}
		}
		_, err := pipe.Exec(ctx)
		found = err == nil && slices.ContainsFunc(replies, func(reply *redis.SliceCmd) bool { return reply.Val()[0] == string(r.Content[:]) })
		return err
	})
	return found, err
}
