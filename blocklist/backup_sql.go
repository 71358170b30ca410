package blocklist

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/wire"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

func describeLog(l bansql.Log) dump.Store {
	return dump.Store{Name: l.Name, Identity: banredis.FormatIdentity(l.Identity), Settings: []byte(l.Settings), InSQL: true}
}

func savedHead(s dump.Store) ban.Head { return ban.Head{Revision: s.Revision, Token: s.Token} }

func (in *instance) saveFromSQL(ctx context.Context, s *dump.Store, dropped bool, sink dump.Sink) error {
	if !dropped {
		if err := saveSubscriptions(ctx, in.sql, sink); err != nil {
			return err
		}
	}
	saved, err := in.sql.Save(ctx, dropped, sink.Write)
	s.Entries, s.Changes, s.Revision, s.Token = saved.Entries, saved.Changes, saved.Revision, saved.Token
	if errors.Is(err, bansql.ErrNoList) {
		return dump.ErrGone
	}
	return err
}

// inDatabase reports whether the database has a saved list's log, as that of any list.
func (k keeper) inDatabase(ctx context.Context, s dump.Store) (bool, error) {
	if k.sql == nil {
		return false, nil
	}
	reaching, err := k.sql.Reaching(ctx, s.Name, savedHead(s))
	return len(reaching) > 0, err
}

// Survivor goes by the saved revision's token where there is one, so that it knows a list
// that was restored before, and does not take one that has gone back in time.
func (k keeper) Survivor(ctx context.Context, s dump.Store) (dump.Occupant, error) {
	if k.sql == nil {
		return dump.Other, nil
	}
	r, err := k.sql.Lookup(ctx, s.Name)
	same := banredis.FormatIdentity(r.Identity) == s.Identity
	if err == nil && s.Token != "" {
		var reaching []int64
		reaching, err = k.sql.Reaching(ctx, s.Name, savedHead(s))
		same = slices.Contains(reaching, r.Identity)
	}
	if err != nil || !same {
		return dump.Other, err
	}
	switch m, err := k.catalog.Lookup(ctx, s.Name); {
	case err != nil, m.State == banredis.Restoring, m.Exists() && m.Identity != r.Identity:
		return dump.Other, err
	case m.Exists():
		return dump.Intact, nil
	}
	return dump.Uncopied, nil
}

func (k keeper) Rebuild(ctx context.Context, name string) error {
	_, err := k.DB.List(name).Verify(ctx)
	return err
}

// restoringSQL is a list on its way back into a database. It gets a new identity, so it is
// filled beside the list that it replaces, whose audit log stays.
type restoringSQL struct {
	*instance
	rows *bansql.Restore
	copy *banredis.Restore
	// old is the marker to replace, and taken is set once it has been.
	old   banredis.Marker
	taken bool
}

func (k keeper) newRestoringSQL(saved dump.Store) (*restoringSQL, error) {
	saved.Identity = banredis.FormatIdentity(rand.Int64() | 1)
	in, err := k.instanceOf(saved)
	if err != nil {
		return nil, err
	}
	return &restoringSQL{instance: in, rows: &bansql.Restore{List: in.sql}, copy: &banredis.Restore{List: in.redis}}, nil
}

func (k keeper) planSQL(ctx context.Context, saved dump.Store, options dump.Options) (*dump.Plan, error) {
	r, err := k.newRestoringSQL(saved)
	if err != nil {
		return nil, err
	}
	plan := &dump.Plan{
		// A list that is there stays in use until its successor is whole.
		Begin: func(ctx context.Context) error {
			if r.old.Exists() {
				return nil
			}
			return r.takeName(ctx)
		},
		Fill: func(ctx context.Context, records dump.Records) (dump.Counts, error) {
			counts, err := r.fill(ctx, records)
			if err == nil {
				err = r.takeName(ctx)
			}
			return counts, err
		},
		Finish: func(ctx context.Context) error { return r.explain(r.finish(ctx, options.Backup)) },
	}
	return plan, r.meetOccupant(ctx, saved, plan)
}

func (r *restoringSQL) meetOccupant(ctx context.Context, saved dump.Store, plan *dump.Plan) error {
	occupant, old, err := r.db.find(ctx, r.name)
	r.old = old
	if old.State == banredis.Restoring {
		plan.Occupant = dump.Unfinished
		return nil
	}
	if occupant == nil {
		return err
	}
	if occupant.settings.Authority == SQL {
		ours := false
		if r.db.sql != nil {
			ours, err = r.db.sql.HasHad(ctx, occupant.redis.Identity)
		}
		if err != nil {
			return err
		}
		if !ours {
			plan.Notes = append(plan.Notes, dump.MovedNote)
		}
	}
	plan.Occupant, err = keeper{r.db}.Survivor(ctx, saved)
	return err
}

// takeName makes every process refuse the list. Mirrors keep what they have.
func (r *restoringSQL) takeName(ctx context.Context) (err error) {
	if r.taken {
		return nil
	}
	// A process that has the database may have rebuilt its copy since the plan was made.
	if r.old, err = r.db.catalog.Lookup(ctx, r.name); err != nil {
		return err
	}
	r.taken = true
	return r.explain(r.copy.Begin(ctx, r.old, 0))
}

func (r *restoringSQL) fill(ctx context.Context, records dump.Records) (dump.Counts, error) {
	records, subscriptions := r.setSubscriptionsAside(records)
	err := r.rows.Fill(ctx, r.settings.stored(), records)
	if err == nil && len(subscriptions) > 0 {
		err = r.rows.AddSubscriptions(ctx, subscriptions)
	}
	return dump.Counts{Entries: r.rows.Entries, Changes: r.rows.Changes, Revision: r.rows.Revision}, r.explain(err)
}

func (r *restoringSQL) finish(ctx context.Context, backup string) error {
	err := r.rows.Publish(ctx, r.name, true)
	if err == nil {
		err = r.copy.CopySQL(ctx, backup)
	}
	if err != nil {
		return err
	}
	return r.db.sql.DeleteDropped(ctx, r.name)
}

func (r *restoringSQL) explain(err error) error {
	switch {
	case errors.Is(err, banredis.ErrGone), errors.Is(err, bansql.ErrNoList):
		return dump.Overtaken("list", r.name)
	case errors.Is(err, wire.ErrMalformed):
		return dump.Unreadable("list", r.name, err)
	}
	return err
}

func (k keeper) DroppedLogs() dump.Keeper { return logKeeper{k} }

// logKeeper is the audit logs of the lists that were dropped.
type logKeeper struct{ lists keeper }

func (k logKeeper) List(ctx context.Context) (stores []dump.Store, err error) {
	if k.lists.sql == nil {
		return nil, nil
	}
	logs, err := k.lists.sql.Logs(ctx, true)
	if err != nil {
		return nil, dump.OfDatabase(err)
	}
	for _, l := range logs {
		stores = append(stores, describeLog(l))
	}
	return stores, nil
}

func (k logKeeper) Save(ctx context.Context, s *dump.Store, sink dump.Sink) error {
	in, err := k.lists.instanceOf(*s)
	if err != nil {
		return err
	}
	return in.saveFromSQL(ctx, s, true, sink)
}

func (k logKeeper) Superseded(ctx context.Context, s dump.Store) (bool, error) {
	return k.lists.inDatabase(ctx, s)
}

func (k logKeeper) Plan(ctx context.Context, saved dump.Store, _ dump.Options) (*dump.Plan, error) {
	r, err := k.lists.newRestoringSQL(saved)
	if err != nil {
		return nil, err
	}
	plan := &dump.Plan{
		Begin:  func(context.Context) error { return nil },
		Fill:   r.fill,
		Finish: func(ctx context.Context) error { return r.explain(r.rows.Publish(ctx, r.name, false)) },
	}
	found, err := k.lists.inDatabase(ctx, saved)
	if found {
		plan.Occupant = dump.Intact
	}
	return plan, err
}
