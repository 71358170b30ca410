package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// The values of Failover.Mode.
const (
	failoverAutomatic = "automatic"
	failoverUnknown   = "unknown"
	failoverManual    = "manual"
	failoverNone      = "none"
)

// election is about how many seconds the vote and the promotion take, once a primary counts as dead.
const election = 1.5

func unknownFailover(g *gap) Failover {
	return Failover{Mode: failoverUnknown, Summary: "Unknown", Reason: g.why}
}

func manualFailover(reason string) Failover {
	return Failover{Mode: failoverManual, Summary: "Manual: as long as someone takes to promote a replica", Reason: reason}
}

func automaticFailover(seconds float64, reason string) Failover {
	return Failover{failoverAutomatic, seconds, fmt.Sprintf("About %.0f s", math.Ceil(seconds)), reason}
}

func worstFailover(f *facts) Failover {
	var all []Failover
	if f.hidden != nil {
		all = append(all, unknownFailover(f.hidden))
	}
	for _, n := range f.primaries() {
		all = append(all, failoverOf(f, n))
	}
	if len(all) == 0 {
		return Failover{Mode: failoverNone, Summary: "None", Reason: "no primary serves a slot"}
	}
	bestFirst := []string{failoverAutomatic, failoverUnknown, failoverManual, failoverNone}
	return slices.MaxFunc(all, func(a, b Failover) int {
		return cmp.Or(cmp.Compare(slices.Index(bestFirst, a.Mode), slices.Index(bestFirst, b.Mode)), cmp.Compare(a.Seconds, b.Seconds))
	})
}

func failoverOf(f *facts, primary *node) Failover {
	if len(primary.replicas) == 0 {
		if g := primary.info.lacks("connected_slaves"); g != nil {
			return unknownFailover(g)
		}
		return Failover{Mode: failoverNone, Summary: "None: the data is out of reach until the server is back", Reason: primary.addr + " has no replica"}
	}
	if f.topology == standalone {
		if g := hiddenFailover(primary); g != nil {
			return unknownFailover(g)
		}
		return manualFailover("no Sentinel watches the primary; a provider or an operator may have a failover of its own")
	}
	if has, g := f.hasSuccessor(primary); g != nil {
		return unknownFailover(g)
	} else if !has {
		return manualFailover("no replica of " + primary.addr + " is both in step and allowed to be promoted")
	}
	if f.topology == sentinel {
		return sentinelFailover(f)
	}
	return clusterFailover(f, primary)
}

func sentinelFailover(f *facts) Failover {
	guide := f.guide()
	if guide.quorum.gap != nil {
		return unknownFailover(guide.quorum.gap)
	} else if guide.quorum.value != "" {
		return manualFailover("the Sentinels have no quorum")
	}
	var delays []int64
	for _, n := range f.sentinels {
		if n.watch.gap == nil {
			delays = append(delays, n.watch.number("down-after-milliseconds"))
		}
	}
	// The primary counts as dead once a quorum of Sentinels have each waited their own time.
	slices.Sort(delays)
	delay := delays[min(max(int(guide.watch.number("quorum")), 1), len(delays))-1]
	return automaticFailover(float64(delay)/1000+election, fmt.Sprintf("down-after-milliseconds %d, and then an election", delay))
}

func clusterFailover(f *facts, primary *node) Failover {
	survivors := f.voters() - 1
	for _, n := range f.primaries() {
		if n.reportedDown && n != primary {
			survivors--
		}
	}
	if survivors < f.votesNeeded() {
		return manualFailover(fmt.Sprintf("it takes the votes of %d primaries, and %d would be left", f.votesNeeded(), survivors))
	} else if g := primary.config.lacks("cluster-node-timeout"); g != nil {
		return unknownFailover(g)
	}
	// Nodes ping each other at least every half timeout, so that much may pass before the wait begins.
	const untilNoticed = 1.5
	return automaticFailover(untilNoticed*float64(primary.config.number("cluster-node-timeout"))/1000+election,
		primary.config.quote("cluster-node-timeout")+", up to half as long again until a majority has noticed, and then an election")
}
