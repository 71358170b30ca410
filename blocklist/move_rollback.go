package blocklist

import (
	"context"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// A failover or an old snapshot may take Redis back to before a move, and nothing in Redis shows it.
//
//  1. No process that has seen the move complete goes back with it.
//  2. A process that has the database asks it as it opens a list that Redis calls its own, and
//     again in its upkeep. If SQL does not answer, Redis is believed.
//  3. So Redis may acknowledge changes. They are merged into SQL before Redis is rebuilt, and the
//     rebuild expects the last one merged. What cannot be merged is discarded only by a sync.

// findMoved returns the instance in SQL of a list that Redis calls its own in marker m, or nil.
func (db *DB) findMoved(ctx context.Context, name string, m banredis.Marker) (*instance, error) {
	// A list that Redis holds alone must open in time while SQL hangs.
	patience := time.Second
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	lookup, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r, _ := db.sql.Lookup(lookup, name)
	if r.Identity != m.Identity {
		return nil, nil
	}
	in, err := db.newInstance(name, r, banredis.Marker{})
	if err == nil {
		_ = in.mergeRolledBack(ctx, m) // Checks go to SQL. The rebuild tries again, and reports why it fails.
	}
	return in, err
}

// lookForMove is followMove for the upkeep, which asks SQL only about a name that it has.
func (in *instance) lookForMove(ctx context.Context) error {
	names, _ := in.db.inSQL.recent(sqlNamesLast)
	if !slices.Contains(names, in.name) {
		return nil
	}
	r, _ := in.db.sql.Lookup(ctx, in.name) // The upkeep has other ways to say that SQL is down.
	return in.followMove(ctx, r)
}

// followMove is for a list that Redis says is its own. If SQL has it as r, it takes that
// instance into use, and fails with ErrGone.
func (in *instance) followMove(ctx context.Context, r bansql.Record) error {
	if r.Identity != in.redis.Identity {
		return nil
	}
	moved, err := in.db.newInstance(in.name, r, banredis.Marker{})
	if err != nil {
		return err
	}
	in.db.instances.Detach(in.name, in)
	in.db.attach(ctx, moved)
	return banredis.ErrGone
}

// retake rebuilds a list that Redis has, with marker m, as it was before its move. It does
// nothing if Redis has taken another change since m.
func (in *instance) retake(ctx context.Context, m banredis.Marker) error {
	if _, err := in.sql.Head(ctx); err != nil {
		return err
	}
	if err := in.mergeRolledBack(ctx, m); err != nil {
		return err
	}
	return in.redis.Restart(ctx, m)
}

// mergeRolledBack gives SQL the changes that Redis has taken since it went back, up to marker m.
// It fails with ErrDiverged if the feed does not have them all.
func (in *instance) mergeRolledBack(ctx context.Context, m banredis.Marker) error {
	if m.Revision == 0 {
		return nil
	}
	log, err := in.redis.LogThrough(ctx, m)
	if err != nil {
		return err
	}
	later, whole, err := in.sql.AfterFork(ctx, log)
	if err != nil {
		return err
	}
	for _, r := range later {
		if r.Import != nil {
			whole = false
		} else if err := in.sql.Merge(ctx, r); err != nil {
			return err
		}
	}
	if !whole {
		return fault.Newf(bansql.ErrDiverged, "Redis has gone back to before list %s moved to SQL, and may have an import or other changes that SQL lacks; "+
			"export it without --sql to keep those, and run block sync to make Redis match SQL", in.name)
	}
	return nil
}
