package series

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/redoubt/redoubt/internal/base/timetext"
	"github.com/redoubt/redoubt/internal/series/labels"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/point"
)

// Guard names a reason for which points are refused.
type Guard string

// The guards. Each follows the [Settings] field of a like name.
const (
	GuardAhead     Guard = "ahead"
	GuardAge       Guard = "age"
	GuardRetention Guard = "retention"
	GuardRate      Guard = "rate"
	GuardSeries    Guard = "series"
	// GuardLayout refuses what the store's [Layout] cannot hold.
	GuardLayout Guard = "layout"
	// GuardStuck refuses the points of a series that cannot be folded, once too many wait.
	GuardStuck Guard = "stuck"
	// GuardExpired refuses a late point that may repeat one of which only a rollup remains.
	GuardExpired Guard = "expired"
	// GuardKey refuses a series whose name, in a keyed store, is a key with other labels.
	GuardKey Guard = "key"

	// These two appear only in [Info]. The first counts points that met the memory
	// budget, and the second queries that asked for too much.
	GuardMemory Guard = "memory"
	GuardQuery  Guard = "query"
)

// Refusal is a sample that a guard turned away.
type Refusal struct {
	Index  int    `json:"index" doc:"Its place in the write"`
	Guard  Guard  `json:"guard" doc:"ahead, age, retention, expired, rate, series, key, layout or stuck"`
	Reason string `json:"reason" doc:"What is wrong with it, and what to do"`
}

// source is where a write comes from, which decides the guards that it skips.
type source int

const (
	live source = iota
	// imported skips the rate limit.
	imported
	// admittedBefore is a repeat of a write that passed every guard.
	admittedBefore
)

// timeGuards are the guards that need only the sample, at one instant.
type timeGuards struct {
	driver   *layout.Driver
	settings *Settings
	// Times before these are too old, and after latest too new.
	retained, recent, latest Time
}

func newTimeGuards(s *Settings, driver *layout.Driver, now Time) timeGuards {
	all := AllTime()
	g := timeGuards{driver, s, all.From, all.From, all.To}
	if longest := s.longestKept(); longest > 0 {
		g.retained = now - Time(longest.Microseconds())
	}
	if s.MaxAge > 0 {
		g.recent = now - Time(s.MaxAge.Microseconds())
	}
	if s.MaxAhead >= 0 {
		g.latest = now + Time(s.MaxAhead.Microseconds())
	}
	return g
}

// longestKept returns the age at which nothing remains of a point, or zero if something always does.
func (s *Settings) longestKept() time.Duration {
	longest := s.Retention
	for _, tier := range s.Rollups {
		if longest == 0 || tier.Keep == 0 {
			return 0
		}
		longest = max(longest, tier.Keep)
	}
	return longest
}

// passes is the quick part of check: false only means that check must be asked.
func (g *timeGuards) passes(s *Sample) bool {
	return max(g.retained, g.recent) <= s.Time && s.Time <= g.latest && g.driver == nil
}

func (g *timeGuards) check(s *Sample) (_ Guard, reason string) {
	switch d := g.driver; {
	case s.Time > g.latest:
		return GuardAhead, "its time is over " + timetext.FormatDuration(g.settings.MaxAhead) + " ahead; check the sender's clock and the time's unit, or raise max-ahead"
	case s.Time < g.retained && g.settings.longestKept() > g.settings.Retention:
		return GuardRetention, "it is older than the " + timetext.FormatDuration(g.settings.longestKept()) + " for which the store keeps rollups; keep a tier for longer to store it"
	case s.Time < g.retained:
		return GuardRetention, "it is older than the store's retention of " + timetext.FormatDuration(g.settings.Retention) + "; lengthen that to keep it"
	case s.Time < g.recent:
		return GuardAge, "its time is over " + timetext.FormatDuration(g.settings.MaxAge) + " back; check the sender's clock, or raise max-age"
	case d != nil:
		if what := d.Refusal(point.Point{Time: int64(s.Time), Value: s.Value}, g.settings.Precision.unit()); what != "" {
			return GuardLayout, "the " + d.Name + " layout cannot hold " + what + "; packed can"
		}
	}
	return "", ""
}

// screening is a write's samples on their way through the guards.
type screening struct {
	samples []Sample
	// verdicts is nil until a sample is refused, and then has a place for each.
	verdicts []Refusal
}

func (sc *screening) refuse(i int, guard Guard, reason string) {
	if sc.verdicts == nil {
		sc.verdicts = make([]Refusal, len(sc.samples))
	}
	sc.verdicts[i] = Refusal{i, guard, reason}
}

// remaining yields the samples not yet refused, by index.
func (sc *screening) remaining(yield func(int, labels.ID) bool) {
	for i := range sc.samples {
		if (sc.verdicts == nil || sc.verdicts[i].Guard == "") && !yield(i, labels.ID(sc.samples[i].Series)) {
			return
		}
	}
}

func (sc *screening) checkTimes(g timeGuards) {
	for i := range sc.samples {
		if g.passes(&sc.samples[i]) {
			continue
		}
		if guard, reason := g.check(&sc.samples[i]); guard != "" {
			sc.refuse(i, guard, reason)
		}
	}
}

// guard sorts samples into those to store and those refused, which it counts.
func (in *instance) guard(ctx context.Context, samples []Sample, from source) (admitted []Sample, refused []Refusal, err error) {
	if from == admittedBefore {
		return samples, nil, nil
	}
	sc, g := screening{samples: samples}, newTimeGuards(in.settings(), in.shards.Driver, Time(in.db.peer.Clock.Now()))
	sc.checkTimes(g)
	in.refuseStuck(ctx, &sc)
	if g.settings.MaxSeries > 0 {
		err = in.capSeries(ctx, &sc, g.settings.MaxSeries, pastSeriesCap(g.settings.MaxSeries))
	} else if in.shards.CatalogIsFull() {
		err = in.capSeries(ctx, &sc, 0, pastCatalogBound)
	}
	if err == nil && from == live && g.settings.RateLimit.PerSecond > 0 {
		err = in.limitRate(ctx, &sc, g.settings.RateLimit)
	}
	if sc.verdicts == nil {
		return samples, nil, err
	}
	for i, verdict := range sc.verdicts {
		if verdict.Guard == "" {
			admitted = append(admitted, samples[i])
		} else {
			refused = append(refused, verdict)
		}
	}
	in.countRefusals(ctx, samples, refused)
	return admitted, refused, err
}

func (in *instance) refuseStuck(ctx context.Context, sc *screening) {
	full := in.shards.FullSeries(ctx, func(shard int) bool {
		return slices.ContainsFunc(sc.samples, func(s Sample) bool { return in.shards.ShardOf(labels.ID(s.Series)) == shard })
	})
	if len(full) == 0 {
		return
	}
	for i, id := range sc.remaining {
		if reason, ok := full[id]; ok {
			sc.refuse(i, GuardStuck, "its series cannot be folded, and has no room for more points: "+reason)
		}
	}
}

func (in *instance) capSeries(ctx context.Context, sc *screening, limit int, reason string) error {
	ids := func(yield func(labels.ID) bool) { sc.remaining(func(_ int, id labels.ID) bool { return yield(id) }) }
	turnedAway, err := in.shards.Admit(ctx, ids, limit)
	if len(turnedAway) > 0 {
		for i, id := range sc.remaining {
			if turnedAway[id] {
				sc.refuse(i, GuardSeries, reason)
			}
		}
	}
	return err
}

const pastCatalogBound = "it would start a series, and the store's names already take as much of each process's memory as they may by default; " +
	"look for a label with endless values, or set max-series to go further"

func pastSeriesCap(limit int) string {
	return fmt.Sprintf("it would start a series, and the store has its limit of %d; look for a label with endless values, or raise max-series", limit)
}

func (in *instance) limitRate(ctx context.Context, sc *screening, limit RateLimit) error {
	senderOf := func(id labels.ID) uint64 {
		if value := id.Get(limit.Label); value != "" {
			return xxhash.Sum64String(value)
		}
		return id.Hash() // A series without the label has a bucket to itself.
	}
	tokens := map[uint64]int{}
	for _, id := range sc.remaining {
		tokens[senderOf(id)]++
	}
	if err := in.shards.Spend(ctx, tokens, time.Duration(float64(time.Second)/limit.PerSecond), limit.Burst); err != nil {
		return err
	}
	reason := fmt.Sprintf("its %s sends more than %g points a second; slow it down, or raise the rate limit", cmp.Or(limit.Label, "series"), limit.PerSecond)
	for i, id := range sc.remaining {
		tokens[senderOf(id)]--
		if tokens[senderOf(id)] < 0 {
			sc.refuse(i, GuardRate, reason)
		}
	}
	return nil
}
