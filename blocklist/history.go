package blocklist

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// Event is a change in a list's history.
type Event struct {
	Revision int64
	// Entry is what was added or removed, with the reason and operator of this
	// change. Its Created is when the change was made. A large import is one event,
	// whose Action is [Imported] and which has no kind or value.
	Entry
	Caller string
	// These count the differences of the large import that this event is, or is part of.
	Added, Changed, Renewed, Removed int
	// Uncertain marks, in the history of a value, a large import that may have banned
	// or lifted it. Only the [Redis] authority has those.
	Uncertain bool
}

// HistoryQuery asks for a page of events.
type HistoryQuery struct {
	// Kind and Value, if given, pick the changes to that value and to the ranges
	// that cover it, those of large imports included.
	Kind  Kind
	Value string
	// Limit is the most events in the page. The default is 100.
	Limit int
	// Cursor is the previous page's Next.
	Cursor string
}

// HistoryPage is events, newest first.
type HistoryPage struct {
	Events []Event
	// Next continues the history. It is empty on the last page.
	Next string
	// Forgotten is the newest revision that is no longer on record, or zero if all are.
	// Restored says that the record begins at a restore, and was not trimmed.
	Forgotten int64
	Restored  bool
	// Since is the time of the oldest change on record, if some are forgotten.
	Since time.Time
	// Covering is the entries that cover the query's value now, as in a [Decision],
	// whether or not their making is on record.
	Covering []Entry
	// OtherImports counts the large imports that are on record only as totals, and show
	// no sign of the query's value. A ban of theirs that has expired leaves none.
	OtherImports int
}

// History returns who changed what, when and why. SQL keeps all of it, and Redis
// alone the last few thousand changes.
func (l *List) History(ctx context.Context, q HistoryQuery) (page HistoryPage, err error) {
	limit, err := pageSize(q.Limit)
	var key ban.Key
	if err == nil && (q.Kind != "" || q.Value != "") {
		key, err = ban.ParseKey(ban.Kind(q.Kind), q.Value)
	}
	p := historyPager{limit: limit, upTo: math.MaxInt64}
	if err == nil {
		err = wire.ParseCursor(q.Cursor, wire.BlockHistoryCursor, func(r *wire.Reader) { p.upTo, p.given = r.Varint(), r.Count(math.MaxInt32) })
	}
	if err != nil {
		return page, err
	}
	err = l.use(ctx, emptyIfAbsent, func(in *instance) error {
		attempt := p
		err := attempt.read(ctx, in, key)
		page = attempt.page
		return err
	})
	if err != nil && !errors.Is(err, errEnough) {
		return HistoryPage{}, err
	}
	return page, nil
}

// historyPager fills a page. It starts at revision upTo, of whose events some were given before.
type historyPager struct {
	page         HistoryPage
	limit, given int
	upTo         int64
	// revision is that of the last event seen, and seen counts that revision's.
	revision int64
	seen     int
}

func (p *historyPager) read(ctx context.Context, in *instance, key ban.Key) error {
	authority, err := in.authority()
	if err != nil {
		return err
	}
	var covering []ban.Entry
	if key != "" {
		hasher := in.redis.Format.Hasher
		entries, err := authority.At(ctx, hasher.Covering(nil, key, ban.AllDepths))
		if err != nil {
			return err
		}
		covering = hasher.CoveringEntries(entries, key)
		p.page.Covering = decide(key, banredis.Cover{Entries: covering}).Entries
	}
	if in.sql != nil {
		return p.readSQL(ctx, in.sql, key)
	}
	h, err := in.redis.History(ctx)
	if err != nil {
		return err
	}
	p.page.Forgotten, p.page.Restored = h.Forgotten, h.Restored
	if h.Forgotten > 0 && len(h.Revisions) > 0 {
		p.page.Since = timeOf(h.Revisions[len(h.Revisions)-1].Time)
	}
	if key != "" {
		var events []Event
		events, p.page.OtherImports = eventsAbout(key, covering, h)
		return p.add(events)
	}
	for _, r := range h.Revisions {
		if err := p.add(eventsOf(r)); err != nil {
			return err
		}
	}
	return nil
}

func (p *historyPager) readSQL(ctx context.Context, list *bansql.List, key ban.Key) error {
	forgotten, since, err := list.Forgotten(ctx)
	if err != nil {
		return err
	}
	if forgotten > 0 {
		p.page.Forgotten, p.page.Since = forgotten, timeOf(since)
	}
	return list.History(ctx, p.upTo, key, func(r ban.Revision) error { return p.add(eventsOf(r)) })
}

// add takes the next events, and returns errEnough once the page is full.
func (p *historyPager) add(events []Event) error {
	for _, event := range events {
		if event.Revision != p.revision {
			p.revision, p.seen = event.Revision, 0
		}
		p.seen++
		if event.Revision > p.upTo || event.Revision == p.upTo && p.seen <= p.given {
			continue
		}
		if len(p.page.Events) == p.limit {
			p.page.Next = wire.FormatCursor(wire.BlockHistoryCursor, binary.AppendUvarint(binary.AppendVarint(nil, event.Revision), uint64(p.seen-1)))
			return errEnough
		}
		p.page.Events = append(p.page.Events, event)
	}
	return nil
}

// eventsOf returns an event for each change, or else one for the revision's import.
func eventsOf(r ban.Revision) (events []Event) {
	event := Event{Revision: r.Number, Caller: r.Caller}
	if i := r.Import; i != nil {
		event.Entry = Entry{Action: Imported, Source: i.Source, Reason: i.Reason, Operator: i.Operator, Created: timeOf(r.Time)}
		event.Added, event.Changed, event.Renewed, event.Removed = i.Added, i.Changed, i.Renewed, i.Removed
		if len(r.Changes) == 0 {
			return []Event{event}
		}
	}
	for _, change := range r.Changes {
		event.Entry = entryOf(change.Entry)
		event.Created = timeOf(r.Time)
		events = append(events, event)
	}
	return events
}
