package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// position is where a shard's log stood at one instant.
type position struct {
	// entry is the newest entry's number, and token identifies it and all before.
	entry uint64
	token string
	// Entries up to folded are in the layout, and may be gone from the log.
	folded uint64
	// backlog is the weight of the others.
	backlog int
	// queues has what stuck series lack of the entries up to folded.
	queues queues
}

func (r *reply) position() position {
	return position{r.uint64(), r.text(), r.uint64(), r.int(), r.queues()}
}

// tail is a run of log entries, decoded and sorted by series.
type tail struct {
	// It holds the entries after this one.
	after   uint64
	entries []tailEntry
	// series is indexed by ref.
	series []pending
	// earlier has the tallies of the entries that prepend has added.
	earlier map[uint64]TallyID
}

type tailEntry struct {
	token  string
	weight int
	tally  TallyID
}

// pending is one series' part of a tail, in order of arrival. Its slices only
// grow at the end and shrink at the front, so a reader may keep a view of them.
type pending struct {
	points    []point.Logged
	deletions []deletion
}

type deletion struct {
	entry uint64
	span  point.Span
}

func (t *tail) restart(after uint64) { *t = tail{after: after} }

func (t *tail) last() uint64 { return t.after + uint64(len(t.entries)) }

func (t *tail) entry(number uint64) tailEntry { return t.entries[number-t.after-1] }

func (t *tail) tally(number uint64) TallyID {
	if number <= t.after {
		return t.earlier[number]
	}
	return t.entry(number).tally
}

// prepend gives a series the entries of its queue.
func (t *tail) prepend(ref uint32, queued pending, tallies map[uint64]TallyID) {
	t.series = append(t.series, make([]pending, max(int(ref)+1-len(t.series), 0))...)
	t.series[ref] = queued.then(t.series[ref])
	maps.Copy(tallies, t.earlier)
	t.earlier = tallies
}

func (t *tail) of(ref uint32) pending {
	if int(ref) >= len(t.series) {
		return pending{}
	}
	return t.series[ref]
}

func (t *tail) mentions(ref uint32) bool { return !t.of(ref).empty() }

// forget drops the entries up to folded.
func (t *tail) forget(folded uint64) {
	if folded >= t.last() {
		t.restart(folded)
	} else if folded > t.after {
		for ref, p := range t.series {
			t.series[ref] = p.between(folded, t.last())
		}
		t.entries, t.after = t.entries[folded-t.after:], folded
	}
}

// add appends decoded entries. It sizes each series' slice first, as with many
// series that would otherwise be most of the work.
func (t *tail) add(entries []logentry.Entry) {
	arriving := make([]int32, len(t.series))
	for _, e := range entries {
		if top := int(slices.Max(e.Refs)); top >= len(arriving) {
			arriving = append(arriving, make([]int32, top+1-len(arriving))...)
		}
		for _, ref := range e.Refs[:len(e.Times)] {
			arriving[ref]++
		}
	}
	t.series = append(t.series, make([]pending, len(arriving)-len(t.series))...)
	for ref, n := range arriving {
		if n > 0 {
			t.series[ref].points = slices.Grow(t.series[ref].points, int(n))
		}
	}
	number := t.last() - uint64(len(entries))
	for _, e := range entries {
		number++
		for i, ref := range e.Refs {
			if p := &t.series[ref]; e.Delete != nil {
				p.deletions = append(p.deletions, deletion{number, *e.Delete})
			} else {
				p.points = append(p.points, point.Logged{Point: point.Point{Time: e.Times[i], Value: e.Values[i]}, Entry: number})
			}
		}
	}
}

// between returns what the entries past after, up to last, brought.
func (p pending) between(after, last uint64) pending {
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

// errMoved means that the log no longer has the entries of a position: they were
// folded, or a failover replaced them. A newer position will do.
var errMoved = errors.New("entries are missing")

var spareEntries = sync.Pool{New: func() any { return new([]logentry.Entry) }}

// weightPerCall is about how much of a log or a queue is fetched at once.
const weightPerCall = 32 << 10

// extend adds the entries up to a position, and checks by their tokens that they
// are that position's. After an error the tail must be restarted.
func (s *Shard) extend(ctx context.Context, t *tail, to position) error {
	const pointsPerSort = 3 << 20
	perCall := int64(max(1, min(maxCallItems, weightPerCall*int(to.entry-to.folded)/max(to.backlog, 1))))
	spare := spareEntries.Get().(*[]logentry.Entry)
	decoded, points := (*spare)[:0], 0
	defer func() { *spare = decoded; spareEntries.Put(spare) }()
	for t.last() < to.entry {
		var messages []redis.XMessage
		err := s.Client.Retry(ctx, func() (err error) {
			messages, err = s.Client.Redis.XRangeN(ctx, s.keys.log(), entryID(t.last()+1), entryID(to.entry), perCall).Result()
			return err
		})
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			return errMoved
		}
		for _, m := range messages {
			field := func(name string) string { text, _ := m.Values[name].(string); return text }
			if m.ID != entryID(t.last()+1) || len(t.entries) > 0 && field("after") != t.entry(t.last()).token {
				return errMoved
			}
			decoded = slices.Grow(decoded, 1)[:len(decoded)+1]
			e := &decoded[len(decoded)-1]
			if err := e.Decode([]byte(field("data"))); err != nil {
				return s.damaged(s.keys.log(), fmt.Errorf("entry %s: %w", m.ID, err))
			}
			t.entries = append(t.entries, tailEntry{field("token"), len(e.Refs) + entryWeight, TallyID(e.Tally)})
			points += len(e.Refs)
		}
		if points >= pointsPerSort || t.last() == to.entry {
			t.add(decoded)
			decoded, points = decoded[:0], 0
		}
	}
	if to.entry > t.after && t.entry(to.entry).token != to.token {
		return errMoved
	}
	return nil
}

func entryID(number uint64) string { return strconv.FormatUint(number, 10) + "-0" }
