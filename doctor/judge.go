package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type check struct {
	name string
	// subject completes "Could not check ...".
	subject string
	// worst is the gravest that judge can find.
	worst Severity
	judge func(*verdict, *facts)
}

var nodeChecks = []check{
	{"nodes", "that every node is up", Critical, checkNodes},
	{"persistence", "what is saved to disk", Critical, checkPersistence},
	{"persistence-failures", "that saving works", Critical, checkPersistenceFailures},
	{"aof-replay", "that a restart would replay all of the AOF", Critical, checkReplay},
	{"empty-restart", "whether a restart would empty the replicas", Critical, checkEmptyRestart},
	{"replicas", "that each primary has a replica", Warning, checkReplicas},
	{"replica-lag", "how far replicas are behind", Warning, checkReplicaLag},
	{"min-replicas", "min-replicas-to-write", Critical, checkMinReplicas},
	{"placement", "which nodes share a machine", Warning, checkPlacement},
	{"quorum", "that a failover can be agreed on", Critical, checkQuorum},
	{"eviction-policy", "the eviction policy", Critical, checkEvictionPolicy},
	{"evictions", "whether keys have been evicted", Critical, checkEvictions},
	{"memory-limit", "how full memory is", Critical, checkMemoryLimit},
	{"fork-headroom", "the room for a fork", Critical, checkForkHeadroom},
	{"fragmentation", "fragmentation", Warning, checkFragmentation},
	{"password", "that a password is needed", Critical, checkPassword},
	{"user-passwords", "that every user has a password", Warning, checkUserPasswords},
	{"open-commands", "who may run FLUSHALL, FLUSHDB and KEYS", Warning, checkOpenCommands},
	{"slow-log", "the slow log", Warning, checkSlowLog},
	{"timeseries-module", "which nodes have RedisTimeSeries", Warning, checkTimeSeriesModule},
}

var keyChecks = []check{
	{"big-keys", "all keys' sizes", Warning, checkBigKeys},
	{"compact-encodings", "all keys' encodings", Note, checkCompactEncodings},
	{"hand-rolled-series", "all keys for time series", Note, checkHandRolledSeries},
}

var gravestFirst = []Severity{Critical, Warning, Unknown, Note}

func judge(f *facts) Report {
	r := Report{Risks: risksOf(f), Topology: f.topology, Findings: []Finding{}, Passed: []string{}}
	for _, n := range f.nodes() {
		r.Nodes = append(r.Nodes, n.describe(slices.Contains(f.sentinels, n)))
	}
	checks := nodeChecks
	if f.keys != nil {
		checks, r.Scan = slices.Concat(nodeChecks, keyChecks), &f.keys.KeyScan
	} else {
		for _, c := range keyChecks {
			r.Skipped = append(r.Skipped, c.name)
		}
	}
	for _, c := range checks {
		v := verdict{check: c, namesNodes: len(r.Nodes) > 1}
		v.knows(nil, f.hidden)
		c.judge(&v, f)
		if len(v.drafts) == 0 {
			r.Passed = append(r.Passed, c.name)
		}
		for _, d := range v.drafts {
			r.Findings = append(r.Findings, d.finish())
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(gravestFirst, a.Severity), slices.Index(gravestFirst, b.Severity))
	})
	return r
}

func (n *node) describe(isSentinel bool) Node {
	described := Node{Addr: n.addr, Role: "primary", Version: n.version, Bytes: n.info.number("used_memory")}
	switch {
	case isSentinel:
		described.Role = sentinel
	case n.primary != nil:
		described.Role, described.Primary = "replica", n.primary.addr
	case n.isReplica:
		described.Role = "replica"
	}
	if n.failure != nil {
		described.Error = describe(n.failure)
	} else if !isSentinel && n.timeSeries.gap == nil {
		described.TimeSeries = &n.timeSeries.value
	}
	return described
}

// verdict collects one check's findings, and joins those that differ only in evidence.
type verdict struct {
	check      check
	namesNodes bool
	drafts     []*draft
}

type draft struct {
	Finding
	// nodes has those of which each line of Evidence is true.
	nodes map[string][]string
}

// problem is what is wrong, and what to do about it.
type problem struct{ summary, fix string }

// add notes a problem of n, or of the whole set-up if that is nil.
func (v *verdict) add(severity Severity, p problem, n *node, format string, args ...any) *Finding {
	i := slices.IndexFunc(v.drafts, func(d *draft) bool { return d.Severity == severity && d.Summary == p.summary && d.Fix == p.fix })
	if i < 0 {
		finding := Finding{Check: v.check.name, Severity: severity, Summary: p.summary, Fix: p.fix}
		i, v.drafts = len(v.drafts), append(v.drafts, &draft{finding, map[string][]string{}})
	}
	d, evidence := v.drafts[i], fmt.Sprintf(format, args...)
	if !slices.Contains(d.Evidence, evidence) {
		d.Evidence = append(d.Evidence, evidence)
	}
	if n != nil && v.namesNodes && !slices.Contains(d.nodes[evidence], n.addr) {
		d.nodes[evidence] = append(d.nodes[evidence], n.addr)
	}
	return &d.Finding
}

// knows reports whether there is no gap, and otherwise makes the check unknown.
func (v *verdict) knows(n *node, gaps ...*gap) bool {
	g := cmp.Or(gaps...)
	if g != nil {
		v.add(Unknown, problem{"Could not check " + v.check.subject, g.fix}, n, "%s", g.why).AtWorst = v.check.worst
	}
	return g == nil
}

func (d *draft) finish() Finding {
	for i, evidence := range d.Evidence {
		if nodes := d.nodes[evidence]; len(nodes) > 0 {
			d.Evidence[i] = strings.Join(nodes, ", ") + ": " + evidence
		}
	}
	return d.Finding
}

// warningUnlessPrivate softens what is to be expected of one user's own server.
func warningUnlessPrivate(n *node) Severity {
	if n.isPrivate() {
		return Note
	}
	return Warning
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func age(then, now time.Time) string { return humanize.RelTime(then, now, "ago", "ahead") }

// quoteKey makes a key's name, which may hold any bytes, one short printable word.
func quoteKey(name string) string {
	const longest = 100
	if len(name) > longest {
		return fmt.Sprintf("%q...", name[:longest])
	}
	return fmt.Sprintf("%q", name)
}
