package ingest

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/series"
)

// This holds about 250,000 series of five labels.
const idCacheBytes = 64 << 20

// idCache spares parsing a series' labels for each of its points.
type idCache struct {
	seed  maphash.Seed
	parts [64]idCachePart
}

// known is a series, and how a protocol spells it.
type known struct {
	key string
	id  series.ID
	// next is the series that last came after it. Collectors keep to an order, so
	// that spares most lookups. It is itself once it has been evicted.
	next atomic.Pointer[known]
}

// successor returns nil if there is none, and k may be nil.
func (k *known) successor() *known {
	if k == nil {
		return nil
	}
	if next := k.next.Load(); next != nil && next.next.Load() != next {
		return next
	}
	return nil
}

// precede leaves an evicted series alone, so that it keeps no other alive.
func (k *known) precede(next *known) {
	if k == nil || k == next {
		return
	}
	if old := k.next.Load(); old != k {
		k.next.CompareAndSwap(old, next)
	}
}

type idCachePart struct {
	mu  sync.Mutex
	ids map[string]*known
	// room is how many more bytes it may hold.
	room int
}

func newIDCache(bytes int) *idCache {
	c := &idCache{seed: maphash.MakeSeed()}
	for i := range c.parts {
		c.parts[i] = idCachePart{ids: map[string]*known{}, room: bytes / len(c.parts)}
	}
	return c
}

func (c *idCache) partOf(key []byte) *idCachePart {
	return &c.parts[maphash.Bytes(c.seed, key)%uint64(len(c.parts))]
}

func (p *idCachePart) get(key []byte) *known {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ids[string(key)]
}

// put returns nil if it turns the series away. Collectors go round their series, so once
// those outnumber the cache, no choice of them hits more often than another. A full cache
// therefore takes only the odd one, to follow a fleet that changes, and evicts at random.
func (p *idCachePart) put(key []byte, id series.ID) *known {
	const oneIn = 16
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.room < entryBytes(len(key), id) && rand.N(oneIn) != 0 {
		return nil
	}
	if k := p.ids[string(key)]; k != nil {
		return k
	}
	// Each point reads both names, so they lie together.
	both := string(key) + labels.ID(id).Key()
	k := &known{key: both[:len(key)], id: series.ID(labels.FromKey(both[len(key):]))}
	p.ids[k.key] = k
	p.room -= k.bytes()
	for _, old := range p.ids {
		if p.room >= 0 {
			break
		}
		delete(p.ids, old.key)
		old.next.Store(old)
		p.room += old.bytes()
	}
	return k
}

func (k *known) bytes() int { return entryBytes(len(k.key), k.id) }

func entryBytes(keyLength int, id series.ID) int {
	const overhead = 96
	return overhead + keyLength + id.Size()
}
