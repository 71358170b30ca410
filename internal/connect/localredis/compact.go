package localredis

import (
	"context"
	"strconv"
	"time"
)

// compactionLimit bounds how long a stop waits for an AOF rewrite.
const compactionLimit = time.Minute

// compact rewrites the AOF if it has outgrown the data, and lets any rewrite in
// progress finish.
//
// Every start replays the whole file, and a server that lives for one command
// at a time would otherwise abandon each rewrite that it began. Failure costs
// only speed: the old file stays in use until a new one is complete.
func (s *server) compact(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, compactionLimit)
	defer cancel()
	if aof := s.settledAOF(ctx); aof.bloated() && freeBytes(s.dir) >= leastRoom && s.client.BgRewriteAOF(ctx).Err() == nil {
		s.settledAOF(ctx)
	}
}

// aofSizes are in bytes.
type aofSizes struct {
	total    int64
	snapshot int64 // the part that the last rewrite wrote
	memory   int64 // what the server uses now
}

// bloated spaces rewrites so that their cost is in proportion to what was
// written or deleted in between.
func (a aofSizes) bloated() bool {
	const negligible = 1 << 20
	grew := a.total-a.snapshot > max(negligible, a.snapshot/2)
	shrank := a.total > 2*a.memory
	return grew || shrank
}

// settledAOF waits until no rewrite is under way, and returns the sizes then,
// or zeros if the server is not serving.
func (s *server) settledAOF(ctx context.Context) aofSizes {
	for ; ; time.Sleep(5 * pollInterval) {
		info := s.client.InfoMap(ctx, "persistence", "memory")
		number := func(section, field string) int64 {
			n, _ := strconv.ParseInt(info.Item(section, field), 10, 64)
			return n
		}
		if info.Err() != nil || number("Persistence", "loading") != 0 {
			return aofSizes{}
		}
		if number("Persistence", "aof_rewrite_in_progress") == 0 {
			return aofSizes{
				total:    number("Persistence", "aof_current_size"),
				snapshot: number("Persistence", "aof_base_size"),
				memory:   number("Memory", "used_memory"),
			}
		}
	}
}
