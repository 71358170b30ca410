package doctor

import (
	"slices"

	"github.com/redoubt/redoubt/internal/base/amount"
)

const (
	// A replica reports its offset every second, so a busy one always seems a little behind.
	maxLagSeconds = 5
	maxLagBytes   = 32 << 20
)

var (
	nodeDown     = problem{"A node is down", "Start it, or remove it from the set-up if it is gone for good."}
	clusterFails = problem{"The Cluster does not serve all its slots", "Bring back the missing primaries, or run CLUSTER FAILOVER FORCE on their replicas. redis-cli --cluster check shows slots with no owner."}

	noReplica = problem{
		"A primary has no replica",
		"Add one on another machine, or keep backups off this one.",
	}
	linkDown = problem{
		"A replica is not following its primary",
		"Unless it is in its first sync, look in its log: common causes are the network, masterauth and client-output-buffer-limit.",
	}
	replicaLags = problem{
		"A replica is far behind, and a failover to it would lose the difference",
		"Look for slow commands, a slow disk or a full network link on the replica.",
	}
	writesAlone = problem{
		"A primary that is cut off from its replicas goes on taking writes, which a failover then discards",
		"Set min-replicas-to-write 1 and min-replicas-max-lag 10 on every server. With only one replica, that stops writes whenever either server is down.",
	}
	writesRefused = problem{"A primary refuses writes for want of replicas", "Bring the replicas back, or lower min-replicas-to-write."}
	privateFull   = problem{"The private server refuses writes, as it does while its disk is full", "Make room on that disk."}

	replicasAlongside  = problem{"A primary's replicas are all on its own machine", "Move one to another machine, and best to another zone."}
	sentinelsAlongside = problem{"Losing one machine would leave too few Sentinels to fail over", "Spread them over three machines or more."}
	votersAlongside    = problem{"Losing one machine would leave too few primaries to vote for a failover", "Spread them over three machines or more."}
)

// isFollowing reports whether a replica has its primary's data, by the account of either.
func (n *node) isFollowing() bool {
	if n.info.has("role") {
		return n.info.text("master_link_status") == "up"
	}
	return n.link.text("state") == "online"
}

// followers returns the replicas that have a primary's data.
func (n *node) followers() []*node {
	return slices.DeleteFunc(slices.Clone(n.replicas), func(replica *node) bool { return !replica.isFollowing() })
}

// bytesBehind is as of a replica's last report.
func (n *node) bytesBehind() int64 {
	return max(0, n.primary.info.number("master_repl_offset")-n.link.number("offset"))
}

// needsReplicas reports whether min-replicas-to-write is in force. INFO counts good replicas only then.
func (n *node) needsReplicas() bool { return n.info.has("min_slaves_good_slaves") }

func checkNodes(v *verdict, f *facts) {
	for _, n := range f.nodes() {
		switch {
		case n.reportedDown && slices.Contains(f.primaries(), n):
			v.add(Critical, nodeDown, n, "the other nodes take this primary for dead")
		case n.reportedDown:
			v.add(Warning, nodeDown, n, "the other nodes take it for dead")
		case n.failure != nil:
			v.knows(n, unreachable(n.failure))
		case f.topology == standalone:
			v.knows(n, n.info.gap) // Only INFO names the others.
		}
	}
	if f.topology == cluster && v.knows(nil, f.clusterInfo.lacks("cluster_state", "cluster_slots_ok")) {
		// Without cluster-require-full-coverage, the state stays ok while slots are missing.
		served := f.clusterInfo.number("cluster_slots_ok") + f.clusterInfo.number("cluster_slots_pfail")
		if f.clusterInfo.text("cluster_state") != "ok" || served < slotCount {
			v.add(Critical, clusterFails, nil, "%s", f.clusterInfo.quote("cluster_state", "cluster_slots_ok"))
		}
	}
}

func checkReplicas(v *verdict, f *facts) {
	for _, n := range f.primaries() {
		if v.knows(n, n.info.lacks("connected_slaves")) && n.info.number("connected_slaves") == 0 {
			v.add(warningUnlessPrivate(n), noReplica, n, "connected_slaves 0")
		}
		for _, replica := range n.replicas {
			switch {
			case replica.isFollowing():
			case replica.info.has("master_link_status"):
				v.add(Warning, linkDown, replica, "%s", replica.info.quote("master_link_status", "master_sync_in_progress"))
			case replica.link.has("state"):
				v.add(Warning, linkDown, replica, "its primary shows it in %s", replica.link.quote("state"))
			case v.knows(replica, replica.info.lacks("role")):
				v.add(Warning, linkDown, replica, "%s", replica.info.quote("role"))
			}
		}
	}
}

func checkReplicaLag(v *verdict, f *facts) {
	for _, n := range f.primaries() {
		if !v.knows(n, n.info.lacks("master_repl_offset")) {
			continue
		}
		for _, replica := range n.followers() {
			if !replica.link.has("offset") {
				v.knows(replica, &gap{"its primary's INFO does not list it", "Set its replica-announce-ip and replica-announce-port to this address."})
			} else if lag := replica.link.number("lag"); lag > maxLagSeconds || replica.bytesBehind() > maxLagBytes {
				v.add(Warning, replicaLags, replica, "%s behind, and last heard from %d s ago", size(replica.bytesBehind()), lag)
			}
		}
	}
}

func checkMinReplicas(v *verdict, f *facts) {
	for _, n := range f.primaries() {
		switch good := n.info.number("min_slaves_good_slaves"); {
		case !v.knows(n, n.info.lacks("connected_slaves")):
		case !n.needsReplicas():
			if len(n.replicas) > 0 {
				v.add(Warning, writesAlone, n, "min-replicas-to-write is not in force")
			}
		case n.isPrivate():
			v.add(Critical, privateFull, n, "min-replicas-to-write is in force on a server that can have no replica")
		case good == 0:
			v.add(Critical, writesRefused, n, "min-replicas-to-write is in force, and no replica keeps up")
		case v.knows(n, n.config.lacks("min-replicas-to-write")) && good < n.config.number("min-replicas-to-write"):
			v.add(Critical, writesRefused, n, "%s, min_slaves_good_slaves %d", n.config.quote("min-replicas-to-write"), good)
		}
	}
}

func (n *node) sharesMachine(other *node) bool { return machineOf(n.addr) == machineOf(other.addr) }

// countAlongside counts the nodes that are on n's machine.
func countAlongside(n *node, nodes []*node) (alongside int) {
	for _, other := range nodes {
		if n.sharesMachine(other) {
			alongside++
		}
	}
	return alongside
}

func checkPlacement(v *verdict, f *facts) {
	primaries := f.primaries()
	for _, n := range primaries {
		if len(n.replicas) == 0 {
			v.knows(n, n.info.gap)
		} else if countAlongside(n, n.replicas) == len(n.replicas) {
			v.add(Warning, replicasAlongside, n, "%s, at the same host address", amount.Of(len(n.replicas), "replica"))
		}
	}
	voters, needed, crowded := f.sentinels, f.votesNeeded(), sentinelsAlongside
	if f.topology == cluster {
		voters, crowded = primaries, votersAlongside
	}
	if len(voters) <= needed { // No voter can be spared at all, which is for checkQuorum to say.
		return
	}
	for _, n := range voters {
		if alongside := countAlongside(n, voters); len(voters)-alongside < needed {
			v.add(Warning, crowded, nil, "%d of %d are on %s, and a failover needs %d", alongside, len(voters), machineOf(n.addr), needed)
		}
	}
}
