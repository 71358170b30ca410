// Package banledger records what a list has banned and lifted, and when, for those who
// keep a copy of it and ask only what has changed.
//
// A list's feed cannot tell them that. It is short, and it spells out neither a large
// import, nor a restore, nor an expiry. A ledger is made by comparing the list with what
// the ledger last held, so it has every change, whatever its cause.
//
// The invariants, which [Ledger.Revise] keeps:
//
//  1. The live records are the list's bans, less its allowances, as addresses, CIDRs and ids.
//  2. A record that ends stays, as lifted, for [Retention].
//  3. When any record of a value changes, all its live ones get the new stamp. So the
//     records after any stamp tell the whole state of each value that they name.
//  4. When a record is lifted, so that a reader removes its addresses, the live records that
//     overlap it get the new stamp too.
//  5. A live record that outlasts [LongestTerm] gets a new stamp well within that time.
package banledger

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// Times are in milliseconds.
const (
	day = int64(24 * time.Hour / time.Millisecond)
	// Retention is how long a lifted record is kept, at least.
	Retention = 7 * day
	// LongestTerm is the longest that a reader need be told to keep a ban. It is within
	// the limit of ipset's timeouts.
	LongestTerm = 24 * day
)

// Terms is all of a record but its value. Times are Unix milliseconds.
type Terms struct {
	Source, Reason string
	// Until is when the ban ends, or when it was lifted.
	Until  int64
	Lifted bool
	// Stamp orders the changes. It is about the time of the last one.
	Stamp int64
}

// Record is identified by its key, source and reason.
type Record struct {
	Key ban.Key
	*Terms
}

// Ledger is never changed, and shares its pages with those that are made from it.
type Ledger struct {
	Head
	Pages [PageCount]*Page
	// Provisional is set if Redis could not store the ledger, so that only this process has it.
	// Unconfirmed is set if the list may also have changed since this process last heard of it.
	Provisional, Unconfirmed bool
}

// Count returns how many records have a later stamp than after. It stops once it is past limit.
func (l *Ledger) Count(after int64, limit int) (n int) {
	for _, page := range l.Pages {
		for _, g := range page.after(after) {
			n += g.count
			if n > limit {
				return n
			}
		}
	}
	return n
}

// Newest returns the earliest stamp after which there are at most limit records.
func (l *Ledger) Newest(limit int) int64 {
	back := sort.Search(int(min(l.Stamp, Retention)), func(back int) bool { return l.Count(l.Stamp-int64(back)-1, limit) > limit })
	return l.Stamp - int64(back)
}

// Selection picks records.
type Selection struct {
	// After leaves out what has not changed since that stamp.
	After int64
	Terms func(*Terms) bool
	Key   func(ban.Key) bool
	// Among, unless nil, has every key that Key picks. Then only their pages are read.
	Among []ban.Key
}

// Banned yields the longest of the picked live records of each value.
func (l *Ledger) Banned(s Selection) iter.Seq[Record] { return l.values(s, false) }

// Lifted yields a record of each value whose picked records are all lifted.
func (l *Ledger) Lifted(s Selection) iter.Seq[Record] { return l.values(s, true) }

func (l *Ledger) values(s Selection, lifted bool) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		seen := map[ban.Key]bool{}
		for _, page := range l.pagesOf(s.Among) {
			groups := page.pick(s)
			if !slices.ContainsFunc(groups, func(g *group) bool { return g.Lifted == lifted }) {
				continue
			}
			clear(seen)
			for _, g := range groups {
				for key := range g.each {
					if !s.Key(key) || seen[key] {
						continue
					}
					seen[key] = true
					if g.Lifted == lifted && !yield(Record{key, &g.Terms}) {
						return
					}
				}
			}
		}
	}
}

// pagesOf returns all the pages for nil.
func (l *Ledger) pagesOf(keys []ban.Key) (pages [PageCount]*Page) {
	if keys == nil {
		return l.Pages
	}
	for _, key := range keys {
		pages[pageOf(key)] = l.Pages[pageOf(key)]
	}
	return pages
}

// pick returns the live groups first, and of those the longest.
func (p *Page) pick(s Selection) (picked []*group) {
	for _, g := range p.after(s.After) {
		if s.Terms(&g.Terms) {
			picked = append(picked, g)
		}
	}
	slices.SortStableFunc(picked, func(a, b *group) int { return cmp.Compare(b.liveUntil(), a.liveUntil()) })
	return picked
}

func (t *Terms) liveUntil() int64 {
	if t.Lifted {
		return 0
	}
	return t.Until
}

// Keeper keeps the ledgers of a DB's lists.
type Keeper interface {
	// Ledger returns one that has every change made before the call. While Redis is down or has
	// lost the list, that is a provisional one, or an error if this process has no mirror of the list.
	Ledger(ctx context.Context, list string) (*Ledger, error)
	// Now is the time by which entries expire.
	Now() int64
	// Cursor returns what a ledger's reader has stored under an id, or "". Any may be forgotten.
	Cursor(ctx context.Context, list, id string) (string, error)
	// SwapCursor stores next, unless the cursor is no longer old.
	SwapCursor(ctx context.Context, list, id, old, next string) (swapped bool, err error)
	// ForgetCursor has Redis forget a cursor once it can.
	ForgetCursor(list, id string)
}

// Access is embedded by the blocklists' DB. Its method is unexported, which keeps ledgers
// out of the public API.
type Access func() Keeper

func (a Access) ledgers() Keeper { return a() }

// KeeperOf returns the Keeper of a DB.
func KeeperOf(db interface{ ledgers() Keeper }) Keeper { return db.ledgers() }
