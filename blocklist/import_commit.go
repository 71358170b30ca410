package blocklist

import (
	"cmp"
	"context"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// Commit stores all of the import's differences or none, and ends the import. Checks
// see no gap, and single changes are not held up. A list's imports take turns.
func (im *Import) Commit(ctx context.Context) (ImportReport, error) {
	err := im.attempt(func() error { return im.finish(ctx) })
	im.entries, im.err = nil, cmp.Or(err, fault.Invalidf("the import has ended; begin another"))
	if err != nil {
		return ImportReport{Inputs: im.report.Inputs}, err
	}
	if im.options.For != 0 && !im.options.DryRun {
		im.list.db.peer.NoteClock(ctx)
	}
	return im.report, nil
}

func (im *Import) finish(ctx context.Context) error {
	if !im.options.Force {
		if im.options.Replace && len(im.entries) == 0 && im.lifted == [classes]int{} {
			return fault.Invalidf("the import is empty, and would remove what source %q has; check the input, or force it (--force)", im.note.Source)
		}
		im.excess = ban.FindExcess(im.entries)
	}
	im.settleScope()
	// An import that has no entries, or that an empty list would refuse, must not create one.
	absent, exists := createIfAbsent, false
	if im.options.DryRun || len(im.entries) == 0 || im.excess != nil {
		absent = emptyIfAbsent
	}
	err := im.list.use(ctx, absent, func(in *instance) error { exists = true; return im.commit(ctx, in) })
	if err != nil || exists {
		return err
	}
	im.order(ban.Hasher{})
	im.report.Added = len(im.entries)
	preview := im.newPreviewer()
	preview.add(im.entries)
	return cmp.Or(im.checkNew(im.entries), preview.conclude(im))
}

// checkNew refuses the excess of an import, as far as the list does not have it yet.
// So a feed that was forced once can be refreshed with its guards on.
func (im *Import) checkNew(entries []ban.Hashed) error {
	for _, e := range entries {
		if err := im.excess.Check(e.Entry); err != nil {
			return err
		}
	}
	return nil
}

// order hashes and sorts the entries, and keeps the strongest of any that repeat.
func (im *Import) order(hasher ban.Hasher) {
	for i := range im.entries {
		im.entries[i].Hash = hasher.Hash(im.entries[i].Key)
	}
	ban.Sort(im.entries, func(a, b ban.Hashed) int {
		if c := ban.Compare(a, b); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.Action, b.Action), cmp.Compare(b.Expires, a.Expires), cmp.Compare(b.Created, a.Created), cmp.Compare(a.Reason, b.Reason))
	})
	all := len(im.entries)
	im.entries = slices.CompactFunc(im.entries, func(a, b ban.Hashed) bool { return ban.Compare(a, b) == 0 })
	im.report.Repeated += all - len(im.entries)
	im.report.Checksum = im.checksum()
}

func (im *Import) commit(ctx context.Context, in *instance) error {
	authority, err := in.authority()
	if err != nil {
		return err
	}
	im.order(in.redis.Format.Hasher)
	im.report.NotInPlainSets = 0
	for _, e := range im.entries {
		if in.settings.PlainSets && e.Action == ban.Ban && e.Key.IsRange() {
			im.report.NotInPlainSets++
		}
	}
	im.recallTails(ctx)
	switch {
	case im.options.DryRun:
		_, err = im.compare(ctx, in, authority, im.looksUp(in), func(context.Context, []ban.Hashed) error { return nil })
		return err
	case in.sql == nil:
		err = in.redis.RunJob(ctx, func(job *banredis.Job) error { return im.commitToRedis(ctx, in, job) })
		if err == nil {
			im.report.Unpublished = in.spread(ctx, im.report.Revision)
		}
	default:
		err = im.commitToSQL(ctx, in)
	}
	if err != nil {
		return err
	}
	if im.report.Unpublished == nil {
		im.noteTails(ctx)
	}
	if im.report.Unpublished == nil && im.options.Replace {
		in.db.failFast.NoteRefresh(ctx, in.name, im.note.Source, in.db.now())
	}
	return nil
}

func (im *Import) leaveToUpkeep(err error) {
	if err != nil {
		im.list.db.peer.Logger.Warn("an import's last steps are left to the upkeep", "list", im.list.name, "error", err)
	}
}

func (im *Import) request() ban.Request {
	return ban.Request{ID: redisx.NewToken() + redisx.NewToken()[:8], Caller: im.options.Caller, Time: im.list.db.now()}
}

func (im *Import) summary() ban.Import {
	n, r := im.note, im.report
	return ban.Import{Source: n.Source, Reason: n.Reason, Operator: n.Operator, Added: r.Added, Changed: r.Changed, Renewed: r.Renewed, Removed: r.Removed}
}

// applyFew makes an ordinary write of differences too few to be worth staging.
func (im *Import) applyFew(ctx context.Context, to authority, changes []ban.Hashed) error {
	if len(changes) == 0 {
		return nil
	}
	receipt, err := to.Apply(ctx, ban.Write{Request: im.request(), Changes: changes})
	im.report.Revision = receipt.Revision
	return err
}

func (im *Import) commitToRedis(ctx context.Context, in *instance, job *banredis.Job) error {
	d, err := im.compare(ctx, in, in.redis, im.looksUp(in), func(ctx context.Context, _ []ban.Hashed) error { return job.Renew(ctx) })
	if err == nil && len(d.changes) == 0 {
		return job.Confirm(ctx) // An earlier attempt may have stored it all on a primary that is cut off.
	}
	if err != nil || len(d.changes) <= ban.MaxChanges {
		return cmp.Or(err, im.applyFew(ctx, job, d.changes))
	}
	// The history tells this import's entries by their time.
	request := im.request()
	request.Time = im.note.Created
	im.report.Revision, err = job.Publish(ctx, request, im.summary(), d.changes, d.weight)
	// This also frees what a failed import has staged.
	if reconcileErr := in.reconcile(ctx, job); err == nil {
		im.leaveToUpkeep(reconcileErr)
	}
	return err
}
