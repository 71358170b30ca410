package blocklist

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/wait"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// instance is one identity of a list: a name may be dropped and used again.
type instance struct {
	db       *DB
	name     string
	settings Settings
	redis    *banredis.List
	// sql is nil unless that is the authority and this process has a database.
	sql *bansql.List
	// firstUnpublished is the first revision that this process failed to publish, or zero.
	firstUnpublished atomic.Int64
}

func (db *DB) newInstance(name string, r bansql.Record, m banredis.Marker) (*instance, error) {
	settings, err := parseSettings(name, r.Settings)
	if err != nil {
		return nil, err
	}
	in := &instance{db: db, name: name, settings: settings}
	config := banredis.Config{
		Peer: db.peer, Client: db.catalog.Client, Name: name, Identity: r.Identity, Settings: r.Settings,
		Format: settings.format(r.Identity), PlainSets: settings.PlainSets, Copy: settings.Authority == SQL,
	}
	if settings.Authority == SQL && db.sql != nil {
		in.sql = &bansql.List{DB: db.sql.DB, Identity: r.Identity, Hasher: config.Format.Hasher, Now: db.now}
		config.Client, config.SQL = db.failFast.Client, in.sql
	}
	in.redis = banredis.New(config, m)
	return in, nil
}

// authority is what Redis and SQL do alike.
type authority interface {
	ban.Reader
	Apply(context.Context, ban.Write) (ban.Receipt, error)
	Subscriptions(context.Context) (map[string]string, error)
	SwapSubscription(ctx context.Context, source, old, next string) (bool, error)
}

func (in *instance) authority() (authority, error) {
	if in.settings.Authority == Redis {
		return in.redis, nil
	} else if in.sql == nil {
		return nil, in.notOurDatabase()
	}
	return in.sql, nil
}

func (in *instance) notOurDatabase() error {
	return fault.Newf(fault.ErrConflict, "list %s is kept in a SQL database that this process was not given; name that one with --sql (Options.SQL)", in.name)
}

// catchUp gives Redis the revisions that it lacks. If it has lost the list, that
// begins a rebuild, which a reconciliation must finish.
func (in *instance) catchUp(ctx context.Context) (banredis.Marker, error) {
	if err := in.db.peer.GreetOnce(ctx); err != nil {
		return banredis.Marker{}, err
	}
	m, err := in.catchUpInPlace(ctx)
	if !errors.Is(err, banredis.ErrGone) {
		return m, err
	}
	lookup, cancel := peer.Hurry(ctx)
	defer cancel()
	m, err = in.db.failFast.Lookup(lookup, in.name)
	switch {
	case err != nil:
		return m, err
	case m.State == banredis.Restoring:
		return m, dump.Restoring("list", in.name)
	case m.Exists() && m.Identity != in.redis.Identity:
		_, err := in.sql.Head(ctx) // This one may have been dropped.
		return m, cmp.Or(err, shadowed(in.name))
	case !m.Exists():
		err = in.redis.Restart(ctx, m)
	case m.Token == "":
		err = in.retake(ctx, m)
	}
	if err != nil {
		return m, err
	}
	return in.catchUpInPlace(ctx)
}

func (in *instance) catchUpInPlace(ctx context.Context) (banredis.Marker, error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	return in.redis.CatchUp(ctx)
}

func shadowed(name string) error {
	return fault.Damagedf("Redis has another list called %s than this SQL database has; "+
		"export what you need of that one, remove it with block drop, and run block sync", name)
}

// publish has three tries at getting a revision from SQL to all who check.
func (in *instance) publish(ctx context.Context, revision int64) (err error) {
	for _, pause := range []time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond} {
		if !wait.For(ctx, pause) {
			return errors.Join(err, fault.TryAgainf("stopped publishing: %w", ctx.Err()))
		}
		var m banredis.Marker
		m, err = in.catchUp(ctx)
		if err == nil {
			err = in.copyThrough(ctx, m, revision)
		}
		if !errors.Is(err, ErrTryAgain) && !errors.Is(err, banredis.ErrGone) {
			break
		}
	}
	if errors.Is(err, banredis.ErrGone) {
		return fault.TryAgainf("Redis keeps losing list %s; check whether it is being flushed", in.name)
	}
	return err
}

// copyThrough waits for the copy that a revision needs, if it did not go through the feed.
func (in *instance) copyThrough(ctx context.Context, m banredis.Marker, revision int64) error {
	awaited := func(m banredis.Marker) bool {
		return m.State == banredis.Loading && revision <= max(m.Copied, m.Imported) || m.Behind() && revision == m.Imported
	}
	if !awaited(m) {
		in.reconcileIfUrgent(ctx, m)
		return nil
	}
	return in.redis.RunJob(ctx, func(job *banredis.Job) error {
		if !awaited(job.Last()) {
			return nil
		}
		return in.reconcile(ctx, job)
	})
}

// reconcileIfUrgent does, after a write, the work that should not wait for upkeep.
func (in *instance) reconcileIfUrgent(ctx context.Context, m banredis.Marker) {
	if !m.Urgent() {
		return
	} else if in.db.hasUpkeep && m.SweepAt != 0 {
		wake(in.db.reconcileSoon)
		return
	}
	err := in.redis.TryJob(ctx, func(job *banredis.Job) error { return in.reconcile(ctx, job) })
	if err != nil && !errors.Is(err, banredis.ErrBusy) {
		in.db.peer.Logger.Warn("a change is stored, but the upkeep after it failed", "list", in.name, "error", err)
	}
}

func (in *instance) reconcile(ctx context.Context, job *banredis.Job) error {
	_, err := in.reconcileWith(ctx, job, banredis.ReconcileOptions{})
	return err
}

func (in *instance) reconcileWith(ctx context.Context, job *banredis.Job, options banredis.ReconcileOptions) (banredis.Findings, error) {
	found, err := job.Reconcile(ctx, options)
	if found.Drift() > 0 {
		in.db.peer.Logger.Warn("a blocklist had drifted, and was repaired", "list", in.name, "missing", found.Missing,
			"extra", found.Extra, "changed", found.Changed, "damaged_pages", found.DamagedPages, "set_members", found.Members)
	}
	return found, err
}
