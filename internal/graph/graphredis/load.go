package graphredis

import (
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// A load writes many follows without the outboxes: first all the followers' halves, and then all
// the followees'. So it writes each list once. It only ever adds.
//
// Invariants. Each shard's state has a field for the load, with a lease and its last step's number:
//  1. A followee's half is written only after the follower's is at the client's Ack level, and after
//     the outboxes have been drained of what came before that.
//  2. While a shard has a load, halves.lua puts every follow that ends there in the journal. A step
//     is refused if the journal has one of its follows that the load had not seen. A follow that
//     may be in the journal is restated instead, in its turn among all other writes.
//  3. A removal cannot see the halves that are still to come. So it is noted, and before a load
//     closes, it ends the user's edges but for those made since the removal.
//  4. A step is applied once, and only after the step before it. A load that finds otherwise stops.
//  5. A load whose lease has lapsed is replaced by one that reads every follower's half, and writes
//     the followees' halves that are missing. By 4, the first load then writes nothing more.
type load struct {
	*Graph
	field string
	// progress has how it stands on each shard.
	progress []shardProgress
	// ended has a bit for each digest that the journals have had. It is nil while they have had none.
	ended []uint64
	// renewed is when every shard last had a step, and begun is set once a half may have been written.
	renewed int64
	begun   bool
}

type shardProgress struct {
	step int
	// seen is the id of the last entry that was read of the journal. blind is set if some were trimmed unread.
	seen  string
	blind bool
}

const (
	loadTerm = 15 * time.Second
	// entriesPerStep matches load_step.lua.
	entriesPerStep, digestBytes = 1000, 4
	endedWords                  = 1 << 18
)

// withLoad runs do in a load, which takes the place of some others.
func (g *Graph) withLoad(ctx context.Context, replaced []string, do func(*load) error) error {
	l := &load{Graph: g, field: fieldLoad + redisx.NewToken(), progress: make([]shardProgress, len(g.shards)), renewed: g.now(), begun: len(replaced) > 0}
	calls := l.openCalls(g.lease(loadTerm), replaced)
	err := outcome(g.Client.RunAcked(ctx, calls...), calls...)
	for i := 0; i < len(calls) && err == nil; i++ {
		l.progress[i].seen = calls[i].Reply[2]
		_, err = g.shards[i].heed(calls[i].Reply[1])
	}
	if err == nil {
		err = do(l)
	}
	if err == nil {
		err = l.finishRemovals(ctx)
	}
	if err == nil {
		err = l.stepEverywhere(ctx) // This shows that no failover has taken a step back.
	}
	// If this fails, the lease lapses. That of a failed takeover is left to, which spaces the attempts.
	quick, cancel := peer.Hurry(context.WithoutCancel(ctx))
	defer cancel()
	if err == nil || !l.begun {
		_ = g.Client.Run(quick, l.openCalls("", nil)...)
	} else if len(replaced) == 0 {
		_ = g.Client.Run(quick, g.callEach(func(s *shard) *redisx.Call { return s.call(swapScript, []string{s.keys.state()}, l.field, "*", "0") })...)
	}
	return err
}

func (l *load) openCalls(lease string, replaced []string) []*redisx.Call {
	args := []any{l.field, lease, l.now()}
	for _, field := range replaced {
		args = append(args, field)
	}
	return l.callEach(func(s *shard) *redisx.Call {
		return s.call(openLoadScript, []string{s.keys.state(), s.keys.journal(), s.keys.removedInLoads(), s.keys.removals()}, args...)
	})
}

// nextStep adds the keys and arguments of load_step.lua to a script's own.
func (l *load) nextStep(s *shard, keys []string, args []any, digests []byte) ([]string, []any) {
	p := &l.progress[s.index]
	p.step++
	return append(keys, s.keys.state(), s.keys.journal()), append(args, l.field, p.step, l.lease(loadTerm), p.seen, digests)
}

// stepped takes a step's reply without the marker. more is set if the journal may have further entries.
func (l *load) stepped(s *shard, reply []string) (results string, more bool, _ error) {
	if reply[0] == "lost" {
		return "", false, fault.TryAgainf("graph %s has lost part of what was being loaded in a failover, or this process stalled and another took over", l.Name)
	}
	p, digests := &l.progress[s.index], reply[3]
	number := func(id string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(id, "0-")) // Redis wrote it.
		return n
	}
	p.seen, p.blind = reply[2], p.blind || number(reply[2])-number(p.seen) != len(digests)/digestBytes
	if digests != "" && l.ended == nil {
		l.ended = make([]uint64, endedWords)
	}
	for digest := range slices.Chunk([]byte(digests), digestBytes) {
		word, bit := l.bitOf(digest)
		*word |= bit
	}
	return reply[1], len(digests) == entriesPerStep*digestBytes, nil
}

func (l *load) bitOf(digest []byte) (word *uint64, bit uint64) {
	n := binary.BigEndian.Uint32(digest)
	return &l.ended[n/64%endedWords], 1 << (n % 64)
}

// appendDigest appends what the journal has for the end of one of a user's followers.
func (l *load) appendDigest(buf []byte, u follow.User, follower follow.Record) []byte {
	sum := sha1.Sum(append(append(append(make([]byte, 0, 192), l.mark...), u...), follower...))
	return append(buf, sum[:digestBytes]...)
}

// mayHaveEnded is false only if the journal, as far as it has been read, lacks a follow.
func (l *load) mayHaveEnded(s *shard, u follow.User, follower follow.Record) bool {
	return l.ended != nil && l.anyEnded(s, l.appendDigest(make([]byte, 0, digestBytes), u, follower))
}

// anyEnded is mayHaveEnded for some digests.
func (l *load) anyEnded(s *shard, digests []byte) bool {
	for i := 0; i < len(digests) && l.ended != nil; i += digestBytes {
		if word, bit := l.bitOf(digests[i:]); *word&bit != 0 || l.progress[s.index].blind {
			return true
		}
	}
	return false
}

// renew keeps the lease, and keeps up with the journals. It is cheap to call often.
func (l *load) renew(ctx context.Context) error {
	if l.now() == l.renewed {
		return nil
	}
	return l.stepEverywhere(ctx)
}

func (l *load) stepEverywhere(ctx context.Context) error {
	l.renewed = l.now()
	for behind := true; behind; {
		calls := l.callEach(func(s *shard) *redisx.Call {
			keys, args := l.nextStep(s, nil, []any{""}, nil)
			return s.call(renewLoadScript, keys, args...)
		})
		if err := outcome(l.Client.RunAcked(ctx, calls...), calls...); err != nil {
			return err
		}
		behind = false
		for i, call := range calls {
			_, more, err := l.stepped(l.shards[i], slices.Delete(call.Reply, 1, 2))
			if err != nil {
				return err
			}
			behind = behind || more
		}
	}
	return nil
}

// tellLoads tells the loads that are open of a removal (invariant 3).
func (g *Graph) tellLoads(ctx context.Context, u follow.User) error {
	s := g.shardOf(u)
	call := s.call(loadRemovalScript, []string{s.keys.removedInLoads()}, u.String(), g.now())
	return outcome(g.Client.RunAcked(ctx, call), call)
}

func (l *load) finishRemovals(ctx context.Context) error {
	all, err := l.inspect(ctx, keys.removedInLoads)
	for i, removed := range all {
		for id, text := range removed {
			u, idErr := follow.ParseUser(id)
			until, timeErr := strconv.ParseUint(text, 10, 32)
			for kind := follow.KindFollow; kind < follow.Kinds && cmp.Or(err, idErr, timeErr) == nil; kind++ {
				err = l.endUntil(ctx, kind, u, follow.Seconds(until))
			}
		}
		if err == nil && len(removed) > 0 {
			err = l.emptyOutboxes(ctx, l.shards[i])
		}
	}
	return err
}

// endUntil ends a user's edges of a kind, in both directions, but for those made since a time. One that
// lies in the future was not made since, but given its time.
func (l *load) endUntil(ctx context.Context, kind follow.Kind, u follow.User, until follow.Seconds) error {
	views, err := l.View(ctx, kind, u)
	for side := follow.Following; side <= follow.Followers && err == nil; side++ {
		err = views[0].Walk(ctx, l.Beyond(views[0]), u, side, follow.Newest, follow.All, func(run follow.List) error {
			var changes []follow.Change
			for r := range run.All() {
				if !follow.MadeSince(r.Time(), until, l.now()) {
					changes = append(changes, follow.Change{Verb: follow.End, Edge: follow.EdgeOf(kind, u, side, follow.NewRecord(max(until, r.Time()), r.User()))})
				}
			}
			return l.applyInTurn(ctx, changes, nil, func(follow.Edge, follow.Result) {})
		})
	}
	return err
}

// lapsedLoads returns the fields of the loads that nobody is at, on any shard.
func (g *Graph) lapsedLoads(states ...map[string]string) (fields []string) {
	for _, state := range states {
		for field, value := range state {
			lease, _, _ := strings.Cut(value, " ")
			if strings.HasPrefix(field, fieldLoad) && g.lapsed(lease) && !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// finishLoads gives every follow its followee's half, if a load has been abandoned (invariant 5).
func (g *Graph) finishLoads(ctx context.Context) error {
	states, err := g.inspect(ctx, keys.state)
	lapsed := g.lapsedLoads(states...)
	if err != nil || len(lapsed) == 0 {
		return err
	}
	return g.withLoad(ctx, lapsed, func(l *load) error {
		// At a weak Ack level, a failover may have left halves that only the followees have.
		for i := 0; i < len(g.shards) && len(g.shards) > 1; i++ {
			if _, err := g.shards[i].swap(ctx, g.shards[i].keys.state(), fieldRepair, "*", redisx.NewToken()); err != nil {
				return err
			}
		}
		reverse := g.newHalfQueue(follow.Followers)
		defer reverse.close()
		err := g.Edges(ctx, func(e follow.Edge) error {
			if e.Kind != follow.KindFollow {
				return l.renew(ctx)
			}
			return cmp.Or(reverse.add(e), l.renew(ctx))
		})
		if err != nil {
			return err
		}
		return l.addFollowers(ctx, reverse)
	})
}
