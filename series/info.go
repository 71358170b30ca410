package series

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// Info describes a store.
type Info struct {
	Settings Settings
	Series   int
	Points   int64
	// Span runs from the first point to the last, if there are any.
	Span Span
	// RolledUp, if not nil, is where only rollups remain.
	RolledUp *Span
	// ColdPoints is how many of the points are in the cold tier, in ColdBytes.
	ColdPoints, ColdBytes int64
	// BudgetBytes is the estimate that [Settings.MemoryBudget] goes by.
	BudgetBytes int64
	// Refused counts the points that each guard has turned away, in all processes.
	Refused map[Guard]int64
	// Unfolded counts the points still in the log, and FoldLag is how long the
	// oldest of them may have waited.
	Unfolded int
	FoldLag  time.Duration
	// Losses is how often this process has found that Redis no longer had writes
	// that it acknowledged. Each time is logged as an error.
	Losses int64
}

// Settings returns the store's settings, with their defaults filled in.
func (s *Store) Settings(ctx context.Context) (Settings, error) { return s.settings(ctx, mustExist) }

func (s *Store) settings(ctx context.Context, absent lifecycle.Absence) (settings Settings, err error) {
	err = s.use(ctx, absent, func(in *instance) error {
		_, err := in.reread(ctx)
		settings = *in.settings()
		return err
	})
	return settings.withDefaults(), err
}

// Info describes the store. It reads every series' head, so it is for people rather
// than for a hot path.
func (s *Store) Info(ctx context.Context) (info Info, err error) {
	settings, err := s.settings(ctx, emptyIfAbsent)
	if err != nil {
		return Info{}, err
	}
	err = s.query(ctx, Selector{}, AllTime(), func(q query) (err error) {
		info, err = q.info(ctx)
		return err
	})
	if err != nil {
		return Info{}, err
	}
	info.Settings = settings
	return info, nil
}

func (q query) info(ctx context.Context) (info Info, err error) {
	statuses, err := q.shards.Statuses(ctx)
	if err != nil {
		return info, err
	}
	for _, st := range statuses {
		info.Unfolded, info.FoldLag, info.BudgetBytes = info.Unfolded+st.Points(), max(info.FoldLag, st.Age), info.BudgetBytes+st.Bytes
	}
	refused, err := q.shards.Refusals(ctx)
	if err != nil {
		return info, err
	}
	info.Losses, info.Refused = q.shards.Losses(), map[Guard]int64{}
	for guard, r := range refused {
		info.Refused[Guard(guard)] = r.Count
	}
	var all Extent
	if info.Series, all, err = q.total(ctx); err != nil {
		return info, err
	}
	info.Points, info.Span, info.RolledUp = all.Points, all.Span, all.RolledUp
	err = q.shards.Heads(ctx, q.ids, func(_ int, head *layout.Head) error {
		for _, p := range head.Parts {
			if p.Kind == layout.Cold {
				info.ColdPoints, info.ColdBytes = info.ColdPoints+int64(p.Count), info.ColdBytes+int64(p.Size)
			}
		}
		return nil
	})
	return info, err
}

// Memory returns the bytes that the store takes in Redis, or -1 where the server will
// not say. It looks at every key.
func (s *Store) Memory(ctx context.Context) (bytes int64, err error) {
	err = s.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		bytes, err = in.shards.Memory(ctx)
		return err
	})
	return bytes, err
}

func (s *Store) total(ctx context.Context, selector Selector) (series int, all Extent, err error) {
	err = s.query(ctx, selector, AllTime(), func(q query) (err error) {
		series, all, err = q.total(ctx)
		return err
	})
	return series, all, err
}
