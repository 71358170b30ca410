package graphredis

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// An edge has two halves: a record among the follower's followees, and one among the
// followee's followers. No script can write both if the users are in different shards. So
// the follower's shard, the sender, keeps an outbox for each other shard, its receiver.
//
// Invariants. No lock or lease guards them, only that a script runs atomically, so any
// process may deliver at any time:
//  1. The follower's half is the truth. write.lua changes it and appends the other half to
//     the outbox in one step, or does neither if the outbox is full.
//  2. A position identifies all the entries up to it. write.lua chains their digests,
//     because a sender that a failover has rolled back issues the same count again.
//  3. A receiver applies entries once each, and in order. deliver.lua takes only those that
//     follow the stored position, and stores the new position in the same step.
//  4. An entry is trimmed only after its receiver was seen to have it. trim.lua always
//     keeps the position of the last, from which the next is made.
//  5. The receiver's position is read before the outbox. So only a rollback can put it
//     ahead of the outbox.
//  6. A position that is not in the outbox is replaced in the same step that sets the
//     receiver's repair token, by swap.lua. A verification clears only the token that it
//     saw when it began, so no rollback goes unrepaired. The verify lease only spares work.
//  7. An entry is delivered only once it is at the client's Ack level. Otherwise a repeated
//     removal would find its work done, by an unfollow that a failover can still take back.
//  8. The half of a block ends its receiver's follow and request of the blocker, in the step
//     that takes it, and forbids new ones. Their own halves then go back through the
//     receiver's outbox, even if that is full. So a block holds in every read once the
//     outbox there, and then the one back, have been drained. Those deliveries wait for the
//     receivers' replicas, or a failover could bring a follow back after the block has returned.
//
// The writer delivers its own entries. If it dies, the next writer to that outbox does, or
// the upkeep.

// position is how far an outbox has come: a count of its entries, and a digest of them.
type position string

const positionBytes = 22

// start is the position before any entry.
var start = position(make([]byte, positionBytes))

func (p position) count() int64 { return bigEndian(string(p[:6])) }

// stored is the position in a shard's state, which has none for start.
func (p position) stored() string {
	if p == start {
		return ""
	}
	return string(p)
}

// entry is the followers' half of an edge, on its way to its shard: its position,
// when it was made, a sign for what became of which kind of edge, the followee behind
// its length, and the record.
type entry string

const entrySign = positionBytes + 4

// position is start for no entry.
func (e entry) position() position {
	if e == "" {
		return start
	}
	return position(e[:positionBytes])
}

// isFirst reports whether it can be delivered to a receiver that has had none.
func (e entry) isFirst() bool { return e.position().count() == 1 && !e.isBare() }

// isBare reports whether it has been trimmed to its position and time.
func (e entry) isBare() bool { return len(e) == entrySign }

func (e entry) made() int64           { return bigEndian(string(e[positionBytes:entrySign])) }
func (e entry) followee() follow.User { return follow.User(e[entrySign+2:][:e[entrySign+1]]) }
func (e entry) record() follow.Record { return follow.Record(e[entrySign+2+int(e[entrySign+1]):]) }

// delivery is entries that follow a position, in order.
type delivery struct {
	after   position
	entries []entry
	// acked makes it return only a position that is at the client's Ack level.
	acked bool
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// deliver applies the start of a delivery if the receiver is at its position, and
// returns where that is afterwards.
func (s *shard) deliver(ctx context.Context, to *shard, d delivery) (position, error) {
	call := userCall{shard: to, script: deliverScript, acked: d.acked, ownKeys: []string{to.keys.state(), to.keys.outbox(s.index)}}
	var halves []byte
	for _, e := range d.entries {
		halves = binary.BigEndian.AppendUint16(append(halves, e.position()...), call.declareUser(e.followee()))
		halves = appendSized(append(halves, e[entrySign]), e.record())
	}
	call.args = []any{appendBigEndian(nil, s.now(), 4), fieldPosition(s.index), string(d.after), halves}
	reply, err := call.run(ctx)
	if err != nil {
		return "", err
	}
	return position(reply[1]), nil
}

// readOutbox returns an outbox's last entry, and some from a count on, once they are confirmed (invariant 7).
func (s *shard) readOutbox(ctx context.Context, to *shard, from int64, most int) ([]string, error) {
	call := s.call(outboxScript, []string{s.keys.outbox(to.index)}, from, most)
	if err := outcome(s.Client.RunAcked(ctx, call), call); err != nil {
		return nil, err
	}
	return call.Reply[1:], nil
}

// drain delivers all that the outbox for another shard holds now. acked is as in a delivery.
func (s *shard) drain(ctx context.Context, to *shard, acked bool) error {
	// An empty delivery after no position asks for the receiver's, which comes first (invariant 5).
	at, err := s.deliver(ctx, to, delivery{acked: acked})
	for goal := int64(-1); err == nil; {
		var reply []string
		if reply, err = s.readOutbox(ctx, to, at.count(), follow.MaxBatch); err != nil {
			break
		}
		entries := make([]entry, len(reply)-1)
		for i, text := range reply[1:] {
			entries[i] = entry(text)
		}
		contiguous := at == start && (len(entries) == 0 || entries[0].isFirst())
		if len(entries) > 0 && entries[0].position() == at {
			contiguous, entries = true, entries[1:]
		}
		if goal < 0 {
			goal = entry(reply[0]).position().count()
		}
		switch {
		case !contiguous:
			err = s.resync(ctx, to, at)
			if err == nil {
				at, err = s.deliver(ctx, to, delivery{acked: acked})
			}
		case at.count() >= goal || len(entries) == 0:
			return nil
		default:
			at, err = s.deliver(ctx, to, delivery{at, entries, acked})
			if err == nil && at == entry(reply[0]).position() {
				return nil
			}
		}
	}
	return err
}

// resync acts on a receiver whose position is not in the outbox: one of the two has
// been rolled back. It goes to the outbox's start, and asks for a verification.
func (s *shard) resync(ctx context.Context, to *shard, at position) error {
	reply, err := s.readOutbox(ctx, to, 0, 1)
	if err != nil {
		return err
	}
	first := start
	if len(reply) > 1 && !entry(reply[1]).isFirst() {
		first = entry(reply[1]).position()
	}
	// This fails if the receiver has moved on, and the outbox was only trimmed behind it.
	swapped, err := to.swap(ctx, to.keys.state(), fieldPosition(s.index), at.stored(), first.stored(), fieldRepair, redisx.NewToken())
	if swapped {
		s.Peer.Logger.Warn("a failover rolled back one half of some follows; a verification will repair them", "graph", s.Name, "from", s.index, "to", to.index)
	}
	return err
}

// Delivered entries are kept for a while, so that a receiver that a failover has
// rolled back can take them again.
const keptEntries, keptSeconds = 256, 10

func (s *shard) trimCall(to *shard, firstKept int64) *redisx.Call {
	return s.call(trimScript, []string{s.keys.outbox(to.index)}, firstKept)
}

// makeRoom drains a full outbox, and trims what has been delivered.
func (s *shard) makeRoom(ctx context.Context, to *shard) error {
	err := s.drain(ctx, to, false)
	at, askErr := s.deliver(ctx, to, delivery{})
	if err := cmp.Or(err, askErr); err != nil {
		return err
	}
	return s.Client.Run(ctx, s.trimCall(to, at.count()-keptEntries))
}
