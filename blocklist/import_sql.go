package blocklist

import (
	"cmp"
	"context"

	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

func (im *Import) commitToSQL(ctx context.Context, in *instance) error {
	var batch *banredis.Imported
	cluttered := false
	err := in.sql.RunImport(ctx, im.note, func(lease *bansql.Import) (err error) {
		batch, err = im.storeInSQL(ctx, in, lease)
		cluttered = lease.Cluttered()
		return err
	})
	if err != nil {
		return err
	}
	if batch != nil {
		in.copyFromMemory(ctx, batch)
	}
	im.report.Unpublished = in.spread(ctx, im.report.Revision)
	// Each verification does this, but the upkeep may be running nowhere.
	if cluttered && !in.db.hasUpkeep {
		im.leaveToUpkeep(in.sql.Tidy(ctx))
	}
	return nil
}

// storeInSQL returns nil if the differences are too few for a batch.
func (im *Import) storeInSQL(ctx context.Context, in *instance, lease *bansql.Import) (*banredis.Imported, error) {
	stepped := func(ctx context.Context, changes []ban.Hashed) error {
		return lease.Compared(ctx, changes, len(im.entries))
	}
	lookUp := im.looksUp(in)
	d, err := im.compare(ctx, in, lease, lookUp, stepped)
	// Only a scan shows whether they can be renewed in place, with no row for each.
	if err == nil && lookUp && im.options.For != 0 && im.report.Renewed > ban.MaxChanges {
		d, err = im.compare(ctx, in, lease, false, stepped)
	}
	if err != nil || len(d.changes) <= ban.MaxChanges && (lookUp || !im.renewsAFeed()) {
		return nil, cmp.Or(err, im.applyFew(ctx, lease, d.changes))
	}
	// If Redis cannot grow beforehand, its copy is rebuilt afterwards.
	held, stop := lease.KeepAlive(ctx)
	_ = in.redis.RunJob(held, func(job *banredis.Job) error { return job.MakeRoom(held, d.weight) })
	stop()
	done := 0
	im.report.Revision, err = lease.Publish(ctx, im.request(), im.summary(), d.changes, d.weight, func(rows int) {
		done += rows
		if im.options.Progress != nil {
			im.options.Progress(done, len(d.changes))
		}
	})
	return &banredis.Imported{Revision: im.report.Revision, Previous: lease.Previous, Began: lease.Began, Differences: d.changes}, err
}

// renewsAFeed reports whether differences, however few, are worth a batch. As an ordinary write,
// each refresh of a small feed would add all of it to the audit log.
func (im *Import) renewsAFeed() bool { return im.options.For != 0 && im.report.Renewed > 0 }

// copyFromMemory is a short cut for publishing a batch. What it leaves undone is read from SQL.
func (in *instance) copyFromMemory(ctx context.Context, batch *banredis.Imported) {
	awaited := func(m banredis.Marker) bool { return m.Behind() && m.Imported == batch.Revision }
	if m, err := in.catchUpInPlace(ctx); err != nil || !awaited(m) {
		return
	}
	_ = in.redis.RunJob(ctx, func(job *banredis.Job) (err error) {
		if awaited(job.Last()) {
			_, err = in.reconcileWith(ctx, job, banredis.ReconcileOptions{Imported: batch})
		}
		return err
	})
}
