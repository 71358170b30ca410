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

const (
	looking = "prelude format buckets users "
	editing = looking + "runs edit pieces store "
)

var (
	followScript    = script(redisx.Grows, editing+"notes halves write")
	publishScript   = script(redisx.Grows, editing+"publish")
	loadScript      = script(redisx.Grows, editing+"copy")
	bulkScript      = script(redisx.Grows, "prelude format notes load_step bulk")
	bulkPieceScript = script(redisx.Grows, editing+"load_step bulk_piece")

	// These free memory, keep somebody out, or finish what a write has begun, so they run at maxmemory too.
	unfollowScript      = script(redisx.Frees, editing+"notes halves write")
	deliverScript       = script(redisx.Frees, editing+"notes halves deliver")
	repairScript        = script(redisx.Frees, editing+"repair")
	copyScript          = script(redisx.Frees, editing+"copy")
	convertScript       = script(redisx.Frees, editing+"convert")
	convertPiecesScript = script(redisx.Frees, "prelude convert_pieces")
	orphansScript       = script(redisx.Frees, "prelude orphans")
	leftoversScript     = script(redisx.Frees, "prelude leftovers")
	splitScript         = script(redisx.Frees, "prelude format buckets split")
	flagScript          = script(redisx.Frees, "prelude format flag")
	openLoadScript      = script(redisx.Frees, "prelude format load")
	renewLoadScript     = script(redisx.Frees, "prelude format notes load_step bulk")
	loadRemovalScript   = script(redisx.Frees, "prelude format load_removal")
	importerScript      = script(redisx.Frees, "prelude format notes importer")
	mendingScript       = script(redisx.Frees, "prelude format mending")
	mendScript          = script(redisx.Frees, "prelude mend")
	outboxScript        = script(redisx.Frees, "prelude outbox")
	trimScript          = script(redisx.Frees, "prelude trim")
	swapScript          = script(redisx.Frees, "prelude swap")
	markScript          = script(redisx.Frees, "format mark")
	removeScript        = script(redisx.Frees, "remove")

	readScript    = script(redisx.Reads, looking+"read")
	inspectScript = script(redisx.Reads, "prelude inspect")
	statusScript  = script(redisx.Reads, "prelude status")
	sparesScript  = script(redisx.Reads, "prelude spares")
	headersScript = script(redisx.Reads, "prelude headers")
)

// call puts the marker before a script's keys, and what it starts with before its arguments.
func (s *shard) call(script *redisx.Script, keys []string, args ...any) *redisx.Call {
	return &redisx.Call{Script: script, Keys: append([]string{s.marker}, keys...), Args: append([]any{s.mark}, args...)}
}

func (g *Graph) callEach(call func(*shard) *redisx.Call) []*redisx.Call {
	calls := make([]*redisx.Call, len(g.shards))
	for i, s := range g.shards {
		calls[i] = call(s)
	}
	return calls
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
	// marker is the shard's, as the script left it.
	marker string

	users     []follow.User
	digests   []digest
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
	c.users, c.digests = append(c.users, u), append(c.digests, c.shard.digestOf(u))
	return uint16(len(c.users))
}

func (c *userCall) declarePiece(index uint16, number uint32) {
	c.labels = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(c.labels, index), number)
	c.pieceKeys = append(c.pieceKeys, c.shard.keys.piece(c.digests[index-1], number))
}

// build declares the keys that are right for the table as this process knows it.
func (c *userCall) build() *redisx.Call {
	s, t := c.shard, c.shard.table()
	keys := append(make([]string, 0, 1+4*len(c.users)+len(c.pieceKeys)+len(c.ownKeys)), s.marker)
	ids, known := make([]byte, 0, 9*len(c.users)), []byte(nil)
	for i, u := range c.users {
		head, body, directory := s.keys.ownKeys(c.digests[i])
		keys, ids = append(keys, head, body, directory), appendSized(ids, u)
		if !s.holdsCopies() {
			keys = append(keys, s.keys.bucket(t.address(c.digests[i].hash())))
		}
		if t.flags&migrating != 0 {
			keys = append(keys, s.keys.oldHead(u))
		}
	}
	if !s.holdsCopies() {
		known = append(binary.BigEndian.AppendUint32(nil, t.buckets), t.flags)
	}
	args := append(append(make([]any, 0, 4+len(c.args)), &s.mark, ids, c.labels, known), c.args...)
	keys = append(append(keys, c.pieceKeys...), c.ownKeys...)
	if t.flags&(loading|importing) != 0 && (c.script == followScript || c.script == unfollowScript || c.script == deliverScript) {
		keys = append(keys, s.keys.notes(), s.keys.journal())
	}
	return &redisx.Call{Script: c.script, Keys: keys, Args: args}
}

// run runs the script, and again with what it asks for. It returns the reply without the marker.
func (c *userCall) run(ctx context.Context) (reply []string, err error) {
	const mostRounds = 50
	s := c.shard
	for range mostRounds {
		call := c.build()
		if c.acked {
			err = s.Client.RunAcked(ctx, call)
		} else {
			err = s.Client.Run(ctx, call)
		}
		c.inDoubt = c.inDoubt || call.InDoubt
		if err := outcome(err, call); err != nil {
			return nil, c.explain(err)
		}
		c.marker = call.Reply[1]
		if _, err := s.heed(c.marker); err != nil {
			return nil, err
		}
		if call.Reply[0] != "again" {
			if c.script != readScript {
				s.grow(ctx)
			}
			call.Reply[1] = call.Reply[0]
			return call.Reply[1:], nil
		}
		if err := c.provide(ctx, call.Reply[2], call.Reply[3]); err != nil {
			return nil, err
		}
	}
	return nil, fault.TryAgainf("graph %s: the lists of %s keep being rearranged; try again", s.Name, c.users[0])
}

// provide declares the pieces that a script needs, and converts the users whom it found in format 1.
func (c *userCall) provide(ctx context.Context, labels, indexes string) error {
	for ; labels != ""; labels = labels[6:] {
		c.declarePiece(uint16(bigEndian(labels[:2])), uint32(bigEndian(labels[2:6])))
	}
	var old []follow.User
	for ; indexes != ""; indexes = indexes[2:] {
		old = append(old, c.users[bigEndian(indexes[:2])-1])
	}
	return c.shard.convert(ctx, old)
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
