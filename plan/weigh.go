package plan

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/amount"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
)

// serverInfo is a primary's INFO, which is all that weighing needs to be allowed.
type serverInfo map[string]string

// number is 0 for a field that the server does not report.
func (i serverInfo) number(field string) float64 {
	n, _ := strconv.ParseFloat(i[field], 64)
	return n
}

func (s *scratch) primaries(ctx context.Context) (infos []serverInfo, err error) {
	var mu sync.Mutex
	err = s.client.Retry(ctx, func() error {
		infos = nil
		return s.client.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
			info, err := redisx.Info(ctx, node)
			mu.Lock()
			defer mu.Unlock()
			infos = append(infos, info)
			return err
		})
	})
	return infos, err
}

// checkRoom refuses a sample that could take any primary near its limit, where it
// would cause evictions or fail other writers.
func (s *scratch) checkRoom(ctx context.Context, sample float64) error {
	const olderServers, buffers, usableShare = 2, 2e6, 0.9
	infos, err := s.primaries(ctx)
	if err != nil {
		return err
	}
	needed := olderServers*sample + buffers
	for _, info := range infos {
		used, limit := info.number("used_memory"), info.number("maxmemory")
		if limit == 0 {
			limit = info.number("total_system_memory")
		}
		if used == 0 {
			return fault.Invalidf("this server does not report its used_memory; measure on one that does, of the same version")
		} else if room := max(usableShare*limit-used, 0); limit > 0 && room < needed {
			return fault.TryAgainf("the sample may need %s, and a primary has %s to spare below 90%% of its memory; nothing was written, so take a smaller --sample or measure on another server",
				amount.Bytes(needed), amount.Bytes(room))
		}
	}
	return nil
}

// reading is the sum over all primaries.
type reading struct {
	// bytes leaves out buffers, and wobble is how far it moved while it was watched.
	bytes, wobble float64
	// changes counts the writes of all clients.
	changes float64
}

// read waits a while for used_memory to stand still. Servers free large values, resize
// tables and count buffers in the background, hz times a second.
func (s *scratch) read(ctx context.Context) (r reading, err error) {
	const watched, mostTries, still = 3, 12, 256
	var last []float64
	for try := 1; ; try++ {
		infos, err := s.primaries(ctx)
		if err != nil {
			return r, err
		}
		r = reading{}
		hz, freeing := 500.0, false
		for _, info := range infos {
			r.bytes += info.number("used_memory")
			for _, buffer := range []string{"mem_clients_normal", "mem_total_replication_buffers", "mem_aof_buffer", "mem_cluster_links"} {
				r.bytes -= info.number(buffer)
			}
			r.changes += info.number("rdb_changes_since_last_save")
			hz, freeing = min(hz, max(info.number("hz"), 10)), freeing || info.number("lazyfree_pending_objects") > 0
		}
		last = append(last[max(len(last)-watched+1, 0):], r.bytes)
		r.wobble = slices.Max(last) - slices.Min(last)
		if len(last) == watched && r.wobble <= still && !freeing || try == mostTries {
			return r, nil
		}
		if !wait.For(ctx, time.Duration(1.2*float64(time.Second)/hz)) {
			return r, redisx.Interrupted(ctx)
		}
	}
}

// weighByRemoving returns what removing the run's keys frees. Their growth would be a
// worse measure: loading takes longer, and leaves scripts and their garbage behind.
func (s *scratch) weighByRemoving(ctx context.Context) (bytes, noise float64, err error) {
	keys, err := s.keys(ctx)
	if err != nil {
		return 0, 0, err
	} else if len(keys) == 0 {
		return 0, 0, fault.TryAgainf("the sample was removed by someone else; measure again")
	}
	remove := func(keys ...string) error {
		return s.client.Retry(ctx, func() error { return unlink(ctx, s.client.Redis, keys) })
	}
	// A server allocates statistics for a command at its first use.
	if err := remove(keys[0]+":absent", keys[len(keys)-1]+":absent"); err != nil {
		return 0, 0, err
	}
	before, err := s.read(ctx)
	if err != nil {
		return 0, 0, err
	}
	if err := remove(keys...); err != nil {
		return 0, 0, err
	}
	after, err := s.read(ctx)
	// Writes between the two readings leave no wobble, and each is taken for a small key.
	const bytesPerWrite = 100
	foreign := max(after.changes-before.changes-float64(len(keys)), 0)
	return before.bytes - after.bytes, max(before.wobble+after.wobble, foreign*bytesPerWrite), err
}

// keys returns the run's, in order.
func (s *scratch) keys(ctx context.Context) (keys []string, err error) {
	var mu sync.Mutex
	err = s.client.Retry(ctx, func() error {
		return s.client.Scan(ctx, s.prefix+":*", func(_ redis.UniversalClient, found []string) error {
			mu.Lock()
			defer mu.Unlock()
			keys = append(keys, found...)
			return nil
		})
	})
	slices.Sort(keys)
	return slices.Compact(keys), err
}
