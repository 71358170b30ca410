package shard

import (
	"context"
	"embed"
	"errors"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

//go:embed lua
var sources embed.FS

var (
	createScript      = script(redisx.Frees, "create")
	removeScript      = script(redisx.Frees, "remove")
	snapshotScript    = script(redisx.Reads, "snapshot")
	stateScript       = script(redisx.Reads, "state")
	statusScript      = script(redisx.Reads, "status")
	pagesScript       = script(redisx.Reads, "pages")
	rotateScript      = script(redisx.Frees, "rotate")
	acquireScript     = script(redisx.Frees, "acquire")
	trimScript        = script(redisx.Frees, "trim")
	joinScript        = script(redisx.Frees, "join")
	forgetScript      = script(redisx.Frees, "forget")
	receiveScript     = script(redisx.Frees, "receive")
	acknowledgeScript = script(redisx.Frees, "acknowledge")
	releaseScript     = script(redisx.Frees, "release")
	rateScript        = script(redisx.Grows, "rate")
	holdScript        = script(redisx.Frees, "hold")
	stepScript        = script(redisx.Frees, "step")

	// These add data or lead to its removal, depending on the caller.
	appendScripts   = scriptPair("append")
	reviseScripts   = scriptPair("catalog", "revise")
	transactScripts = scriptPair("catalog", "transact")

	transactPointsScript = redisx.NewScript(redisx.Grows, source("transact_points"))
)

// source joins files of Lua.
func source(names ...string) (joined string) {
	for _, name := range names {
		text, err := sources.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		joined += string(text)
	}
	return joined
}

func script(flags redisx.Flags, names ...string) *redisx.Script {
	return redisx.NewScript(flags, source("prelude")+source(names...))
}

func scriptPair(names ...string) map[redisx.Flags]*redisx.Script {
	return map[redisx.Flags]*redisx.Script{redisx.Grows: script(redisx.Grows, names...), redisx.Frees: script(redisx.Frees, names...)}
}

// One call's share of Redis's time is bounded by these.
const (
	maxCallItems = 500
	maxCallBytes = 256 << 10
)

// ErrGone means that a shard's marker is missing or has another identity: the
// store was dropped, or lost.
var ErrGone = errors.New("the store's marker is gone")

// refusal is a script's first word, when that is not "ok".
type refusal string

func (r refusal) Error() string { return "the script answered " + string(r) }

const (
	errTaken    refusal = "taken"
	errStale    refusal = "stale"
	errFull     refusal = "full"
	errOver     refusal = "over"
	errConflict refusal = "conflict"
	errCrowded  refusal = "crowded"
	errHeld     refusal = "held"
	errLost     refusal = "lost"
	errLate     refusal = "late"
	errClosed   refusal = "closed"
	errOld      refusal = "old"
)

// call starts a call with the marker and identity that every script begins with.
func (s *Shard) call(script *redisx.Script, keys []string, args ...any) *redisx.Call {
	return &redisx.Call{
		Script: script,
		Keys:   append([]string{s.keys.marker()}, keys...),
		Args:   append([]any{s.Identity}, args...),
	}
}

// run first upgrades the shard, if the script needs that.
func (s *Shard) run(ctx context.Context, call *redisx.Call) (reply, error) {
	for {
		_ = s.Client.Run(ctx, call) // The call keeps its error.
		r, err := replyOf(call)
		if !errors.Is(err, errOld) {
			return r, err
		}
		if err := s.upgradeMarker(ctx); err != nil {
			return nil, err
		}
	}
}

// runAcked sends a call at the client's Ack level.
func (s *Shard) runAcked(ctx context.Context, call *redisx.Call) (reply, error) {
	_ = s.Client.RunAcked(ctx, call) // The call keeps its error.
	return replyOf(call)
}

// reply is the rest of a script's answer after "ok".
type reply []string

func replyOf(call *redisx.Call) (reply, error) {
	switch {
	case call.Err != nil:
		return nil, call.Err
	case call.Reply[0] == "ok":
		return call.Reply[1:], nil
	case call.Reply[0] == "gone":
		return nil, ErrGone
	default:
		return nil, refusal(call.Reply[0])
	}
}

func (r *reply) text() (text string) {
	text, *r = (*r)[0], (*r)[1:]
	return text
}

func (r *reply) int64() int64 {
	n, _ := strconv.ParseInt(r.text(), 10, 64)
	return n
}

func (r *reply) int() int       { return int(r.int64()) }
func (r *reply) uint64() uint64 { return uint64(r.int64()) }

// runEach sends a call to each shard in one round trip, and returns the replies.
func (set *Set) runEach(ctx context.Context, call func(*Shard) *redisx.Call) ([]reply, error) {
	calls, replies := make([]*redisx.Call, set.Len()), make([]reply, set.Len())
	for i, s := range set.shards {
		calls[i] = call(s)
	}
	err := set.Client.Run(ctx, calls...)
	for i := 0; i < len(calls) && err == nil; i++ {
		replies[i], err = replyOf(calls[i])
	}
	return replies, err
}

// Confirm returns once all that has been read of the store is at the client's Ack level.
func (set *Set) Confirm(ctx context.Context) error {
	markers := make([]string, set.Len())
	for i, s := range set.shards {
		markers[i] = s.keys.marker()
	}
	return set.Client.Confirm(ctx, markers...)
}

// changeEach sends a call to each of some shards in one round trip, at the client's Ack level.
func (set *Set) changeEach(ctx context.Context, shards []*Shard, call func(*Shard) *redisx.Call) ([]*redisx.Call, error) {
	calls := make([]*redisx.Call, len(shards))
	for i, s := range shards {
		calls[i] = call(s)
	}
	err := set.Client.RunAcked(ctx, calls...)
	if err != nil && slices.ContainsFunc(calls, func(call *redisx.Call) bool { return call.Err == nil || call.InDoubt }) {
		return calls, fault.Newf(fault.ErrOutcomeUnknown, "%w (some shards of store %s may have made the change; repeat it)", err, set.Store)
	}
	for i := 0; i < len(calls) && err == nil; i++ {
		_, err = replyOf(calls[i])
	}
	return calls, err
}
