package doctor

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

const (
	standalone = "standalone"
	sentinel   = "sentinel"
	cluster    = "cluster"
)

// facts is all that was gathered. What judges it does no I/O.
type facts struct {
	topology string
	// servers has each primary, followed by its replicas.
	servers   []*node
	sentinels []*node
	// hidden is why there may be servers besides these.
	hidden *gap
	// clusterInfo is one node's CLUSTER INFO.
	clusterInfo fields
	// keys is nil if there was no scan.
	keys *keyFacts
}

// primaries returns those that hold data, or are meant to.
func (f *facts) primaries() []*node {
	return slices.DeleteFunc(slices.Clone(f.servers), func(n *node) bool { return n.primary != nil || n.slotless })
}

func (f *facts) nodes() []*node { return slices.Concat(f.servers, f.sentinels) }

// node is what is known of a server or a Sentinel.
type node struct {
	addr string
	// id is the same under each of a node's addresses. It may be "".
	id string
	// failure is why the node told nothing. It is then every gap of the node.
	failure error
	// mode is one of the topologies.
	mode, version string
	isReplica     bool

	// primary is nil unless this is a replica, and is the head of a chain of them.
	primary  *node
	replicas []*node
	// link is a replica's line in the INFO of the server that feeds it, if it has one.
	link fields
	// reportedDown is set if the Sentinels or the Cluster take the node for dead.
	reportedDown bool
	// slotless is set for a Cluster primary that serves nothing.
	slotless bool

	info, config fields
	// watch is a Sentinel's SENTINEL MASTER, and quorum its complaint in SENTINEL CKQUORUM.
	watch  fields
	quorum answer[string]

	stranger answer[admission]
	users    answer[[]user]
	// defaultWrites says whether the default user's rules, on or off, let it write any key.
	defaultWrites answer[bool]
	// openCommands has the dangerous commands of each user who may run any.
	openCommands answer[map[string][]string]
	timeSeries   answer[bool]
	// watchers counts the Sentinels that are connected to a server.
	watchers answer[int64]
	slowLog  answer[[]redis.SlowLog]
}

// isPrivate reports whether only the processes of one user can reach a server, as
// with the one that redoubt starts for itself.
func (n *node) isPrivate() bool {
	return n.config.text("port") == "0" && n.config.number("tls-port") == 0 && strings.HasSuffix(n.config.text("unixsocketperm"), "00")
}

// now is the time by the server's own clock, or the epoch if it gave none.
func (n *node) now() time.Time { return time.UnixMicro(n.info.number("server_time_usec")) }

// answer is a fact, or the gap in its place.
type answer[T any] struct {
	value T
	gap   *gap
}

// fields is a reply of names and values, or the gap in its place.
type fields struct {
	command string
	values  map[string]string
	gap     *gap
}

func (f fields) text(name string) string { return f.values[name] }

func (f fields) has(name string) bool {
	_, ok := f.values[name]
	return ok
}

func (f fields) number(name string) int64 {
	n, _ := strconv.ParseInt(f.values[name], 10, 64) // Those who need it have asked lacks.
	return n
}

// lacks returns nil if the reply has all the names.
func (f fields) lacks(names ...string) *gap {
	if i := slices.IndexFunc(names, func(name string) bool { return !f.has(name) }); i >= 0 {
		return cmp.Or(f.gap, &gap{f.command + " does not show " + names[i], askProvider})
	}
	return nil
}

// quote returns fields as evidence, as in "appendonly no, save 60 1".
func (f fields) quote(names ...string) string {
	pairs := make([]string, len(names))
	for i, name := range names {
		pairs[i] = name + " " + cmp.Or(f.text(name), `""`)
	}
	return strings.Join(pairs, ", ")
}

// subfields splits a value of INFO such as "keys=3,expires=0".
func subfields(value string) fields { return fields{values: splitPairs(value, ",", "=")} }

func splitPairs(text, between, within string) map[string]string {
	values := map[string]string{}
	for pair := range strings.SplitSeq(text, between) {
		name, value, _ := strings.Cut(pair, within)
		values[name] = value
	}
	return values
}

// gap is why a fact is missing, and how to get it.
type gap struct{ why, fix string }

const (
	askProvider  = "Look it up in the server's configuration, or in the provider's console."
	allowCommand = "Run the doctor as a user who is allowed the command. If the provider denies it to all, look in its console."
	reachNode    = "Start the node, or run the doctor where the nodes' own addresses can be reached with this login."
)

// gapOf returns nil if err is.
func gapOf(command string, err error) *gap {
	if err == nil {
		return nil
	} else if redisx.FromRedis(err) {
		return &gap{command + " was refused: " + describe(err), allowCommand}
	}
	return unreachable(err)
}

func unreachable(err error) *gap { return &gap{"not examined: " + describe(err), reachNode} }

// describe leaves out the arguments that Redis echoes, which may be a password.
func describe(err error) string {
	if reply, ok := errors.AsType[redis.Error](err); ok {
		err = reply
	}
	text, _, _ := strings.Cut(err.Error(), ", with args")
	return text
}
