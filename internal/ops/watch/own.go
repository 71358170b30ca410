package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/redisx"
)

// own is the alerts that only this server can raise. They must get out while Redis
// is down, so they are decided and logged here, and stored when that can be done.
type own struct {
	mu   sync.Mutex
	open []Alert

	// unstored is numbered from stored + 1.
	unstored []notice
	stored   int64

	downSince time.Time
	// webhookErr is why posts have failed since webhookFailedAt, or nil.
	webhookErr      error
	webhookFailedAt time.Time
	// unloadedSince is when each mirror that has no list was first seen to fail.
	unloadedSince map[string]time.Time
	// losses counts what writers found missing, and rollbacks what mirrors did.
	losses, rollbacks streak
}

// notice is an event on its way.
type notice struct {
	Event
	// posted is set if the webhook has had it.
	posted bool
}

func (o *own) alerts() []Alert {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.open)
}

// lookAtSelf is told why Redis does not answer or takes no write, if that is so.
func (w *Watcher) lookAtSelf(ctx context.Context, outage error) {
	o, now, subject := &w.own, w.now(), "server "+w.Server
	var found findings
	switch {
	case outage == nil:
		o.downSince = time.Time{}
	case o.downSince.IsZero():
		o.downSince = now // It may be a failover.
	default:
		found.raise(RedisDown, subject, "for %s, %v", roughly(now.Sub(o.downSince)), outage)
	}
	mirrors := w.Mirrors()
	w.lookAtMirrors(&found, mirrors, now)
	w.lookAtGate(&found)
	w.lookAtOwnBackup(ctx, &found)
	found = append(found, w.Rules.OwnFaults()...)
	if o.webhookErr != nil && now.Sub(o.webhookFailedAt) >= w.quiet() {
		found.raise(Delivery, "webhook, "+subject, "for %s, it has taken no event: %v", roughly(now.Sub(o.webhookFailedAt)), o.webhookErr)
	}
	w.lookAtLostWrites(&found, subject, mirrors, now)
	open, events := reconcile(o.alerts(), found, now)
	o.mu.Lock()
	o.open = open
	o.mu.Unlock()
	w.log(events)
	for _, e := range events {
		o.unstored = append(o.unstored, notice{Event: e})
	}
}

// lookAtLostWrites says no more than is known. A mirror sees a change before a replica has
// confirmed it, so it cannot tell whether one that Redis took back had been acknowledged.
// It is heard all the same, since the process that made the change may have exited.
func (w *Watcher) lookAtLostWrites(found *findings, subject string, mirrors map[string]blocklist.MirrorStatus, now time.Time) {
	var seen int64
	for _, m := range mirrors {
		seen += int64(m.Losses)
	}
	losses := w.own.losses.advance(w.Losses(), now, w.quiet())
	rollbacks := w.own.rollbacks.advance(seen, now, w.quiet())
	switch {
	case losses > 0:
		found.raise(LostWrites, subject, "%s (times noticed: %d; the server's log says where)", redisx.LossMessage, losses)
	case rollbacks > 0:
		found.raise(LostWrites, subject, "Redis took back blocklist changes that the gate had seen, in a failover or restart; they may not have been "+
			"acknowledged yet, so look for the latest ones in the list's history (times noticed: %d; the server's log names the list)", rollbacks)
	}
}

// reportSelf stores this server's events and open alerts, and shows that it lives.
func (w *Watcher) reportSelf(ctx context.Context) error {
	o := &w.own
	through := o.stored + int64(len(o.unstored))
	err := w.ledger.report(ctx, report{w.shared.Load().round, through, o.alerts()}, o.unstored)
	if err == nil {
		o.stored, o.unstored = through, nil
	}
	return err
}

// departures returns the servers that have missed many rounds, and ends their alerts.
// Rounds are counted, not time, so that an outage of Redis makes nobody seem gone.
func (r *round) departures(ctx context.Context) (servers []string, events []Event, err error) {
	reports, err := r.ledger.reports(ctx)
	for server, last := range reports {
		if r.state.Round-last.Round > window && server != r.ledger.self {
			servers = append(servers, server)
			for _, a := range last.Alerts {
				a.Summary = "the server has gone; before that, " + a.Summary
				events = append(events, Event{a, Ended, r.At})
			}
		}
	}
	return servers, events, err
}
