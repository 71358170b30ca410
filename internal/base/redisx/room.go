package redisx

import (
	"context"
	"strconv"
)

// MemoryAt returns the bytes that the primary of a key uses, and how many it may use before it
// refuses writes. The limit is 0 if it has none, does not tell, or makes room by evicting keys.
func (c *Client) MemoryAt(ctx context.Context, key string) (used, limit int64, err error) {
	err = c.Retry(ctx, func() error {
		byNode, err := c.groupByPrimary(ctx, []string{key})
		for node := range byNode {
			info, err := Info(ctx, node, "memory", "stats")
			if err != nil {
				return err
			}
			number := func(field string) int64 {
				n, _ := strconv.ParseInt(info[field], 10, 64)
				return n
			}
			used, limit = number("used_memory")-number("mem_not_counted_for_evict"), number("maxmemory")
			if info["maxmemory_policy"] != "noeviction" && number("evicted_keys") > 0 {
				limit = 0
			}
		}
		return err
	})
	return used, limit, err
}
