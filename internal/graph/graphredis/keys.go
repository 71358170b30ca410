package graphredis

import (
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Every key of the graphs is spelled in this file. An id goes last, where nothing
// in it can be taken for a separator.

// Registry returns the one that has each graph's settings.
func Registry(client *redisx.Client, prefix string) registry.Registry {
	records := prefix + ":g:{graphs}"
	return registry.Registry{Client: client, Records: records, Dropped: records + ":dropped"}
}

func graphPrefix(prefix, name string) string { return prefix + ":g:" + name + ":" }

func (g *Graph) pattern() string { return graphPrefix(g.Peer.Prefix, g.Name) + "{*" }

// keys is what all of a shard's keys start with. It ends with the hash tag.
type keys string

func shardKeys(prefix, name, tag string) keys {
	return keys(graphPrefix(prefix, name) + "{" + tag + "}")
}

// splitKey returns the shard's part of one of its keys, and the id if it is a head.
func splitKey(key string) (k keys, id string, isHead bool) {
	end := strings.IndexByte(key, '}') + 1
	id, isHead = strings.CutPrefix(key[end:], ":")
	return keys(key[:end]), id, isHead
}

// head is a string: a user's counts, and the newest records of both sides. There is
// one for every user, so it has the shortest name.
func (k keys) head(id string) string { return string(k) + ":" + id }

// directory is a sorted set that lists a user's pieces.
func (k keys) directory(id string) string { return string(k) + ".d:" + id }

// piece is a string of older records.
func (k keys) piece(u follow.User, number uint32) string {
	return string(k) + "." + strconv.FormatUint(uint64(number), 10) + ":" + u.String()
}

// marker is a string: the format, the graph's identity and, for copies, the epoch.
func (k keys) marker() string { return string(k) + ".marker" }

// state is a hash of the positions reached in other shards' outboxes, and of leases.
func (k keys) state() string { return string(k) + ".state" }

// outbox is a list of the halves of edges that belong in another shard.
func (k keys) outbox(to int) string { return string(k) + ".out:" + strconv.Itoa(to) }

// removals is a hash from each user who is being removed to when that work's lease ends.
func (k keys) removals() string { return string(k) + ".removals" }

// sequences are two hashes from a writer's sequence to its last write: the new and the old.
func (k keys) sequences() []string { return []string{string(k) + ".lanes", string(k) + ".lanes:old"} }

// receipts are two such hashes, from requests' ids to what came of them.
func (k keys) receipts(bucket byte) []string {
	key := string(k) + ".receipts:" + strconv.Itoa(int(bucket))
	return []string{key, key + ":old"}
}

// The fields of a state.
const (
	// fieldRepair is a token while the shard may lack halves, or have stray ones.
	fieldRepair = "repair"
	// These have the time until which nobody else is to do a job.
	fieldRotate, fieldVerify, fieldSweep = "rotate", "verify", "sweep"
)

func fieldPosition(from int) string { return "from:" + strconv.Itoa(from) }
