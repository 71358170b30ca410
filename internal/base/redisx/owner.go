package redisx

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// Owners names the primary that holds each key, by its run id, a space and its
// replication id. A restart or a failover changes the name, and never to an earlier one.
func (c *Client) Owners(ctx context.Context, keys []string) ([]string, error) {
	owners := make([]string, len(keys))
	err := c.Retry(ctx, func() error {
		byNode, err := c.groupByPrimary(ctx, keys)
		if err != nil {
			return err
		}
		for node, indexes := range byNode {
			info, err := Info(ctx, node, "server", "replication")
			if err != nil {
				return err
			}
			for _, i := range indexes {
				owners[i] = info["run_id"] + " " + info["master_replid"]
			}
		}
		return nil
	})
	return owners, err
}

// groupByPrimary returns the indexes of the keys that each primary holds.
func (c *Client) groupByPrimary(ctx context.Context, keys []string) (map[redis.UniversalClient][]int, error) {
	byNode := map[redis.UniversalClient][]int{}
	cluster, isCluster := c.Redis.(*redis.ClusterClient)
	for i, key := range keys {
		node := c.Redis
		if isCluster {
			primary, err := cluster.MasterForKey(ctx, key)
			if err != nil {
				return nil, err
			}
			node = primary
		}
		byNode[node] = append(byNode[node], i)
	}
	if !isCluster {
		return byNode, nil
	}
	// The client's map of slots may be out of date, so each node must own up to its keys.
	for node, indexes := range byNode {
		pipe := node.Pipeline()
		for _, i := range indexes {
			pipe.Exists(ctx, keys[i])
		}
		replies, _ := pipe.Exec(ctx) // Each command keeps its error.
		for _, reply := range replies {
			if err := reply.Err(); err != nil && !refusal(err, "ASK") {
				cluster.ReloadState(ctx)
				return nil, err
			}
		}
	}
	return byNode, nil
}
