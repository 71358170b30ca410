package shard

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Swept is what a sweep did.
type Swept struct {
	// Expired and Archived count points: removed, and moved to the cold tier.
	Expired, Archived int64
	// Retired counts the series that it found or left empty.
	Retired int
	// FilesWritten and FilesDeleted are of the cold tier.
	FilesWritten, FilesDeleted int
	// Held is set if points were kept because history is being copied in.
	Held bool
	// Doubted is set if the clock had jumped ahead, and the sweep went by the time of an earlier one.
	Doubted bool
}

// sweep is one pass over a shard's series.
type sweep struct {
	Swept
	Rules
	// now is the earliest that the time may be, and latest the latest. They differ while the clock is in doubt.
	now, latest int64
	timed       bool
	// asked is set if a user asked for the sweep.
	asked bool
	// thorough archives all that is old enough, rather than wait for more.
	thorough bool
	// early, if not Always.From, is the time before which data must leave Redis
	// whatever its age, to make room.
	early int64
	files coldFiles
	// lastDelete is the token of the last delete, if no earlier sweep has seen to it.
	lastDelete string
}

// Sweep applies the store's rules now, on every shard.
func (set *Set) Sweep(ctx context.Context) (total Swept, _ error) {
	sweeps := make([]sweep, set.Len())
	err := set.eachInTurn(func(s *Shard) error {
		sweeps[s.index] = sweep{asked: true, thorough: true, early: point.Always.From}
		s.retryAt.Store(0)
		err := s.sweep(ctx, &sweeps[s.index])
		if err == nil || IsStuck(err) {
			err = cmp.Or(err, s.makeRoom(ctx, &sweeps[s.index]))
		}
		return err
	})
	for _, sw := range sweeps {
		total = Swept{
			total.Expired + sw.Expired, total.Archived + sw.Archived, total.Retired + sw.Retired,
			total.FilesWritten + sw.FilesWritten, total.FilesDeleted + sw.FilesDeleted, total.Held || sw.Held, total.Doubted || sw.Doubted,
		}
	}
	if err != nil {
		return total, err
	}
	return total, set.stuckSeriesError(ctx)
}

// sweepInterval keeps what is overdue to a twentieth of what is kept.
func (r Rules) sweepInterval() int64 {
	shortest, longest := (10 * time.Second).Microseconds(), time.Hour.Microseconds()
	interval := longest
	if r.KeepLast > 0 {
		interval = time.Minute.Microseconds()
	}
	return max(min(interval, r.shortestAge()/20), shortest)
}

// shortestAge returns the least age at which anything expires or goes cold.
func (r Rules) shortestAge() int64 {
	ages := []int64{r.Retention, r.ColdAfter, math.MaxInt64}
	for _, rollup := range r.Rollups {
		ages = append(ages, rollup.Keep)
	}
	return slices.Min(slices.DeleteFunc(ages, func(age int64) bool { return age == 0 }))
}

func (s *Shard) sweepIfDue(ctx context.Context, st Status) error {
	// After a failure, a sweep that found too little to archive would prove nothing. But a
	// damaged series fails every sweep, and must not make the others' cold parts small.
	thorough := st.swept == sweepFailed && !errors.Is(s.sweepFailure.err, fault.ErrDamaged)
	sw := sweep{thorough: thorough, early: point.Always.From}
	if since := s.Now() - st.swept; 0 <= since && since < s.Rules().sweepInterval() {
		return s.finishOverdueMoves(ctx, st.moves)
	}
	return s.sweep(ctx, &sw)
}

// sweepFailed stands for the time of a sweep that failed. It leaves the next one due, in
// every process, so that the failure is reported for as long as its cause lasts.
const sweepFailed = -1 << 53

func (s *Shard) sweep(ctx context.Context, sw *sweep) error {
	unfinished := s.finishMoves(ctx) // A rename that was cut off may have left some.
	err := s.sweepOnce(ctx, sw)
	if err == nil && sw.files.holdDeleted {
		err = s.sweepOnce(ctx, sw) // This pass rewrites them, so that their grace begins now.
	}
	err = cmp.Or(err, unfinished)
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrGone) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Tuning.LeaseTerm)
	defer cancel()
	// If this fails too, the next sweep comes at the usual time.
	_ = s.awaitLease(ctx, func(c *compactor) error {
		c.lease.do("HSET", c.keys.marker(), "swept", int64(sweepFailed))
		return nil
	})
	return err
}

func (s *Shard) sweepOnce(ctx context.Context, sw *sweep) (err error) {
	if _, err := s.FreshRules(ctx); err != nil {
		return err
	}
	if sw.lastDelete, err = s.unsweptDelete(ctx); err != nil {
		return err
	}
	// Folding first lets the points that guards have accepted reach the rollups.
	// Noting the time first keeps other processes from making the same pass.
	stuck := s.awaitLease(ctx, func(c *compactor) error {
		for _, step := range []func(context.Context, *sweep) error{c.readClock, c.eraseFromLog, c.forgetCulprits} {
			if err := step(ctx, sw); err != nil {
				return err
			}
		}
		return c.fold(ctx)
	})
	if stuck != nil && !IsStuck(stuck) {
		return stuck
	}
	sw.files.list(ctx, s)
	err = s.eachBatch(ctx, func(c *compactor, series []*staged) (err error) {
		// Read under the lease, so that they are no older than any head's tiers.
		if sw.Rules, err = s.FreshRules(ctx); err != nil {
			return err
		}
		for _, step := range []func(context.Context, *sweep, []*staged) error{c.survey, c.rollDue, c.expirePoints, c.expireTiers, c.archive} {
			if err := step(ctx, sw, series); err != nil {
				return err
			}
		}
		sw.files.note(series)
		for _, h := range series {
			if c.mayRetire(h) {
				sw.Retired++
			}
		}
		return c.retire(ctx, series)
	})
	if err == nil {
		err = s.endSurvey(ctx)
	}
	if err == nil {
		err = s.collectFiles(ctx, sw) // Only a whole pass knows which are in use.
	}
	return cmp.Or(stuck, err)
}

// eachBatch gives work all the shard's series, a batch for each lease so that
// folds get their turn. A series that is stuck does not stop the rest.
func (s *Shard) eachBatch(ctx context.Context, work func(*compactor, []*staged) error) (stuck error) {
	for next, more := uint32(0), true; more; {
		err := s.awaitLease(ctx, func(c *compactor) error {
			if c.worthFolding(c.lease.at.backlog, c.catalog.len()/pageSize+1) {
				if err := c.fold(ctx); err != nil {
					return err
				}
			}
			refs := c.catalog.refsFrom(next, maxCallItems+1)
			more = len(refs) > 0
			if !more {
				return nil
			}
			series, damage, err := c.load(ctx, refs)
			for i, h := range series {
				c.skip(h, damage[i])
			}
			if err == nil {
				err = work(c, series)
			}
			if err == nil {
				err = c.lease.commit(ctx)
			}
			if err == nil {
				next, more = series[len(series)-1].ref+1, len(series) < len(refs)
			}
			return err
		})
		if err != nil && (!IsStuck(err) || errors.Is(err, errMoved)) {
			return err
		}
		stuck = cmp.Or(stuck, err)
	}
	return stuck
}
