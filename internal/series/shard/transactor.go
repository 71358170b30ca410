package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/series/catalog"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/logentry"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Transactor changes one shard of a keyed store, on condition that its user has been told of
// every change before. So the user may decide from what it has cached:
//
//  1. Its view is the shard at one token of the log and one of the catalog. Only its own
//     commits and [Transactor.CatchUp] move the view, and that names what has changed.
//  2. A commit is stored only if Redis has those very tokens. A failover cannot fake them.
//  3. If a read has seen any other state, the next commit fails, and CatchUp names what was read.
//
// It is for one goroutine at a time, and starts with a CatchUp.
type Transactor struct {
	shard *Shard
	view  view
	// table is the view's catalog. It shares its pages with the mirror, which may be ahead.
	table catalog.Table
	edits

	// ahead is where Redis was at the last conflict, until the view has caught up.
	ahead *view
	// misread has the refs that were read at another state than the view.
	misread []uint32
	// claim is set from a conflict until a commit succeeds. With it, a conflict gives the next turn.
	claim string
	// unopposed is set while the shard's last change is this transactor's, as far as it knows.
	unopposed bool
	// confirmed is set while the view is known to be at the client's Ack level.
	confirmed bool
	// migrating is set if the keys are another store's.
	migrating bool

	// full has the stuck series that had no room at fullAt, each with its reason.
	full   map[labels.ID]string
	fullAt time.Time

	// pointsKeys are those of transact_points.lua.
	pointsKeys []string
}

// view is a state of a shard.
type view struct {
	entry    uint64
	token    string
	revision revision
	bypassed string
}

// ErrBehind means that a transaction stored nothing, because the shard has changed. Its
// transactor must catch up, and its user decide again.
var ErrBehind = errors.New("the shard has changed meanwhile")

// NewTransactor does no I/O.
func (set *Set) NewTransactor(shard int) *Transactor {
	s := set.shards[shard]
	return &Transactor{
		shard: s, table: catalog.Table{ByName: true},
		pointsKeys: []string{s.keys.marker(), s.keys.log(), s.keys.sequences(0), s.keys.sequences(1)},
	}
}

// Changes is what others have done to a shard.
type Changes struct {
	// Everything is set if any key's points may have changed.
	Everything bool
	// Refs has the keys whose points or slots may have changed, in order.
	Refs []uint32
	// Slots has those of them that have come, gone, or been given another ID or attributes.
	Slots []uint32
}

// CatchUp drops any edits, and moves the view to the present. After an error it has not moved.
func (t *Transactor) CatchUp(ctx context.Context) (changes Changes, err error) {
	t.Rollback()
	if t.ahead == nil {
		if err := t.check(ctx, ""); !errors.Is(err, ErrBehind) {
			return changes, err
		}
	}
	s, to := t.shard, *t.ahead
	t.ahead = nil
	touched := map[uint32]struct{}{}
	chained, err := t.readLog(ctx, to, touched)
	if err != nil {
		return changes, err
	}
	if have, complete := s.catalog.revisionCovering(everything); !complete || have.token != to.revision.token {
		if err := s.refreshCatalog(ctx); err != nil {
			return changes, err
		}
	}
	changes.Everything = !chained || to.bypassed != t.view.bypassed
	if to.revision.token == t.view.revision.token {
		to.revision = t.view.revision
	} else {
		changes.Slots, to.revision = t.followMirror()
	}
	changes.Refs = slices.Concat(changes.Slots, t.misread)
	for ref := range touched {
		changes.Refs = append(changes.Refs, ref)
	}
	slices.Sort(changes.Refs)
	changes.Refs = slices.Compact(changes.Refs)
	t.view, t.misread, t.confirmed = to, nil, false
	return changes, nil
}

// readLog adds to touched the refs of the entries from the view to a later one. It reports
// whether the log leads from the one to the other.
func (t *Transactor) readLog(ctx context.Context, to view, touched map[uint32]struct{}) (chained bool, _ error) {
	// Past this many, it is about as quick to forget every key.
	const mostEntries = 20_000
	s, at := t.shard, t.view
	if at.token == "" || to.entry > at.entry+mostEntries {
		return false, nil
	}
	var e logentry.Entry
	for perCall := 16; at.entry < to.entry; {
		messages, err := s.readStream(ctx, s.keys.log(), at.entry+1, to.entry, int64(perCall))
		if err != nil || len(messages) == 0 {
			return false, err
		}
		weight := 0
		for _, m := range messages {
			if field(m, "after") != at.token {
				return false, nil
			}
			if err := s.decodeEntry(&e, m); err != nil {
				return false, err
			}
			for _, ref := range e.Refs {
				touched[uint32(ref)] = struct{}{}
			}
			at.entry, at.token, weight = at.entry+1, field(m, "token"), weight+len(e.Refs)+entryWeight
		}
		perCall = max(1, min(maxCallItems, 8*perCall, weightPerCall*len(messages)/weight))
	}
	return at.token == to.token, nil
}

// followMirror gives the table the mirror's pages. It returns the refs whose keys differ, and
// the revision.
func (t *Transactor) followMirror() (changed []uint32, _ revision) {
	pages, to := t.shard.catalog.pages()
	for n := range max(len(pages), t.table.PageCount()) {
		was, now := t.table.Page(n), catalog.PageAt(pages, n)
		for i := 0; was != now && i < pageSize; i++ {
			before, _ := keyIn(was.Slot(i), 0)
			if after, _ := keyIn(now.Slot(i), 0); after != before {
				changed = append(changed, uint32(n*pageSize+i))
			}
		}
	}
	t.table.Resize(len(pages))
	for n, p := range pages {
		if t.table.Page(n) != p {
			t.table.Put(n, p)
		}
	}
	return changed, to
}

// Read scans the points that refs have in the view, without the edits. It fills in the scan's Series.
func (t *Transactor) Read(ctx context.Context, refs []uint32, scan Scan) error {
	scan.Series = make([]labels.ID, len(refs))
	for i, ref := range refs {
		key, _ := keyIn(t.table.Slot(ref), ref)
		scan.Series[i] = key.ID
	}
	span := scan.Span
	scan.Span = func(i int) point.Span {
		if scan.Series[i].Key() == "" {
			return point.Never
		}
		return span(i)
	}
	scan.snapshotted = func(i int, taken *snapshot) {
		if taken.token != t.view.token || taken.ref != refs[i] {
			t.misread = append(t.misread, refs[i])
		}
	}
	return t.shard.set.Run(ctx, scan)
}
