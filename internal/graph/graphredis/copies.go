package graphredis

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"maps"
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
	views [follow.Kinds]follow.View
	// Damaged is set for one that must be discarded.
	Damaged bool
}

// View returns what it has of a kind. Only follows have a Followers side.
func (c Copy) View(kind follow.Kind) follow.View { return c.views[kind] }

// Copies looks at some users, in one round trip.
func (g *Graph) Copies(ctx context.Context, users ...follow.User) ([]Copy, error) {
	copies := make([]Copy, len(users))
	return copies, g.fetch(ctx, users, func(i int, l *lookup) error {
		h, err := g.parseHead(users[i], l.stored, l.marker)
		views, valid := h.wholeViews()
		copies[i] = Copy{h.copy, views, false}
		if err != nil || !valid {
			copies[i] = Copy{Damaged: true}
		}
		return nil
	})
}

// wholeViews decodes all that a copy's head and body have.
func (h *head) wholeViews() (views [follow.Kinds]follow.View, valid bool) {
	valid = true
	for i, s := range h.sides {
		v := &views[i/2]
		records, _, wellFormed := s.older(follow.Newest, follow.All)
		v.Kind, v.Version, valid = follow.Kind(i/2), h.copy.Version, valid && wellFormed
		v.Counts[i%2], v.Newest[i%2], v.More[i%2] = s.count, records, s.deep
	}
	if follows := &views[follow.KindFollow]; h.partial() {
		follows.Counts[follow.Followers], follows.More[follow.Followers] = h.copy.followers, true
	}
	return views, valid
}

// errNotCopied means that what was asked for is to be read from SQL.
var errNotCopied = errors.New("not in Redis")

// OlderCopied is follow.Deep's Older for follows, as far as a copy goes that has reached a version.
func (g *Graph) OlderCopied(ctx context.Context, u follow.User, version int64, side follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	h, records, more, err := g.older(ctx, u, sideOf(follow.KindFollow, side), before, wanted)
	partial := side == follow.Followers && h.partial()
	if err == nil && (!h.copy.Readable() || h.copy.Version < version || records == "" && partial) {
		err = errNotCopied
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
	d := draftCopy(u, snapshot)
	pieces := d.spill()
	filled := d.encode()
	call := g.copyCall(loadScript, u, "fill", reply[1], filled.head, filled.body)
	for _, p := range pieces {
		call.declarePiece(1, p.number())
		call.args = append(call.args, p.member, string(p.records))
	}
	_, err = call.run(ctx)
	return err
}

// draftCopy leaves the epoch, the version wanted and the time of last use to copy.lua.
func draftCopy(u follow.User, snapshot follow.Snapshot) draft {
	d := draft{user: u, nextPiece: 1, flags: isCopy | isLoaded}
	for i := range d.sides {
		list := snapshot.Lists[i/2][i%2]
		held, _ := list.Count()
		d.sides[i] = draftSide{list: list, count: held}
	}
	d.copyFields = appendBigEndian(make([]byte, 2*tokenBytes), snapshot.Version, 6)
	d.copyFields = appendBigEndian(append(d.copyFields, make([]byte, 6+4)...), int64(snapshot.Counts[follow.Followers]), 4)
	return d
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
		packed = appendBigEndian(binary.BigEndian.AppendUint16(packed, call.declareUser(u.User)), u.Version, 6)
		packed = appendBigEndian(packed, int64(u.Counts[follow.Followers]), 4)
		packed = appendSized(append(packed, byte(sideOf(u.Kind, u.Side)+1), bit(u.Present)), u.Record)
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
				keys[at], _, _ = s.keys.ownKeys(g.digestOf(users[i]))
			}
			reply, err := s.ask(ctx, headersScript, keys, headerMost)
			if err != nil {
				return err
			}
			for at, i := range batch {
				_, states[i], _ = g.parseHeader(reply[1+at], reply[0])
			}
		}
		return nil
	})
}

// Users returns everyone who has a copy, in order. On its way it discards the copies of
// format 1, and the heads that name nobody, which it counts.
func (g *Graph) Users(ctx context.Context) (_ []follow.User, nameless int64, err error) {
	users := map[follow.User]struct{}{}
	err = g.eachKey(ctx, func(s *shard, names []string) error {
		owners, strays, err := s.headOwners(ctx, names)
		nameless += int64(len(strays))
		for _, u := range owners {
			users[u] = struct{}{}
		}
		for _, name := range names {
			if oldOwner(name) != "" {
				strays = append(strays, string(s.keys)+name)
			}
		}
		return cmp.Or(err, s.unlink(ctx, strays))
	})
	if err == nil {
		_, err = g.inspect(ctx, keys.state) // A lost shard must not pass for an empty one.
	}
	return slices.Sorted(maps.Keys(users)), nameless, err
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
// if so keeps the others from it for a term. Each shard has the lease, since a new epoch on any ends it.
func (g *Graph) TakeSweep(ctx context.Context, term time.Duration) (bool, error) {
	states, err := g.inspect(ctx, keys.state)
	due := slices.IndexFunc(states, func(state map[string]string) bool { return g.lapsed(state[fieldSweep]) })
	if err != nil || due < 0 {
		return false, err
	}
	s, lease := g.shards[due], g.lease(term)
	if ours, err := s.swap(ctx, s.keys.state(), fieldSweep, states[due][fieldSweep], lease); !ours {
		return false, err
	}
	calls := g.callEach(func(s *shard) *redisx.Call {
		return s.call(swapScript, []string{s.keys.state()}, fieldSweep, "*", lease)
	})
	err = outcome(g.Client.Run(ctx, calls...), calls...)
	return err == nil, err
}
