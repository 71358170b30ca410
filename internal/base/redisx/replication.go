package redisx

import (
	"strconv"
	"strings"
)

// silentSeconds is the lag at which a replica counts as cut off. It reports once a
// second, so by then it has missed at least three reports.
const silentSeconds = 5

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

	primary bool
	// required is set if the server has replicas, and min-replicas-to-write.
	required bool
}

// ParseReplication reads the reply to INFO replication.
func ParseReplication(info string) (r Replication) {
	online := false
	for line := range strings.Lines(info) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":"); name {
		case "role":
			r.primary = value == "master"
		case "master_replid":
			r.History = value
		case "master_repl_offset":
			r.Offset, _ = strconv.ParseInt(value, 10, 64)
		case "min_slaves_good_slaves":
			r.required = true
		}
	}
	for line := range strings.Lines(info) {
		if !strings.HasPrefix(line, "slave") || !strings.Contains(line, ",state=online,") {
			continue
		}
		online = true
		offset, lag := replicaNumber(line, "offset"), replicaNumber(line, "lag")
		// A replica is online while it still loads its first copy, but reports no offset.
		if lag < silentSeconds && (offset > 0 || r.Offset == 0) {
			r.Live, r.Confirmed = r.Live+1, max(r.Confirmed, offset)
		}
	}
	r.required = r.required && online
	return r
}

// replicaNumber reads a field of a line such as "slave0:ip=::1,port=6380,state=online,offset=14,lag=0".
func replicaNumber(line, field string) int64 {
	_, rest, _ := strings.Cut(line, ","+field+"=")
	digits, _, _ := strings.Cut(strings.TrimSpace(rest), ",")
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
