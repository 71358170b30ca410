package watch

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/redisx"
)

// Rules is what a Watcher learns of alerting rules. Those keep their own alerts, which may be
// too many for the watcher's state, and add the starts and ends to its stream themselves.
type Rules interface {
	// Refresh reads what other servers have evaluated. The other methods do no I/O.
	Refresh(context.Context) error
	// Stores names those that have rules, in order.
	Stores() []string
	// Firing returns the rules' open alerts.
	Firing() []Alert
	// Failing returns what is wrong with the rules, for all servers alike.
	Failing() []Alert
	// OwnFaults returns what is wrong with this server's files and deliveries.
	OwnFaults() []Alert
}

type noRules struct{}

func (noRules) Refresh(context.Context) error { return nil }
func (noRules) Stores() []string              { return nil }
func (noRules) Firing() []Alert               { return nil }
func (noRules) Failing() []Alert              { return nil }
func (noRules) OwnFaults() []Alert            { return nil }

func (r *round) lookAtRules(ctx context.Context, s *scope) error {
	err := r.Rules.Refresh(ctx)
	if err == nil {
		s.Found = r.Rules.Failing()
	}
	return err
}

// StreamEntries returns the key of the stream of events, and events as a JSON array of
// the fields and values to add to it.
func StreamEntries(prefix string, events []Event) (key string, entries []byte) {
	return ledger{prefix: prefix}.eventsKey(), encodeEvents(events)
}

// mostUnposted is half of the stream, which leaves the rest to the watcher's own events.
const mostUnposted = 500

// Room returns how many events may be added to the stream without pushing out any that the
// webhook has yet to hear of.
func (w *Watcher) Room(ctx context.Context) (room int, err error) {
	if w.Webhook == nil {
		return mostUnposted, nil
	}
	l := w.ledger
	err = w.within(ctx, func(ctx context.Context) error {
		told, err := redisx.Get(ctx, l.client, func() (string, error) { return l.client.Redis.HGet(ctx, l.stateKey(), "told").Result() })
		if errors.Is(err, redis.Nil) {
			// A new webhook starts from here, so that it hears of these events.
			room = mostUnposted
			_, _, err = l.claim(ctx, "", w.now(), 0)
			return err
		} else if err != nil {
			return err
		}
		unposted, err := redisx.Get(ctx, l.client, func() ([]redis.XMessage, error) {
			return l.client.Redis.XRangeN(ctx, l.eventsKey(), "("+told, "+", mostUnposted).Result()
		})
		room = mostUnposted - len(unposted)
		return err
	})
	return room, err
}

// Added logs events that have been added to the stream, and has them posted before the next round.
func (w *Watcher) Added(events []Event) {
	w.log(events)
	select {
	case w.added <- struct{}{}:
	default:
	}
}
