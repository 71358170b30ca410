package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/redoubt/redoubt/internal/base/amount"
)

// The values of Risk.Loss.
const (
	lossNothing    = "nothing"
	lossSeconds    = "seconds"
	lossUnbounded  = "unbounded"
	lossUnknown    = "unknown"
	lossEverything = "everything"
)

var leastLossFirst = []string{lossNothing, lossSeconds, lossUnbounded, lossUnknown, lossEverything}

func compareRisks(a, b Risk) int {
	return cmp.Compare(slices.Index(leastLossFirst, a.Loss), slices.Index(leastLossFirst, b.Loss))
}

func risk(loss, summary, reason string) Risk {
	return Risk{Loss: loss, Summary: summary, Reason: reason}
}

func unknownRisk(g *gap) Risk { return risk(lossUnknown, "Unknown", g.why) }

func risksOf(f *facts) Risks {
	worst := func(assess func(primary *node) Risk) Risk {
		var all []Risk
		if f.hidden != nil {
			all = append(all, unknownRisk(f.hidden))
		}
		for _, n := range f.primaries() {
			r := assess(n)
			r.Node = n.addr
			all = append(all, r)
		}
		if len(all) == 0 {
			return risk(lossUnknown, "Unknown", "no primary serves a slot")
		}
		return slices.MaxFunc(all, compareRisks)
	}
	return Risks{
		Crash:       worst(func(n *node) Risk { return crashRisk(n, failoverOf(f, n)) }),
		PowerCut:    worst(powerCutRisk),
		LostMachine: worst(lostMachineRisk),
		Failover:    worstFailover(f),
	}
}

// riskWithoutAOF is what any restart loses, if there is no working AOF to start from.
func riskWithoutAOF(n *node) (r Risk, lacksAOF bool) {
	var spreads string
	if len(n.replicas) > 0 {
		spreads = "; its replicas would copy what it restarts with"
	}
	switch nothing, g := n.savesNothing(); {
	case g != nil && n.info.has("aof_enabled"):
		return risk(lossUnknown, "Unknown", "the AOF is off, and "+g.why), true
	case g != nil:
		return unknownRisk(g), true
	case nothing && n.info.number("rdb_saves")+n.info.number("rdb_last_load_keys_loaded") > 0:
		return risk(lossUnbounded, "Every write since a one-off snapshot", "the AOF and scheduled snapshots are off"+spreads), true
	case nothing:
		return risk(lossEverything, "Everything", "the AOF and snapshots are off"+spreads), true
	case !n.hasAOF():
		return risk(lossUnbounded, "Every write since the last snapshot", fmt.Sprintf("the AOF is off; %s since the last snapshot or start, %s%s",
			amount.Of(n.info.number("rdb_changes_since_last_save"), "change"), n.lastSnapshot(), spreads)), true
	case n.info.text("aof_last_write_status") == "err":
		return risk(lossUnbounded, "Every write since the AOF failed", n.info.quote("aof_last_write_status")), true
	}
	return r, false
}

func crashRisk(n *node, failover Failover) Risk {
	r, lacksAOF := riskWithoutAOF(n)
	switch policy := n.config.text("appendfsync"); {
	case lacksAOF:
		return r
	case policy == "always", policy == "no":
		r = risk(lossNothing, "Nothing", "appendfsync "+policy+": each write reaches the AOF before its reply")
	case policy == "everysec":
		r = risk(lossSeconds, "Nothing as a rule; up to 2 s of writes behind a slow disk", "appendfsync everysec: writes to the AOF wait while a sync is late")
	default:
		r = risk(lossSeconds, "At most 2 s of writes", "the AOF is on, which bounds it under any appendfsync")
	}
	if failover.Mode == failoverAutomatic || failover.Mode == failoverUnknown && len(n.replicas) > 0 {
		if !n.needsReplicas() {
			r.Loss = lossSeconds
		}
		r.Summary += "; if a replica takes over, also the newest writes that did not WAIT. By default Redoubt's do, while a replica keeps up"
	}
	return r
}

func powerCutRisk(n *node) Risk {
	if r, lacksAOF := riskWithoutAOF(n); lacksAOF {
		return r
	}
	const kernelDelay = "Up to about 30 s of writes"
	switch policy, g := n.config.text("appendfsync"), n.config.lacks("appendfsync"); {
	case g != nil:
		return risk(lossUnknown, "Unknown: from nothing to about 30 s of writes", "the AOF is on, but "+g.why)
	case policy == "no":
		return risk(lossSeconds, kernelDelay, "appendfsync no: the kernel syncs the AOF in its own time")
	case n.config.text("no-appendfsync-on-rewrite") == "yes":
		return risk(lossSeconds, kernelDelay, "no-appendfsync-on-rewrite yes: the AOF is not synced during a rewrite or a snapshot")
	case policy == "always":
		return risk(lossNothing, "Nothing", "appendfsync always: each write is synced before its reply")
	}
	return risk(lossSeconds, "About 1 s of writes; 2 s or more behind a slow disk", "appendfsync everysec")
}

func lostMachineRisk(n *node) Risk {
	if g := n.info.lacks("connected_slaves"); g != nil {
		return unknownRisk(g)
	}
	const everything = "Everything that is not in a backup elsewhere"
	followers := n.followers()
	elsewhere := slices.DeleteFunc(slices.Clone(followers), n.sharesMachine)
	switch {
	case len(elsewhere) > 0:
	case countAlongside(n, n.replicas) < len(n.replicas):
		return risk(lossUnbounded, "Every write since a replica last followed", "no replica on another machine is in step")
	case len(n.replicas) > 0:
		return risk(lossEverything, everything, "every replica has the primary's own host address")
	default:
		return risk(lossEverything, everything, "there is no replica")
	}

	reason := amount.Of(len(elsewhere), "replica") + " elsewhere"
	if listed := slices.DeleteFunc(elsewhere, func(replica *node) bool { return !replica.link.has("offset") }); len(listed) > 0 {
		nearest := slices.MinFunc(listed, func(a, b *node) int { return cmp.Compare(a.bytesBehind(), b.bytesBehind()) })
		reason += fmt.Sprintf(", the nearest %s behind", size(nearest.bytesBehind()))
	}
	const inFlight = "as a rule under 1 s"
	alongside := countAlongside(n, followers)
	const summary = "Nothing that Redoubt has acknowledged by default, while a replica keeps up. Of writes that do not WAIT, " + inFlight
	const unbounded = "; of all writes, without limit if the link failed first"
	switch {
	case !n.needsReplicas():
		return risk(lossUnbounded, summary+unbounded, reason+"; min-replicas-to-write is not in force")
	case int64(alongside) >= max(1, n.config.number("min-replicas-to-write")):
		return risk(lossUnbounded, summary+unbounded, reason+"; replicas on its own machine satisfy min-replicas-to-write")
	case n.config.has("min-replicas-max-lag"):
		return risk(lossNothing, fmt.Sprintf("%s, and at most about %d s", summary, n.config.number("min-replicas-max-lag")),
			reason+"; "+n.config.quote("min-replicas-to-write", "min-replicas-max-lag"))
	}
	return risk(lossNothing, summary+", and at most min-replicas-max-lag", reason+"; min-replicas-to-write is in force")
}
