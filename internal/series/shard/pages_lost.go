package shard

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/page"
)

// abandonLostPage removes the blocks and parts that a lost manifest listed, before a new one
// is begun. Nothing could reach them after that, and they may have deleted points.
func (c *compactor) abandonLostPage(ctx context.Context, p *openPage) error {
	if p == nil || p.damage == nil {
		return nil
	}
	// Such a key is its owner's, a colon and a number.
	owners := map[string]bool{c.keys.manifest(p.number): true}
	for slot := range page.Size {
		owners[c.keys.head(uint32(p.number*page.Size+slot))] = true
	}
	var mu sync.Mutex
	var stray []string
	err := c.lease.during(ctx, func() error {
		return c.Client.Scan(ctx, c.Keyspace.storePattern(c.Store), func(_ redis.UniversalClient, found []string) error {
			mu.Lock()
			defer mu.Unlock()
			stray = append(stray, slices.DeleteFunc(found, func(key string) bool { return !owners[key[:strings.LastIndex(key, ":")]] })...)
			return nil
		})
	})
	if err != nil {
		return err
	}
	for _, key := range stray {
		if err := c.lease.makeRoom(ctx, 1); err != nil {
			return err
		}
		c.lease.do("UNLINK", key)
	}
	// The new manifest's blocks come first in their step, and may have the same numbers.
	return c.lease.flush(ctx)
}
