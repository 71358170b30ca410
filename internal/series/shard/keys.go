package shard

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
)

// Every key of the time-series store is spelled in this file.

// Keyspace is the prefix that all keys start with. It has no braces and no
// character that a SCAN pattern treats specially.
type Keyspace string

// Registry returns the one that has each store's settings.
func (k Keyspace) Registry(client *redisx.Client) registry.Registry {
	records := string(k) + ":ts:{stores}"
	return registry.Registry{Client: client, Records: records, Dropped: records + ":dropped"}
}

func (k Keyspace) store(name string) string { return string(k) + ":ts:" + name + ":" }

func (k Keyspace) storePattern(name string) string { return k.store(name) + "{*}:*" }

func (k Keyspace) shard(store, tag string) keys { return keys(k.store(store) + "{" + tag + "}:") }

// keys is what all of a shard's keys start with. It ends with the hash tag, so
// they share a slot.
type keys string

// keysOf returns the shard's part of one of its keys.
func keysOf(key string) keys { return keys(key[:strings.Index(key, "}:")+2]) }

// marker is a hash of the shard's identity, positions and lease.
func (k keys) marker() string { return string(k) + "shard" }

// log is the stream of writes and deletes that the fold or a consumer group awaits.
func (k keys) log() string { return string(k) + "log" }

// logIndex is a stream of the pages that each entry of the log touches.
func (k keys) logIndex() string { return k.log() + ":pages" }

// page is a string naming pageSize series.
func (k keys) page(n int) string { return string(k) + "page:" + strconv.Itoa(n) }

// filters is a hash from the numbers of a group of catalog pages to their filters.
func (k keys) filters(group int) string { return string(k) + "filters:" + strconv.Itoa(group) }

// revisions is a list of the catalog's last changes, newest first.
func (k keys) revisions() string { return string(k) + "revisions" }

// manifest is a string: the commit points of a page's series, and the list of its blocks.
func (k keys) manifest(page int) string { return string(k) + "p:" + strconv.Itoa(page) }

// block is a string with the heads, or the newest points, of some of a page's series.
func (k keys) block(page int, number uint64) string {
	return k.manifest(page) + ":" + strconv.FormatUint(number, 10)
}

// head is a string in the sliced layouts: a series' commit point and its directory of parts.
func (k keys) head(ref uint32) string { return string(k) + "s:" + strconv.Itoa(int(ref)) }

// segment is a string of one series: sealed chunks, rollup summaries or a long directory.
func (k keys) segment(ref uint32, number uint64) string {
	return k.head(ref) + ":" + strconv.FormatUint(number, 10)
}

// queue is a stream of what the log held for a series that cannot be folded.
func (k keys) queue(ref uint32) string { return string(k) + "queue:" + strconv.Itoa(int(ref)) }

// stuck is a hash from the ref of each such series to why it cannot.
func (k keys) stuck() string { return string(k) + "stuck" }

// sequences is a hash from a writer's sequence to the last write applied from it.
func (k keys) sequences(generation int) string {
	return string(k) + "lanes:" + strconv.Itoa(generation)
}

// receipts is a hash from callers' write ids to digests of what they wrote.
func (k keys) receipts(generation int, bucket byte) string {
	return string(k) + "receipts:" + strconv.Itoa(generation) + ":" + strconv.Itoa(int(bucket))
}

// tallies is a hash of the repeated points that each running import has caused.
func (k keys) tallies() string { return string(k) + "tallies" }

// rates is a hash from a sender to when its token bucket will be full again.
func (k keys) rates(generation int, bucket byte) string {
	return string(k) + "rates:" + strconv.Itoa(generation) + ":" + strconv.Itoa(int(bucket))
}

// refusals is a hash of how many points each guard has refused.
func (k keys) refusals() string { return string(k) + "refusals" }

// groups is a hash from a consumer group's name to its place in the log.
func (k keys) groups() string { return string(k) + "groups" }

// holds is a hash from each running copy of history to when its hold on sweeps lapses.
func (k keys) holds() string { return string(k) + "holds" }

// outbox is a hash from a token to a parcel: part of a renamed series, on its way to the new name.
func (k keys) outbox() string { return string(k) + "outbox" }

// inbox is a hash from the token of a parcel to the time through which it has been delivered.
func (k keys) inbox() string { return string(k) + "inbox" }

// moving is a hash from the number of each open move to the old and new names of its series.
func (k keys) moving() string { return string(k) + "moving" }

// renames is a hash whose fields are digests of the renames that have begun and not ended.
func (k keys) renames() string { return string(k) + "renames" }

// origin is a hash of how far a migration from another server has got.
func (k keys) origin() string { return string(k) + "origin" }

// condemned is a hash of the cold files that are out of use, and since when, or nearly.
func (k keys) condemned() string { return string(k) + "condemned" }

// seriesKeys spells the keys that other programs read, so it names a series by
// its text. That goes last, where nothing in it can be taken for a separator.
type seriesKeys struct {
	shard  keys
	series string
}

func (k seriesKeys) Root() string { return string(k.shard) + "series:" + k.series }

func (k seriesKeys) Slice(number uint64) string {
	return string(k.shard) + "slice:" + strconv.FormatUint(number, 10) + ":" + k.series
}

func (k seriesKeys) Point(time int64) string {
	return string(k.shard) + "point:" + strconv.FormatInt(time, 10) + ":" + k.series
}

// The object store's names.

func (c *Config) objectFolder() string {
	return url.PathEscape(string(c.Keyspace)) + "/series/" + c.Store + "/" + c.Identity + "/"
}

// objectMarker shows that an object store is the one that has the store's files.
func (c *Config) objectMarker() string { return c.objectFolder() + "marker" }

func (s *Shard) fileFolder() string { return s.objectFolder() + strconv.Itoa(s.index) + "/" }

func (s *Shard) fileName(number uint64) string {
	return fmt.Sprintf("%s%016x.cold", s.fileFolder(), number)
}
