package series

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/series/point"
)

const (
	// A batch ends at so many points or series.
	copyPoints, copySeries = 10_000, 250
	// copyPatience is how long a copy waits for a target that says to try again.
	copyPatience = 5 * time.Minute
)

// copier takes points series by series, in order of time, and for each batch
// compares, writes what the target lacks, folds it and checks it. The target is
// thus the only record of progress, and the log never holds more than one batch
// of ours, which leaves its room to live writers.
type copier struct {
	CopyOptions
	span  point.Span
	pacer *redisx.Pacer

	// target is nil in a dry run towards a store that does not exist.
	target   *Store
	settings Settings
	load     *Import
	now      func() int64
	guards   timeGuards

	batch  []*stretch
	points int
	latest ID
	// ownRepeats is how many of the import's repeats are of our own making.
	ownRepeats int64
	progress   CopyProgress
	report     CopyReport
}

func (db *DB) newCopier(target *Store, settings Settings, options CopyOptions) (c *copier, err error) {
	if options.Rate < 0 {
		return nil, fault.Invalidf("a rate cannot be negative")
	}
	c = &copier{CopyOptions: options, span: point.Always, pacer: redisx.NewPacer(options.Rate), target: target, settings: settings, now: db.peer.Clock.Now}
	if options.Span != nil {
		c.span, err = options.Span.checked()
	}
	return c, err
}

func (c *copier) announce() {
	if c.Progress != nil {
		c.Progress(c.progress)
	}
}

// run copies the points, about total of them, that feed passes to add. source
// is the same for runs that resume one another.
func (c *copier) run(ctx context.Context, source string, total int64, feed func() error) (CopyReport, error) {
	report, err := c.copyAll(ctx, source, total, feed)
	return report, c.explain(err)
}

// explain adds to an error what the copy leaves behind.
func (c *copier) explain(err error) error {
	if c.DryRun {
		return err
	}
	return fault.After(err, "store %s has what was copied so far, and the same copy goes on from there", c.target.name)
}

func (c *copier) copyAll(ctx context.Context, source string, total int64, feed func() error) (_ CopyReport, err error) {
	c.progress.Total = total
	if !c.DryRun {
		if c.load, err = c.target.importHistory(ctx, source); err != nil {
			return c.report, err
		}
	}
	err = feed()
	if err == nil {
		err = c.copyBatch(ctx)
	}
	if !c.DryRun {
		err = cmp.Or(err, c.finishLoad(ctx, err == nil))
	}
	if err != nil || c.target == nil {
		return c.report, err
	}
	if c.report.Missing > 0 {
		return c.report, fault.TryAgainf("%d points were written to store %s but are not there, such as %s at %s; "+
			"a delete or a failover may have taken them, so run this again", c.report.Missing, c.target.name, c.report.Example.Series, c.report.Example.Time)
	}
	err = c.target.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		c.report.TargetBytes, err = in.shards.Memory(ctx)
		return err
	})
	return c.report, err
}

func (c *copier) add(ctx context.Context, id ID, p point.Point) error {
	exact := p.Time
	p.Time = c.settings.Precision.round(Time(exact))
	repeats := false
	if n := len(c.batch); n > 0 && id == c.latest {
		repeats = c.batch[n-1].span().To == p.Time
	}
	// Points that share a time can only be compared together.
	if !repeats && (c.points >= copyPoints || len(c.batch) > copySeries) {
		if err := c.copyBatch(ctx); err != nil {
			return err
		}
	}
	if len(c.batch) == 0 || id != c.latest {
		c.batch = append(c.batch, &stretch{id: id})
	}
	s := c.batch[len(c.batch)-1]
	s.source, c.points = append(s.source, p), c.points+1

	r := &c.report
	if id != c.latest {
		c.latest, r.Series = id, r.Series+1
	}
	r.Points++
	if r.Points == 1 {
		r.Span = Span{Time(p.Time), Time(p.Time)}
	}
	r.Span = Span{min(r.Span.From, Time(p.Time)), max(r.Span.To, Time(p.Time))}
	if p.Time != exact {
		r.Rounded++
	}
	if repeats {
		r.Repeated++
	}
	return nil
}

func (c *copier) copyBatch(ctx context.Context) error {
	var before, after comparison
	// Each attempt compares afresh: some shards may have taken the last one, and a
	// live writer may have come by during the pause.
	attempts := 0
	err := c.patiently(ctx, func() error {
		now, err := c.compare(ctx)
		if err != nil {
			return err
		}
		attempts++
		if attempts == 1 {
			before = now
		}
		if c.DryRun || len(now.lacking) == 0 {
			return nil
		}
		return c.write(ctx, now)
	})
	after = before
	if err == nil && !c.DryRun && len(before.lacking) > 0 {
		err = c.patiently(ctx, func() (err error) {
			err = c.target.use(ctx, mustExist, func(in *instance) error { return in.shards.Fold(ctx) })
			if err == nil {
				after, err = c.compare(ctx)
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	c.count(before, after)
	points := c.points
	c.batch, c.points, c.progress.Done = nil, 0, c.report.Points
	c.announce()
	return c.pacer.Did(ctx, points)
}

func (c *copier) write(ctx context.Context, found comparison) error {
	// Only one time with a flood of points makes a batch this large.
	if len(found.lacking) > MaxWrite {
		last := found.lacking[len(found.lacking)-1]
		return fault.Newf(fault.ErrTooLarge, "%s has too many points at %s to copy; check that the source's times are read rightly", last.Series, last.Time)
	}
	err := c.load.Write(ctx, found.lacking)
	if partial, ok := errors.AsType[*WriteError](err); err == nil || ok && partial.Stored > 0 {
		c.ownRepeats += found.repeats
	}
	return err
}

// count adds a batch to the report, from its comparisons before and after its write.
func (c *copier) count(before, after comparison) {
	r := &c.report
	present := min(before.present, after.present)
	r.Present, r.Copied = r.Present+present, r.Copied+after.present-present
	r.Differing, r.Refused, r.Expired = r.Differing+after.differing, r.Refused+after.refused, r.Expired+after.expired
	if c.DryRun {
		r.Copied += int64(len(after.lacking))
	} else if len(after.lacking) > 0 {
		r.Missing, r.Example = r.Missing+int64(len(after.lacking)), after.lacking[0]
	}
	if after.differing > 0 && r.Example.Series == (ID{}) {
		r.Example = after.example
	}
}

// patiently repeats do while the target is overloaded, full or away. It gives up
// on a write of unknown outcome, which might yet arrive after the next comparison.
func (c *copier) patiently(ctx context.Context, do func() error) error {
	giveUp := time.Now().Add(copyPatience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		err := do()
		if !errors.Is(err, ErrTryAgain) || errors.Is(err, ErrOutcomeUnknown) || ctx.Err() != nil || time.Now().After(giveUp) {
			return err
		}
		c.target.db.peer.Logger.Warn("a copy is waiting for its target", "store", c.target.name, "error", err)
		if !wait.For(ctx, pause) {
			return redisx.Interrupted(ctx)
		}
	}
}
