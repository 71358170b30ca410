package shard

import (
	"context"
	"slices"
	"sync"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// RolledUpSteps returns those of the tiers in which any of the series has history that only rollups hold.
func (set *Set) RolledUpSteps(ctx context.Context, ids []labels.ID) (steps []int64, _ error) {
	err := set.Heads(ctx, set.inStorageOrder(ids), func(_ int, head *layout.Head) error {
		for _, t := range historyOf(head) {
			if !slices.Contains(steps, t.Step) {
				steps = append(steps, t.Step)
			}
		}
		return nil
	})
	return steps, err
}

// Export writes the series as records for an [Importer], and only reads. Unlike in a backup, a
// series' history comes first, and has none of its points. write is not called concurrently.
func (set *Set) Export(ctx context.Context, selector labels.Selector, write func(record []byte) error) error {
	return set.WithoutRenames(ctx, selector, func() error {
		ids, err := set.Select(ctx, selector)
		if err != nil {
			return err
		}
		if _, err := set.saveKeys(ids, write); err != nil {
			return err
		}
		for some := range slices.Chunk(set.inStorageOrder(ids), roundSeries/4) {
			if err := set.exportSome(ctx, some, write); err != nil {
				return err
			}
		}
		return nil
	})
}

func (set *Set) exportSome(ctx context.Context, ids []labels.ID, write func([]byte) error) error {
	const attempts = 3
	for range attempts {
		out := &draft{write: write}
		consistent, err := set.exportRound(ctx, ids, out)
		if err != nil {
			return err
		}
		if consistent {
			return out.publish()
		}
		if out.published {
			break
		}
	}
	return fault.TryAgainf("points of store %s expired into its rollups while they were being exported; try again", set.Store)
}

// exportRound reports whether the records are consistent. They are not if any points expired meanwhile.
func (set *Set) exportRound(ctx context.Context, ids []labels.ID, out *draft) (consistent bool, _ error) {
	// border is where a series' rollups end and its points begin.
	type border struct{ expired, late point.Span }
	borders := make([]border, len(ids))
	err := set.eachSnapshot(ctx, ids, allTimes, func(r *reading) (err error) {
		head := &r.snapshot.head
		borders[r.index] = border{head.Expired, head.Late}
		if len(historyOf(head)) > 0 {
			_, err = r.saveHistory(ctx, out)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	if err := set.savePoints(ctx, ids, newSavings(len(ids)), out); err != nil {
		return false, err
	}
	consistent = true
	err = set.Heads(ctx, ids, func(i int, head *layout.Head) error {
		was := borders[i]
		// A late point that has merely arrived is no matter.
		consistent = consistent && head.Expired == was.expired && (was.late.Empty() || head.Late == was.late)
		return nil
	})
	return consistent, err
}

// CopyHistory gives series the history that they have only as rollups in another store, where
// they have nothing of their own.
func (set *Set) CopyHistory(ctx context.Context, from *Set, ids []labels.ID) error {
	im := set.NewImporter()
	out := &draft{published: true, write: func(record []byte) error {
		_, _, err := im.Add(ctx, record)
		return err
	}}
	err := from.eachSnapshot(ctx, from.inStorageOrder(ids), allTimes, func(r *reading) (err error) {
		if len(historyOf(&r.snapshot.head)) > 0 {
			_, err = r.saveHistory(ctx, out)
		}
		return err
	})
	if err != nil {
		return err
	}
	return im.Flush(ctx)
}

// draft is a sink that keeps records back while they are few, so that they can be discarded.
type draft struct {
	write func([]byte) error

	mu        sync.Mutex
	records   [][]byte
	size      int
	published bool
}

func (d *draft) Write(record []byte) error {
	if record[0] == lateRecord {
		return nil // They are among the points.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records, d.size = append(d.records, slices.Clone(record)), d.size+len(record)
	if d.size < roundBytes && !d.published {
		return nil
	}
	return d.publish()
}

func (d *draft) publish() error {
	records := d.records
	d.records, d.published = nil, true
	for _, record := range records {
		if err := d.write(record); err != nil {
			return err
		}
	}
	return nil
}
