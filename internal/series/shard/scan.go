package shard

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/bucket"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// A scan works in rounds, each within these bounds, so that its memory does not
// depend on how much it reads.
const (
	roundSeries  = 2048
	roundBytes   = 8 << 20
	roundPoints  = 4 << 20
	windowPoints = 128 << 10
)

// Scan reads the points of many series: in the log, in the layout or cold.
//
// Each series is read in windows of time. It yields every point that was written
// before the scan began and is not deleted before it ends, exactly once.
type Scan struct {
	Series []labels.ID
	// Seen, if set, is from the selection of the series. The scan then begins at that instant.
	Seen States
	// Span returns the times to read of the series at an index.
	Span func(series int) point.Span
	// Reverse takes each series' windows from the latest back.
	Reverse bool
	// Limit, if not zero, ends the scan once this many points have been taken
	// from the first series, with none left out between them. LimitEach ends each
	// series likewise. Visit may be offered more than either.
	Limit, LimitEach int
	// Admit, if set, may refuse the scan once only heads have been read.
	Admit func(Estimate) error

	// Visit receives a window's points in time order, whichever the direction,
	// and returns how many it took. Points that share a time share a window. It
	// may change the slice but not keep it, and runs concurrently for different series.
	Visit func(series int, points []point.Point) (taken int, err error)
	// VisitAll, if set, stands in for Visit for a series whose points all come in one window.
	VisitAll func(series int, points []point.Point) error
	// Serial keeps all calls on the caller's goroutine, for one who runs several scans at once.
	Serial bool
	// Skim, if set, is told the count and span of runs of points that then need
	// no decoding; Visit gets only the rest.
	Skim func(series, count int, span point.Span)
	// Skip, if set in place of Skim, reports that no point of a span is wanted.
	// Visit may still be offered some of them, and with wrong values.
	Skip func(point.Span) bool
	// Done, if set, is called for each series that has been read, in order.
	Done func(series int) error

	// Grid, if set, says that the points are wanted for Funcs of its buckets. Then
	// VisitSummaries stands in for Visit wherever it can: with a rollup tier's
	// summaries and its step, or with step 0 for those that Redis added up.
	Grid           *bucket.Grid
	Funcs          bucket.Funcs
	VisitSummaries func(series int, summaries []bucket.Summary, step int64) (taken int, err error)
	// Plan, if set in place of Grid, chooses the source of each part of a span. It
	// is asked again about what is left, should the series change under the scan.
	Plan func(series int, head *layout.Head, span point.Span) ([]layout.Piece, error)

	// whatRemains accepts that some times may be known only to unusable tiers.
	whatRemains bool
	// lateWithin, if set, returns the only times at which a series' late points are read.
	lateWithin func(series int) point.Span
	// settled, if set, gives each series' snapshot, which cannot go out of date.
	// A series that cannot be read then ends with an entry in failures.
	settled  []*snapshot
	failures []error
	// snapshotted, if set, sees each snapshot before it is read.
	snapshotted func(series int, taken *snapshot)
}

// Estimate is how much a scan would read.
type Estimate struct {
	// Series is how many have anything, within Span.
	Series            int
	Span              point.Span
	Points, Summaries int64
}

// reading is one series' progress through a scan.
type reading struct {
	index int
	id    labels.ID
	shard *Shard
	// left is the span still to read.
	left  point.Span
	taken int
	begun bool
	// offered is about how many points its windows have had.
	offered int

	// seen is for its first snapshot, and may be nil.
	seen     *state
	snapshot *snapshot
	// pieces is where the snapshot has data in left, and from which source.
	pieces  []layout.Piece
	planned bool
	window  window

	// badKey and badPart remember failures, to tell damage from a race.
	badKey  string
	badPart layout.Part
}

func (set *Set) newReading(index int, id labels.ID, span point.Span) *reading {
	return &reading{index: index, id: id, shard: set.shards[set.ShardOf(id)], left: span}
}

// Run carries out the scan.
func (set *Set) Run(ctx context.Context, scan Scan) error {
	var active []*reading
	started, room := 0, scan.Limit
	var memory *budget.Meter
	if scan.settled == nil { // A fold or a sweep is not for a request to refuse.
		memory = budget.Of(ctx).Meter()
	}
	defer memory.Release()
	for {
		for ; started < len(scan.Series) && len(active) < roundSeries; started++ {
			r := set.newReading(started, scan.Series[started], scan.Span(started))
			active = append(active, r)
			if scan.Seen != nil {
				r.seen = scan.Seen[r.shard.index]
			}
			if scan.settled != nil {
				r.snapshot = scan.settled[started]
			}
		}
		if len(active) == 0 {
			return nil
		}
		if err := set.prepare(ctx, &scan, active); err != nil {
			return err
		}
		round, reads := scan.planRound(active, room)
		if err := memory.Await(ctx, roundMemory(active, reads)); err != nil {
			return err
		}
		if err := set.fetch(ctx, reads); err != nil {
			return err
		}
		if err := scan.deliverAll(ctx, round); err != nil {
			return err
		}
		for ; len(active) > 0 && active[0].left.Empty(); active = active[1:] {
			room -= active[0].taken
			if scan.Done != nil {
				if err := scan.Done(active[0].index); err != nil {
					return err
				}
			}
			active[0] = nil
		}
		if scan.Limit > 0 && (room <= 0 || len(active) > 0 && active[0].taken >= room) {
			return nil
		}
	}
}

// roundMemory estimates the readings with their heads, and the parts both as replies and as bytes.
func roundMemory(active []*reading, reads []*partRead) int64 {
	const readingBytes = 2 << 10
	bytes := readingBytes * len(active)
	for _, read := range reads {
		bytes += 2 * read.Part.Size
	}
	return int64(bytes)
}

// prepare gives the readings snapshots and pieces and, the first time, asks Admit.
func (set *Set) prepare(ctx context.Context, scan *Scan, active []*reading) error {
	if err := set.snapshotAll(ctx, active); err != nil {
		return err
	}
	estimate, admit := Estimate{Span: point.Never}, scan.Admit
	scan.Admit = nil
	plan := func(r *reading) (err error) {
		if !r.planned && !r.left.Empty() {
			err = scan.planPieces(r)
			if admit != nil {
				estimate.add(r, scan.Skip)
			}
		}
		return err
	}
	for _, r := range active {
		if scan.snapshotted != nil && !r.left.Empty() {
			scan.snapshotted(r.index, r.snapshot)
		}
		if err := plan(r); err != nil {
			return err
		}
	}
	if admit == nil {
		return nil
	}
	err := set.eachSnapshot(ctx, scan.Series[len(active):], func(i int) point.Span { return scan.Span(len(active) + i) }, plan)
	if err != nil {
		return err
	}
	return admit(estimate)
}

func (e *Estimate) add(r *reading, skip func(point.Span) bool) {
	if len(r.pieces) > 0 {
		e.Series++
	}
	for _, piece := range r.pieces {
		e.Span = e.Span.Hull(piece.Span)
		if piece.Tier == nil {
			e.Points += int64(r.snapshot.head.EstimateBut(piece.Span, skip) + len(r.snapshot.change.Within(piece.Span).Points))
		} else {
			e.Summaries += int64(piece.Tier.Estimate(piece.Span))
			e.Points += int64(r.snapshot.head.Estimate(piece.Span.Intersect(r.snapshot.late)))
		}
	}
}

// planRound gives the first readings their next window, as far as the round's
// bounds and the room left under the limit go.
func (scan *Scan) planRound(active []*reading, room int) (round []*reading, reads []*partRead) {
	size, points := 0, 0
	for _, r := range active {
		room -= r.taken
		if scan.Limit > 0 && room <= 0 || size >= roundBytes || points >= roundPoints {
			break
		}
		if r.left.Empty() {
			continue
		}
		want := windowPoints
		if scan.Limit > 0 {
			want = min(want, room)
		}
		if scan.LimitEach > 0 && scan.Grid == nil {
			// Windows grow for a Visit that takes few of the points.
			want = min(want, max(scan.LimitEach-r.taken, r.offered))
		}
		expected := scan.planWindow(r, want)
		room, points, r.offered = room-expected, points+expected, r.offered+expected
		for _, read := range r.window.reads {
			size += read.Part.Size
		}
		round, reads = append(round, r), append(reads, r.window.reads...)
	}
	return round, reads
}

// deliverAll decodes the round's windows on all processors.
func (scan *Scan) deliverAll(ctx context.Context, round []*reading) error {
	var next atomic.Int64
	workers := 1
	if !scan.Serial {
		workers = min(runtime.GOMAXPROCS(0), len(round))
	}
	return concurrently(make([]struct{}, workers), func(struct{}) error {
		b := spareBuffers.Get().(*buffers)
		defer spareBuffers.Put(b)
		for i := next.Add(1); i <= int64(len(round)); i = next.Add(1) {
			if ctx.Err() != nil {
				return redisx.Interrupted(ctx)
			}
			r := round[i-1]
			if err := scan.deliver(ctx, r, b); err != nil && scan.failures == nil {
				return err
			} else if err != nil {
				scan.failures[r.index], r.left = err, point.Never
			}
		}
		return nil
	})
}
