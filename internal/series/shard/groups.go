package shard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Consumer groups keep their own places rather than use a stream's, because a
// trim destroys a stream group's pending entries, and a failover reissues the
// entry ids that XACK goes by.

const (
	maxGroups = 32
	// A group with this many unacknowledged deliveries from a shard gets no more.
	maxPending = 64
	// A delivery has about this much weight, from all shards together.
	deliveryWeight = 32 << 10
)

// Delivery is what one shard gave a member of a group.
type Delivery struct {
	Shard int
	ID    string
	// Missed counts entries that left the log before the group had them.
	Missed int64
	Series []labels.ID
	Points []point.Point
}

// Receive returns a delivery from each shard that has one. Another member gets it
// unless it is acknowledged within term. A new group starts at the log's end.
func (set *Set) Receive(ctx context.Context, group string, term time.Duration) (deliveries []Delivery, _ error) {
	replies, err := set.runEach(ctx, func(s *Shard) *redisx.Call {
		return s.call(receiveScript, []string{s.keys.log(), s.keys.groups()}, group, redisx.NewToken(), term.Milliseconds(),
			maxCallItems, max(deliveryWeight/set.Len(), 1), maxPending)
	})
	var unjoined []*Shard
	for i := 0; i < len(replies) && err == nil; i++ {
		if len(replies[i]) == 1 {
			unjoined = append(unjoined, set.shards[i])
		} else if len(replies[i]) > 1 {
			var d Delivery
			d, err = set.shards[i].unpack(ctx, replies[i])
			deliveries = append(deliveries, d)
		}
	}
	if err == nil && len(unjoined) > 0 {
		err = set.join(ctx, unjoined, group)
	}
	return deliveries, err
}

// join waits for replicas, since a group that a failover took back would start again
// past points that it never had. A delivery that is taken back is only made again.
func (set *Set) join(ctx context.Context, shards []*Shard, group string) error {
	_, err := set.changeEach(ctx, shards, func(s *Shard) *redisx.Call {
		return s.call(joinScript, []string{s.keys.groups()}, group, maxGroups)
	})
	if errors.Is(err, errCrowded) {
		return fault.Invalidf("store %s has %d consumer groups, which is the limit; remove one first", set.Store, maxGroups)
	}
	return err
}

func (s *Shard) unpack(ctx context.Context, r reply) (d Delivery, _ error) {
	d = Delivery{Shard: s.index, ID: r.text()}
	catalogToken, first := r.text(), r.uint64()
	d.Missed = r.int64()
	first += uint64(d.Missed)
	var refs []int64
	var e logentry.Entry
	for i, data := range r {
		if err := e.Decode([]byte(data)); err != nil {
			return d, s.damaged(s.keys.log(), fmt.Errorf("entry %s: %w", entryID(first+uint64(i)), err))
		}
		for j, time := range e.Times {
			refs, d.Points = append(refs, e.Refs[j]), append(d.Points, point.Point{Time: time, Value: e.Values[j]})
		}
	}
	var named revision
	d.Series, named = s.catalog.idsOf(refs)
	if named.token == catalogToken {
		return d, nil
	}
	if err := s.refreshCatalog(ctx); err != nil {
		return d, err
	}
	// A later catalog names the refs rightly as long as the entries are in the log.
	d.Series, _ = s.catalog.idsOf(refs)
	st, err := s.status(ctx)
	if err == nil && (st.trimmed >= first || slices.Contains(d.Series, labels.ID{})) {
		d.Missed, d.Series, d.Points = d.Missed+int64(len(r)), nil, nil
	}
	return d, err
}

// Acknowledge ends deliveries, given as ids by shard.
func (set *Set) Acknowledge(ctx context.Context, group string, ids map[int]string) error {
	return set.changeDeliveries(ctx, acknowledgeScript, group, ids)
}

// Release makes deliveries, given as ids by shard, due again at once.
func (set *Set) Release(ctx context.Context, group string, ids map[int]string) error {
	return set.changeDeliveries(ctx, releaseScript, group, ids)
}

func (set *Set) changeDeliveries(ctx context.Context, script *redisx.Script, group string, ids map[int]string) error {
	var shards []*Shard
	for i := range ids {
		shards = append(shards, set.shards[i])
	}
	_, err := set.changeEach(ctx, shards, func(s *Shard) *redisx.Call {
		return s.call(script, []string{s.keys.groups()}, group, ids[s.index])
	})
	return err
}

// RemoveGroup reports whether there was such a group.
func (set *Set) RemoveGroup(ctx context.Context, group string) (found bool, err error) {
	calls, err := set.changeEach(ctx, set.shards, func(s *Shard) *redisx.Call {
		return s.call(forgetScript, []string{s.keys.groups()}, group)
	})
	if err != nil {
		return false, err
	}
	// An earlier attempt may have been the one that removed it.
	return slices.ContainsFunc(calls, func(call *redisx.Call) bool { return call.Reply[1] == "1" || call.InDoubt }), nil
}

// Group is a consumer group's progress, in log entries.
type Group struct{ Done, Unread, Pending int64 }

// Groups returns the store's groups by name.
func (set *Set) Groups(ctx context.Context) (map[string]Group, error) {
	statuses, err := set.Statuses(ctx)
	if err != nil {
		return nil, err
	}
	groups := map[string]Group{}
	for i, s := range set.shards {
		fields, err := set.readHash(ctx, s.keys.groups())
		if err != nil {
			return nil, err
		}
		for name, stored := range fields {
			var place struct {
				Next    int64
				Pending map[string]struct{ First, Last int64 }
			}
			if err := json.Unmarshal([]byte(stored), &place); err != nil {
				return nil, s.damaged(s.keys.groups(), err)
			}
			g := groups[name]
			g.Done, g.Unread = g.Done+place.Next-1, g.Unread+max(int64(statuses[i].entry)-place.Next+1, 0)
			for _, d := range place.Pending {
				g.Done, g.Pending = g.Done-(d.Last-d.First+1), g.Pending+d.Last-d.First+1
			}
			groups[name] = g
		}
	}
	return groups, nil
}

// MarkMissed makes the next delivery to a new group report so many entries as missed. They
// are numbered up to zero, before any that the log has.
func (set *Set) MarkMissed(ctx context.Context, group string, entries int64) error {
	s := set.shards[0]
	fields, err := set.readHash(ctx, s.keys.groups())
	if err != nil {
		return err
	}
	var place struct {
		Next    int64                       `json:"next"`
		Pending map[string]map[string]int64 `json:"pending"`
	}
	if err := json.Unmarshal([]byte(fields[group]), &place); err != nil {
		return s.damaged(s.keys.groups(), err)
	}
	place.Pending = map[string]map[string]int64{redisx.NewToken(): {"first": 1 - entries, "last": 0, "due": 0}}
	stored, _ := json.Marshal(place) // It has only strings and numbers.
	return set.Client.Retry(ctx, func() error { return set.Client.Redis.HSet(ctx, s.keys.groups(), group, stored).Err() })
}
