package shard

import (
	"context"
	"sync"

	"github.com/redoubt/redoubt/internal/series/page"
)

// Cache holds the blocks that a process has lately read. A block never changes, so nothing
// is ever invalidated. The zero Cache is ready, and is safe for concurrent use.
type Cache struct {
	mu sync.Mutex
	// A block that is used moves to newer. When that is full, older is forgotten.
	newer, older map[blockID]*page.Content
	newerBytes   int
}

// cacheBytes bounds both generations together.
const cacheBytes = 64 << 20

// blockID has the checksum, since a failover can give a number to two blocks.
type blockID struct {
	shard    *Shard
	page     int
	number   uint64
	checksum uint32
}

func (c *Cache) get(id blockID, size int) *page.Content {
	c.mu.Lock()
	defer c.mu.Unlock()
	content := c.newer[id]
	if content == nil && c.older[id] != nil {
		content = c.older[id]
		c.keep(id, content, size)
	}
	return content
}

func (c *Cache) put(id blockID, content *page.Content, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keep(id, content, size)
}

func (c *Cache) keep(id blockID, content *page.Content, size int) {
	const overhead = 700
	if c.newer == nil || c.newerBytes >= cacheBytes/2 {
		c.newer, c.older, c.newerBytes = map[blockID]*page.Content{}, c.newer, 0
	}
	c.newer[id] = content
	c.newerBytes += size + overhead
}

// blockRead is a block to fetch, and then its content or its damage.
type blockRead struct {
	page    int
	block   page.Block
	content *page.Content
	damage  *keyError
}

func (s *Shard) blockID(r *blockRead) blockID {
	return blockID{s, r.page, r.block.Number, r.block.Checksum}
}

// fetchBlocks fills in the reads in one round trip. cache may be nil.
func (s *Shard) fetchBlocks(ctx context.Context, reads []*blockRead, cache *Cache) error {
	var missing []*blockRead
	var wanted []stringRead
	for _, r := range reads {
		if cache != nil {
			r.content = cache.get(s.blockID(r), r.block.Size)
		}
		if r.content == nil {
			missing, wanted = append(missing, r), append(wanted, stringRead{shard: s, key: s.keys.block(r.page, r.block.Number), size: r.block.Size})
		}
	}
	found, err := s.set.fetchStrings(ctx, wanted)
	for i, data := range found {
		r := missing[i]
		content, bad := r.block.Open(data)
		if bad != nil {
			r.damage = &keyError{wanted[i].key, bad}
			continue
		}
		r.content = content
		if cache != nil {
			cache.put(s.blockID(r), content, r.block.Size)
		}
	}
	return err
}
