package series

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// countRefusals also logs them, but each guard only now and then: a flood of bad
// points must not become a flood of lines.
func (in *instance) countRefusals(ctx context.Context, samples []Sample, refused []Refusal) {
	const logEvery = 10 * time.Second
	byGuard := map[Guard][]Refusal{}
	for _, r := range refused {
		byGuard[r.Guard] = append(byGuard[r.Guard], r)
	}
	for guard, refused := range byGuard {
		var culprits []ID
		var names []string
		for _, r := range refused {
			if id := samples[r.Index].Series; len(culprits) < shard.MaxCulprits && !slices.Contains(culprits, id) {
				culprits, names = append(culprits, id), append(names, id.String())
			}
		}
		in.shards.CountRefusals(ctx, string(guard), int64(len(refused)), refused[0].Reason, names)
		if last, ok := in.lastLogged.Load(guard); !ok || time.Since(last.(time.Time)) >= logEvery {
			in.lastLogged.Store(guard, time.Now())
			in.shards.Logger.Warn("a guard refused points", "store", in.shards.Store, "guard", guard, "series", names[0], "points", len(refused), "reason", refused[0].Reason)
		}
	}
}

// countIfTooLarge counts the query that failed with err if it asked for too much, and returns err.
func (in *instance) countIfTooLarge(ctx context.Context, err error, describe func() string) error {
	if errors.Is(err, fault.ErrTooLarge) {
		in.shards.CountRefusals(ctx, string(GuardQuery), 1, err.Error(), []string{describe()})
	}
	return err
}

func describeQuery(selector Selector, span Span) string {
	if span == AllTime() {
		return selector.String() + " over all time"
	}
	return fmt.Sprintf("%s from %s to %s", selector, span.From, span.To)
}

// refusalError is ErrTryAgain only if sending all of them again later could work.
func refusalError(samples []Sample, refused []Refusal) error {
	if len(refused) == 0 {
		return nil
	}
	kind, shown := ErrTryAgain, refused[0]
	if i := slices.IndexFunc(refused, func(r Refusal) bool { return r.Guard != GuardRate }); i >= 0 {
		kind, shown = ErrInvalid, refused[i]
	}
	s := samples[shown.Index]
	return fault.Newf(kind, "guards refused %d points, such as that of %s at %s: %s", len(refused), s.Series, s.Time, shown.Reason)
}
