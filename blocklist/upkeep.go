package blocklist

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// sqlNamesLast lets a reading of the names in SQL serve for the next round too. A gate
// takes one each second in any case.
const sqlNamesLast = 1500 * time.Millisecond

func wake(chore chan struct{}) {
	select {
	case chore <- struct{}{}:
	default:
	}
}

// startUpkeep runs two chores, so that a long comparison delays no ban.
func (db *DB) startUpkeep() {
	db.hasUpkeep = true
	db.keepUp("publish", db.publishSoon, db.discover, (*instance).keepPublished)
	db.keepUp("reconcile", db.reconcileSoon, func(context.Context) ([]string, error) { return nil, nil }, (*instance).reconcileIfDue)
	wake(db.publishSoon)
}

// keepUp does a chore for the lists in use, and those that more returns.
func (db *DB) keepUp(name string, soon chan struct{}, more func(context.Context) ([]string, error), do func(*instance, context.Context) error) {
	db.peer.KeepUp(peer.Chore{
		Title: "blocklist upkeep", Noun: "list", Name: name, Wake: soon,
		Stores: func(ctx context.Context, _ bool) ([]string, error) {
			names, err := more(ctx)
			return db.instances.WithAttached(names), err
		},
		Do: func(ctx context.Context, list string) error {
			err := db.List(list).use(ctx, mustExist, func(in *instance) error { return do(in, ctx) })
			if errors.Is(err, ErrNotFound) || errors.Is(err, banredis.ErrBusy) {
				return nil
			}
			return err
		},
	})
}

// discover returns the names that either store knows, and keeps the clock set.
func (db *DB) discover(ctx context.Context) (names []string, err error) {
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	if err := db.peer.GreetOnce(ctx); err != nil {
		return nil, err
	}
	names, err = db.failFast.Names(ctx)
	if err == nil {
		err = db.peer.KeepClock(ctx)
	}
	if db.sql == nil {
		return names, err
	}
	maxAge := sqlNamesLast
	if err != nil {
		maxAge = 0
	}
	inSQL, sqlErr := db.inSQL.get(ctx, maxAge, db.sql.Names)
	return append(names, inSQL...), cmp.Or(err, sqlErr)
}

func (in *instance) keepPublished(ctx context.Context) (err error) {
	var m banredis.Marker
	if in.sql != nil {
		m, err = in.catchUp(ctx)
	} else {
		ctx, cancel := peer.Hurry(ctx)
		defer cancel()
		m, err = in.redis.Watch(ctx)
		if err == nil {
			err = in.lookForMove(ctx)
		}
	}
	if err == nil && m.Urgent() {
		wake(in.db.reconcileSoon)
	}
	return err
}

func (in *instance) reconcileIfDue(ctx context.Context) error {
	if in.settings.Authority == SQL && in.sql == nil {
		return nil
	}
	verifyDue := func(m banredis.Marker) bool { return in.db.now()-m.Verified >= in.db.verifyEvery.Milliseconds() }
	due := func(m banredis.Marker) bool { return m.Exists() && (in.redis.NeedsReconcile(m) || verifyDue(m)) }
	if !due(in.redis.Last()) {
		return nil
	}
	if err := in.checkOurs(ctx); err != nil {
		return err
	}
	return in.redis.TryJob(ctx, func(job *banredis.Job) (err error) {
		if m := job.Last(); due(m) { // Another process may just have done it.
			_, err = in.reconcileWith(ctx, job, banredis.ReconcileOptions{Verify: verifyDue(m)})
		}
		return err
	})
}

// checkOurs fails unless Redis and this process's database agree on what the list is.
func (in *instance) checkOurs(ctx context.Context) error {
	if in.sql == nil {
		return in.checkUnshadowed(ctx)
	}
	_, err := in.catchUp(ctx)
	return err
}
