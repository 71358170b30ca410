package shard

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/page"
)

// state is all that a process must know of a shard to answer from its caches, as of one instant.
type state struct {
	at position
	// catalog is its token.
	catalog string
	// forgotten is the recent log's count from before that instant.
	forgotten int64
}

// States has some shards', by index.
type States []*state

// readStates asks about the shards in one round trip.
func (set *Set) readStates(ctx context.Context, shards []*Shard) (States, error) {
	states, calls := make(States, set.Len()), make([]*redisx.Call, len(shards))
	if len(shards) == 0 {
		return states, nil
	}
	for i, s := range shards {
		states[s.index], calls[i] = &state{forgotten: s.recent.forgotten.Load()}, s.call(stateScript, nil)
	}
	_ = set.Client.Run(ctx, calls...) // Each call keeps its error.
	for i, s := range shards {
		r, err := replyOf(calls[i])
		if err != nil {
			return nil, err
		}
		seen := states[s.index]
		seen.at = r.position()
		seen.at.lease, seen.catalog = r.text(), r.text()
		s.keyed.Store(seen.at.keyed)
	}
	return states, nil
}

// cachedManifest returns a page's manifest at a position, if it is in the cache.
func (s *Shard) cachedManifest(at position, number int) *page.Manifest {
	known := s.Cache.manifests.get(pageID{s, number})
	if known == nil || at.lease == "" || known.lease != at.lease {
		return nil
	}
	return known.manifest
}

// recall gives reads their manifests as of a state, which may be nil. It reports whether it
// could for all, which a revision has numbered.
func (s *Shard) recall(seen *state, named revision, reads []*headRead) bool {
	if seen == nil || seen.catalog != named.token || reads[0].ref < seen.at.keyed {
		return false
	}
	var manifest *page.Manifest
	for i, r := range reads {
		if i == 0 || pageOf(r.ref) != pageOf(reads[i-1].ref) {
			manifest = s.cachedManifest(seen.at, pageOf(r.ref))
		}
		if manifest == nil {
			return false
		}
		r.manifest = manifest
	}
	return true
}
