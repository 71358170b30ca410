package graphredis

import (
	"context"
	"embed"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

//go:embed lua
var sources embed.FS

// script joins some files, each of which builds on those before.
func script(flags redisx.Flags, names string) *redisx.Script {
	var source strings.Builder
	for name := range strings.FieldsSeq(names) {
		text, err := sources.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		source.Write(text)
	}
	return redisx.NewScript(flags, source.String())
}

const editing = "prelude users edit store "

var (
	followScript  = script(redisx.Grows, editing+"write")
	publishScript = script(redisx.Grows, editing+"publish")
	loadScript    = script(redisx.Grows, editing+"copy")

	// These free memory, or finish what a write has begun, so they run at maxmemory too.
	unfollowScript = script(redisx.Frees, editing+"write")
	deliverScript  = script(redisx.Frees, editing+"deliver")
	repairScript   = script(redisx.Frees, editing+"repair")
	copyScript     = script(redisx.Frees, editing+"copy")
	outboxScript   = script(redisx.Frees, "prelude outbox")
	trimScript     = script(redisx.Frees, "prelude trim")
	swapScript     = script(redisx.Frees, "prelude swap")
	markScript     = script(redisx.Frees, "mark")
	removeScript   = script(redisx.Frees, "remove")

	readScript    = script(redisx.Reads, "prelude users read")
	inspectScript = script(redisx.Reads, "prelude inspect")
	statusScript  = script(redisx.Reads, "prelude status")
	headersScript = script(redisx.Reads, "prelude headers")
)

// call puts the marker before a script's keys, and what it starts with before its arguments.
func (s *shard) call(script *redisx.Script, keys []string, args ...any) *redisx.Call {
	return &redisx.Call{Script: script, Keys: append([]string{s.marker}, keys...), Args: append([]any{s.mark}, args...)}
}

// outcome returns the error of running some calls, or else of a marker that is gone.
func outcome(err error, calls ...*redisx.Call) error {
	for _, call := range calls {
		if call.Err == nil && call.Reply[0] == "gone" {
			return follow.ErrGone
		}
	}
	return err
}

// ask runs a script, and returns its reply without the first word.
func (s *shard) ask(ctx context.Context, script *redisx.Script, keys []string, args ...any) ([]string, error) {
	call := s.call(script, keys, args...)
	if err := outcome(s.Client.Run(ctx, call), call); err != nil {
		return nil, err
	}
	return call.Reply[1:], nil
}

// userCall is a run of a script that builds on users.lua.
type userCall struct {
	shard   *shard
	script  *redisx.Script
	ownKeys []string
	args    []any
	// acked makes it wait for the replicas, and inDoubt is set if an attempt may have run unseen.
	acked, inDoubt bool

	users     []follow.User
	userKeys  []string
	labels    []byte
	pieceKeys []string
}

// declareUser declares a user's keys, once, and returns the user's index among them.
func (c *userCall) declareUser(u follow.User) uint16 {
	for i := len(c.users); i > 0; i-- {
		if c.users[i-1] == u {
			return uint16(i)
		}
	}
	id := u.String()
	c.users, c.userKeys = append(c.users, u), append(c.userKeys, c.shard.keys.head(id), c.shard.keys.directory(id))
	return uint16(len(c.users))
}

func (c *userCall) declarePiece(index uint16, number uint32) {
	c.labels = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(c.labels, index), number)
	c.pieceKeys = append(c.pieceKeys, c.shard.keys.piece(c.users[index-1], number))
}

// run runs the script, and again with the pieces that it asks for.
func (c *userCall) run(ctx context.Context) (reply []string, err error) {
	const mostRounds, labelBytes = 50, 6
	s := c.shard
	for range mostRounds {
		keys := make([]string, 0, 1+len(c.userKeys)+len(c.pieceKeys)+len(c.ownKeys))
		keys = append(append(append(append(keys, s.marker), c.userKeys...), c.pieceKeys...), c.ownKeys...)
		call := &redisx.Call{Script: c.script, Keys: keys, Args: append([]any{&s.mark, len(c.users), c.labels}, c.args...)}
		if c.acked {
			err = s.Client.RunAcked(ctx, call)
		} else {
			err = s.Client.Run(ctx, call)
		}
		c.inDoubt = c.inDoubt || call.InDoubt
		if err := outcome(err, call); err != nil {
			return nil, c.explain(err)
		} else if call.Reply[0] != "need" {
			return call.Reply, nil
		}
		for labels := []byte(call.Reply[1]); len(labels) > 0; labels = labels[labelBytes:] {
			c.declarePiece(binary.BigEndian.Uint16(labels), binary.BigEndian.Uint32(labels[2:]))
		}
	}
	return nil, fault.TryAgainf("graph %s: the lists of %s keep being rearranged; try again", s.Name, c.users[0])
}

// explain finds the damage behind a script's error. Lua itself fails on a record
// that is cut short.
func (c *userCall) explain(err error) error {
	if _, after, found := strings.Cut(err.Error(), "DAMAGED "); found {
		number, _, _ := strings.Cut(after, " ")
		if index, _ := strconv.Atoi(number); index > 0 && index <= len(c.users) {
			return c.shard.damaged(c.users[index-1])
		}
	} else if strings.HasPrefix(err.Error(), "ERR user_script") {
		return fault.Damagedf("graph %s has keys that cannot be read (%v); run graph verify", c.shard.Name, err)
	}
	return err
}
