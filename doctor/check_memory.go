package doctor

import (
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/amount"
)

const (
	nearlyFull = 0.9
	// forkGrowth is the least to plan for: the pages that change while a child saves are copied.
	forkGrowth       = 1.3
	maxFragmentation = 1.8
	// An empty server's ratio is over 10, from its program alone.
	negligibleWaste = 32 << 20
)

const stopEvicting = "Unless this server is only a cache, set maxmemory-policy noeviction, and give caches a server of their own."

var (
	evictsAnything = problem{"Any key may be evicted when memory is full", stopEvicting}
	evictsExpiring = problem{"Keys with a TTL may be evicted before their time", stopEvicting}
	wouldEvict     = problem{"Keys would be evicted if a memory limit were set", stopEvicting}
	hasEvicted     = problem{"Keys have been evicted", "Unless they were a cache, restore them. Raise maxmemory or delete data, and set maxmemory-policy noeviction."}

	noLimit    = problem{"Memory has no limit, so the kernel would kill the server before it refused a write", "Set maxmemory to two thirds of the memory that the server may have."}
	almostFull = problem{"Memory is nearly full, and writes will then be refused", "Raise maxmemory, or delete data."}
	isFull     = problem{"Memory is full, and writes are refused", almostFull.fix}

	cannotFork = problem{
		"The machine has too little memory for a fork, which snapshots, AOF rewrites and new replicas need",
		"Move to a larger machine, or shed data. Plan for 1.3 to 1.5 times the data.",
	}
	limitTooHigh = problem{"At maxmemory, the machine would have too little memory for a fork", "Lower maxmemory to two thirds of the machine's memory."}
	fragmented   = problem{"Memory is fragmented", "Set activedefrag yes, or fail over and restart. After a large delete it may also pass by itself."}
)

func checkEvictionPolicy(v *verdict, f *facts) {
	for _, n := range f.servers {
		switch policy, limit := n.info.text("maxmemory_policy"), n.info.number("maxmemory"); {
		case !v.knows(n, n.info.lacks("maxmemory_policy")), policy == "noeviction":
		case n.info.text("maxmemory") == "0":
			v.add(Warning, wouldEvict, n, "maxmemory-policy %s, maxmemory 0", policy)
		default:
			severity, p, evidence := Warning, evictsExpiring, "maxmemory-policy "+policy
			if evictsAnyKey(n) {
				severity, p = Critical, evictsAnything
			}
			if limit > 0 {
				evidence += ", maxmemory " + size(limit)
			}
			v.add(severity, p, n, "%s", evidence)
		}
	}
}

func evictsAnyKey(n *node) bool { return strings.HasPrefix(n.info.text("maxmemory_policy"), "allkeys") }

func checkEvictions(v *verdict, f *facts) {
	for _, n := range f.servers {
		if evicted := n.info.number("evicted_keys"); v.knows(n, n.info.lacks("evicted_keys")) && evicted > 0 {
			v.add(Critical, hasEvicted, n, "%s since the server started or its statistics were reset", amount.Of(evicted, "key"))
		}
	}
}

func checkMemoryLimit(v *verdict, f *facts) {
	for _, n := range f.servers {
		used, limit := n.info.number("used_memory")-n.info.number("mem_not_counted_for_evict"), n.info.number("maxmemory")
		switch {
		case !v.knows(n, n.info.lacks("used_memory", "maxmemory")):
		case limit == 0:
			v.add(warningUnlessPrivate(n), noLimit, n, "maxmemory 0")
		case evictsAnyKey(n): // Such a server is meant to be full.
		case used > limit && n.primary == nil:
			v.add(Critical, isFull, n, "%s used of %s", size(used), size(limit))
		case float64(used) > nearlyFull*float64(limit):
			v.add(Warning, almostFull, n, "%s used of %s", size(used), size(limit))
		}
	}
}

func checkForkHeadroom(v *verdict, f *facts) {
	withFork := func(bytes int64) int64 { return int64(forkGrowth * float64(bytes)) }
	for _, n := range f.servers {
		resident, limit, machine := n.info.number("used_memory_rss"), n.info.number("maxmemory"), n.info.number("total_system_memory")
		switch {
		case !v.knows(n, n.info.lacks("used_memory_rss", "total_system_memory")):
		case machine == 0:
			v.knows(n, &gap{"INFO shows total_system_memory 0", askProvider})
		case withFork(resident) > machine:
			v.add(Critical, cannotFork, n, "%s resident × %v = %s, and the machine has %s", size(resident), forkGrowth, size(withFork(resident)), size(machine))
		case withFork(limit) > machine:
			v.add(Warning, limitTooHigh, n, "maxmemory %s × %v = %s, and the machine has %s", size(limit), forkGrowth, size(withFork(limit)), size(machine))
		}
	}
}

func checkFragmentation(v *verdict, f *facts) {
	for _, n := range f.servers {
		if !v.knows(n, n.info.lacks("mem_fragmentation_ratio", "mem_fragmentation_bytes")) {
			continue
		}
		ratio, _ := strconv.ParseFloat(n.info.text("mem_fragmentation_ratio"), 64) // Redis wrote it.
		if waste := n.info.number("mem_fragmentation_bytes"); ratio > maxFragmentation && waste > negligibleWaste {
			v.add(Warning, fragmented, n, "mem_fragmentation_ratio %.2f: %s is resident and holds no data", ratio, size(waste))
		}
	}
}
