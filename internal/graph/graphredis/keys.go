package graphredis

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Every key of the graphs is spelled in this file. A user's keys are named by a digest,
// and so hold no id.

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

// splitKey returns the shard's part of one of its keys, and the rest.
func splitKey(key string) (k keys, name string) {
	end := strings.IndexByte(key, '}') + 1
	return keys(key[:end]), key[end:]
}

// bucket is a string of users' entries.
func (k keys) bucket(number uint32) string {
	return string(strconv.AppendUint(append(append(make([]byte, 0, 96), k...), 'u'), uint64(number), 10))
}

// ownKeys returns those of one user. The head is a string that has the counts, and the front
// of each side. The body is a string of what follows the fronts. The directory is a sorted
// set that lists the pieces.
func (k keys) ownKeys(d digest) (head, body, directory string) {
	var name [16]byte
	base64.RawURLEncoding.Encode(name[:], d[4:16])
	buf := make([]byte, 0, 256)
	for _, letter := range []byte("hbd") {
		buf = append(append(append(buf, k...), letter), name[:]...)
	}
	all, size := string(buf), len(buf)/3
	return all[:size], all[size : 2*size], all[2*size:]
}

func isHead(name string) bool { return strings.HasPrefix(name, "h") }

// piece is a string of older records.
func (k keys) piece(d digest, number uint32) string {
	return string(k) + "p" + base64.RawURLEncoding.EncodeToString(d[4:16]) + ":" + strconv.FormatUint(uint64(number), 10)
}

// belonging returns the head and the directory that go with a body, a directory or a piece, and
// a piece's number. For any other name, the head is "".
func (k keys) belonging(name string) (head, directory, number string) {
	if name == "" || !strings.ContainsAny(name[:1], "bdp") {
		return "", "", ""
	}
	owner, number, _ := strings.Cut(name[1:], ":")
	return string(k) + "h" + owner, string(k) + "d" + owner, number
}

// These were a user's keys in format 1.

func (k keys) oldHead(u follow.User) string      { return string(k) + ":" + u.String() }
func (k keys) oldDirectory(u follow.User) string { return string(k) + ".d:" + u.String() }

func (k keys) oldPiece(u follow.User, number uint32) string {
	return string(k) + "." + strconv.FormatUint(uint64(number), 10) + ":" + u.String()
}

// oldOwner returns the user whose key of format 1 has a name, or "" if it is no such key.
func oldOwner(name string) follow.User {
	what, id, _ := strings.Cut(name, ":")
	if what != "" && what != ".d" && strings.TrimRight(what, "0123456789") != "." {
		return ""
	}
	u, _ := follow.ParseUser(id) // What is no id is no user's.
	return u
}

// marker is a string: the format, the graph's identity, and then the table or, for copies, the epoch.
func (k keys) marker() string { return string(k) + ".marker" }

// state is a hash of the positions reached in other shards' outboxes, and of leases.
func (k keys) state() string { return string(k) + ".state" }

// outbox is a list of the halves of edges that belong in another shard.
func (k keys) outbox(to int) string { return string(k) + ".out:" + strconv.Itoa(to) }

// removals is a hash from each user who is being removed to when that work's lease ends.
func (k keys) removals() string { return string(k) + ".removals" }

// spares is a hash from the two users of an edge to its time.
func (k keys) spares(number byte) string { return string(k) + ".spares:" + strconv.Itoa(int(number)) }

// journal is a stream of digests of the follows that have ended while a load is open.
func (k keys) journal() string { return string(k) + ".load:ended" }

// notes is a stream of what users have done while an import is open.
func (k keys) notes() string { return string(k) + ".import:notes" }

// removedInLoads is a hash from each user who was being removed while a load was open to when that was.
func (k keys) removedInLoads() string { return string(k) + ".load:removed" }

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
	// fieldMend is a token from when the shard's lost keys are replaced until their records are restored.
	fieldMend = "mend"
	// fieldConverted counts the users whom a migration has converted.
	fieldConverted = "converted"
	// fieldLoad starts the field of each load, which has its lease, and the number and results of its last step.
	fieldLoad = "load:"
	// fieldImport starts the field of each import, which has its lease and the id of the last note that it has.
	fieldImport = "import:"
	// These have the time until which nobody else is to do a job.
	fieldRotate, fieldVerify, fieldSweep, fieldMigrate = "rotate", "verify", "sweep", "migrate"
)

func fieldPosition(from int) string { return "from:" + strconv.Itoa(from) }

// fieldProgress counts the pieces of a user's that a migration has converted.
func fieldProgress(d digest) string {
	return "converting:" + base64.RawURLEncoding.EncodeToString(d[4:16])
}
