package shard

import (
	"context"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Once points have expired into the rollups, the fold cannot tell a repeat of one. So the
// writer judges a point that may be late, and these keep its verdict true:
//
//  1. No series has expired times after the marker's expired. The log takes an entry with
//     only later points as it is. That is all that a writer of current points pays for.
//  2. It takes any other on a condition: the marker's expiry and deleted are as they were
//     before the writer judged it. Both are tokens, so a failover cannot fake that.
//  3. Points expire only behind the fence. A compactor closes it, reads the log, leaves alone
//     the times that have points there, and opens it with a new expiry. While it is closed,
//     the log takes no entry of the second kind.
//
// So when a point is folded, the rollups hold no more around it than its writer saw.

// fenceClosed is the marker's expiry while the fence is closed.
const fenceClosed = "closed"

// fence is what a compactor knows of the marker's fields. Only a lease's holder changes them.
type fence struct {
	closed bool
	// expired is valid if known is set.
	known   bool
	expired int64
}

// expiry is an edit after which only the rollups have a series' points in span.
type expiry struct {
	*staged
	edit *layout.Edit
	span point.Span
}

// storeExpiries stores the edits whose spans have no points in the log, and returns those.
func (c *compactor) storeExpiries(ctx context.Context, expiries []expiry) (stored []expiry, _ error) {
	if len(expiries) == 0 {
		return nil, nil
	}
	for _, x := range expiries {
		if err := c.raiseExpired(ctx, x.edit.Expired.Hull(x.span).To); err != nil {
			return nil, err
		}
	}
	c.lease.do("HSET", c.keys.marker(), "expiry", fenceClosed)
	c.fence.closed = true
	if err := c.lease.commit(ctx); err != nil {
		return nil, err
	}
	at, _, err := c.readStrings(ctx, revision{}, nil)
	if err != nil {
		return nil, err
	}
	log, err := c.logAt(ctx, at)
	if err != nil {
		return nil, err
	}
	for _, x := range expiries {
		if logged := log.of(x.ref).beyond(x.head.Commit, at.entry).change(); len(logged.Within(x.span).Points) > 0 {
			continue
		}
		if err := c.store(ctx, x.staged, x.edit); err != nil {
			return nil, err
		}
		stored = append(stored, x)
	}
	c.lease.openFence()
	c.fence.closed = false
	return stored, c.lease.commit(ctx)
}

func (l *lease) openFence() { l.do("HSET", l.shard.keys.marker(), "expiry", redisx.NewToken()) }

// noteExpired tells writers of an edit that gives a series expired times from elsewhere,
// such as a backup.
func (c *compactor) noteExpired(ctx context.Context, h *staged, e *layout.Edit) error {
	if c.fence.closed || e.Expired.Empty() || e.Expired == h.head.Expired {
		return nil
	}
	c.lease.openFence()
	return c.raiseExpired(ctx, e.Expired.To)
}

// raiseExpired has the next step make the marker's expired at least through.
func (c *compactor) raiseExpired(ctx context.Context, through int64) error {
	if !c.fence.known {
		fields, err := c.readMarker(ctx, "expired")
		if err != nil {
			return err
		}
		c.fence.known, c.fence.expired = true, fields.expired()
	}
	if through > c.fence.expired {
		c.fence.expired = through
		c.lease.do("HSET", c.keys.marker(), "expired", through)
	}
	return nil
}

// survey has the marker's expired cover series that expired under format 1, which did not
// keep it. Until a sweep has done so for all, any point of a store with rollups may be late.
// One that is later than expired is then judged too, but the fence does not hold it up.
func (c *compactor) survey(ctx context.Context, _ *sweep, series []*staged) error {
	for _, h := range series {
		if h.head.Expired.Empty() {
			continue
		}
		if err := c.raiseExpired(ctx, h.head.Expired.To); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shard) endSurvey(ctx context.Context) error {
	fields, err := s.readMarker(ctx, "unsurveyed")
	if err != nil || fields.text() == "" {
		return err
	}
	return s.awaitLease(ctx, func(c *compactor) error {
		c.lease.do("HDEL", c.keys.marker(), "unsurveyed")
		return nil
	})
}

// openAbandonedFence opens a fence that was closed under a lease which has ended.
func (s *Shard) openAbandonedFence(ctx context.Context) error {
	l, err := s.acquire(ctx)
	if err == nil {
		l.openFence()
		err = l.commit(ctx)
		l.release(ctx)
	}
	if anotherFolds(err) {
		return nil
	}
	return err
}

// readMarker returns some of the marker's fields, with "" for one that it lacks.
func (s *Shard) readMarker(ctx context.Context, names ...string) (fields reply, err error) {
	err = s.Client.Retry(ctx, func() error {
		values, err := s.Client.Redis.HMGet(ctx, s.keys.marker(), names...).Result()
		fields = make(reply, len(values))
		for i, value := range values {
			fields[i], _ = value.(string)
		}
		return err
	})
	return fields, err
}

func (r *reply) expired() int64 {
	if (*r)[0] == "" {
		r.text()
		return layout.Nothing
	}
	return r.int64()
}
