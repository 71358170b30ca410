package tsapi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/auth"
	"github.com/redoubt/redoubt/internal/front/resp"
	"github.com/redoubt/redoubt/internal/series/keyspace"
)

// keyType is what the module calls its keys.
const keyType = "TSDB-TYPE"

// keyCommands are those of Redis that work on a key of any type.
var keyCommands = []command{
	{name: "del", arity: -2, access: auth.Write, keys: allKeys, plan: planEach(keyspace.Delete), run: replyDeleted},
	{name: "unlink", arity: -2, access: auth.Write, keys: allKeys, plan: planEach(keyspace.Delete), run: replyDeleted},
	{name: "exists", arity: -2, access: auth.Read, keys: allKeys, plan: planEach(keyspace.Exists), run: replySum},
	{name: "type", arity: 2, access: auth.Read, keys: oneKey, plan: planEach(keyspace.Exists), run: replyType},
	{name: "rename", arity: 3, access: auth.Write, keys: twoKeys, plan: planPair(keyspace.Rename), run: replyRename},
	{name: "renamenx", arity: 3, access: auth.Write, keys: twoKeys, plan: planPair(keyspace.RenameIfFree), run: replyRename},

	{name: "expire", arity: -3, access: auth.Write, keys: oneKey, plan: expiry{seconds, fromNow}.plan, run: replySum},
	{name: "pexpire", arity: -3, access: auth.Write, keys: oneKey, plan: expiry{milliseconds, fromNow}.plan, run: replySum},
	{name: "expireat", arity: -3, access: auth.Write, keys: oneKey, plan: expiry{seconds, fromEpoch}.plan, run: replySum},
	{name: "pexpireat", arity: -3, access: auth.Write, keys: oneKey, plan: expiry{milliseconds, fromEpoch}.plan, run: replySum},
	{name: "persist", arity: 2, access: auth.Write, keys: oneKey, plan: planEach(keyspace.Persist), run: replySum},
	{name: "ttl", arity: 2, access: auth.Read, keys: oneKey, plan: planEach(keyspace.ExpiryTime), run: expiry{seconds, fromNow}.reply},
	{name: "pttl", arity: 2, access: auth.Read, keys: oneKey, plan: planEach(keyspace.ExpiryTime), run: expiry{milliseconds, fromNow}.reply},
	{name: "expiretime", arity: 2, access: auth.Read, keys: oneKey, plan: planEach(keyspace.ExpiryTime), run: expiry{seconds, fromEpoch}.reply},
	{name: "pexpiretime", arity: 2, access: auth.Read, keys: oneKey, plan: planEach(keyspace.ExpiryTime), run: expiry{milliseconds, fromEpoch}.reply},

	{name: "keys", arity: 2, access: auth.Read, run: listKeys},
	{name: "scan", arity: -2, access: auth.Read, run: scanKeys},
	{name: "dbsize", arity: 1, access: auth.Read, run: countKeys},
	{name: "flushall", arity: -1, access: auth.Admin, run: flushKeys},
	{name: "flushdb", arity: -1, access: auth.Admin, run: flushKeys},
}

func planEach(kind keyspace.Kind) func(*plan, []string) error {
	return func(p *plan, args []string) error {
		for _, key := range args[1:] {
			p.add(keyspace.Op{Kind: kind}, key)
		}
		return nil
	}
}

func replyType(r *request) error {
	if r.ops[0].N == 0 {
		r.out.Simple("none")
	} else {
		r.out.Simple(keyType)
	}
	return r.ops[0].Err
}

func replyRename(r *request) error {
	switch op := r.ops[0]; {
	case errors.Is(op.Err, keyspace.ErrNoKey):
		return refusal("ERR no such key")
	case op.Kind == keyspace.Rename:
		return replyOK(r)
	}
	return replySum(r)
}

// An expiry is one of the four ways to state when a key expires.
type expiry struct {
	unit     int64
	relative bool
}

const (
	seconds, milliseconds = 1000, 1
	fromNow, fromEpoch    = true, false
)

var expiryConditions = map[string]keyspace.Conditions{
	"nx": keyspace.IfNoExpiry, "xx": keyspace.IfExpiry, "gt": keyspace.IfLater, "lt": keyspace.IfEarlier,
}

func (e expiry) plan(p *plan, args []string) error {
	var when keyspace.Conditions
	for _, option := range args[3:] {
		condition, known := expiryConditions[strings.ToLower(option)]
		if !known {
			return refusal(fmt.Sprintf("ERR Unsupported option %.64s", option))
		}
		when |= condition
	}
	if when&keyspace.IfNoExpiry != 0 && when != keyspace.IfNoExpiry {
		return refusal("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if when&keyspace.IfLater != 0 && when&keyspace.IfEarlier != 0 {
		return refusal("ERR GT and LT options at the same time are not compatible")
	}
	n, ok := resp.ParseInt(args[2])
	if !ok {
		return errNotInteger
	}
	origin := e.origin(p.now)
	if n > (math.MaxInt64-origin)/e.unit || n < math.MinInt64/e.unit {
		return refusal("ERR invalid expire time in '" + strings.ToLower(args[0]) + "' command")
	}
	// Every time in the past means the same, and zero would mean never.
	p.add(keyspace.Op{Kind: keyspace.ExpireAt, Time: max(origin+n*e.unit, 1), Args: &keyspace.Args{When: when}}, args[1])
	return nil
}

func (e expiry) origin(now int64) int64 {
	if e.relative {
		return now
	}
	return 0
}

func (e expiry) reply(r *request) error {
	n := r.ops[0].N
	if n >= 0 {
		n = max(n-e.origin(r.now), 0)
		n = n/e.unit + n%e.unit*2/e.unit
	}
	r.out.Int(n)
	return r.ops[0].Err
}

// matchingKeys returns those that match a pattern, of up to limit from a cursor on.
func matchingKeys(r *request, cursor uint64, limit int, pattern string) (names []string, next uint64, _ error) {
	const nameBytes, maxPattern = 32, 4 << 10
	if len(pattern) > maxPattern {
		return nil, 0, refusal("ERR a pattern may have at most 4 KiB")
	}
	memory := budget.Of(r.ctx).Meter()
	var refused error
	next, err := r.view.Names(cursor, limit, func(name string) {
		refused = cmp.Or(refused, r.ctx.Err())
		if refused == nil && matchGlob(pattern, name) {
			names = append(names, name)
			refused = memory.Reach(int64(nameBytes * len(names)))
		}
	})
	if err != nil {
		return nil, 0, err
	}
	return names, next, refused
}

func listKeys(r *request) error {
	names, _, err := matchingKeys(r, 0, math.MaxInt32, r.args[1])
	if err == nil {
		writeStrings(r.out, names)
	}
	return err
}

func scanKeys(r *request) error {
	cursor, err := strconv.ParseUint(r.args[1], 10, 64)
	if err != nil {
		return refusal("ERR invalid cursor")
	}
	count, pattern, wanted := int64(10), "*", keyType
	for options := r.args[2:]; len(options) > 0; options = options[2:] {
		switch {
		case len(options) < 2:
			return errSyntax
		case isWord(options[0], "MATCH"):
			pattern = options[1]
		case isWord(options[0], "TYPE"):
			wanted = options[1]
		case isWord(options[0], "COUNT"):
			var ok bool
			count, ok = resp.ParseInt(options[1])
			if !ok {
				return errNotInteger
			}
			if count < 1 {
				return errSyntax
			}
		default:
			return errSyntax
		}
	}
	var names []string
	var next uint64
	if isWord(wanted, keyType) {
		if names, next, err = matchingKeys(r, cursor, int(min(count, math.MaxInt32)), pattern); err != nil {
			return err
		}
	}
	r.out.Array(2)
	r.out.Bulk(strconv.FormatUint(next, 10))
	writeStrings(r.out, names)
	return nil
}

func countKeys(r *request) error {
	count, _, err := r.view.Count()
	r.out.Int(int64(count))
	return err
}

func flushKeys(r *request) error {
	if len(r.args) > 2 || len(r.args) == 2 && !isWord(r.args[1], "SYNC") && !isWord(r.args[1], "ASYNC") {
		return errSyntax
	}
	c := r.client
	c.server.config.Logger.Info("an admin request", "token", c.token.Name, "from", c.raw.RemoteAddr().String(), "command", r.command.name)
	return confirm(r, r.view.Flush())
}
