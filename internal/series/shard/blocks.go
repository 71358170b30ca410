package shard

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/page"
)

// blockRead is a block to fetch, and then its content or its damage.
type blockRead struct {
	page    int
	block   page.Block
	content *page.Content
	damage  *keyError
}

func (s *Shard) blockID(r *blockRead) blockID {
	return blockID{pageID{s, r.page}, r.block.Number, r.block.Checksum}
}

// findBlock looks among one page's reads. It returns nil if none is for the block.
func findBlock(reads []*blockRead, b page.Block) *blockRead {
	for _, r := range reads {
		if r.block.Number == b.Number {
			return r
		}
	}
	return nil
}

// fetchBlocks fills in the reads in one round trip. cache may be nil.
func (s *Shard) fetchBlocks(ctx context.Context, reads []*blockRead, cache *Cache) error {
	var missing []*blockRead
	var wanted []stringRead
	for _, r := range reads {
		if cache != nil {
			r.content = cache.blocks.get(s.blockID(r))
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
			cache.blocks.put(s.blockID(r), content, r.block.Size)
		}
	}
	return err
}
