package shard

import (
	"cmp"
	"slices"
	"sort"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// pending is one series' part of some log entries, in order of arrival. It may share its slices.
type pending struct {
	points    []point.Logged
	deletions []deletion
}

type deletion struct {
	entry uint64
	span  point.Span
}

// between returns what the entries past after, up to last, brought.
func (p pending) between(after, last uint64) pending {
	if n := len(p.points); len(p.deletions) == 0 && (n == 0 || p.points[0].Entry > after && p.points[n-1].Entry <= last) {
		return p
	}
	points := func(entry uint64) int {
		return sort.Search(len(p.points), func(i int) bool { return p.points[i].Entry > entry })
	}
	deletions := func(entry uint64) int {
		return sort.Search(len(p.deletions), func(i int) bool { return p.deletions[i].entry > entry })
	}
	last = max(last, after)
	return pending{p.points[points(after):points(last)], p.deletions[deletions(after):deletions(last)]}
}

// beyond returns what a head with the given commit point lacks, of the entries up
// to last.
func (p pending) beyond(commit layout.Commit, last uint64) pending {
	p = p.between(commit.Folded, last)
	if commit.Partial == 0 {
		return p
	}
	rest := pending{points: slices.DeleteFunc(slices.Clone(p.points), func(l point.Logged) bool {
		return l.Entry <= commit.Partial && l.Time <= commit.Through
	})}
	for _, d := range p.deletions {
		if d.entry <= commit.Partial {
			d.span.From = max(d.span.From, commit.Through+1)
		}
		if !d.span.Empty() {
			rest.deletions = append(rest.deletions, d)
		}
	}
	return rest
}

func (p pending) empty() bool { return len(p.points) == 0 && len(p.deletions) == 0 }

func (p pending) then(later pending) pending {
	return pending{slices.Concat(p.points, later.points), slices.Concat(p.deletions, later.deletions)}
}

// firstEntry needs p not to be empty.
func (p pending) firstEntry() uint64 {
	if len(p.points) == 0 || len(p.deletions) > 0 && p.deletions[0].entry < p.points[0].Entry {
		return p.deletions[0].entry
	}
	return p.points[0].Entry
}

// erases reports whether the whole series is deleted, which needs nothing of what it had.
func (p pending) erases() bool {
	return slices.ContainsFunc(p.deletions, func(d deletion) bool { return d.span.Covers(point.Always) })
}

// change returns the net effect, which may share p's points.
func (p pending) change() point.Change {
	byTime := func(a, b point.Logged) int { return cmp.Compare(a.Time, b.Time) }
	c := point.Change{Points: p.points}
	if len(p.deletions) == 0 && slices.IsSortedFunc(c.Points, byTime) {
		return c
	}
	c.Points = slices.Clone(c.Points)
	for _, d := range p.deletions {
		c.Deleted = append(c.Deleted, d.span)
		c.Points = slices.DeleteFunc(c.Points, func(l point.Logged) bool { return l.Entry < d.entry && d.span.Has(l.Time) })
	}
	slices.SortStableFunc(c.Points, byTime)
	return c
}
