package graphredis

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Copy is what Redis has of a user whose edges SQL holds.
type Copy struct {
	CopyState
	follows follow.View
	// Damaged is set for one that must be discarded.
	Damaged bool
}

// View returns what it has of a kind.
func (c Copy) View(kind follow.Kind) follow.View {
	if kind != follow.KindFollow {
		return follow.View{Kind: kind, Version: c.Version}
	}
	return c.follows
}

// Copies looks at some users, in one round trip.
func (g *Graph) Copies(ctx context.Context, users ...follow.User) ([]Copy, error) {
	copies := make([]Copy, len(users))
	return copies, g.fetch(ctx, users, func(i int, stored, marker string) error {
		h, err := g.parseHead(users[i], stored, marker)
		copies[i] = Copy{h.copy, h.view(), err != nil}
		return nil
	})
}

// ErrNotCopied means that what was asked for is to be read from SQL.
var ErrNotCopied = errors.New("not in Redis")

// OlderCopied is follow.Deep's Older, as far as a copy goes that has reached a version.
func (g *Graph) OlderCopied(ctx context.Context, _ follow.Kind, u follow.User, version int64, side follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	h, records, more, err := g.older(ctx, u, side, before, wanted)
	partial := side == follow.Followers && h.partial()
	if err == nil && (!h.copy.Readable() || h.copy.Version < version || records == "" && partial) {
		err = ErrNotCopied
	}
	return records, more || partial, err
}

func (g *Graph) copyCall(script *redisx.Script, u follow.User, action string, args ...any) *userCall {
	call := &userCall{shard: g.shardOf(u), script: script, args: append([]any{action, g.now()}, args...)}
	call.declareUser(u)
	return call
}

// Load makes a user's copy, unless there is one, from what read returns. No write
// is missed that commits meanwhile: the copy is not readable until it has those.
func (g *Graph) Load(ctx context.Context, u follow.User, read func() (follow.Snapshot, error)) error {
	reply, err := g.copyCall(loadScript, u, "claim", shortToken()).run(ctx)
	if err != nil || reply[1] == "" {
		return err
	}
	snapshot, err := read()
	if err != nil {
		return err
	}
	if [follow.Kinds][2]follow.List{snapshot.Lists[follow.KindFollow]} != snapshot.Lists {
		return ErrNotCopied // A head holds only follows.
	}
	head, pieces := layOut(snapshot)
	call := g.copyCall(loadScript, u, "fill", reply[1], head)
	for i, p := range pieces {
		call.declarePiece(1, uint32(i+1))
		call.args = append(call.args, p.member, p.records)
	}
	_, err = call.run(ctx)
	return err
}

// Touch notes that a user's copy is in use.
func (g *Graph) Touch(ctx context.Context, u follow.User) error {
	_, err := g.copyCall(copyScript, u, "touch").run(ctx)
	return err
}

// Discard removes a user's copy.
func (g *Graph) Discard(ctx context.Context, u follow.User) error {
	_, err := g.copyCall(copyScript, u, "discard", "").run(ctx)
	return err
}

// DiscardIdle removes it unless it is current and has been used since a Unix time.
func (g *Graph) DiscardIdle(ctx context.Context, u follow.User, since int64) error {
	_, err := g.copyCall(copyScript, u, "discard", since).run(ctx)
	return err
}

// Publish applies updates, each user's in order, to the copies that there are. It
// returns those that a copy could not take for want of an earlier one.
func (g *Graph) Publish(ctx context.Context, updates []follow.Update) (gaps []follow.Update, err error) {
	var mu sync.Mutex
	groups := g.byShard(len(updates), func(i int) follow.User { return updates[i].User })
	err = eachShard(groups, func(s *shard, left []int) error {
		for len(left) > 0 {
			answers, err := s.publish(ctx, updates, left[:min(len(left), 2*follow.MaxBatch)])
			for at := 0; at < len(answers) && err == nil; at++ {
				if update := updates[left[at]]; answers[at] == 'x' {
					err = g.Discard(ctx, update.User)
				} else if answers[at] == 'g' {
					mu.Lock()
					gaps = append(gaps, update)
					mu.Unlock()
				}
			}
			if err != nil {
				return err
			}
			left = left[len(answers):]
		}
		return nil
	})
	return gaps, err
}

func (s *shard) publish(ctx context.Context, updates []follow.Update, picked []int) (answers string, err error) {
	call := userCall{shard: s, script: publishScript}
	var packed []byte
	for _, i := range picked {
		u := updates[i]
		if u.Kind != follow.KindFollow {
			u.Side, u.Record = 0, ""
		}
		packed = appendBigEndian(binary.BigEndian.AppendUint16(packed, call.declareUser(u.User)), u.Version, 6)
		packed = appendBigEndian(appendBigEndian(packed, int64(u.Counts[follow.Following]), 3), int64(u.Counts[follow.Followers]), 4)
		packed = appendSized(append(packed, byte(u.Side)+1, bit(u.Present)), u.Record)
	}
	call.args = []any{packed, s.HotFollowers}
	reply, err := call.run(ctx)
	switch {
	case redisx.IsFull(err), errors.Is(err, fault.ErrDamaged):
		return strings.Repeat("x", len(picked)), nil // A copy that cannot follow must go.
	case errors.Is(err, follow.ErrGone):
		return strings.Repeat("d", len(picked)), nil // The next marker starts a new epoch.
	case err != nil:
		return "", err
	}
	return reply[1], nil
}

// CopyStates returns how some users' copies stand, without reading their records.
func (g *Graph) CopyStates(ctx context.Context, users []follow.User) ([]CopyState, error) {
	states := make([]CopyState, len(users))
	groups := g.byShard(len(users), func(i int) follow.User { return users[i] })
	return states, eachShard(groups, func(s *shard, all []int) error {
		for batch := range slices.Chunk(all, 500) {
			keys := make([]string, len(batch))
			for at, i := range batch {
				keys[at] = s.keys.head(users[i].String())
			}
			reply, err := s.ask(ctx, headersScript, keys, headerBytes+copyBytes)
			if err != nil {
				return err
			}
			for at, i := range batch {
				states[i] = g.parseCopyState(reply[1+at], reply[0])
			}
		}
		return nil
	})
}

// ServerReplaced reports whether any shard's epoch began on another server than its present one.
func (g *Graph) ServerReplaced(ctx context.Context) (bool, error) {
	markers, calls := g.markers(), make([]*redisx.Call, len(g.shards))
	for i := range calls {
		calls[i] = &redisx.Call{Keys: markers[i : i+1]}
	}
	if err := g.Client.Run(ctx, calls...); err != nil {
		return false, err
	}
	owners, err := g.Client.Owners(ctx, markers)
	for i := 0; i < len(calls) && err == nil; i++ {
		// A shard that lacks this graph's marker has no copies to read.
		if marker := calls[i].Reply[0]; strings.HasPrefix(marker, g.mark) && !strings.HasSuffix(marker, " "+owners[i]) {
			return true, nil
		}
	}
	return false, err
}

// TakeSweep reports whether it is this process's turn to look over the copies, and
// if so keeps the others from it for a term.
func (g *Graph) TakeSweep(ctx context.Context, term time.Duration) (bool, error) {
	return g.takeLease(ctx, fieldSweep, term)
}
