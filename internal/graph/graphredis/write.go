package graphredis

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"strconv"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// write is one run of write.lua.
type write struct {
	userCall
	sequence *redisx.Sequence
	// outboxes has one for each other shard that the changes are for.
	outboxes   map[*shard]*outgoing
	outboxFull bool
	// results has one for each change that was reached.
	results  string
	repeated bool
}

// outgoing is a write's part in one outbox.
type outgoing struct {
	to *shard
	// index is the outbox's among the script's own keys.
	index uint16
	// blocks is set if the write may have made one, now or in an earlier attempt.
	blocks bool
	// entries are the new ones, which follow after. A repeat has none.
	after   position
	entries []entry
	once    sync.Once
	err     error
}

// write makes the first of n changes, and as many more as Redis has time for. An import gives
// the id of the last note that it has seen, and then none may be made.
func (s *shard) write(ctx context.Context, n int, change func(i int) follow.Change, request follow.Request, seen string) (*write, error) {
	w := &write{userCall: userCall{shard: s, script: unfollowScript, acked: true, ownKeys: s.keys.sequences()}, sequence: s.sequences.Take()}
	defer s.sequences.Put(w.sequence)
	if request.ID != "" {
		w.ownKeys = append(w.ownKeys, s.keys.receipts(byte(wire.Checksum([]byte(request.ID))))...)
	}
	var packed []byte
	for i := range n {
		packed = w.pack(packed, change(i))
	}
	if request.Unnoted {
		seen = cmp.Or(seen, "-")
	}
	w.sequence.Sent++
	w.args = []any{appendBigEndian(nil, s.now(), 4), &w.sequence.ID, w.sequence.Sent, packed, s.MaxFollowing, seen}
	if request.ID != "" {
		w.args = append(w.args, request.ID, request.Digest)
	}
	err := w.attempt(ctx)
	w.outboxFull = errors.Is(err, errOutboxFull)
	if w.outboxFull {
		quick, cancel := peer.Hurry(ctx)
		defer cancel()
		cause := eachShard(w.outboxes, func(to *shard, _ *outgoing) error { return s.makeRoom(quick, to) })
		err = w.attempt(ctx)
		if errors.Is(err, errOutboxFull) && errors.Is(cause, fault.ErrDamaged) {
			err = cause // Waiting would not help.
		}
	}
	if err != nil && w.inDoubt && !errors.Is(err, follow.ErrGone) && !errors.Is(err, errAskPrivacy) {
		err = fault.OutcomeUnknown(err)
	}
	return w, err
}

func (w *write) pack(buf []byte, c follow.Change) []byte {
	if grows(c) {
		w.script = followScript
	}
	buf = binary.BigEndian.AppendUint32(append(buf, byte(c.Verb), byte(c.Kind)), uint32(c.Since))
	buf = binary.BigEndian.AppendUint16(buf, w.declareUser(c.Follower))
	to := w.shard.shardOf(c.Followee)
	if to == w.shard {
		buf = append(binary.BigEndian.AppendUint16(buf, w.declareUser(c.Followee)), 0)
		if !protects(c.Kind) {
			return buf
		}
		w.ownKeys = append(w.ownKeys, to.sparesOf(c.Follower))
		return binary.BigEndian.AppendUint16(buf, uint16(len(w.ownKeys)))
	}
	o := w.outboxes[to]
	if o == nil {
		if w.outboxes == nil {
			w.outboxes = map[*shard]*outgoing{}
		}
		w.ownKeys = append(w.ownKeys, w.shard.keys.outbox(to.index))
		o = &outgoing{to: to, index: uint16(len(w.ownKeys))}
		w.outboxes[to] = o
	}
	o.blocks = o.blocks || c.Kind == follow.KindBlock && c.Verb != follow.End
	return appendSized(binary.BigEndian.AppendUint16(buf, o.index), c.Followee)
}

// grows reports whether a change is refused at maxmemory. One that keeps somebody out is not.
func grows(c follow.Change) bool {
	return c.Verb == follow.Follow || c.Verb == follow.Approve || c.Verb == follow.Add && !protects(c.Kind)
}

// errAskPrivacy means that a write was not made, since its caller was wrong about whether
// the graph has private accounts.
var errAskPrivacy = fault.TryAgainf("the graph has just got its first private account; try again")

var errOutboxFull = fault.TryAgainf("too many follows wait for another shard; check that every primary is up, then try again")

func (w *write) attempt(ctx context.Context) error {
	reply, err := w.run(ctx)
	if err != nil {
		return err
	}
	switch reply[0] {
	case "full":
		return errOutboxFull
	case "private":
		return errAskPrivacy
	case "conflict":
		return follow.ErrRequestReused
	case "crowded":
		return fault.TryAgainf("graph %s has had too many changes with ids in %v; send fewer with one", w.shard.Name, follow.RepeatWindow)
	}
	previous, _ := strconv.ParseUint(reply[1], 10, 64)
	if loss, lost := w.sequence.Acknowledge(previous, follow.RepeatWindow); lost {
		w.shard.reportLoss(loss)
	}
	w.results, w.repeated = reply[2], reply[0] == "repeat"
	for _, text := range reply[3:] {
		e := entry(text[positionBytes:])
		o := w.outboxes[w.shard.shardOf(e.followee())]
		o.after, o.entries = cmp.Or(o.after, position(text[:positionBytes])), append(o.entries, e)
	}
	return nil
}

// reportLoss is how an acknowledged write never goes missing in silence.
func (s *shard) reportLoss(loss redisx.Loss) {
	s.Losses.Add(1)
	redisx.LossesNoticed.Add(1)
	s.Peer.Logger.Error(redisx.LossMessage, "graph", s.Name, "shard", s.index, "batches", loss.Writes, "newest", loss.Newest)
}

// finish delivers the halves that belong in another shard, once for all who shared the
// write. It does not wait long for one that is down, since the outbox keeps them.
func (w *write) finish(ctx context.Context, o *outgoing) error {
	o.once.Do(func() {
		if !w.repeated && !o.blocks && len(o.entries) == 0 {
			return
		}
		ctx, cancel := peer.Hurry(context.WithoutCancel(ctx))
		defer cancel()
		o.err = w.send(ctx, o)
		if o.err == nil && o.blocks {
			o.err = o.to.drain(ctx, w.shard, true) // Invariant 8 of the outbox.
		}
	})
	return o.err
}

func (w *write) send(ctx context.Context, o *outgoing) error {
	if len(o.entries) > 0 {
		reached, err := w.shard.deliver(ctx, o.to, delivery{o.after, o.entries, o.blocks})
		if err != nil || reached == o.entries[len(o.entries)-1].position() {
			return err
		}
	}
	return w.shard.drain(ctx, o.to, o.blocks) // Another writer's halves come first, or came with ours.
}
