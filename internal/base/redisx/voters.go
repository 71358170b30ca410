package redisx

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const pollTimeout = time.Second

// voters are those who decide on a failover: the Sentinels, or a Cluster's primaries.
type voters interface {
	poll(context.Context, ballot) poll
	// String names them in a message.
	String() string
}

// ballot is the question of a poll.
type ballot struct {
	primary redis.UniversalClient
	Replication
	// A voter backs the primary if it has been in touch with it after since.
	since time.Time
	// needed is set if a replica is known to be missing. Otherwise the poll may only serve to count them.
	needed bool
}

// poll is the voters' answer.
type poll struct {
	// replicas is how many they know, and sound how many of those they have not found to be down or cut off.
	replicas, sound int
	// backed is set if so many back the primary that the others cannot replace it. That holds for a time.
	backed bool
	holds  time.Duration
	// objected is set if one of them is replacing the primary, or has done so.
	objected bool
	// err is set if none answered, and denial if this user may not ask them.
	err, denial error
}

func denied(err error) bool {
	return IsDenied(err) || refusal(err, "This instance has cluster support disabled")
}

// blocking returns how many of all voters leave the others short of a majority.
func blocking(all int) int { return all - all/2 }

func (c *Client) voters() voters {
	switch {
	case c.Sentinel != nil:
		return &sentinels{options: c.Sentinel, addrs: slices.Clone(c.Sentinel.SentinelAddrs)}
	case c.followsSentinels():
		return &census{key: c.CensusKey, settled: demotion}
	case c.IsCluster():
		return clusterVoters{}
	}
	return nil
}

// followsSentinels recognises what redis.NewFailoverClient and redis.NewFailoverClusterClient make.
func (c *Client) followsSentinels() bool {
	switch client := c.Redis.(type) {
	case *redis.Client:
		return client.Options().Addr == "FailoverClient"
	case *redis.ClusterClient:
		return client.Options().ClusterSlots != nil && c.clusterDisabled.Load()
	}
	return false
}

// clusterVoters asks a primary when it last heard from the other primaries.
type clusterVoters struct{}

func (clusterVoters) String() string { return "the Cluster's primaries" }

func (clusterVoters) poll(ctx context.Context, b ballot) poll {
	pipe, asked := b.primary.Pipeline(), time.Now()
	clock, nodes := pipe.Time(ctx), pipe.ClusterNodes(ctx)
	if _, err := pipe.Exec(ctx); err != nil {
		return poll{err: err}
	}
	if b.since.IsZero() {
		return countNodes(nodes.Val(), time.Time{})
	}
	return countNodes(nodes.Val(), clock.Val().Add(b.since.Sub(asked)))
}

// countNodes reads the reply to CLUSTER NODES. since is on that node's clock.
func countNodes(text string, since time.Time) poll {
	const id, flags, primaryID, pongReceived, firstSlot = 0, 2, 3, 5, 8
	has := func(node []string, flag string) bool { return slices.Contains(strings.Split(node[flags], ","), flag) }
	var nodes [][]string
	self := ""
	for line := range strings.Lines(text) {
		node := strings.Fields(line)
		if len(node) < firstSlot {
			continue
		}
		nodes = append(nodes, node)
		if has(node, "myself") {
			self = node[id]
		}
	}
	// A primary that loses the majority later on refuses writes by itself.
	p, all, backers := poll{holds: idlePoll}, 0, 0
	for _, node := range nodes {
		if node[primaryID] == self {
			p.replicas++
			if !has(node, "fail") {
				p.sound++
			}
		}
		if has(node, "master") && len(node) > firstSlot {
			all++
			pong, _ := strconv.ParseInt(node[pongReceived], 10, 64)
			if node[id] == self || time.UnixMilli(pong).After(since) && !has(node, "fail") && !has(node, "fail?") {
				backers++
			}
		}
	}
	p.backed = backers >= blocking(all)
	return p
}
