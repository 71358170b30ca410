package banredis

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// A marker has the format of the newest pages that its list may have, so that a process
// which cannot read those refuses the whole list, and does not take them for damage.
const markerFormat, firstFormat = "2", "1"

// A list's states. The zero Marker, of a list that has none, is in neither.
const (
	Ready = "ready"
	// Loading is a copy of SQL that is being rebuilt, and lacks pages.
	Loading = "loading"
	// Restoring is a list that is being filled from a backup, and that nothing may use.
	Restoring = "restoring"
	// Dropped tells a list that was removed on purpose from one that was lost.
	Dropped = "dropped"
)

// Marker is a list's state at one instant. Times are Unix milliseconds.
type Marker struct {
	Identity int64  `redis:"identity"`
	Settings string `redis:"settings"`
	State    string `redis:"state"`
	// Accepted lets those who knew another list of this name take this one for it.
	Accepted bool `redis:"accepted"`
	// RestoredFrom is the id of the backup that it came from, if any.
	RestoredFrom string `redis:"restored_from"`
	// Ended is the identities of the last lists of this name that were dropped or restored
	// over, newest first. It tells them from one that was lost.
	Ended string `redis:"ended"`
	// Epoch is new whenever the marker is.
	Epoch string `redis:"epoch"`

	Revision int64 `redis:"revision"`
	// Token is that of the revision in SQL.
	Token string `redis:"token"`
	// Imported is the revision of the last staged import. In a copy of SQL, the
	// pages hold every import up to revision Copied.
	Imported int64  `redis:"imported"`
	Copied   int64  `redis:"copied"`
	Seq      int64  `redis:"seq"`
	SeqToken string `redis:"seq_token"`

	Level    int    `redis:"level"`
	Next     int    `redis:"next"`
	Frontier int64  `redis:"frontier"`
	Weight   int64  `redis:"weight"`
	Depths   uint32 `redis:"depths"`

	// Batch is the stamp of the staged pages, if there are any.
	Batch     uint64 `redis:"batch"`
	Published bool   `redis:"published"`

	// Moving is set from the start of a move to SQL until it is complete. Single changes
	// wait until PausedUntil, so that it can end.
	Moving      bool  `redis:"moving"`
	PausedUntil int64 `redis:"paused_until"`

	// SweepAt is when an entry next expires, or zero to ask for a reconciliation at once.
	SweepAt     int64 `redis:"sweep_at"`
	Reconciling bool  `redis:"tidying"`
	Reconciled  int64 `redis:"tidied"`
	// Drift is what the verification at Verified found wrong.
	Verified int64 `redis:"verified"`
	Drift    int   `redis:"drift"`

	// Step is the lease's token, which is new with each step of a Job.
	Step string `redis:"job"`
}

// Exists reports whether this is the marker of a list.
func (m Marker) Exists() bool { return m.State == Ready || m.State == Loading }

// FormatIdentity spells one as backups and [Marker.Ended] do.
func FormatIdentity(identity int64) string { return strconv.FormatInt(identity, 10) }

// HasEnded reports whether the list of an identity is gone on purpose.
func (m Marker) HasEnded(identity string) bool {
	if m.Exists() && FormatIdentity(m.Identity) == identity {
		return false
	}
	return m.RestoredFrom != "" || slices.Contains(strings.Fields(m.Ended), identity)
}

// endedBefore returns the Ended of a marker in some state that replaces this one.
func (m Marker) endedBefore(state string) string {
	const most = 32
	ended := strings.Fields(m.Ended)
	if m.Exists() && (state == Dropped || state == Restoring) {
		ended = slices.Insert(ended, 0, FormatIdentity(m.Identity))
	}
	return strings.Join(ended[:min(len(ended), most)], " ")
}

// Behind reports whether an import is still being copied from SQL.
func (m Marker) Behind() bool { return m.Token != "" && m.Imported > m.Copied }

// Position returns the end of the feed.
func (m Marker) Position() Position { return Position{m.Seq, m.SeqToken} }

func (m Marker) head() ban.Head { return ban.Head{Revision: m.Revision, Token: m.Token} }

func (m Marker) shape() banpage.Shape {
	return banpage.Shape{Level: m.Level, Next: m.Next, Frontier: ban.Hash(m.Frontier)}
}

func parseMarker(name string, pairs []string) (m Marker, err error) {
	fields := make(map[string]string, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = pair[1]
	}
	if len(pairs) == 0 {
		return m, nil
	}
	err = redis.NewMapStringStringResult(fields, nil).Scan(&m)
	known := fields["format"] == markerFormat || fields["format"] == firstFormat
	if err != nil || !known || !m.shape().Valid() || !m.Exists() && m.State != Dropped && m.State != Restoring {
		return Marker{}, fault.Damagedf("list %s has a marker that this version cannot read; a newer Redoubt may have written it, so upgrade", name)
	}
	return m, nil
}
