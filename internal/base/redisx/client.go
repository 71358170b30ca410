// Package redisx is how the stores talk to Redis: pipelined scripts, retries,
// acknowledgement levels, and Redis's errors sorted into our three kinds.
package redisx

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/wait"
)

// Client runs calls on the caller's go-redis client.
type Client struct {
	Redis redis.UniversalClient
	Ack   Ack
	// Sentinel, if set, is what a failover client was made from.
	Sentinel *redis.FailoverOptions
	// CensusKey is the hash in which a failover client with no Sentinel counts replicas and Sentinels.
	CensusKey string
	// Patience is how long a call is retried before its error is returned.
	Patience time.Duration
	// Logger, if set, hears when writes go on without a replica.
	Logger *slog.Logger

	// standbys has a *standby for each primary, by name.
	standbys sync.Map
	// clusterDisabled is set once Check has met a server that is in no Cluster.
	clusterDisabled atomic.Bool
	// lease is set once Check has met a primary under Sentinels. A FailFast client goes by its origin's.
	lease  atomic.Pointer[readLease]
	origin *Client
}

// FailFast returns a client of the same servers that makes one attempt and waits for no
// replica. It is for calls that something else can stand in for.
func (c *Client) FailFast() *Client {
	return &Client{Redis: c.Redis, Ack: Ack{Primary: true}, origin: c}
}

// Script is a Lua script that replies with an array of strings.
type Script struct{ source, sha string }

// Flags tell Redis what a script may do when memory is full.
type Flags string

const (
	// Reads scripts always run.
	Reads Flags = "no-writes"
	// Grows scripts are refused whole at maxmemory.
	Grows Flags = ""
	// Frees scripts write, and run at maxmemory too.
	Frees Flags = "allow-oom"
)

// NewScript returns the script of a source that has no shebang line.
func NewScript(flags Flags, source string) *Script {
	shebang := "#!lua"
	if flags != Grows {
		shebang += " flags=" + string(flags)
	}
	source = shebang + "\n" + source
	sum := sha1.Sum([]byte(source))
	return &Script{source, hex.EncodeToString(sum[:])}
}

// Call is one script run on keys of one slot. If Script is nil it is an MGET, or with
// Args an HMGET. It must be safe to repeat: that is what happens after a lost reply.
type Call struct {
	Script *Script
	Keys   []string
	Args   []any

	// Reply has "" for nil.
	Reply []string
	Err   error
	// InDoubt is set if an attempt may have run without our learning its result.
	InDoubt bool

	uncached bool
}

// onceCmd keeps go-redis from resending a command by itself, which would hide
// from us that the first attempt may have run.
type onceCmd struct{ *redis.StringSliceCmd }

func (onceCmd) NoRetry() bool { return true }

func (c *Call) command(ctx context.Context) onceCmd {
	args, firstKey := make([]any, 0, 3+len(c.Keys)+len(c.Args)), int8(3)
	switch {
	case c.Script == nil && len(c.Args) > 0:
		args, firstKey = append(args, "hmget"), 1
	case c.Script == nil:
		args, firstKey = append(args, "mget"), 1
	case c.uncached:
		args = append(args, "eval", c.Script.source, len(c.Keys))
	default:
		args = append(args, "evalsha", c.Script.sha, len(c.Keys))
	}
	for i := range c.Keys {
		args = append(args, &c.Keys[i]) // A pointer goes into an interface without allocating.
	}
	cmd := redis.NewStringSliceCmd(ctx, append(args, c.Args...)...)
	cmd.SetFirstKeyPos(firstKey)
	return onceCmd{cmd}
}

// Run sends the calls in one pipeline for each server, and retries those that
// fail for a passing reason. It sets each call's result and returns the first
// error.
func (c *Client) Run(ctx context.Context, calls ...*Call) error {
	return c.run(ctx, calls, func(calls []*Call) {
		if err := c.awaitLease(ctx); err != nil {
			for _, call := range calls {
				call.Err = err
			}
			return
		}
		send(ctx, c.Redis.Pipeline(), calls, nil)
	})
}

// TryInOrder makes one attempt at calls on keys of one slot, and reports whether all
// succeeded. They then ran on one server, in order. Run cannot promise that, since a
// retry or a cluster's redirection takes single calls out of a pipeline.
func (c *Client) TryInOrder(ctx context.Context, calls ...*Call) bool {
	node, err := c.primaryOf(ctx, calls[0].Keys[0])
	if err != nil || c.awaitLease(ctx) != nil {
		return false
	}
	send(ctx, node.Pipeline(), calls, nil)
	return !slices.ContainsFunc(calls, func(call *Call) bool { return call.Err != nil })
}

func (c *Client) primaryOf(ctx context.Context, key string) (redis.UniversalClient, error) {
	if cluster, ok := c.Redis.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, key)
	}
	return c.Redis, nil
}

func (c *Client) run(ctx context.Context, calls []*Call, attempt func([]*Call)) error {
	backoff := c.Backoff()
	for pending := calls; len(pending) > 0; {
		attempt(pending)
		var again []*Call
		pause := false
		for _, call := range pending {
			switch {
			case call.Err == nil:
			case redis.HasErrorPrefix(call.Err, "NOSCRIPT") && !call.uncached:
				call.uncached, again = true, append(again, call)
			case passing(call.Err):
				pause, again = true, append(again, call)
			}
		}
		if pause && !backoff.Pause(ctx) {
			break
		}
		pending = again
	}
	var first error
	for _, call := range calls {
		call.Err = classify(ctx, call.Err)
		if first == nil {
			first = call.Err
		}
	}
	return first
}

// send makes one attempt at the calls, with last, if any, behind them.
func send(ctx context.Context, pipe redis.Pipeliner, calls []*Call, last redis.Cmder) {
	commands := make([]onceCmd, len(calls))
	for i, call := range calls {
		commands[i] = call.command(ctx)
		_ = pipe.Process(ctx, commands[i]) // It only queues.
	}
	if last != nil {
		_ = pipe.Process(ctx, last)
	}
	_, err := pipe.Exec(ctx)
	for i, call := range calls {
		call.Reply, call.Err = commands[i].Result()
		if call.Err == nil && call.Reply == nil {
			call.Err = errors.Join(errNoReply, err)
		}
		call.InDoubt = call.InDoubt || mayHaveRun(call.Err)
	}
}

// Retry is Run for commands that have replies of other shapes. do must be safe
// to repeat, and return go-redis's errors unchanged.
func (c *Client) Retry(ctx context.Context, do func() error) error {
	for backoff := c.Backoff(); ; {
		err := c.awaitLease(ctx)
		if err == nil {
			err = do()
		}
		if err == nil || !passing(err) || !backoff.Pause(ctx) {
			return classify(ctx, err)
		}
	}
}

// Get is Retry for one command that has a reply.
func Get[T any](ctx context.Context, c *Client, command func() (T, error)) (reply T, err error) {
	err = c.Retry(ctx, func() (err error) {
		reply, err = command()
		return err
	})
	return reply, err
}

// EachPrimary calls do for every primary, at the same time in a cluster.
func (c *Client) EachPrimary(ctx context.Context, do func(context.Context, redis.UniversalClient) error) error {
	if cluster, ok := c.Redis.(*redis.ClusterClient); ok {
		return classify(ctx, cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error { return do(ctx, node) }))
	}
	return classify(ctx, do(ctx, c.Redis))
}

// Backoff starts the client's patience running.
func (c *Client) Backoff() wait.Backoff {
	return wait.NewBackoff(c.Patience, time.Millisecond, 200*time.Millisecond)
}

// NewToken returns a random identifier, for whatever a counter cannot identify
// because a failover may roll it back.
func NewToken() string { return fmt.Sprintf("%016x", rand.Uint64()) }
