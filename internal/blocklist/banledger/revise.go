package banledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
)

// IsDue reports whether time alone has changed any record.
func (l *Ledger) IsDue(now int64) bool {
	for i, page := range l.Pages {
		if page.isDue(i, now) {
			return true
		}
	}
	return false
}

// Merge returns a ledger with the records of both, for when readers have been told what
// other has and l has lost. Its next revision must be of the whole list, and stamps them all.
func (l *Ledger) Merge(other *Ledger) *Ledger {
	merged := &Ledger{Head: l.Head}
	merged.Stamp, merged.Settled = max(l.Stamp, other.Stamp, 1), 0
	merged.Identity = cmp.Or(l.Identity, other.Identity)
	for i := range l.Pages {
		merged.Pages[i] = newPage(slices.AppendSeq(slices.Collect(l.Pages[i].records), other.Pages[i].records))
	}
	return merged
}

// Revise returns the ledger that agrees with a draft, which it uses up.
func (l *Ledger) Revise(d *Draft, at Origin, now int64) *Ledger {
	next := *l
	next.Origin, next.Stamp = at, max(now, l.Stamp+1)
	next.Settled = next.Stamp
	var patched [PageCount]bool
	for key := range d.only {
		patched[pageOf(key)] = true
	}
	if d.only == nil {
		next.AllowanceEnds, next.Allowed = d.allowanceEnds, hulls(d.allowances)
	}
	r, allowed := revision{draft: d, now: now, stamp: next.Stamp, settled: l.Settled}, d.finish()
	for i, page := range l.Pages {
		if d.only == nil || patched[i] || page.isDue(i, now) {
			next.Pages[i] = r.revise(page, d.records(i, allowed), renewBefore(i, now))
		}
	}
	r.restampOverlaps(&next)
	return &next
}

type revision struct {
	draft               *Draft
	now, stamp, settled int64
	// liftedRanges and liftedAddresses are the keys of the records that have been lifted.
	liftedRanges, liftedAddresses []ban.Key
}

// revise returns the same page if nothing in it changes.
func (r *revision) revise(page *Page, wanted []Record, renewBefore int64) *Page {
	var held, kept []Record
	for record := range page.records {
		held = append(held, record)
		if !record.Lifted && !r.draft.speaksFor(record.Key) {
			wanted = append(wanted, record)
		}
	}
	count := len(held)
	wanted = slices.DeleteFunc(wanted, func(w Record) bool { return w.Until <= r.now })
	changed := map[ban.Key]bool{}
	for old, want := range pairs(longest(held), longest(wanted)) {
		switch {
		case want.Terms == nil && (!old.Lifted || old.Stamp > r.settled):
			changed[old.Key], kept = true, append(kept, r.lift(old))
		case want.Terms == nil && old.Until < r.now-Retention:
		case want.Terms == nil:
			kept = append(kept, old)
		case old.Terms == nil || old.liveUntil() != want.Until || old.Stamp > r.settled:
			changed[want.Key], kept = true, append(kept, want)
		case old.isLong() && old.Stamp < renewBefore:
			changed[old.Key], kept = true, append(kept, old)
		default:
			kept = append(kept, old)
		}
	}
	if len(changed) == 0 && len(kept) == count {
		return page
	}
	return r.restamp(kept, func(key ban.Key) bool { return changed[key] })
}

func (r *revision) lift(old Record) Record {
	if old.Key.IsRange() {
		r.liftedRanges = append(r.liftedRanges, old.Key)
	} else if old.Key.Kind() == ban.IP {
		r.liftedAddresses = append(r.liftedAddresses, old.Key)
	}
	return Record{old.Key, &Terms{Source: old.Source, Reason: old.Reason, Until: r.now, Lifted: true, Stamp: r.stamp}}
}

// restamp returns a page of the records, in which the live ones of some keys have the new stamp.
func (r *revision) restamp(records []Record, picks func(ban.Key) bool) *Page {
	var from, to *Terms
	for i, record := range records {
		if record.Lifted || !picks(record.Key) {
			continue
		}
		if record.Terms != from {
			from, to = record.Terms, new(*record.Terms)
			to.Stamp = r.stamp
		}
		records[i].Terms = to
	}
	return newPage(records)
}

// restampOverlaps is for readers that lose more than they are told to. Some keep a range
// under its first address, and some merge what overlaps.
func (r *revision) restampOverlaps(l *Ledger) {
	if len(r.liftedRanges)+len(r.liftedAddresses) == 0 {
		return
	}
	ranges := ban.NewSet(r.liftedRanges)
	slices.Sort(r.liftedAddresses)
	overlaps := func(key ban.Key) bool {
		if key.IsRange() {
			first, _ := key.Bounds()
			i, _ := slices.BinarySearch(r.liftedAddresses, ban.RangeKey(first, first))
			if i < len(r.liftedAddresses) && key.Covers(r.liftedAddresses[i]) {
				return true
			}
		}
		return len(r.liftedRanges) > 0 && ranges.Overlaps(key)
	}
	for i, page := range l.Pages {
		if page == nil || !page.hasRanges && len(r.liftedRanges) == 0 {
			continue
		}
		for record := range page.records {
			if !record.Lifted && record.Stamp < r.stamp && overlaps(record.Key) {
				l.Pages[i] = r.restamp(slices.Collect(page.records), overlaps)
				break
			}
		}
	}
}

func compare(a, b Record) int {
	if c := strings.Compare(string(a.Key), string(b.Key)); c != 0 {
		return c
	}
	return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Reason, b.Reason))
}

// longest sorts records, and keeps the longest of those that are the same.
func longest(records []Record) []Record {
	slices.SortFunc(records, func(a, b Record) int {
		if c := compare(a, b); c != 0 {
			return c
		}
		return cmp.Compare(b.liveUntil(), a.liveUntil())
	})
	return slices.CompactFunc(records, func(a, b Record) bool { return compare(a, b) == 0 })
}

// pairs yields each record of either list, beside the same one of the other or a zero one.
func pairs(held, wanted []Record) func(func(old, want Record) bool) {
	return func(yield func(old, want Record) bool) {
		for more := true; more && len(held)+len(wanted) > 0; {
			switch {
			case len(wanted) == 0 || len(held) > 0 && compare(held[0], wanted[0]) < 0:
				more, held = yield(held[0], Record{}), held[1:]
			case len(held) == 0 || compare(held[0], wanted[0]) > 0:
				more, wanted = yield(Record{}, wanted[0]), wanted[1:]
			default:
				more, held, wanted = yield(held[0], wanted[0]), held[1:], wanted[1:]
			}
		}
	}
}
