package doctor

import (
	"cmp"
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// settings are asked for by name, so that no password is ever fetched.
var settings = []string{
	"save", "appendfsync", "no-appendfsync-on-rewrite", "min-replicas-to-write", "min-replicas-max-lag",
	"bind", "port", "tls-port", "tls-auth-clients", "protected-mode", "unixsocketperm",
	"slowlog-log-slower-than", "slowlog-max-len", "cluster-node-timeout", "cluster-replica-no-failover",
	hashLimit, sortedSetLimit, integerSetLimit, setLimit,
}

const slowLogEntries = 1024

// admission is what becomes of a client that does not log in.
type admission int

const (
	turnedAway admission = iota
	// restricted is let in, but may not even PING.
	restricted
	letIn
)

// meet gathers what servers and Sentinels have in common.
func meet(ctx context.Context, client *redis.Client, options redis.Options) *node {
	n := &node{addr: client.Options().Addr}
	// No ACL can deny HELLO, so its failure is the connection's or the login's.
	hello := redis.NewMapStringInterfaceCmd(ctx, "hello")
	if err := client.Process(ctx, hello); err != nil && !redis.HasErrorPrefix(err, "unknown command 'hello'") {
		n.fail(err)
		return n
	}
	said := func(name string) string { text, _ := hello.Val()[name].(string); return text }
	info, err := redisx.Info(ctx, client)
	n.info = fields{"INFO", info, gapOf("INFO", err)}
	n.id, n.mode = info["run_id"], cmp.Or(said("mode"), info["redis_mode"], info["server_mode"])
	n.isReplica = said("role") == "replica" || info["role"] == "slave"
	if said("server") == "valkey" || info["server_name"] == "valkey" {
		n.version = "Valkey " + cmp.Or(info["valkey_version"], said("version"))
	} else if version := cmp.Or(info["redis_version"], said("version")); version != "" {
		n.version = "Redis " + version
	}
	if modules, ok := hello.Val()["modules"].([]any); ok {
		n.timeSeries.value = slices.ContainsFunc(modules, func(module any) bool {
			words, _ := module.([]any)
			return len(words) > 1 && words[1] == "timeseries"
		})
	} else {
		n.timeSeries.gap = &gap{"HELLO lists no modules", askProvider}
	}
	n.stranger = knock(ctx, options, n.addr)
	return n
}

func (n *node) fail(err error) {
	g := unreachable(err)
	n.failure = err
	n.info.gap, n.config.gap, n.watch.gap, n.quorum.gap, n.stranger.gap = g, g, g, g, g
	n.users.gap, n.openCommands.gap, n.timeSeries.gap, n.watchers.gap, n.slowLog.gap = g, g, g, g, g
}

func gatherServer(ctx context.Context, a access, addr string) *node {
	client := connect(a.server, addr)
	defer client.Close()
	n := meet(ctx, client, a.server)
	if n.failure != nil || n.mode == sentinel {
		return n
	}

	args := []any{"config", "get"}
	for _, name := range settings {
		args = append(args, name)
	}
	config := redis.NewMapStringStringCmd(ctx, args...)
	err := client.Process(ctx, config)
	n.config = fields{"CONFIG GET", config.Val(), gapOf("CONFIG GET", err)}

	const sentinelChannel = "__sentinel__:hello"
	subscribers, err := client.PubSubNumSub(ctx, sentinelChannel).Result()
	n.watchers = answer[int64]{subscribers[sentinelChannel], gapOf("PUBSUB NUMSUB", err)}

	entries, err := client.SlowLogGet(ctx, slowLogEntries).Result()
	n.slowLog = answer[[]redis.SlowLog]{entries, gapOf("SLOWLOG GET", err)}

	// Some services offer the module's commands without listing it.
	if has, err := hasCommand(ctx, client, "ts.add"); err == nil && !n.timeSeries.value {
		n.timeSeries = answer[bool]{value: has}
	}
	n.users, n.openCommands = gatherUsers(ctx, client)
	n.defaultWrites = defaultMayWrite(ctx, client)
	return n
}

// knock tries the door without a login, which unlike the ACL commands cannot be denied.
func knock(ctx context.Context, options redis.Options, addr string) answer[admission] {
	stranger := connect(withoutLogin(options), addr)
	defer stranger.Close()
	switch err := stranger.Ping(ctx).Err(); {
	case redis.HasErrorPrefix(err, "NOAUTH"):
		return answer[admission]{value: turnedAway}
	case redis.HasErrorPrefix(err, "NOPERM"):
		return answer[admission]{value: restricted}
	case redis.HasErrorPrefix(err, "MISCONF"), redis.HasErrorPrefix(err, "MASTERDOWN"), redis.HasErrorPrefix(err, "LOADING"):
		return answer[admission]{value: letIn} // A server says these only once it has accepted the user.
	default:
		return answer[admission]{letIn, gapOf("PING without a login", err)}
	}
}

// hasCommand reports false for a command that has been renamed.
func hasCommand(ctx context.Context, client *redis.Client, name string) (bool, error) {
	found, err := client.Do(ctx, "command", "info", name).Slice()
	return len(found) == 1 && found[0] != nil, err
}
