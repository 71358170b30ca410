package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
)

// discoverSentinels finds the nodes by the account of the first Sentinel that knows the primary.
func discoverSentinels(ctx context.Context, a access) (*facts, error) {
	gather := func(addr string) *node { return gatherSentinel(ctx, a, addr) }
	seeds := gatherAll(a.seeds, gather)
	i := slices.IndexFunc(seeds, func(n *node) bool { return n.watch.gap == nil })
	if i < 0 {
		if j := slices.IndexFunc(seeds, func(n *node) bool { return n.failure == nil }); j >= 0 {
			return nil, fault.Invalidf("%s shows no master named %q (%s); SENTINEL MASTERS lists the names", seeds[j].addr, a.masterName, seeds[j].watch.gap.why)
		}
		return nil, silence(ctx, seeds[0])
	}
	guide, f := seeds[i], &facts{topology: sentinel}
	client := connect(a.sentinel, guide.addr)
	defer client.Close()
	list := func(what string) (addrs []string, down []bool) {
		reply := redis.NewMapStringStringSliceCmd(ctx, "sentinel", what, a.masterName)
		if err := client.Process(ctx, reply); err != nil {
			f.hidden = gapOf("SENTINEL "+strings.ToUpper(what), err)
		}
		for _, entry := range reply.Val() {
			addrs, down = append(addrs, addrFrom(guide.addr, entry["ip"], entry["port"])), append(down, isFlaggedDown(entry))
		}
		return addrs, down
	}

	addrs, down := list("sentinels")
	others := gatherAll(addrs, func(addr string) *node {
		if i := slices.Index(a.seeds, addr); i >= 0 {
			return seeds[i]
		}
		return gather(addr)
	})
	for i, n := range others {
		n.reportedDown = down[i]
	}
	for _, n := range slices.Concat(seeds, others) {
		if find(f.sentinels, n) == nil {
			f.sentinels = append(f.sentinels, n)
		}
	}

	addrs, down = list("replicas")
	servers := gatherServers(ctx, a, append([]string{addrFrom(guide.addr, guide.watch.text("ip"), guide.watch.text("port"))}, addrs...))
	primary := servers[0]
	primary.reportedDown = isFlaggedDown(guide.watch.values)
	for i, replica := range servers[1:] {
		primary.addReplica(replica).reportedDown = down[i]
	}
	addListedReplicas(ctx, a, primary)
	f.servers = append([]*node{primary}, primary.replicas...)
	return f, nil
}

func isFlaggedDown(entry map[string]string) bool { return strings.Contains(entry["flags"], "_down") }

func gatherSentinel(ctx context.Context, a access, addr string) *node {
	client := connect(a.sentinel, addr)
	defer client.Close()
	n := meet(ctx, client, a.sentinel)
	if n.failure != nil {
		return n
	}
	watch := redis.NewMapStringStringCmd(ctx, "sentinel", "master", a.masterName)
	err := client.Process(ctx, watch)
	n.watch = fields{"SENTINEL MASTER", watch.Val(), gapOf("SENTINEL MASTER", err)}

	if err := client.Do(ctx, "sentinel", "ckquorum", a.masterName).Err(); redis.HasErrorPrefix(err, "NOQUORUM") {
		n.quorum.value = describe(err)
	} else {
		n.quorum.gap = gapOf("SENTINEL CKQUORUM", err)
	}
	return n
}
