package series

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Import is a bulk load that accounts for every point. It skips the rate limit.
type Import struct {
	store *Store
	tally shard.TallyID
	// hold names the import's hold on sweeps, if it has one.
	hold string

	mu     sync.Mutex
	report ImportReport
	heldAt time.Time
	// heldOldAt is when it last held sweeps for points past the retention, if it has no other hold.
	heldOldAt time.Time
}

// ImportReport is what an import did.
type ImportReport struct {
	Stored    int64 `json:"stored" doc:"Points that were acknowledged, repeats included"`
	Rounded   int64 `json:"rounded" doc:"Points whose time was finer than the store's precision"`
	Repeated  int64 `json:"repeated" doc:"Points at a time that their series already had, which met the store's duplicate policy"`
	Differing int64 `json:"differing" doc:"Repeats whose value was not the one already there"`
	// ExampleSeries and ExampleTime locate one of the differing repeats.
	ExampleSeries  ID              `json:"-"`
	ExampleTime    Time            `json:"-"`
	Expired        int64           `json:"expired" doc:"Those of the refused that may repeat or change a point of which only rollups remain"`
	Refused        map[Guard]int64 `json:"refused,omitempty" doc:"The points that each guard turned away, which are not among the stored"`
	RefusalExample string          `json:"refusal_example,omitempty" doc:"The first of them, and why"`
}

func (r *ImportReport) refuse(sample Sample, guard Guard, reason string) {
	if r.Refused == nil {
		r.Refused = map[Guard]int64{}
		r.RefusalExample = fmt.Sprintf("%s at %s: %s", sample.Series, sample.Time, reason)
	}
	r.Refused[guard]++
	r.Expired = r.Refused[GuardExpired]
}

// count adds a sample that was sent, unless it was late and refused.
func (r *ImportReport) count(sample Sample, precision Precision, late shard.Verdicts) {
	stored := precision.stored(sample)
	verdict := late.Of(stored)
	if verdict.Refusal != "" {
		return
	}
	r.Stored++
	if verdict.Repeat {
		r.Repeated++
	}
	if stored.Time != int64(sample.Time) {
		r.Rounded++
	}
}

// Import begins a bulk load, which must finish within seven days.
func (s *Store) Import() *Import { return &Import{store: s, tally: shard.NewTallyID()} }

// If its process dies, a hold on sweeps lapses after this long, unless a load of
// the same name takes it over.
const holdTerm = 24 * time.Hour

// importHistory begins a load that reads back what it writes. No sweep removes points
// until it finishes.
func (s *Store) importHistory(ctx context.Context, name string) (*Import, error) {
	im := s.Import()
	im.hold = name
	return im, im.renewHold(ctx)
}

func (im *Import) renewHold(ctx context.Context) error {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.hold == "" || time.Since(im.heldAt) < holdTerm/24 {
		return nil
	}
	return im.store.use(ctx, createIfAbsent, func(in *instance) error {
		err := in.shards.Hold(ctx, im.hold, holdTerm)
		if err == nil {
			im.heldAt = time.Now()
		}
		return err
	})
}

// holdForOld keeps sweeps from rolling up half of a bucket whose other points are yet to come,
// since a file may be in any order. A store with a memory budget cannot wait for that.
func (im *Import) holdForOld(ctx context.Context, in *instance, samples []Sample) error {
	const term = 10 * time.Minute
	im.mu.Lock()
	defer im.mu.Unlock()
	s := in.settings()
	if im.hold != "" || s.Retention == 0 || len(s.Rollups) == 0 || s.MemoryBudget > 0 || time.Since(im.heldOldAt) < term/10 {
		return nil
	}
	retained := Time(in.shards.Now() - s.Retention.Microseconds())
	if !slices.ContainsFunc(samples, func(s Sample) bool { return s.Time < retained }) {
		return nil
	}
	err := in.shards.Hold(ctx, im.name(), term)
	if err == nil {
		im.heldOldAt = time.Now()
	}
	return err
}

func (im *Import) name() string { return fmt.Sprint("import ", im.tally) }

// ClaimDatabase is [Store.ClaimDatabase] for the import's store.
func (im *Import) ClaimDatabase(ctx context.Context, name string) (first bool, err error) {
	return im.store.ClaimDatabase(ctx, name)
}

// Write is [Store.Write] for the import's points, but leaves those that guards
// refuse for the report.
func (im *Import) Write(ctx context.Context, samples []Sample) error {
	if err := im.renewHold(ctx); err != nil {
		return err
	}
	err := im.store.write(ctx, samples, imported, func(in *instance, admitted []Sample) sent {
		if err := im.holdForOld(ctx, in, admitted); err != nil {
			return in.notSent(err)
		}
		batch := in.shards.NewBatch()
		batch.Tally = im.tally
		in.add(batch, admitted)
		result := appendBatch(ctx, batch)
		im.mu.Lock()
		defer im.mu.Unlock()
		for _, sample := range admitted {
			if result.errs == nil || result.errs[in.shards.ShardOf(labels.ID(sample.Series))] == nil {
				im.report.count(sample, in.precision, result.late)
			}
		}
		return result
	})
	partial, ok := errors.AsType[*WriteError](err)
	if !ok || len(partial.Refused) == 0 {
		return err
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	for _, refusal := range partial.Refused {
		im.report.refuse(samples[refusal.Index], refusal.Guard, refusal.Reason)
	}
	if len(partial.NotStored)+len(partial.Unknown) == 0 {
		return nil
	}
	return err
}

// Finish folds the import's points and reports on them. Call it once, after the
// last Write, even a failed one. If it fails itself, the counts of repeated
// points are not known.
func (im *Import) Finish(ctx context.Context) (ImportReport, error) {
	report := im.report
	err := im.store.use(ctx, emptyIfAbsent, func(in *instance) error {
		if !im.heldOldAt.IsZero() {
			_ = in.shards.Hold(ctx, im.name(), 0) // Else it lapses.
		}
		if err := in.shards.Flush(ctx); shard.IsStuck(err) {
			in.shards.Logger.Warn("an import is stored, but its report leaves out the repeats of a series that cannot be folded", "store", in.shards.Store, "error", err)
		} else if err != nil {
			return err
		}
		t, err := in.shards.TakeTally(ctx, im.tally)
		if err == nil {
			report.Repeated, report.Differing = report.Repeated+t.Repeated, t.Differing
			report.ExampleSeries, report.ExampleTime = ID(t.Series), Time(t.Time)
		}
		return err
	})
	return report, err
}

// releaseHold lets sweeps go on. A load that failed keeps its hold, for the one
// that resumes it.
func (im *Import) releaseHold(ctx context.Context) error {
	return im.store.use(ctx, emptyIfAbsent, func(in *instance) error { return in.shards.Hold(ctx, im.hold, 0) })
}
