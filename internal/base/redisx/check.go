package redisx

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const oldestMajorVersion = 7

// Check refuses a client or server on which a store could not keep its
// promises. It does not retry, so that a wrong address fails at once.
func (c *Client) Check(ctx context.Context, allowEviction bool) error {
	switch client := c.Redis.(type) {
	case nil:
		return fault.Invalidf("no Redis client was given")
	case *redis.Ring:
		return fault.Invalidf("a Ring moves keys between servers when one fails; use one server, Sentinel or Cluster")
	case *redis.ClusterClient:
		if o := client.Options(); o.ReadOnly || o.RouteByLatency || o.RouteRandomly {
			return fault.Invalidf("this client reads from replicas, which lag; turn off ReadOnly, RouteByLatency and RouteRandomly")
		}
	}
	return c.EachPrimary(ctx, func(ctx context.Context, node redis.UniversalClient) error {
		text, err := node.Info(ctx).Result()
		if err != nil {
			return err
		}
		info := infoFields(text)
		if err := c.checkServer(info, allowEviction); err != nil {
			return err
		}
		c.clusterDisabled.Store(info["cluster_enabled"] != "1")
		c.standbyOf(node).look(ParseReplication(text)) // So that the first write is not sent twice.
		c.holdStaleReads()
		return c.checkAck(ctx, node, info)
	})
}

// IsCluster reports whether keys are spread over slots.
func (c *Client) IsCluster() bool {
	_, ok := c.Redis.(*redis.ClusterClient)
	return ok
}

// Info returns the fields of a server's INFO.
func Info(ctx context.Context, node redis.UniversalClient, sections ...string) (map[string]string, error) {
	text, err := node.Info(ctx, sections...).Result()
	return infoFields(text), err
}

func infoFields(text string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

func (c *Client) checkServer(info map[string]string, allowEviction bool) error {
	major, _, _ := strings.Cut(info["redis_version"], ".")
	if n, _ := strconv.Atoi(major); n < oldestMajorVersion {
		return fault.Invalidf("this server is Redis %s; Redoubt needs Redis %d.0 or later, or Valkey", info["redis_version"], oldestMajorVersion)
	}
	if role := info["role"]; role != "master" {
		return fault.Invalidf("this server is not a primary; connect to the primary, or through Sentinel with the primary's name")
	}
	if info["cluster_enabled"] == "1" && !c.IsCluster() {
		return fault.Invalidf("this server is one node of a Cluster; connect with a cluster client (redis+cluster://)")
	}
	if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys") && !allowEviction {
		return fault.Invalidf("this server may evict any key (maxmemory-policy %s), and data would be lost; "+
			"set noeviction, or accept the risk with --allow-eviction (Options.AllowEviction)", policy)
	}
	return nil
}

func (c *Client) checkAck(ctx context.Context, node redis.UniversalClient, info map[string]string) error {
	if c.Ack.Replicas < 0 {
		return fault.Invalidf("a write cannot wait for %d replicas", c.Ack.Replicas)
	}
	if c.Ack.Replicas > 0 {
		if connected, _ := strconv.Atoi(info["connected_slaves"]); connected < c.Ack.Replicas {
			return fault.Invalidf("writes are to wait for %d replicas, but a primary has %d; add replicas or ask for fewer", c.Ack.Replicas, connected)
		}
		if err := node.Do(ctx, "wait", 0, 1).Err(); FromRedis(err) {
			return fault.Invalidf("this server refuses WAIT (%w), so no write can be confirmed on replicas; allow it or ask for none", err)
		} else if err != nil {
			return err
		}
	}
	if !c.Ack.Disk || c.Ack.DiskVouched {
		return nil
	}
	// WAITAOF is no substitute: Redis 7.0 lacks it, and under everysec some
	// servers confirm it without a sync.
	config, err := node.ConfigGet(ctx, "append*").Result()
	if FromRedis(err) {
		return fault.Invalidf("cannot check that this server syncs every write (%w); "+
			"if it does, vouch for it with --ack disk:vouched (Ack.DiskVouched)", err)
	} else if err != nil {
		return err
	}
	if got := fmt.Sprintf("appendonly %s and appendfsync %s", config["appendonly"], config["appendfsync"]); got != syncsEveryWrite {
		return fault.Invalidf("writes are to survive a restart, but this server has %s; set %s", got, syncsEveryWrite)
	}
	return nil
}

const syncsEveryWrite = "appendonly yes and appendfsync always"
