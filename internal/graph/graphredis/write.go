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

// Apply makes changes, each follower's in order. After an error, the receipt has no
// result for those that were not made, or may not have been.
func (g *Graph) Apply(ctx context.Context, changes []follow.Change, request follow.Request) (follow.Receipt, error) {
	receipt := follow.Receipt{Results: make([]follow.Result, len(changes))}
	if len(changes) == 1 && request.ID == "" {
		var err error
		receipt.Results[0], receipt.Unpublished, err = g.applyOne(ctx, changes[0])
		return receipt, err
	}
	var mu sync.Mutex
	var doubt error
	groups := g.byShard(len(changes), func(i int) follow.User { return changes[i].Follower })
	err := eachShard(groups, func(s *shard, left []int) error {
		for len(left) > 0 {
			w, err := s.write(ctx, min(len(left), follow.MaxBatch), func(at int) follow.Change { return changes[left[at]] }, request)
			if errors.Is(err, fault.ErrOutcomeUnknown) {
				mu.Lock()
				doubt = err
				mu.Unlock()
			}
			if err != nil {
				return err
			}
			for at, result := range []byte(w.results) {
				receipt.Results[left[at]] = follow.Result(result)
			}
			left = left[len(w.results):]
			if err := eachShard(w.outboxes, func(_ *shard, o *outgoing) error { return w.finish(ctx, o) }); err != nil {
				mu.Lock()
				receipt.Unpublished = err
				mu.Unlock()
			}
		}
		return nil
	})
	// Another shard's plain refusal must not hide that one may have made its changes.
	return receipt, cmp.Or(doubt, err)
}

// singleChange is a change, and then what came of it.
type singleChange struct {
	follow.Change
	result follow.Result
	write  *write
	err    error
}

func (g *Graph) applyOne(ctx context.Context, change follow.Change) (result follow.Result, unpublished, err error) {
	s := g.shardOf(change.Follower)
	queue := s.unfollows
	if change.Verb == follow.Follow {
		queue = s.follows
	}
	if ctx.Err() != nil {
		return 0, nil, redisx.Interrupted(ctx)
	}
	c := &singleChange{Change: change}
	if err := queue.Do(ctx, c, 1); err != nil {
		return 0, nil, fault.OutcomeUnknown(err)
	}
	if c.err != nil {
		return 0, nil, c.err
	}
	if o := c.write.outboxes[g.shardOf(change.Followee)]; o != nil {
		unpublished = c.write.finish(ctx, o)
	}
	return c.result, unpublished, nil
}

func (s *shard) changeAll(ctx context.Context, left []*singleChange) {
	for len(left) > 0 {
		w, err := s.write(ctx, len(left), func(i int) follow.Change { return left[i].Change }, follow.Request{})
		if err == nil {
			for i, result := range []byte(w.results) {
				left[i].result, left[i].write = follow.Result(result), w
			}
			left = left[len(w.results):]
			continue
		}
		// What is wrong with one user, or one other shard, must not fail the rest.
		isolate := len(left) > 1 && !w.inDoubt && (errors.Is(err, fault.ErrDamaged) || w.outboxFull)
		for i := range left {
			left[i].err = err
			if isolate {
				left[i].err = nil
				s.changeAll(ctx, left[i:i+1])
			}
		}
		return
	}
}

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
	// delivery has the new entries, unless the write was a repeat.
	delivery
	once sync.Once
	err  error
}

// write makes the first of n changes, and as many more as Redis has time for.
func (s *shard) write(ctx context.Context, n int, change func(i int) follow.Change, request follow.Request) (*write, error) {
	w := &write{userCall: userCall{shard: s, script: unfollowScript, acked: true, ownKeys: s.keys.sequences()}, sequence: s.sequences.Take()}
	defer s.sequences.Put(w.sequence)
	if request.ID != "" {
		w.ownKeys = append(w.ownKeys, s.keys.receipts(byte(wire.Checksum([]byte(request.ID))))...)
	}
	var packed []byte
	for i := range n {
		packed = w.pack(packed, change(i))
	}
	w.sequence.Sent++
	w.args = []any{&w.sequence.ID, w.sequence.Sent, packed, s.MaxFollowing, appendBigEndian(nil, s.now(), 4)}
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
	if err != nil && w.inDoubt && !errors.Is(err, follow.ErrGone) {
		err = fault.OutcomeUnknown(err)
	}
	return w, err
}

func (w *write) pack(buf []byte, c follow.Change) []byte {
	if c.Verb == follow.Follow {
		w.script = followScript
	}
	follower, followee, outbox := w.declareUser(c.Follower), uint16(0), uint16(0)
	if to := w.shard.shardOf(c.Followee); to == w.shard {
		followee = w.declareUser(c.Followee)
	} else if o := w.outboxes[to]; o != nil {
		outbox = o.index
	} else {
		if w.outboxes == nil {
			w.outboxes = map[*shard]*outgoing{}
		}
		w.ownKeys = append(w.ownKeys, w.shard.keys.outbox(to.index))
		outbox = uint16(len(w.ownKeys))
		w.outboxes[to] = &outgoing{to: to, index: outbox}
	}
	buf = append(buf, byte(c.Verb))
	for _, index := range [...]uint16{follower, followee, outbox} {
		buf = binary.BigEndian.AppendUint16(buf, index)
	}
	return appendSized(appendSized(binary.BigEndian.AppendUint32(buf, uint32(c.Since)), c.Follower), c.Followee)
}

var errOutboxFull = fault.TryAgainf("too many follows wait for another shard; check that every primary is up, then try again")

func (w *write) attempt(ctx context.Context) error {
	reply, err := w.run(ctx)
	if err != nil {
		return err
	}
	switch reply[0] {
	case "full":
		return errOutboxFull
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
		if !w.repeated && len(o.entries) == 0 {
			return
		}
		ctx, cancel := peer.Hurry(context.WithoutCancel(ctx))
		defer cancel()
		if !w.repeated {
			var reached position
			reached, o.err = w.shard.deliver(ctx, o.to, o.delivery)
			if o.err != nil || reached == o.entries[len(o.entries)-1].position() {
				return
			}
		}
		o.err = w.shard.drain(ctx, o.to) // Another writer's halves come first, or came with ours.
	})
	return o.err
}
