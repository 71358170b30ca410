package graphredis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// Apply makes changes, each follower's in order. After an error, the receipt has no
// result for those that were not made, or may not have been.
func (g *Graph) Apply(ctx context.Context, changes []follow.Change, request follow.Request) (follow.Receipt, error) {
	return g.apply(ctx, changes, request, nil)
}

// apply takes the importer whose changes they are, or nil.
func (g *Graph) apply(ctx context.Context, changes []follow.Change, request follow.Request, im *importer) (follow.Receipt, error) {
	receipt := follow.Receipt{Results: make([]follow.Result, len(changes))}
	if slices.ContainsFunc(changes, func(c follow.Change) bool { return c.Verb == follow.Add && c.Kind == follow.KindPrivate }) {
		if err := g.allowPrivate(ctx); err != nil {
			return receipt, err
		}
	}
	if len(changes) == 1 && request == (follow.Request{}) {
		var err error
		receipt.Results[0], receipt.Unpublished, err = g.applyOne(ctx, changes)
		return receipt, err
	}
	var mu sync.Mutex
	var doubt error
	groups := g.byShard(len(changes), func(i int) follow.User { return changes[i].Follower })
	err := eachShard(groups, func(s *shard, left []int) error {
		unpublished, err := s.applyAll(ctx, changes, left, request, im, receipt.Results)
		mu.Lock()
		defer mu.Unlock()
		receipt.Unpublished = cmp.Or(unpublished, receipt.Unpublished)
		if errors.Is(err, fault.ErrOutcomeUnknown) {
			doubt = err
		}
		return err
	})
	// Another shard's plain refusal must not hide that one may have made its changes.
	return receipt, cmp.Or(doubt, err)
}

// applyAll makes the changes at some indexes, and sets their results.
func (s *shard) applyAll(ctx context.Context, changes []follow.Change, left []int, request follow.Request, im *importer, results []follow.Result) (unpublished, _ error) {
	for len(left) > 0 {
		seen, err := im.catchUp(ctx, s)
		if err != nil {
			return unpublished, err
		}
		var batch []follow.Change
		for len(batch) < min(len(left), follow.MaxBatch) {
			at := len(batch)
			results[left[at]] = im.overrule(changes[left[at]])
			if results[left[at]] == 0 {
				batch = append(batch, changes[left[at]])
			} else {
				left = slices.Delete(left, at, at+1)
			}
		}
		if len(batch) == 0 {
			break
		}
		var w *write
		err = s.withPrivacy(ctx, batch, func(batch []follow.Change) (err error) {
			w, err = s.write(ctx, len(batch), func(at int) follow.Change { return batch[at] }, request, seen)
			return err
		})
		if err != nil {
			return unpublished, err
		}
		for at, result := range []byte(w.results) {
			results[left[at]] = follow.Result(result)
		}
		left = left[len(w.results):]
		unpublished = cmp.Or(eachShard(w.outboxes, func(_ *shard, o *outgoing) error { return w.finish(ctx, o) }), unpublished)
	}
	return unpublished, nil
}

// withPrivacy calls write with changes whose follows of users in other shards have been made
// follows or requests, if the graph has private accounts. The marks are read after the caller's
// call began. So a follow that begins after an account became private is a request.
func (s *shard) withPrivacy(ctx context.Context, changes []follow.Change, write func([]follow.Change) error) error {
	if len(s.shards) == 1 || s.table().flags&hasPrivate == 0 {
		if err := write(changes); !errors.Is(err, errAskPrivacy) {
			return err
		}
	}
	var asked []*follow.Change
	var followees []follow.User
	changes = slices.Clone(changes)
	for i, c := range changes {
		if c.Verb == follow.Follow && s.shardOf(c.Followee) != s {
			asked, followees = append(asked, &changes[i]), append(followees, c.Followee)
		}
	}
	err := s.eachHead(ctx, followees, func(i int, h *head) error {
		asked[i].Verb = follow.Add
		if h.sides[sideOf(follow.KindPrivate, follow.Following)].count > 0 {
			asked[i].Kind = follow.KindRequest
		}
		return nil
	})
	if err != nil {
		return err
	}
	return write(changes)
}

// singleChange is a change, and then what came of it.
type singleChange struct {
	follow.Change
	result follow.Result
	write  *write
	err    error
}

func (g *Graph) applyOne(ctx context.Context, only []follow.Change) (result follow.Result, unpublished, err error) {
	if ctx.Err() != nil {
		return 0, nil, redisx.Interrupted(ctx)
	}
	var c *singleChange
	s := g.shardOf(only[0].Follower)
	err = s.withPrivacy(ctx, only, func(only []follow.Change) error {
		c = &singleChange{Change: only[0]}
		if err := s.changes.Do(ctx, c, 1); err != nil {
			return fault.OutcomeUnknown(err)
		}
		return c.err
	})
	if err != nil {
		return 0, nil, err
	}
	if o := c.write.outboxes[g.shardOf(c.Followee)]; o != nil {
		unpublished = c.write.finish(ctx, o)
	}
	return c.result, unpublished, nil
}

func (s *shard) changeAll(ctx context.Context, left []*singleChange) {
	for len(left) > 0 {
		w, err := s.write(ctx, len(left), func(i int) follow.Change { return left[i].Change }, follow.Request{}, "")
		if err == nil {
			for i, result := range []byte(w.results) {
				left[i].result, left[i].write = follow.Result(result), w
			}
			left = left[len(w.results):]
			continue
		}
		// What is wrong with one user or one other shard, or no room for one change, must not fail the rest.
		ofSome := errors.Is(err, fault.ErrDamaged) || errors.Is(err, errAskPrivacy) || w.outboxFull || redisx.IsFull(err)
		isolate := len(left) > 1 && ofSome && (!w.inDoubt || errors.Is(err, errAskPrivacy))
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
