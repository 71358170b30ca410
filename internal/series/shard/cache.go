package shard

import (
	"sync"

	"github.com/redoubt/redoubt/internal/series/page"
)

// Cache holds what a process has lately read of pages. Nothing in it needs invalidating: a block
// never changes, and a manifest or an outline says when it was current. The zero Cache
// is ready, and is safe for concurrent use.
type Cache struct {
	blocks    generations[blockID, page.Content]
	manifests generations[pageID, knownManifest]
	outlines  generations[pageID, pageOutlines]
}

type pageID struct {
	shard *Shard
	page  int
}

// blockID has the checksum, since a failover can give a number to two blocks.
type blockID struct {
	pageID
	number   uint64
	checksum uint32
}

// generations keeps what has been used lately. An item that is used moves to newer. When that
// is full, older is forgotten.
type generations[Key comparable, Item any] struct {
	mu           sync.Mutex
	newer, older map[Key]sized[Item]
	newerBytes   int
}

type sized[Item any] struct {
	item  *Item
	bytes int
}

// cacheBytes bounds both generations of one kind of item.
const cacheBytes = 64 << 20

func (g *generations[Key, Item]) get(key Key) *Item {
	g.mu.Lock()
	defer g.mu.Unlock()
	found, ok := g.newer[key]
	if ok {
		return found.item
	}
	found, ok = g.older[key]
	if ok {
		g.keep(key, found)
	}
	return found.item
}

func (g *generations[Key, Item]) put(key Key, item *Item, bytes int) {
	const overhead = 700
	g.mu.Lock()
	defer g.mu.Unlock()
	g.keep(key, sized[Item]{item, bytes + overhead})
}

// forget makes room of an item that nobody will ask for again.
func (g *generations[Key, Item]) forget(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.newerBytes -= g.newer[key].bytes
	delete(g.newer, key)
	delete(g.older, key)
}

func (g *generations[Key, Item]) keep(key Key, s sized[Item]) {
	if g.newer == nil || g.newerBytes >= cacheBytes/2 {
		g.newer, g.older, g.newerBytes = map[Key]sized[Item]{}, g.newer, 0
	}
	g.newerBytes += s.bytes - g.newer[key].bytes
	g.newer[key] = s
}
