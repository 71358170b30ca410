package banredis

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
)

// pauseTerm, in milliseconds, is the longest that writers wait for a move.
const pauseTerm = 2000

// Moved reports whether this is the item with which SQL became the list's authority.
func (i Item) Moved() bool { return i.Import != nil && !i.Reload }

// Undoes reports whether m is from before a move that an earlier marker showed to be complete.
// A restore from a backup does not count.
func (m Marker) Undoes(earlier Marker) bool {
	restored := m.RestoredFrom != "" && m.Epoch != earlier.Epoch
	return m.Token == "" && earlier.Token != "" && !earlier.Moving && !restored
}

// paused ignores a pause that a clock far ahead has set.
func (m Marker) paused(now int64) bool {
	return m.PausedUntil > now && m.PausedUntil <= now+2*pauseTerm
}

// LogAfter returns the revisions that the feed has after a position, oldest first, and the
// marker at which they end. It reports whether they are all that came after the position.
func (l *List) LogAfter(ctx context.Context, after Position) (log []ban.Logged, m Marker, whole bool, err error) {
	m, err = l.Marker(ctx)
	if err != nil {
		return nil, m, false, err
	}
	log, before, err := l.logBetween(ctx, after.Seq, m.Position())
	return log, m, before == after, err
}

// LogThrough returns the revisions in the feed that ends at m, oldest first.
func (l *List) LogThrough(ctx context.Context, m Marker) ([]ban.Logged, error) {
	log, _, err := l.logBetween(ctx, 0, m.Position())
	return log, err
}

// logBetween also returns the position before the first item that it has read.
func (l *List) logBetween(ctx context.Context, afterSeq int64, end Position) (log []ban.Logged, before Position, err error) {
	for before = end; before.Seq > afterSeq; {
		items, err := l.itemsBack(ctx, before.Seq, min(before.Seq-afterSeq, MaxItems))
		if err != nil {
			return nil, before, err
		}
		if len(items) == 0 || items[0].Position != before {
			break
		}
		first := len(log)
		for _, item := range items {
			before = Position{item.Seq - 1, item.After}
			for i, change := range item.Changes {
				item.Changes[i].Hash = l.Format.Hash(change.Key)
			}
			if len(item.Changes) > 0 || item.Import != nil {
				log = append(log, ban.Logged{Revision: item.Revision, Token: item.Token, RequestID: item.Request})
			}
		}
		if err := l.addDigests(ctx, log[first:]); err != nil {
			return nil, before, err
		}
	}
	slices.Reverse(log)
	return log, before, nil
}

func (l *List) addDigests(ctx context.Context, log []ban.Logged) error {
	if len(log) == 0 {
		return nil
	}
	requests := make([]string, len(log))
	for i, r := range log {
		requests[i] = r.RequestID
	}
	receipts, err := redisx.Get(ctx, l.Client, func() ([]any, error) { return l.Client.Redis.HMGet(ctx, l.keys.receipts(), requests...).Result() })
	for i, receipt := range receipts {
		text, _ := receipt.(string)
		log[i].Digest, _, _ = strings.Cut(text, " ")
	}
	return err
}

// BeginMove leaves the list with nothing staged, and notes that SQL may have part of it.
func (j *Job) BeginMove(ctx context.Context) error {
	if err := j.MakeRoom(ctx, 0); err != nil {
		return err
	}
	c := j.newStep()
	c.set("moving", 1)
	_, err := j.step(ctx, c)
	return err
}

// PauseWriters makes single changes wait a moment, or until the switch.
func (j *Job) PauseWriters(ctx context.Context) error {
	c := j.newStep()
	c.set("paused_until", j.now()+pauseTerm)
	_, err := j.step(ctx, c)
	return err
}

// Switch makes the list a copy of SQL, whose last revision is head. It reports false if
// the feed no longer ends at copied. A number would not tell, since a failover may issue it again.
func (j *Job) Switch(ctx context.Context, copied Position, settings string, head ban.Head, summary ban.Import) (switched bool, err error) {
	c := j.newStep()
	c.Expect["seq_token"] = copied.Token
	c.acked, c.Set["format"], c.Set["settings"], c.Set["token"] = true, markerFormat, settings, head.Token
	// A change that is on its way expects the last import's revision, so it is refused.
	for _, field := range []string{"revision", "imported", "copied"} {
		c.set(field, head.Revision)
	}
	c.set("paused_until", 0)
	c.event = banpage.EncodeEvent(banpage.Event{Revision: ban.Revision{Import: &summary}})
	_, err = j.step(ctx, c)
	if errors.Is(err, errStale) {
		return false, nil
	}
	return err == nil, err
}

// EndMove removes what only an authority has, once SQL has taken the list that has marker m.
func (l *List) EndMove(ctx context.Context, m Marker) error {
	c := l.newCommit(m)
	c.set("moving", 0)
	c.put(l.keys.subscriptions(), anyHead, noPage)
	_, err := c.run(ctx)
	return unlessStale(err)
}
