package series

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/series/shard"
)

func (db *DB) migrateFromOrigin(ctx context.Context, from, to string, options MigrateOptions) (CopyReport, error) {
	if options.Span != nil && *options.Span != AllTime() {
		return CopyReport{}, fault.Invalidf("a migration from another server copies all times; leave out --since and --until")
	}
	if options.Rate < 0 {
		return CopyReport{}, fault.Invalidf("a rate cannot be negative")
	}
	theirs := db.options
	theirs.NoUpkeep, theirs.Ack = true, Ack{}
	origin, err := open(ctx, options.Origin, theirs, db.tuning)
	if err != nil {
		return CopyReport{}, err
	}
	defer origin.Close()
	m := &originMigration{MigrateOptions: options, source: origin.Store(from)}
	if err := m.prepare(ctx, db, to); err != nil {
		return CopyReport{}, err
	}
	if options.DryRun {
		return m.report, nil
	}
	err = m.source.use(ctx, mustExist, func(from *instance) error {
		return m.target.use(ctx, mustExist, func(to *instance) error { return m.runPatiently(ctx, from.shards, to.shards) })
	})
	if m.Follow && m.caughtUp && ctx.Err() != nil {
		m.report.TargetBytes = -1
		return m.report, nil
	}
	if err == nil {
		m.report.TargetBytes, err = m.target.Memory(ctx)
	}
	return m.report, fault.After(err, "store %s has what was copied so far, and the same migration goes on from there", to)
}

// originMigration is a call of Migrate with an origin.
type originMigration struct {
	MigrateOptions
	source, target *Store
	// total is about the points that there are to copy.
	total    int64
	caughtUp bool
	report   CopyReport
}

// prepare finds or creates the target, and checks that it can hold just what the source has.
func (m *originMigration) prepare(ctx context.Context, db *DB, to string) error {
	settings, err := m.source.Settings(ctx) // Info takes a missing default store for an empty one.
	if err != nil {
		return fault.After(err, "that is on the origin")
	}
	info, err := m.source.Info(ctx)
	if errors.Is(err, shard.ErrRelabelled) && !m.DryRun {
		info, err = Info{Settings: settings}, nil // Its counts only show the progress.
	}
	if err != nil {
		return err
	}
	if m.report.SourceBytes, err = m.source.Memory(ctx); err != nil {
		return err
	}
	fits := func(s Settings) bool {
		if s.Keyed != info.Settings.Keyed || s.Keyed && s.Shards != info.Settings.Shards {
			return false
		}
		return s.Duplicates == info.Settings.Duplicates && s.Precision == info.Settings.Precision && (s.Layout == info.Settings.Layout || s.Layout == Packed)
	}
	unfit := fault.Invalidf("a migration from another server keeps the duplicate policy and the precision, and the layout unless that becomes packed, " +
		"and a keyed store stays so with as many shards; move the store as it is, and change it with a second migration there")
	wanted := info.Settings
	wanted.Layout, wanted.Shards = cmp.Or(m.Layout, wanted.Layout), 0 // The new server decides how many suit it.
	if wanted.Keyed {
		wanted.Shards = info.Settings.Shards
	}
	if !fits(wanted) || cmp.Or(m.Shards, wanted.Shards) != wanted.Shards && wanted.Keyed {
		return unfit
	}
	target, has, err := db.migrationTarget(ctx, to, wanted, m.MigrateOptions)
	if err != nil {
		return err
	}
	if !fits(has) {
		return unfit
	}
	m.target, m.total, m.report.Span = target, info.Points, info.Span
	if m.DryRun {
		m.report.Series, m.report.Points, m.report.Copied = info.Series, info.Points, info.Points
		return nil
	}
	return m.target.inheritDatabases(ctx, m.source)
}

// runPatiently begins a new run whenever one meets an outage, which is safe whatever that one left in doubt.
func (m *originMigration) runPatiently(ctx context.Context, from, to *shard.Set) error {
	const pause = time.Second
	if from.Identity == to.Identity {
		return fault.Invalidf("store %s cannot be migrated into itself; check that --origin is another server", from.Store)
	}
	for giveUp := time.Now().Add(copyPatience); ; {
		err := m.run(ctx, from, to, func() { giveUp = time.Now().Add(copyPatience) })
		if errors.Is(err, shard.ErrGone) {
			return fault.Newf(ErrNotFound, "store %s was dropped or lost during the migration, on the origin or here; see which server still has it", from.Store)
		}
		if !errors.Is(err, ErrTryAgain) && !errors.Is(err, ErrOutcomeUnknown) || ctx.Err() != nil || time.Now().After(giveUp) {
			return err
		}
		m.caughtUp = false
		to.Logger.Warn("a migration is waiting for a server", "store", to.Store, "error", err)
		if !wait.For(ctx, pause) {
			return redisx.Interrupted(ctx)
		}
	}
}

func (m *originMigration) run(ctx context.Context, from, to *shard.Set, stepped func()) error {
	const poll = 100 * time.Millisecond
	run, err := to.MigrateFrom(ctx, from)
	if err != nil {
		return err
	}
	for pacer := redisx.NewPacer(m.Rate); ; {
		run.Migrated = shard.Migrated{}
		caughtUp, err := run.Step(ctx)
		m.count(run.Migrated)
		if err != nil {
			return err
		}
		stepped()
		m.caughtUp = caughtUp
		if m.Progress != nil {
			m.Progress(CopyProgress{Done: m.report.Copied, Total: max(m.total, m.report.Copied, 1), CaughtUp: caughtUp})
		}
		switch {
		case !caughtUp:
			err = pacer.Did(ctx, int(run.Points))
		case !m.Follow:
			return to.Fold(ctx)
		case !wait.For(ctx, poll):
			err = redisx.Interrupted(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (m *originMigration) count(did shard.Migrated) {
	r := &m.report
	r.Series, r.Points, r.Copied = r.Series+int(did.Series), r.Points+did.Points, r.Copied+did.Points
	r.Replayed, r.Deletes, r.Gaps = r.Replayed+did.Replayed, r.Deletes+did.Deletes, r.Gaps+did.Gaps
}
