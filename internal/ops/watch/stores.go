package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/seam"
	"github.com/redoubt/redoubt/series"
)

const (
	// A fold this far past its time is not waiting out a failover.
	longestFoldLag = 90 * time.Second
	// A consumer has 30 seconds to acknowledge.
	longestLag = 2 * time.Minute
)

func (r *round) lookAtStores(ctx context.Context) {
	db := r.Series()
	if db == nil {
		return
	}
	list := func(ctx context.Context) ([]string, error) {
		names, err := db.Stores(ctx)
		return slices.DeleteFunc(names, func(name string) bool { return name == HistoryStore }), err
	}
	look := func(ctx context.Context, name string, s *scope) error {
		var health *seam.Health
		err := seam.Read(ctx, db.Store(name), func(store *seam.Reader) error {
			h, err := store.Health(ctx)
			health = &h
			return err
		})
		if err != nil {
			return err
		}
		if health == nil {
			return series.ErrNotFound // It is a default store that does not exist yet.
		}
		r.judgeStore(s, name, health)
		return nil
	}
	trace := registry.TracerOf(db, r.ledger.client).Trace
	r.lookAtEach(ctx, family{noun: "store", accept: "series accept %s", names: list, look: look, trace: trace})
}

func (r *round) judgeStore(s *scope, store string, h *seam.Health) {
	subject := "store " + store
	s.read(pointRate, r.countWrites(s, subject, "points", h.Written), store)
	s.read(storeBytes, float64(h.Bytes), store)
	s.read(foldLag, h.FoldLag.Seconds(), store)
	if h.FoldLag > longestFoldLag {
		s.Found.raise(FoldLag, subject, "%s points have waited up to %s to be folded, and writes are refused once the log is full; see the servers' logs for why upkeep fails",
			humanize.Comma(h.Unfolded), roughly(h.Waited))
	}
	r.judgeRefusals(s, store, h.Refusals)
	r.judgeGroups(s, store, h.Groups)
	judgeStuck(s, store, h.Stuck)
}

// judgeStuck raises one alert for a store, since one lost cold file can stop many series.
func judgeStuck(s *scope, store string, stuck []seam.Stuck) {
	if len(stuck) == 0 {
		return
	}
	which := fmt.Sprintf("series %s cannot be folded", stuck[0].Series)
	if len(stuck) > 1 {
		which = fmt.Sprintf("series %s and %d more cannot be folded", stuck[0].Series, len(stuck)-1)
	}
	s.Found.raise(FoldLag, "store "+store+", stuck series", "%s; new points are kept until too many wait, and then refused: %v", which, stuck[0].Err)
}

func (r *round) judgeRefusals(s *scope, store string, refusals map[string]seam.Refused) {
	quiet, before := r.quiet(), s.Refusals
	s.Refusals = map[string]streak{}
	for guard, refused := range refusals {
		maps.DeleteFunc(refused.Culprits, func(_ string, at int64) bool { return r.At.Sub(time.UnixMicro(at)) > quiet+r.Every })
		run, known := before[guard]
		if !known && r.state.Round == 1 && len(refused.Culprits) == 0 {
			run.Count = refused.Count // That was before the watch began.
		}
		count := run.advance(refused.Count, r.At, quiet)
		s.Refusals[guard] = run
		s.read(refusedTotal, float64(refused.Count), store, guard)
		if count > 0 {
			s.Found.raise(Refusals, fmt.Sprintf("store %s, guard %s", store, guard), "%s", describeRefusals(series.Guard(guard), count, refused))
		}
	}
}

func describeRefusals(guard series.Guard, count int64, refused seam.Refused) string {
	culprits := strings.Join(slices.Sorted(maps.Keys(refused.Culprits)), ", ")
	switch guard {
	case series.GuardQuery:
		return fmt.Sprintf("queries refused: %s, such as %s; of the last, %s", humanize.Comma(count), culprits, refused.Reason)
	default:
		return fmt.Sprintf("points refused: %s, such as those of %s; of the last, %s", humanize.Comma(count), culprits, refused.Reason)
	}
}

func (r *round) judgeGroups(s *scope, store string, groups map[string]seam.Group) {
	before := s.Readers
	s.Readers = map[string]chase{}
	for name, g := range groups {
		reader, behind := before[name], g.Unread+g.Pending
		lag := reader.advance(g.Done, g.Done+behind, r.At)
		s.Readers[name] = reader
		s.read(consumerLag, lag.Seconds(), store, name)
		if lag > longestLag {
			s.Found.raise(ConsumerLag, fmt.Sprintf("store %s, group %s", store, name),
				"it is %s and %s batches behind, and will miss points once the log is full; start more members, or remove the group", roughly(lag), humanize.Comma(behind))
		}
	}
}

func (r *round) lookAtGraphs(ctx context.Context) {
	look := func(ctx context.Context, name string, s *scope) error {
		info, err := r.Graphs.Graph(name).Info(ctx)
		if err == nil {
			s.read(graphPending, float64(info.Pending), name)
		}
		return err
	}
	trace := registry.TracerOf(r.Graphs, r.ledger.client).Trace
	r.lookAtEach(ctx, family{noun: "graph", accept: "graph accept %s", names: r.Graphs.Graphs, look: look, trace: trace})
}
