package watch

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

const (
	// replicaLag is how far behind a replica may be. Writes stop waiting for it sooner.
	replicaLag = 5 * time.Second
	// After this long without a replica, a primary is taken to be meant to have none.
	replicaMemory = 7 * 24 * time.Hour
	// bestReplica is the reader, in a primary's scope, that says that it has had a replica.
	bestReplica = "replica"
)

// lookAtReplicas raises an alert for a primary that has had a replica, and has none that keeps up.
func (r *round) lookAtReplicas(ctx context.Context, name string, node *redis.Client, s *scope) error {
	info, err := node.Info(ctx, "replication", "commandstats").Result()
	if err != nil {
		return err
	}
	now := redisx.ParseReplication(info)
	reader, known := s.Readers[bestReplica]
	if !known && now.Live == 0 && !wasReplicated(info) {
		return nil
	}
	if now.Live == 0 {
		now.Confirmed = -1
	}
	reader.advance(now.Confirmed, now.Offset, r.At)
	s.Readers = map[string]chase{bestReplica: reader}

	const harm = "a failover or a lost machine can lose what is written meanwhile"
	switch {
	case now.Live == 0 && reader.Waited > replicaMemory:
		s.Readers = nil
	case now.Live == 0:
		s.Found.raise(NoReplica, "Redis "+name, "it has lost its replicas, so %s; start one, or repair its link", harm)
	case reader.Waited >= replicaLag:
		s.Found.raise(NoReplica, "Redis "+name, "its replicas are %s or more behind, so %s; check their load and their links", roughly(reader.Waited), harm)
	}
	return nil
}

// wasReplicated reports whether a primary had a replica, or was one, within the hour for
// which it keeps a backlog. Fetching a snapshot starts a backlog too, but not with PSYNC.
func wasReplicated(info string) bool {
	has := func(text string) bool { return strings.Contains(info, text) }
	promoted := !has("second_repl_offset:-1")
	firstSync := has("connected_slaves:") && !has("connected_slaves:0") && (!has(",state=online,") || has(",offset=0,"))
	return has("repl_backlog_active:1") && (promoted || has("cmdstat_psync:") && !firstSync)
}
