package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Consumer is a member of a named group that reads new points from a store's log.
// Each group gets every point written since the group's first use, at least once,
// and its members share the work.
//
// The log keeps about eight million points for a group that is behind. Past that
// it drops the oldest, and the group is told.
type Consumer struct {
	store *Store
	group string
	term  time.Duration
}

// Delivery is a run of writes. Those to one series are in the order they were made.
type Delivery struct {
	// Samples are as written, before any duplicate policy. Deletes are not delivered.
	Samples []Sample
	// Missed, if not zero, is how many batches of writes left the log before the
	// group had them. Their points are still in the store, for a query to find.
	Missed int64
	// Receipt is what [Consumer.Acknowledge] takes.
	Receipt string
}

// Consumer returns a member of a group. It does no I/O. A delivery that is not
// acknowledged within term, 30 seconds if that is zero, goes to any member again.
func (s *Store) Consumer(group string, term time.Duration) *Consumer {
	return &Consumer{s, group, cmp.Or(term, 30*time.Second)}
}

func (c *Consumer) use(ctx context.Context, absent lifecycle.Absence, do func(*instance) error) error {
	if err := peer.CheckName("group", c.group); err != nil {
		return err
	}
	if c.term < time.Millisecond {
		return fault.Invalidf("a consumer cannot have %v to acknowledge a delivery; give it a millisecond or more", c.term)
	}
	return c.store.use(ctx, absent, do)
}

// Receive returns the next delivery, or one with no Receipt if none comes within
// wait. Its first call creates the group.
func (c *Consumer) Receive(ctx context.Context, wait time.Duration) (d Delivery, err error) {
	const shortestPoll, longestPoll = 5 * time.Millisecond, 100 * time.Millisecond
	giveUp := time.Now().Add(wait)
	for poll := shortestPoll; ; {
		err = c.use(ctx, createIfAbsent, func(in *instance) error {
			parts, err := in.shards.Receive(ctx, c.group, c.term)
			d = deliveryOf(parts)
			return err
		})
		switch {
		case err != nil:
			return Delivery{}, err
		case len(d.Samples) > 0 || d.Missed > 0:
			return d, nil
		case d.Receipt != "": // It held only deletes.
			if err := c.Acknowledge(ctx, d.Receipt); err != nil {
				return Delivery{}, err
			}
			continue
		case !time.Now().Before(giveUp):
			return d, nil
		}
		select {
		case <-ctx.Done():
			return Delivery{}, redisx.Interrupted(ctx)
		case <-time.After(min(poll, time.Until(giveUp))):
			poll = min(2*poll, longestPoll)
		}
	}
}

func deliveryOf(parts []shard.Delivery) (d Delivery) {
	var receipts []string
	for _, part := range parts {
		for i, p := range part.Points {
			d.Samples = append(d.Samples, Sample{ID(part.Series[i]), Time(p.Time), p.Value})
		}
		d.Missed, receipts = d.Missed+part.Missed, append(receipts, fmt.Sprintf("%d-%s", part.Shard, part.ID))
	}
	d.Receipt = strings.Join(receipts, ".")
	return d
}

// Deliveries yields deliveries as they come, until ctx ends. After an error it goes
// on only if that was [ErrTryAgain]. The caller acknowledges each.
func (c *Consumer) Deliveries(ctx context.Context) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for {
			d, err := c.Receive(ctx, time.Hour)
			if ctx.Err() != nil || (err != nil || d.Receipt != "") && !yield(d, err) || err != nil && !errors.Is(err, ErrTryAgain) {
				return
			}
		}
	}
}

// Acknowledge says that a delivery has been dealt with. Any member may do so, and
// more than once.
func (c *Consumer) Acknowledge(ctx context.Context, receipt string) error {
	return c.settle(ctx, receipt, (*shard.Set).Acknowledge)
}

// Release gives up a delivery that this member cannot deal with. It then goes to any
// member again, without waiting for the end of its term.
func (c *Consumer) Release(ctx context.Context, receipt string) error {
	return c.settle(ctx, receipt, (*shard.Set).Release)
}

// settle calls do with the ids in a receipt, by shard.
func (c *Consumer) settle(ctx context.Context, receipt string, do func(*shard.Set, context.Context, string, map[int]string) error) error {
	return c.use(ctx, mustExist, func(in *instance) error {
		ids := map[int]string{}
		for part := range strings.SplitSeq(receipt, ".") {
			number, id, _ := strings.Cut(part, "-")
			index, err := strconv.Atoi(number)
			if err != nil || index >= in.shards.Len() || len(id) != len(redisx.NewToken()) {
				return fault.Invalidf("%.80q is not a receipt of this store; pass a delivery's unchanged", receipt)
			}
			ids[index] = id
		}
		return do(in.shards, ctx, c.group, ids)
	})
}

// Group is a consumer group's progress, in batches of writes.
type Group struct {
	Name    string `json:"name"`
	Unread  int64  `json:"unread" doc:"Batches of writes that have gone to no member yet"`
	Pending int64  `json:"pending" doc:"Batches that await acknowledgement"`
}

// Groups returns the store's consumer groups, in order.
func (s *Store) Groups(ctx context.Context) (groups []Group, err error) {
	err = s.use(ctx, emptyIfAbsent, func(in *instance) error {
		found, err := in.shards.Groups(ctx)
		for _, name := range slices.Sorted(maps.Keys(found)) {
			groups = append(groups, Group{name, found[name].Unread, found[name].Pending})
		}
		return err
	})
	return groups, err
}

// RemoveGroup forgets a group, so that the log keeps nothing for it. A member that
// is still running starts it afresh.
func (s *Store) RemoveGroup(ctx context.Context, group string) error {
	return s.use(ctx, mustExist, func(in *instance) error {
		found, err := in.shards.RemoveGroup(ctx, group)
		if err == nil && !found {
			return fault.Newf(ErrNotFound, "store %s has no group %.80q; list its groups to see their names", s.name, group)
		}
		return err
	})
}
