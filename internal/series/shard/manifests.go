package shard

import (
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/page"
)

// Only a compactor's step changes a manifest, and every step gives the lease a new random
// token. So a manifest that was read under the lease's present token is still current, and a
// query between two folds fetches none.

// knownManifest is a page's manifest as it was while the lease had some token. It never changes.
type knownManifest struct {
	lease    string
	stored   string
	manifest *page.Manifest
}

// readManifests gives the first reads, which are in order of ref, their manifests as they were at
// the position that it returns. It also returns how many.
func (s *Shard) readManifests(ctx context.Context, named revision, reads []*headRead) (position, int, error) {
	// With this many, a call that finds them all out of date has wasted little.
	const mostPages = 4096
	var pages []int
	var known []*knownManifest
	for i, r := range reads {
		if len(pages) < mostPages && (i == 0 || pageOf(r.ref) != pageOf(reads[i-1].ref)) {
			pages, known = append(pages, pageOf(r.ref)), append(known, s.Cache.manifests.get(pageID{s, pageOf(r.ref)}))
		}
	}
	var lease string
	if last := s.lastLease.Load(); last != nil {
		lease = *last
	}
	current := func(k *knownManifest) bool { return k != nil && lease != "" && k.lease == lease }
	ask := func() (position, []string, error) {
		var keys []string
		for i := 0; i < len(pages) && len(keys) < maxCallItems; i++ {
			if !current(known[i]) {
				keys = append(keys, s.keys.manifest(pages[i]))
			}
		}
		return s.readStrings(ctx, named, keys)
	}
	at, stored, err := ask()
	if err == nil && at.lease != lease && slices.ContainsFunc(known, current) {
		lease = ""
		at, stored, err = ask()
	}
	if err != nil {
		return at, 0, err
	}
	s.lastLease.Store(&at.lease)

	n := 0
	for i, k := range known {
		var damage *keyError
		if !current(k) {
			if len(stored) == 0 {
				break
			}
			k, damage = s.learnManifest(pages[i], k, at.lease, stored[0])
			stored = stored[1:]
		}
		for ; n < len(reads) && pageOf(reads[n].ref) == pages[i]; n++ {
			reads[n].manifest, reads[n].damage = k.manifest, damage
			if damage != nil {
				reads[n].head = layout.NewHead()
			}
		}
	}
	return at, n, nil
}

// learnManifest caches a sound manifest. It parses it unless it is the same as an earlier one, which may be nil.
func (s *Shard) learnManifest(number int, earlier *knownManifest, lease, stored string) (*knownManifest, *keyError) {
	k := &knownManifest{lease: lease, stored: stored}
	if earlier != nil && earlier.stored == stored {
		k.manifest = earlier.manifest
	} else {
		var err error
		if k.manifest, err = page.Parse([]byte(stored)); err != nil {
			return k, &keyError{s.keys.manifest(number), err}
		}
		if earlier != nil {
			for b := range earlier.manifest.Superseded(k.manifest) {
				s.Cache.blocks.forget(blockID{pageID{s, number}, b.Number, b.Checksum})
			}
		}
	}
	const slotBytes = 40
	s.Cache.manifests.put(pageID{s, number}, k, slotBytes*page.Size+3*len(stored))
	return k, nil
}
