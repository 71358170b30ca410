package seriesapi

import (
	"cmp"
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/series"
)

// MaxWait bounds a [Receive], so that a long poll ends within a server's
// time-outs, its grace at shutdown included.
const MaxWait = 10 * time.Second

// Subscription is how a member of a consumer group reads.
type Subscription struct {
	Selector string `query:"selector" flag:"-" doc:"Leaves out other series' points, which are acknowledged with the rest"`
	Term     string `query:"term" value:"duration" doc:"How long until a delivery that is not acknowledged goes to any member again (default 30s)"`
}

// subscriber is a parsed Subscription.
type subscriber struct {
	*series.Consumer
	selector series.Selector
}

func (s *Service) subscribe(store, group string, sub Subscription) (subscriber, error) {
	selector, err := series.ParseSelector(cmp.Or(sub.Selector, "{}"))
	if err != nil {
		return subscriber{}, err
	}
	term, err := parseDuration("--term", sub.Term, 0)
	return subscriber{s.db.Store(store).Consumer(group, term), selector}, err
}

func (s subscriber) receive(ctx context.Context, wait time.Duration) (series.Delivery, error) {
	d, err := s.Receive(ctx, wait)
	if err != nil || len(d.Samples) == 0 {
		return d, err
	}
	if d.Samples, err = s.selector.Filter(ctx, d.Samples); err != nil {
		Delivery{Receipt: d.Receipt, consumer: s.Consumer}.Release(ctx)
		return series.Delivery{}, err
	}
	return d, nil
}

// parseDuration reads the value of a flag that may be left out.
func parseDuration(flag, text string, byDefault time.Duration) (time.Duration, error) {
	if text == "" {
		return byDefault, nil
	}
	d, err := timetext.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fault.Invalidf("%s: %.40q is not a length of time such as 5s or 1m", flag, text)
	}
	return d, nil
}

// Receive asks for a group's next points.
type Receive struct {
	Subscription
	Wait string `query:"wait" doc:"How long to wait for a write: from 0s to 10s, which is the default"`
}

// Delivery is the reply to a [Receive].
type Delivery struct {
	Points  []Sample `json:"points"`
	Missed  int64    `json:"missed,omitempty" doc:"Batches of writes that left the log before the group had them; a query still finds their points"`
	Receipt string   `json:"receipt,omitempty" doc:"What to acknowledge, even if the selector left no points; absent if nothing came"`

	consumer *series.Consumer
}

// Release hands back to the group a delivery that will not be sent, even if ctx has ended.
func (d Delivery) Release(ctx context.Context) {
	if d.Receipt == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = d.consumer.Release(ctx, d.Receipt) // Its term ends by itself.
}

// Receive creates the group if it is new, and it then starts at the next write.
func (s *Service) Receive(ctx context.Context, store, group string, r Receive) (Delivery, error) {
	member, err := s.subscribe(store, group, r.Subscription)
	if err != nil {
		return Delivery{}, err
	}
	wait, err := parseDuration("--wait", r.Wait, MaxWait)
	if err != nil {
		return Delivery{}, err
	}
	if wait > MaxWait {
		return Delivery{}, fault.Invalidf("--wait can be at most %s; ask again when nothing comes", MaxWait)
	}
	d, err := member.receive(ctx, wait)
	if err != nil {
		return Delivery{}, err
	}
	reply := Delivery{Missed: d.Missed, Receipt: d.Receipt, consumer: member.Consumer}
	if reply.Points, err = samplesOf(ctx, d.Samples); err != nil {
		reply.Release(ctx)
		return Delivery{}, err
	}
	return reply, nil
}

// Acknowledged names a delivery that will not come again.
type Acknowledged struct {
	Receipt string `json:"acknowledged"`
}

// Acknowledge is safe to repeat.
func (s *Service) Acknowledge(ctx context.Context, store, group, receipt string) (Acknowledged, error) {
	return Acknowledged{receipt}, s.db.Store(store).Consumer(group, 0).Acknowledge(ctx, receipt)
}

// Groups is a store's consumer groups.
type Groups struct {
	Groups []series.Group `json:"groups"`
}

// Groups returns them in order.
func (s *Service) Groups(ctx context.Context, store string) (Groups, error) {
	found, err := s.db.Store(store).Groups(ctx)
	return Groups{orEmpty(found)}, err
}

// Removed names a group that is gone.
type Removed struct {
	Group string `json:"removed"`
}

// RemoveGroup frees the log of what it kept for a group.
func (s *Service) RemoveGroup(ctx context.Context, store, group string) (Removed, error) {
	return Removed{group}, s.db.Store(store).RemoveGroup(ctx, group)
}
