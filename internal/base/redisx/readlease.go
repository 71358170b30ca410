package redisx

import (
	"context"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	// reportsHold is how long reads rely on having seen every replica report.
	reportsHold = 250 * time.Millisecond
	// renewalTimeout ends a renewal on a client that has no timeouts of its own.
	renewalTimeout = 10 * time.Second
)

var (
	errDemoted  = fault.TryAgainf("the server is no longer the primary, so its data may be stale; try again")
	errUnbacked = fault.TryAgainf("the Sentinels may have replaced the primary, so its data may be stale; " +
		"check the network between it, its replicas and the Sentinels, then try again")
)

// readLease keeps reads from a primary that Sentinels may have replaced. Such a primary goes on
// answering, unlike a Cluster's, which stops by itself when it has lost the majority.
//
// Reads go on while every replica reports, since none can then have been promoted, or else while
// the Sentinels back the primary. A user who may not ask them reads on trust.
type readLease struct {
	client *Client

	mu             sync.Mutex
	renewAt, until time.Time
	// err is why the last renewal failed.
	err error
	// renewed is closed when the renewal that runs has ended. It is nil if none runs.
	renewed chan struct{}

	// Only the renewal that runs uses the rest.
	voters   voters
	history  string
	replicas int
	// wholeAt is when every replica was last seen to report. It is zero if that has not been so in this history.
	wholeAt time.Time
	doubted bool
}

// holdStaleReads has reads need a lease from now on, where that applies.
func (c *Client) holdStaleReads() {
	if !c.Ack.Primary && (c.Sentinel != nil || c.followsSentinels()) {
		c.lease.CompareAndSwap(nil, &readLease{client: c, voters: c.voters()})
	}
}

// awaitLease returns why a read that begins now could be stale, if it could.
func (c *Client) awaitLease(ctx context.Context) error {
	if c.origin != nil {
		return c.origin.awaitLease(ctx)
	}
	l := c.lease.Load()
	if l == nil {
		return nil
	}
	for began := time.Now(); ; {
		renewed, err := l.cover(ctx, began)
		if renewed == nil {
			return err
		}
		select {
		case <-renewed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// cover judges a read, or returns the renewal that it must wait for. Renewals start
// at half term, so that steady reads never wait.
func (l *readLease) cover(ctx context.Context, read time.Time) (<-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewed == nil && !read.Before(l.renewAt) {
		l.renewed = make(chan struct{})
		go l.renew(context.WithoutCancel(ctx))
	}
	switch {
	case read.Before(l.until):
		return nil, nil
	case read.Before(l.renewAt):
		return nil, l.err
	}
	return l.renewed, nil
}

func (l *readLease) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	began := time.Now()
	term, err := l.vouch(ctx, began)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.renewAt, l.until = began.Add(term/2), began.Add(term)
	} else {
		l.renewAt = time.Now().Add(urgentPoll)
	}
	close(l.renewed)
	l.err, l.renewed = err, nil
}

// vouch returns for how long the primary can be read.
func (l *readLease) vouch(ctx context.Context, now time.Time) (time.Duration, error) {
	primary, err := l.client.primaryOf(ctx, "")
	if err != nil {
		return 0, err
	}
	info, err := primary.Info(ctx, "replication", "server").Result()
	if err != nil {
		return 0, err
	}
	r := ParseReplication(info)
	if !r.primary {
		return 0, errDemoted
	}
	if r.History != l.history {
		l.history, l.replicas, l.wholeAt = r.History, 0, time.Time{}
	}
	l.replicas = max(l.replicas, r.Live+r.silent)

	var p poll
	if l.doubted || l.wholeAt.IsZero() || r.punctual < l.replicas {
		b := ballot{primary: primary, Replication: r, needed: true}
		if r.punctual < r.Live+r.silent { // A partition looks like this, so only later contact counts.
			b.since = l.wholeAt
		}
		ctx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		p = l.voters.poll(ctx, b)
		l.replicas = max(l.replicas, p.replicas)
	}
	l.doubted = false
	// A primary that has long been cut off lists no replica, so only the voters can say that it has none.
	uncounted := l.replicas == 0 && p.err != nil
	switch {
	case r.punctual >= l.replicas && !p.objected && !uncounted:
		l.wholeAt = now
		return reportsHold, nil
	case p.backed, p.denial != nil, denied(p.err):
		return sentinelBacking, nil
	}
	l.doubted = true
	return 0, errUnbacked
}
