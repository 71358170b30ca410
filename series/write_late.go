package series

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// stored returns a sample as the store would have it.
func (p Precision) stored(s Sample) shard.Sample {
	return shard.Sample{Series: labels.ID(s.Series), Point: point.Point{Time: p.round(s.Time), Value: s.Value}}
}

// judges reports whether what is stored can refuse a point.
func (s *Settings) judges() bool { return len(s.Rollups) > 0 || s.Keyed }

func guardOf(v shard.Verdict) Guard {
	if v.NameTaken {
		return GuardKey
	}
	return GuardExpired
}

// judge foretells what a write would do with those of the samples that are late, or whose names are taken.
func (in *instance) judge(ctx context.Context, samples []Sample) (shard.Verdicts, error) {
	if !in.settings().judges() {
		return nil, nil
	}
	stored := make([]shard.Sample, len(samples))
	for i, s := range samples {
		stored[i] = in.precision.stored(s)
	}
	return in.shards.Judge(ctx, stored)
}

// addLateRefusals counts the samples that verdicts refuse, and returns them in order with those refused before.
func (in *instance) addLateRefusals(ctx context.Context, samples []Sample, before []Refusal, verdicts shard.Verdicts) []Refusal {
	if len(verdicts) == 0 {
		return before
	}
	var late []Refusal
	rest := before
	for i, s := range samples {
		if len(rest) > 0 && rest[0].Index == i {
			rest = rest[1:]
		} else if v := verdicts.Of(in.precision.stored(s)); v.Refusal != "" {
			late = append(late, Refusal{i, guardOf(v), v.Refusal})
		}
	}
	in.countRefusals(ctx, samples, late)
	all := slices.Concat(before, late)
	slices.SortFunc(all, func(a, b Refusal) int { return cmp.Compare(a.Index, b.Index) })
	return all
}
