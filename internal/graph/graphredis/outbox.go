package graphredis

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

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
// when it was made, + or -, the followee behind its length, and the record.
type entry string

const entrySign = positionBytes + 4

// position is start for no entry.
func (e entry) position() position {
	if e == "" {
		return start
	}
	return position(e[:positionBytes])
}

func (e entry) made() int64           { return bigEndian(string(e[positionBytes:entrySign])) }
func (e entry) followee() follow.User { return follow.User(e[entrySign+2:][:e[entrySign+1]]) }
func (e entry) record() follow.Record { return follow.Record(e[entrySign+2+int(e[entrySign+1]):]) }

// parcel is entries that follow a position, in order.
type parcel struct {
	after   position
	entries []entry
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// deliver applies the start of a parcel if the receiver is at its position, and
// returns where that is afterwards.
func (s *shard) deliver(ctx context.Context, to *shard, p parcel) (position, error) {
	call := userCall{shard: to, script: deliverScript, ownKeys: []string{to.keys.state()}}
	var halves []byte
	for _, e := range p.entries {
		halves = binary.BigEndian.AppendUint16(append(halves, e.position()...), call.place(e.followee()))
		halves = appendSized(append(halves, bit(e[entrySign] == '+')), e.record())
	}
	call.args = []any{fieldPosition(s.index), string(p.after), halves}
	reply, err := call.run(ctx)
	if err != nil {
		return "", err
	}
	return position(reply[1]), nil
}

// drain delivers all that the outbox for another shard holds now.
func (s *shard) drain(ctx context.Context, to *shard) error {
	// An empty parcel after no position asks for the receiver's. That is read first,
	// so that only a rollback can put it ahead of the outbox.
	at, err := s.deliver(ctx, to, parcel{})
	for goal := int64(-1); err == nil; {
		var reply []string
		if reply, err = s.ask(ctx, outboxScript, []string{s.keys.outbox(to.index)}, at.count(), follow.MaxBatch); err != nil {
			break
		}
		entries := make([]entry, len(reply)-1)
		for i, text := range reply[1:] {
			entries[i] = entry(text)
		}
		joined := at == start && (len(entries) == 0 || entries[0].position().count() == 1)
		if len(entries) > 0 && entries[0].position() == at {
			joined, entries = true, entries[1:]
		}
		if goal < 0 {
			goal = entry(reply[0]).position().count()
		}
		switch {
		case !joined:
			at, err = s.rejoin(ctx, to, at)
		case at.count() >= goal || len(entries) == 0:
			return nil
		default:
			at, err = s.deliver(ctx, to, parcel{at, entries})
			if err == nil && at == entry(reply[0]).position() {
				return nil
			}
		}
	}
	return err
}

// rejoin acts on a receiver whose position is not in the outbox: one of the two has
// been rolled back. It goes to the outbox's start, and asks for a verification.
func (s *shard) rejoin(ctx context.Context, to *shard, at position) (position, error) {
	reply, err := s.ask(ctx, outboxScript, []string{s.keys.outbox(to.index)}, 0, 1)
	if err != nil {
		return "", err
	}
	first := start
	if len(reply) > 1 && entry(reply[1]).position().count() > 1 {
		first = entry(reply[1]).position()
	}
	// This fails if the receiver has moved on, and the outbox was only trimmed behind it.
	swapped, err := to.swap(ctx, to.keys.state(), fieldPosition(s.index), at.stored(), first.stored(), fieldRepair, redisx.NewToken())
	if err != nil {
		return "", err
	} else if swapped {
		s.Peer.Logger.Warn("a failover rolled back one half of some follows; a verification will repair them", "graph", s.Name, "from", s.index, "to", to.index)
	}
	return s.deliver(ctx, to, parcel{})
}

// Delivered entries are kept for a while, so that a receiver that a failover has
// rolled back can take them again.
const keptEntries, keptSeconds = 256, 10

func (s *shard) trimCall(to *shard, firstKept int64) *redisx.Call {
	return s.call(trimScript, []string{s.keys.outbox(to.index)}, firstKept)
}

// relieve makes room in an outbox.
func (s *shard) relieve(ctx context.Context, to *shard) error {
	err := s.drain(ctx, to)
	at, askErr := s.deliver(ctx, to, parcel{})
	if err := cmp.Or(err, askErr); err != nil {
		return err
	}
	return s.Client.Run(ctx, s.trimCall(to, at.count()-keptEntries))
}
