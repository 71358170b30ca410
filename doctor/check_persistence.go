package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/amount"
)

var (
	nothingSaved = problem{
		"Nothing is saved to disk",
		"Run CONFIG SET appendonly yes, then CONFIG REWRITE. Do not just edit the file and restart, which starts from an empty AOF.",
	}
	replicaUnsaved = problem{"A replica saves nothing to disk, and would stay so if promoted", nothingSaved.fix}
	snapshotsOnly  = problem{"Only snapshots are saved, so a crash loses the writes since the last", nothingSaved.fix}
	neverSynced    = problem{"The AOF is left for the kernel to sync", "Set appendfsync everysec, or always."}
	syncPauses     = problem{"The AOF is not synced during a rewrite or a snapshot", "Set no-appendfsync-on-rewrite no."}

	savingFails = problem{
		"Saving to disk fails",
		"The server's log has the cause: often a full disk, a folder that it may not write, or too little memory to fork. Do not restart until it has saved.",
	}
	slowDisk = problem{
		"The disk has been too slow for the AOF",
		"Give the AOF a faster disk, or one of its own. While a sync is late, a crash loses up to 2 s of writes.",
	}

	replayDenied = problem{
		"A restart would skip every write in the AOF that a script or a transaction made",
		"Run ACL SETUSER default off ~* +@all, then ACL SAVE or CONFIG REWRITE. Nobody can log in as a user who is off.",
	}
	replayFragile = problem{"Other versions of Redis, and Valkey, would skip part of the AOF under these ACL rules", replayDenied.fix}

	restartsEmpty = problem{
		"A primary would restart empty, and then empty its replicas",
		"Turn on the primary's AOF. Until then let nothing restart it by itself: a quick restart comes before any failover.",
	}
)

func (n *node) hasAOF() bool { return n.info.text("aof_enabled") == "1" }

// savesNothing reports whether both the AOF and scheduled snapshots are off.
func (n *node) savesNothing() (bool, *gap) {
	if g := n.info.lacks("aof_enabled"); g != nil || n.hasAOF() {
		return false, g
	}
	g := n.config.lacks("save")
	return g == nil && n.config.text("save") == "", g
}

func (n *node) lastSnapshot() string {
	return age(time.Unix(n.info.number("rdb_last_save_time"), 0), n.now())
}

func checkPersistence(v *verdict, f *facts) {
	for _, n := range f.servers {
		switch nothing, g := n.savesNothing(); {
		case !v.knows(n, g):
		case nothing && n.primary != nil:
			v.add(Warning, replicaUnsaved, n, `appendonly no, save ""`)
		case nothing:
			v.add(Critical, nothingSaved, n, `appendonly no, save ""`)
		case !n.hasAOF():
			v.add(Warning, snapshotsOnly, n, "appendonly no, %s", n.config.quote("save"))
		case !v.knows(n, n.config.lacks("appendfsync")):
		case n.config.text("appendfsync") == "no":
			v.add(Warning, neverSynced, n, "appendfsync no")
		case n.config.text("no-appendfsync-on-rewrite") == "yes":
			v.add(Note, syncPauses, n, "no-appendfsync-on-rewrite yes")
		}
	}
}

func checkPersistenceFailures(v *verdict, f *facts) {
	for _, n := range f.servers {
		for _, status := range []string{"rdb_last_bgsave_status", "aof_last_write_status", "aof_last_bgrewrite_status"} {
			if v.knows(n, n.info.lacks(status)) && n.info.text(status) != "ok" {
				v.add(Critical, savingFails, n, "%s", n.info.quote(status))
			}
		}
		if n.info.number("aof_delayed_fsync") > 0 {
			v.add(Warning, slowDisk, n, "%s", n.info.quote("aof_delayed_fsync"))
		}
	}
}

// checkReplay looks for a default user who may write less than others do. Redis 7.0 and
// Valkey 9.1 replay the AOF's transactions with that user's rights, and Redis 8.8 does not.
func checkReplay(v *verdict, f *facts) {
	for _, n := range f.servers {
		if !v.knows(n, n.info.lacks("aof_enabled")) || !n.hasAOF() || !v.knows(n, n.defaultWrites.gap) || n.defaultWrites.value || !v.knows(n, n.users.gap) {
			continue
		}
		if !slices.ContainsFunc(n.users.value, func(u user) bool { return u.mayWrite && u.name != defaultUser }) {
			continue
		}
		var major, minor int
		_, _ = fmt.Sscanf(n.version, "Redis %d.%d", &major, &minor) // Any other counts as affected.
		severity, p := Critical, replayDenied
		if major > 8 || major == 8 && minor >= 8 {
			severity, p = Note, replayFragile
		}
		v.add(severity, p, n, "%s, appendonly yes, and the default user may not write every key", n.version)
	}
}

func checkEmptyRestart(v *verdict, f *facts) {
	for _, n := range f.primaries() {
		if !v.knows(n, n.info.lacks("connected_slaves")) || len(n.replicas) == 0 {
			continue
		}
		if nothing, g := n.savesNothing(); v.knows(n, g) && nothing {
			v.add(Critical, restartsEmpty, n, `appendonly no, save "", and %s`, amount.Of(len(n.replicas), "replica"))
		}
	}
}
