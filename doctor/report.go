package doctor

// Report is the outcome of an examination. Its sentences are for people, and may
// change; programs should go by its other fields. It holds no password and no
// stored value, but may name keys.
type Report struct {
	Risks Risks `json:"risks"`
	// Topology is standalone, sentinel or cluster.
	Topology string `json:"topology" enum:"standalone,sentinel,cluster"`
	Nodes    []Node `json:"nodes"`
	// Findings come gravest first.
	Findings []Finding `json:"findings"`
	// Passed names the checks that had all their facts and found nothing, and
	// Skipped those that [Options.Quick] left out.
	Passed  []string `json:"passed"`
	Skipped []string `json:"skipped,omitempty"`
	// Scan is nil if there was none.
	Scan *KeyScan `json:"scan,omitempty"`
}

// Risks is what each kind of failure would cost the primary that it would hit
// hardest, for writes that wait for neither disk nor replica.
type Risks struct {
	// Crash is the end of the server's process.
	Crash Risk `json:"crash"`
	// PowerCut stops all machines at once, and spares their disks.
	PowerCut Risk `json:"power_cut"`
	// LostMachine takes one machine and its disk for good.
	LostMachine Risk     `json:"lost_machine"`
	Failover    Failover `json:"failover"`
}

// Risk is what one kind of failure would lose.
type Risk struct {
	// Loss is nothing, seconds, unbounded (all writes since some event), unknown or everything.
	Loss    string `json:"loss" enum:"nothing,seconds,unbounded,unknown,everything"`
	Summary string `json:"summary"`
	Reason  string `json:"reason"`
	// Node is the primary concerned.
	Node string `json:"node"`
}

// Failover is how a failed primary would be replaced.
type Failover struct {
	// Mode is automatic, unknown, manual or none.
	Mode string `json:"mode" enum:"automatic,unknown,manual,none"`
	// Seconds is about how long an automatic one would take.
	Seconds float64 `json:"seconds,omitempty"`
	Summary string  `json:"summary"`
	Reason  string  `json:"reason"`
}

// Node is one server or Sentinel.
type Node struct {
	Addr string `json:"addr"`
	// Role is primary, replica or sentinel.
	Role string `json:"role" enum:"primary,replica,sentinel"`
	// Primary is the address of a replica's primary.
	Primary string `json:"primary,omitempty"`
	// Version is such as "Valkey 9.1.0".
	Version string `json:"version,omitempty"`
	// Bytes is the server's used_memory, or 0 if that is unknown.
	Bytes int64 `json:"bytes,omitempty"`
	// TimeSeries is whether it has RedisTimeSeries, or nil if that is unknown.
	TimeSeries *bool `json:"timeseries,omitempty"`
	// Error says why the node could not be examined.
	Error string `json:"error,omitempty"`
}

// Severity is how much a finding matters.
type Severity string

const (
	// Critical means that data is being lost, or one common event would lose it all.
	Critical Severity = "critical"
	// Warning means that a failure or a mistake would cost more than it need.
	Warning Severity = "warning"
	// Note is a saving, or a risk that is often accepted.
	Note Severity = "note"
	// Unknown means that a check lacked a fact, so its subject may be in any state.
	Unknown Severity = "unknown"
)

// Finding is one thing that a check found, on any number of nodes.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity" enum:"critical,warning,note,unknown"`
	// AtWorst is set if Severity is Unknown: the gravest that the check can find.
	AtWorst  Severity `json:"at_worst,omitempty" enum:"critical,warning,note"`
	Summary  string   `json:"summary"`
	Evidence []string `json:"evidence"`
	Fix      string   `json:"fix"`
	// Command is the words, unquoted, of a redoubt command that carries out the fix.
	// It lacks the global flags that name the server.
	Command []string `json:"command,omitempty"`
	// Saving is set for hand-rolled time series.
	Saving *Saving `json:"saving,omitempty"`
}

// Saving estimates what adopting the scanned keys of one pattern would save.
type Saving struct {
	Keys   int64 `json:"keys"`
	Points int64 `json:"points"`
	// BytesNow is 0 where MEMORY USAGE is denied.
	BytesNow   int64 `json:"bytes_now,omitempty"`
	BytesAfter int64 `json:"bytes_after"`
}

// KeyScan is how far the scan of keys got.
type KeyScan struct {
	Scanned int64 `json:"scanned"`
	// Total is the primaries' own count, as far as they gave one.
	Total    int64 `json:"total"`
	Complete bool  `json:"complete"`
}
