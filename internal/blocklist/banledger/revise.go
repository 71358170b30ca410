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

// Lacks reports whether readers may have been told, by another ledger, what l has lost or never had.
func (l *Ledger) Lacks(told *Ledger) bool {
	return told.Settled < told.Stamp || told.Lineage != 0 && !l.follows(told)
}

func (l *Ledger) follows(told *Ledger) bool {
	return l.Lineage == told.Lineage && l.Stamp >= told.Settled
}

// Merge returns a ledger with the records of both. Its next revision must be of the whole list,
// and stamps again all that has changed in either since they parted. If l is damaged, that is all.
func (l *Ledger) Merge(told *Ledger, damaged bool) *Ledger {
	merged := &Ledger{Head: l.Head}
	merged.Stamp, merged.Settled = max(l.Stamp, told.Stamp, 1), 0
	if !damaged && l.follows(told) {
		merged.Settled = min(l.Settled, told.Settled)
	}
	merged.Identity = cmp.Or(l.Identity, told.Identity)
	for i, page := range l.Pages {
		merged.Pages[i] = page
		if told.Pages[i].Sum() != page.Sum() {
			merged.Pages[i] = newPage(slices.AppendSeq(slices.Collect(page.records), told.Pages[i].recordsAfter(merged.Settled)))
		}
	}
	return merged
}

// ReviseProvisionally is Revise for a ledger that will not be stored. It leaves Settled
// where it parted from the one that is.
func (l *Ledger) ReviseProvisionally(d *Draft, at Origin, now int64) *Ledger {
	whole := *l
	whole.Settled = l.Stamp
	next := whole.Revise(d, at, now)
	next.Settled = l.Settled
	return next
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
	if r.draft.sourceless {
		wanted = withSources(wanted, held)
	}
	count := len(held)
	wanted = slices.DeleteFunc(wanted, func(w Record) bool { return w.Until <= r.now })
	changed, unsettled := map[ban.Key]bool{}, map[ban.Key]bool{}
	for record := range page.recordsAfter(r.settled) {
		unsettled[record.Key] = true
	}
	for old, want := range pairs(longest(held), longest(wanted)) {
		switch {
		case want.Terms == nil && (!old.Lifted || unsettled[old.Key]):
			changed[old.Key], kept = true, append(kept, r.lift(old))
		case want.Terms == nil && old.Until < r.now-Retention:
		case want.Terms == nil:
			kept = append(kept, old)
		case old.Terms == nil || old.liveUntil() != want.Until || unsettled[want.Key]:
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

// withSources keeps the live records of each value whose ban ends when it did.
func withSources(wanted, held []Record) (kept []Record) {
	ends, same := map[ban.Key]int64{}, map[ban.Key]bool{}
	for _, old := range held {
		ends[old.Key] = max(ends[old.Key], old.liveUntil())
	}
	for _, want := range longest(wanted) {
		same[want.Key] = ends[want.Key] == want.Until
		if !same[want.Key] {
			kept = append(kept, want)
		}
	}
	for _, old := range held {
		if same[old.Key] && !old.Lifted {
			kept = append(kept, old)
		}
	}
	return kept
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
