package series

import (
	"context"

	"github.com/redoubt/redoubt/internal/series/point"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// All that a copy needs to know of its target's guards, retention and rollups is
// in this file.

// finishLoad ends the import. If every batch has been checked, it also lets history
// that is past retention move into the rollups; else the hold on sweeps stays, so
// that the run which resumes this one can still fill the gaps.
func (c *copier) finishLoad(ctx context.Context, complete bool) error {
	loaded, err := c.load.Finish(ctx)
	r := &c.report
	r.Raced = max(0, loaded.Repeated-c.ownRepeats)
	for _, points := range loaded.Refused {
		points = min(points, r.Missing)
		r.Missing, r.Refused = r.Missing-points, r.Refused+points
	}
	if err != nil || !complete {
		return err
	}
	if err := c.load.releaseHold(ctx); err != nil {
		return err
	}
	_, err = c.target.Sweep(ctx)
	return err
}

// admits reports whether the target's time guards would let a sample through.
func (c *copier) admits(sample Sample) bool {
	guard, _ := c.guards.check(&sample)
	return guard == "" && point.Always.Has(int64(sample.Time))
}

// judgeLate compares the batch with the times at which the target has only rollups, or with its keys.
func (c *copier) judgeLate(ctx context.Context) (late shard.Verdicts, err error) {
	if c.target == nil || !c.settings.judges() {
		return nil, nil
	}
	samples := make([]Sample, 0, c.points)
	for _, s := range c.batch {
		for _, p := range s.source {
			samples = append(samples, Sample{s.id, Time(p.Time), p.Value})
		}
	}
	err = c.target.use(ctx, emptyIfAbsent, func(in *instance) error {
		late, err = in.judge(ctx, samples)
		return err
	})
	return late, err
}
