package series

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// Import is a bulk load that accounts for every point. It skips the rate limit.
type Import struct {
	store *Store
	tally shard.TallyID
	from  source
	// hold names the import's hold on sweeps, if it has one.
	hold string

	mu     sync.Mutex
	report ImportReport
	heldAt time.Time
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
	Expired        int64           `json:"expired" doc:"Points written but then dropped, since only rollups remain at their time"`
	Refused        map[Guard]int64 `json:"refused,omitempty" doc:"The points that each guard turned away, which are not among the stored"`
	RefusalExample string          `json:"refusal_example,omitempty" doc:"The first of them, and why"`
}

func (r *ImportReport) refuse(sample Sample, guard Guard, reason string) {
	if r.Refused == nil {
		r.Refused = map[Guard]int64{}
		r.RefusalExample = fmt.Sprintf("%s at %s: %s", sample.Series, sample.Time, reason)
	}
	r.Refused[guard]++
}

// Import begins a bulk load, which must finish within seven days.
func (s *Store) Import() *Import { return &Import{store: s, tally: shard.NewTallyID(), from: imported} }

// If its process dies, a hold on sweeps lapses after this long, unless a load of
// the same name takes it over.
const holdTerm = 24 * time.Hour

// importHistory begins a load that may bring points older than the retention, for
// the rollups. No sweep removes points until it finishes.
func (s *Store) importHistory(ctx context.Context, name string) (*Import, error) {
	im := s.Import()
	im.from, im.hold = history, name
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
	err := im.store.write(ctx, samples, im.from, func(in *instance, admitted []Sample) []error {
		batch := in.shards.NewBatch()
		batch.Tally = im.tally
		in.add(batch, admitted)
		errs := batch.Append(ctx)
		im.mu.Lock()
		defer im.mu.Unlock()
		for _, sample := range admitted {
			if errs == nil || errs[in.shards.ShardOf(labels.ID(sample.Series))] == nil {
				im.report.Stored++
				if in.precision.round(sample.Time) != int64(sample.Time) {
					im.report.Rounded++
				}
			}
		}
		return errs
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
// last Write, even a failed one. If it fails itself, the counts of repeated and
// expired points are not known.
func (im *Import) Finish(ctx context.Context) (ImportReport, error) {
	report := im.report
	err := im.store.use(ctx, emptyIfAbsent, func(in *instance) error {
		if err := in.shards.Flush(ctx); shard.IsStuck(err) {
			in.shards.Logger.Warn("an import is stored, but its report leaves out the repeats of a series that cannot be folded", "store", in.shards.Store, "error", err)
		} else if err != nil {
			return err
		}
		t, err := in.shards.TakeTally(ctx, im.tally)
		if err == nil {
			report.Repeated, report.Differing, report.Expired = t.Repeated, t.Differing, t.Expired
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
