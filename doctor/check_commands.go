package doctor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/amount"
)

// costly is how long a command must have taken to count, where its arguments do
// not show it to be unbounded. A low threshold fills the log with harmless ones.
const costly = time.Millisecond

var (
	keysUsed       = problem{"KEYS has stalled the server", "Use SCAN, or keep an index of the keys."}
	unboundedRange = problem{"Reads of a whole key or an unbounded range have stalled the server", "Read in pages: with LIMIT or COUNT, or by HSCAN, SSCAN or ZSCAN."}
	bigDelete      = problem{"Large DELs have stalled the server", "Use UNLINK, or set lazyfree-lazy-user-del yes."}

	moduleMissing = problem{
		"Only some servers have RedisTimeSeries, and the others cannot load its keys",
		"Load the module on every server, or on none.",
	}
)

// blame returns what is wrong with an entry of the slow log, if it is a known mistake.
func blame(entry redis.SlowLog) (p problem, found bool) {
	if len(entry.Args) < 2 {
		return p, false
	}
	rest := make([]string, len(entry.Args)-2)
	for i, arg := range entry.Args[2:] {
		rest[i] = strings.ToLower(arg)
	}
	has := func(words ...string) bool {
		return slices.ContainsFunc(rest, func(arg string) bool { return slices.Contains(words, arg) })
	}
	wasCostly := entry.Duration >= costly
	switch strings.ToLower(entry.Args[0]) {
	case "keys":
		return keysUsed, true
	case "del":
		return bigDelete, wasCostly
	case "hgetall", "hkeys", "hvals", "smembers":
		return unboundedRange, wasCostly
	case "lrange", "zrange", "zrevrange":
		if !has("byscore", "bylex") {
			return unboundedRange, len(rest) >= 2 && !strings.HasPrefix(rest[0], "-") && rest[1] == "-1"
		}
		fallthrough
	case "zrangebyscore", "zrevrangebyscore", "zrangebylex", "zrevrangebylex", "xrange", "xrevrange", "ts.range", "ts.revrange":
		return unboundedRange, !has("limit", "count") && (wasCostly || has("-", "+", "-inf", "+inf", "inf"))
	}
	return p, false
}

func checkSlowLog(v *verdict, f *facts) {
	for _, n := range f.servers {
		if !v.knows(n, n.slowLog.gap) {
			continue
		}
		if n.config.number("slowlog-log-slower-than") < 0 || n.config.text("slowlog-max-len") == "0" {
			v.knows(n, &gap{"it is off: " + n.config.quote("slowlog-log-slower-than", "slowlog-max-len"), "Set slowlog-log-slower-than 10000 and slowlog-max-len 128."})
		} else if len(n.slowLog.value) == 0 {
			v.knows(n, n.config.gap) // It may be empty because it is off.
		}
		blamed := map[problem][]redis.SlowLog{}
		for _, entry := range n.slowLog.value {
			if p, found := blame(entry); found {
				blamed[p] = append(blamed[p], entry)
			}
		}
		for _, p := range []problem{keysUsed, unboundedRange, bigDelete} {
			if entries := blamed[p]; len(entries) > 0 {
				// Arguments past the key may be stored values.
				worst := slices.MaxFunc(entries, func(a, b redis.SlowLog) int { return cmp.Compare(a.Duration, b.Duration) })
				v.add(Warning, p, n, "%s in the slow log; the longest was %s %s, for %.1f ms at %s", amount.Of(len(entries), "call"),
					strings.ToUpper(worst.Args[0]), quoteKey(worst.Args[1]), worst.Duration.Seconds()*1000, worst.Time.UTC().Format(time.RFC3339))
			}
		}
	}
}

func checkTimeSeriesModule(v *verdict, f *facts) {
	with := slices.IndexFunc(f.servers, func(n *node) bool { return n.timeSeries.value })
	for _, n := range f.servers {
		if v.knows(n, n.timeSeries.gap) && !n.timeSeries.value && with >= 0 {
			v.add(Warning, moduleMissing, n, "it lacks TS.ADD, which %s has", f.servers[with].addr)
		}
	}
}
