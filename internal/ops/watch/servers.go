package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// lookAtServers looks at each primary. One that is no longer among them is forgotten.
func (r *round) lookAtServers(ctx context.Context) {
	var primaries map[string]*redis.Client
	err := r.within(ctx, func(ctx context.Context) (err error) {
		primaries, err = r.primaries(ctx)
		return err
	})
	r.note(ctx, "find the primaries", err)
	if err != nil {
		return
	}
	maps.DeleteFunc(r.Scopes, func(name string, _ *scope) bool {
		node, isServer := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(name, "keys of "), "replicas of "), "Redis ")
		return isServer && primaries[node] == nil
	})
	for name, node := range primaries {
		r.look(ctx, "Redis "+name, func(ctx context.Context, s *scope) error { return r.lookAtMemory(ctx, name, node, s) })
		r.look(ctx, "replicas of Redis "+name, func(ctx context.Context, s *scope) error { return r.lookAtReplicas(ctx, name, node, s) })
		r.look(ctx, "keys of Redis "+name, func(ctx context.Context, s *scope) error { return r.lookAtKeys(ctx, node, s) })
	}
}

// primaries names them as all servers do: only in a Cluster is an address the same to all.
func (w *Watcher) primaries(ctx context.Context) (map[string]*redis.Client, error) {
	var mu sync.Mutex
	primaries := map[string]*redis.Client{}
	return primaries, w.ledger.client.EachPrimary(ctx, func(_ context.Context, node redis.UniversalClient) error {
		client, ok := node.(*redis.Client)
		if !ok {
			return errors.ErrUnsupported
		}
		name := "primary"
		if w.ledger.client.IsCluster() {
			name = client.Options().Addr
		}
		mu.Lock()
		defer mu.Unlock()
		primaries[name] = client
		return nil
	})
}

func (r *round) lookAtMemory(ctx context.Context, name string, node *redis.Client, s *scope) error {
	m, err := memoryOf(ctx, node)
	if err != nil {
		return err
	}
	used, limit := m.used, m.limit
	perSecond := s.Memory.advance(used, r.At)
	s.read(usedBytes, float64(used), name)
	s.read(growthRate, perSecond, name)
	if limit == 0 {
		return nil
	}
	s.read(limitBytes, float64(limit), name)

	subject, full, horizon := "Redis "+name, 0.9, 24*time.Hour
	if slices.ContainsFunc(r.Alerts, func(a Alert) bool { return a.Kind == Memory && a.Subject == subject }) {
		full, horizon = 0.85, 2*horizon // So that it does not end and start at every wobble.
	}
	const cure = "shorten retention, add a cold tier or add memory"
	usage := fmt.Sprintf("it uses %s of %s, %s", size(used), m.bound, size(limit))
	if left := float64(limit-used) / perSecond; perSecond > 0 && used < limit && left < horizon.Seconds() {
		s.Found.raise(Memory, subject, "%s, and at %s an hour will be full in %s; %s", usage, size(int64(perSecond*3600)), roughly(time.Duration(left)*time.Second), cure)
	} else if float64(used) >= full*float64(limit) {
		s.Found.raise(Memory, subject, "%s; %s", usage, cure)
	}
	return nil
}
