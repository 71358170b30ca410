package redisx

import (
	"strconv"
	"strings"
)

// silentSeconds is the lag at which a replica counts as cut off. It reports once a
// second, so by then it has missed at least three reports.
const silentSeconds = 5

// lateSeconds is the least lag that shows a missed report.
const lateSeconds = 2

// A replica that still loads its copy is online, and reports no offset. But so, for a second, does
// a primary's first replica, which can be promoted. firstReport is the offset up to which it may be that.
const firstReport = 1 << 20

// Replication is what a server's INFO says of its replicas.
type Replication struct {
	// History changes when another server, or another process, becomes the primary.
	History string
	// Offset counts the bytes of all writes in that history.
	Offset int64
	// Live counts the replicas that have finished their sync and still report, and
	// Confirmed is the highest offset that one of those has reported.
	Live      int
	Confirmed int64

	// offsets has one for each live replica. The other replicas are silent or syncing.
	offsets         []int64
	silent, syncing int
	// punctual counts the live replicas that have missed no report.
	punctual int

	primary bool
	// former is the history that a promoted replica has taken over.
	former string
	// runID is set if the reply has the server section too.
	runID string
	// required is set if the server has replicas, and min-replicas-to-write.
	required bool
}

// ParseReplication reads the reply to INFO replication.
func ParseReplication(info string) (r Replication) {
	var replicas []string
	for line := range strings.Lines(info) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); {
		case name == "role":
			r.primary = value == "master"
		case name == "run_id":
			r.runID = value
		case name == "master_replid":
			r.History = value
		case name == "master_replid2":
			r.former = value
		case name == "master_repl_offset":
			r.Offset, _ = strconv.ParseInt(value, 10, 64)
		case name == "min_slaves_good_slaves":
			r.required = true
		case strings.HasPrefix(name, "slave") && strings.Contains(value, ",state="):
			replicas = append(replicas, value)
		}
	}
	anyOnline := false
	for _, replica := range replicas {
		online, offset := strings.Contains(replica, ",state=online,"), replicaNumber(replica, "offset")
		anyOnline = anyOnline || online
		switch lag := replicaNumber(replica, "lag"); {
		case !online, offset == 0 && r.Offset > firstReport:
			r.syncing++
		case lag >= silentSeconds:
			r.silent++
		default:
			r.offsets, r.Confirmed = append(r.offsets, offset), max(r.Confirmed, offset)
			if lag < lateSeconds {
				r.punctual++
			}
		}
	}
	r.Live, r.required = len(r.offsets), r.required && anyOnline
	return r
}

// reached counts the live replicas that have reported at least an offset.
func (r Replication) reached(offset int64) (n int) {
	for _, reported := range r.offsets {
		if reported >= offset {
			n++
		}
	}
	return n
}

// replicaNumber reads a field of a text such as "ip=::1,port=6380,state=online,offset=14,lag=0".
func replicaNumber(replica, field string) int64 {
	_, rest, _ := strings.Cut(replica, ","+field+"=")
	digits, _, _ := strings.Cut(rest, ",")
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
