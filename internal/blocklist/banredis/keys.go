// Package banredis keeps blocklists in Redis: as their authority, or as the copy
// of what a SQL database holds.
//
// A list is pages of entries, a marker and a feed, all in one slot. Pages are
// edited in Go and written by one script, which refuses if any has changed since
// it was read. Work of many steps runs under the list's one lease, as a [Job].
package banredis

import (
	"strconv"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// Every key of the blocklists is spelled in this file.

// registryKey is a set of the names that lists have had.
func registryKey(prefix string) string { return prefix + ":block:lists" }

// keys is what all of a list's keys start with. Its name is the hash tag.
type keys string

func keysOf(prefix, name string) keys { return keys(prefix + ":block:{" + name + "}:") }

// pattern matches all of them.
func (k keys) pattern() string { return string(k) + "*" }

// marker is a hash of the list's identity, settings, positions and lease.
func (k keys) marker() string { return string(k) + "list" }

// feed is a stream of the latest changes.
func (k keys) feed() string { return string(k) + "feed" }

// receipts is a hash of the requests whose changes are still in the feed.
func (k keys) receipts() string { return string(k) + "receipts" }

// refreshes is a sorted set of sources, by when an import last replaced each.
func (k keys) refreshes() string { return string(k) + "refreshes" }

// tails is a hash of how each source's files last ended.
func (k keys) tails() string { return string(k) + "tails" }

// subscriptions is a hash of each subscribed source's record, if Redis is the authority.
func (k keys) subscriptions() string { return string(k) + "subscriptions" }

// mirrors is a sorted set of the mirrors that depend on the list, by when each last said so.
func (k keys) mirrors() string { return string(k) + "mirrors" }

// sourceHits is a hash of each source's hits, and entryHits is one of several of each entry's.
func (k keys) sourceHits() string         { return string(k) + "hits" }
func (k keys) entryHits(shard int) string { return string(k) + "hits:" + strconv.Itoa(shard) }

// hitCounts is all of those, with the sources' last.
func (k keys) hitCounts() (all []string) {
	for shard := range hitShards {
		all = append(all, k.entryHits(shard))
	}
	return append(all, k.sourceHits())
}

// hitWriters is a sorted set of the mirrors that have stored hits, by the number of their last batch.
func (k keys) hitWriters() string { return string(k) + "hit-writers" }

// ledger is a string, the head of what bouncers are told, and ledgerPage is one of its pages.
func (k keys) ledger() string { return string(k) + "ledger" }

func (k keys) ledgerPage(number int) string { return string(k) + "ledger:" + strconv.Itoa(number) }

// cursors is a hash of how far bouncers have read the ledger.
func (k keys) cursors() string { return string(k) + "bouncers" }

// page is a string of the entries in one hash range.
func (k keys) page(id banpage.ID) string {
	return string(k) + "p:" + string(strconv.AppendInt(make([]byte, 0, 20), int64(id), 10))
}

// staged is a string of an import's differences from a page.
func (k keys) staged(id banpage.ID) string {
	return string(k) + "s:" + strconv.FormatInt(int64(id), 10)
}

// plainSet is a set of the blocked values of one kind, for other programs.
func (k keys) plainSet(kind ban.Kind) string { return string(k) + string(kind) }

// fixed is the keys that a script that writes takes first.
func (k keys) fixed() []string {
	return []string{k.marker(), k.feed(), k.receipts(), k.plainSet(ban.IP), k.plainSet(ban.User), k.plainSet(ban.Device)}
}
