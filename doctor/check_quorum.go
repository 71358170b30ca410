package doctor

import (
	"cmp"
	"net"
	"slices"

	"github.com/redoubt/redoubt/internal/base/amount"
)

// fewestVoters is the smallest number that keeps a majority after losing one.
const fewestVoters = 3

var (
	noQuorum         = problem{"The Sentinels cannot agree on a failover", "Start those that are down, or lower the quorum. SENTINEL RESET forgets those that are gone for good."}
	fewSentinels     = problem{"Losing one Sentinel would rule out a failover", "Run three or five on separate machines, with a majority of them as the quorum."}
	loneVerdict      = problem{"One Sentinel's opinion is enough to start a failover", "Set the quorum to a majority, with SENTINEL SET on each."}
	sentinelsDiffer  = problem{"The Sentinels name different primaries", "If no failover is under way, find which server takes writes, and have the other Sentinels monitor it."}
	fewPrimaries     = problem{"The Cluster has too few primaries to vote for a failover", "Spread the slots over three primaries or more."}
	nothingToPromote = problem{"No replica could be promoted", "Keep a replica in step that has a replica-priority above 0, or in a Cluster has cluster-replica-no-failover no."}

	unseenSentinels = &gap{
		"Sentinels watch this server, and were not examined",
		"Give their address, as in redis+sentinel://HOST:PORT/MASTER.",
	}
)

// guide returns the first Sentinel that knows the primary. Discovery fails without one.
func (f *facts) guide() *node {
	return f.sentinels[slices.IndexFunc(f.sentinels, func(n *node) bool { return n.watch.gap == nil })]
}

// voters counts the Sentinels, or a Cluster's primaries, dead or alive.
func (f *facts) voters() int {
	if f.topology == sentinel {
		return int(f.guide().watch.number("num-other-sentinels")) + 1
	}
	return max(len(f.primaries()), int(f.clusterInfo.number("cluster_size")))
}

// votesNeeded is how many voters a failover takes.
func (f *facts) votesNeeded() int {
	majority := f.voters()/2 + 1
	if f.topology == sentinel {
		return max(majority, int(f.guide().watch.number("quorum")))
	}
	return majority
}

// hasSuccessor reports whether one of a primary's replicas may be promoted.
func (f *facts) hasSuccessor(primary *node) (bool, *gap) {
	g := primary.info.gap
	for _, replica := range primary.followers() {
		missing, barred := replica.info.lacks("slave_priority"), replica.info.text("slave_priority") == "0"
		if f.topology == cluster {
			missing, barred = replica.config.lacks("cluster-replica-no-failover"), replica.config.text("cluster-replica-no-failover") == "yes"
		}
		if missing == nil && !barred {
			return true, nil
		}
		g = cmp.Or(g, missing)
	}
	return false, g
}

// hiddenFailover is why a server that seems to stand alone may fail over all the same.
func hiddenFailover(primary *node) *gap {
	if primary.watchers.value > 0 {
		return unseenSentinels
	} else if len(primary.replicas) == 0 {
		return primary.info.gap
	}
	return primary.watchers.gap
}

func checkQuorum(v *verdict, f *facts) {
	switch f.topology {
	case standalone:
		v.knows(f.servers[0], hiddenFailover(f.servers[0]))
		return
	case sentinel:
		checkSentinels(v, f)
	case cluster:
		if f.voters() < fewestVoters && len(f.servers) > len(f.primaries()) {
			v.add(Critical, fewPrimaries, nil, "%s, and a majority of them must outlive the one that fails", amount.Of(f.voters(), "primary"))
		}
	}
	for _, n := range f.primaries() {
		// A Cluster with no replicas makes no claim to fail over.
		if len(n.replicas) == 0 && f.topology == cluster {
			continue
		}
		if has, g := f.hasSuccessor(n); v.knows(n, g) && !has {
			v.add(Critical, nothingToPromote, n, "%s, %d in step, and none of those may be promoted", amount.Of(len(n.replicas), "replica"), len(n.followers()))
		}
	}
}

func checkSentinels(v *verdict, f *facts) {
	guide := f.guide()
	named := func(n *node) string { return net.JoinHostPort(n.watch.text("ip"), n.watch.text("port")) }
	for _, n := range f.sentinels {
		if !v.knows(n, n.watch.gap, n.quorum.gap) {
			continue
		}
		if n.quorum.value != "" {
			v.add(Critical, noQuorum, n, "%s", n.quorum.value)
		}
		if addrFrom(n.addr, n.watch.text("ip"), n.watch.text("port")) != f.servers[0].addr && named(n) != named(guide) {
			v.add(Critical, sentinelsDiffer, n, "it names %s, while %s names %s", named(n), guide.addr, named(guide))
		}
	}
	if quorum := guide.watch.number("quorum"); f.voters() <= f.votesNeeded() {
		v.add(Warning, fewSentinels, nil, "%s with a quorum of %d", amount.Of(f.voters(), "Sentinel"), quorum)
	} else if quorum == 1 {
		v.add(Note, loneVerdict, nil, "%s with a quorum of 1", amount.Of(f.voters(), "Sentinel"))
	}
}
