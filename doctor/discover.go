package doctor

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

const (
	nodesAtOnce = 16
	slotCount   = 16384
	// longestChain ends a walk through servers that replicate each other.
	longestChain = 8
)

// discover gathers the facts of every node, but for those of keys.
func discover(ctx context.Context, a access) (*facts, error) {
	if a.masterName != "" {
		return discoverSentinels(ctx, a)
	}
	var seed *node
	for _, addr := range a.seeds {
		seed = gatherServer(ctx, a, addr)
		if seed.failure == nil {
			break
		}
	}
	switch {
	case seed.failure != nil:
		return nil, silence(ctx, seed)
	case seed.mode == sentinel:
		return nil, fault.Invalidf("%s is a Sentinel; give its address and the master's name in Options.Sentinel", seed.addr)
	case seed.mode == cluster:
		return discoverCluster(ctx, a, seed), nil
	}
	return discoverReplication(ctx, a, seed), nil
}

// silence gives the failure of the only node that could be asked its kind and remedy.
func silence(ctx context.Context, n *node) error {
	if redis.HasErrorPrefix(n.failure, "unknown command") {
		return fault.Invalidf("%s refused the login (%s); check the user and the password", n.addr, describe(n.failure))
	}
	return new(redisx.Client).Retry(ctx, func() error { return n.failure })
}

func gatherAll(addrs []string, gather func(addr string) *node) []*node {
	nodes := make([]*node, len(addrs))
	var group errgroup.Group
	group.SetLimit(nodesAtOnce)
	for i, addr := range addrs {
		group.Go(func() error { nodes[i] = gather(addr); return nil })
	}
	_ = group.Wait() // Each node keeps its failure.
	return nodes
}

func gatherServers(ctx context.Context, a access, addrs []string) []*node {
	return gatherAll(addrs, func(addr string) *node { return gatherServer(ctx, a, addr) })
}

// find returns the node that is n, perhaps under another address, or nil.
func find(nodes []*node, n *node) *node {
	if i := slices.IndexFunc(nodes, func(o *node) bool { return o.addr == n.addr || n.id != "" && o.id == n.id }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// addReplica puts a replica under a primary, unless it is there, and returns the one that is.
func (n *node) addReplica(replica *node) *node {
	if known := find(append([]*node{n}, n.replicas...), replica); known != nil {
		return known
	}
	replica.primary, n.replicas = n, append(n.replicas, replica)
	return replica
}

// links returns the lines of a server's INFO about the replicas that it feeds.
func (n *node) links() (links []fields) {
	for i := 0; n.info.has("slave" + strconv.Itoa(i)); i++ {
		links = append(links, subfields(n.info.text("slave"+strconv.Itoa(i))))
	}
	return links
}

func (n *node) addrOf(link fields) string {
	return addrFrom(n.addr, link.text("ip"), link.text("port"))
}

// discoverReplication climbs from any server to its primary, and descends from there.
func discoverReplication(ctx context.Context, a access, seed *node) *facts {
	primary, climbed := seed, []*node(nil)
	for primary.info.has("master_host") && len(climbed) < longestChain {
		climbed = append(climbed, primary)
		primary = gatherServer(ctx, a, addrFrom(primary.addr, primary.info.text("master_host"), primary.info.text("master_port")))
	}
	for _, replica := range climbed {
		primary.addReplica(replica)
	}
	addListedReplicas(ctx, a, primary)
	f := &facts{topology: standalone, servers: append([]*node{primary}, primary.replicas...)}
	if primary.isReplica {
		f.hidden = cmp.Or(primary.info.gap, &gap{"this replica leads to no primary", "Give the primary's address."})
	}
	return f
}

// addListedReplicas adds those that the primary and its replicas feed, at any depth.
func addListedReplicas(ctx context.Context, a access, primary *node) {
	for i := -1; i < len(primary.replicas); i++ {
		feeder := primary
		if i >= 0 {
			feeder = primary.replicas[i]
		}
		links := feeder.links()
		addrs := make([]string, len(links))
		for j, link := range links {
			addrs[j] = feeder.addrOf(link)
		}
		listed := gatherAll(addrs, func(addr string) *node {
			if known := find(primary.replicas, &node{addr: addr}); known != nil {
				return known
			}
			return gatherServer(ctx, a, addr)
		})
		for j, replica := range listed {
			primary.addReplica(replica).link = links[j]
		}
	}
}

func discoverCluster(ctx context.Context, a access, seed *node) *facts {
	client := connect(a.server, seed.addr)
	defer client.Close()
	shards, err := client.ClusterShards(ctx).Result()
	f := &facts{}
	if err != nil {
		f = discoverReplication(ctx, a, seed)
		f.hidden = gapOf("CLUSTER SHARDS", err)
	}
	f.topology, f.clusterInfo = cluster, gatherClusterInfo(ctx, client)

	var addrs []string
	shards = slices.DeleteFunc(shards, func(shard redis.ClusterShard) bool { return len(shard.Nodes) == 0 })
	slices.SortStableFunc(shards, func(x, y redis.ClusterShard) int { return cmp.Compare(firstSlot(x), firstSlot(y)) })
	for _, shard := range shards {
		slices.SortStableFunc(shard.Nodes, func(x, y redis.Node) int { return cmp.Compare(standing(x), standing(y)) })
		for _, member := range shard.Nodes {
			addrs = append(addrs, memberAddr(a, seed, member))
		}
	}
	f.servers = append(f.servers, gatherServers(ctx, a, addrs)...)
	rest := f.servers
	for _, shard := range shards {
		members := rest[:len(shard.Nodes)]
		rest = rest[len(members):]
		for i, member := range members {
			member.reportedDown = isFailed(shard.Nodes[i])
			members[0].addReplica(member)
		}
		// Some versions show no slots for a primary that has failed and still owns them.
		members[0].slotless = len(shard.Slots) == 0 && (!members[0].reportedDown || f.clusterInfo.text("cluster_slots_fail") == "0")
		matchLinks(members[0])
	}
	return f
}

func gatherClusterInfo(ctx context.Context, client *redis.Client) fields {
	text, err := client.ClusterInfo(ctx).Result()
	return fields{"CLUSTER INFO", splitPairs(text, "\r\n", ":"), gapOf("CLUSTER INFO", err)}
}

func firstSlot(shard redis.ClusterShard) int64 {
	if len(shard.Slots) == 0 {
		return slotCount
	}
	return shard.Slots[0].Start
}

func isFailed(member redis.Node) bool { return member.Health == "fail" || member.Health == "failed" }

// standing puts a shard's primary first. A failed one stays listed beside its successor.
func standing(member redis.Node) int {
	switch {
	case member.Role != "master":
		return 2
	case isFailed(member):
		return 1
	}
	return 0
}

func memberAddr(a access, seed *node, member redis.Node) string {
	port := cmp.Or(member.Port, member.TLSPort)
	if a.server.TLSConfig != nil {
		port = cmp.Or(member.TLSPort, member.Port)
	}
	host := member.Endpoint
	if host == "?" {
		host = member.IP
	}
	return addrFrom(seed.addr, host, strconv.FormatInt(port, 10))
}

// matchLinks gives a Cluster's replicas their lines in the primary's INFO, which
// may name them by other hosts than the Cluster does.
func matchLinks(primary *node) {
	links := primary.links()
	match := func(fits func(replica *node, link fields) bool) {
		for _, replica := range primary.replicas {
			if i := slices.IndexFunc(links, func(link fields) bool { return fits(replica, link) }); i >= 0 && replica.link.values == nil {
				replica.link = links[i]
				links = slices.Delete(links, i, i+1)
			}
		}
	}
	match(func(replica *node, link fields) bool { return replica.addr == primary.addrOf(link) })
	match(func(replica *node, link fields) bool {
		return replica.info.text("master_link_status") == "up" && replica.info.text("tcp_port") == link.text("port")
	})
}
