package blocklist

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banpage"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// keeper is the dump.Keeper of a DB.
type keeper struct{ *DB }

func (k keeper) List(ctx context.Context) (stores []dump.Store, err error) {
	names, err := k.catalog.Names(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	markers := make([]banredis.Marker, len(names))
	for i, name := range names {
		if markers[i], err = k.catalog.Lookup(ctx, name); err != nil {
			return nil, err
		}
		if markers[i].State == banredis.Restoring {
			return nil, dump.Restoring("list", name)
		}
	}
	// SQL is read second, so it has every list that Redis had from it.
	var logs []bansql.Log
	var sqlErr error
	if k.sql != nil {
		logs, sqlErr = k.sql.Logs(ctx, false)
	}
	inRedis := map[string]bool{}
	for i, m := range markers {
		if !m.Exists() || slices.ContainsFunc(logs, func(l bansql.Log) bool { return l.Identity == m.Identity }) {
			continue
		}
		in, err := k.newInstance(names[i], bansql.Record{Identity: m.Identity, Settings: m.Settings}, m)
		if err != nil {
			return nil, err
		}
		s := dump.Store{Name: in.name, Identity: banredis.FormatIdentity(m.Identity), Settings: []byte(m.Settings), InSQL: in.settings.Authority == SQL}
		inRedis[s.Name] = !s.InSQL
		if s.InSQL {
			s.LeftOut = in.whyUnlisted(ctx, sqlErr)
		}
		if !s.InSQL || s.LeftOut != nil {
			stores = append(stores, s)
		}
	}
	for _, l := range logs {
		s := describeLog(l)
		if inRedis[s.Name] {
			s.LeftOut = shadowed(s.Name)
		}
		stores = append(stores, s)
	}
	slices.SortStableFunc(stores, func(a, b dump.Store) int { return cmp.Compare(a.Name, b.Name) })
	return stores, dump.OfDatabase(sqlErr)
}

// whyUnlisted is for a SQL list that only Redis has named. It is nil if that was dropped.
func (in *instance) whyUnlisted(ctx context.Context, sqlErr error) error {
	if sqlErr != nil || in.sql == nil {
		return cmp.Or(sqlErr, in.notOurDatabase())
	}
	if dropped, err := in.db.sql.HasHad(ctx, in.redis.Identity); dropped || err != nil {
		return err
	}
	return in.notOurDatabase()
}

// instanceOf keeps a saved list's identity, which gives its entries their order.
func (k keeper) instanceOf(s dump.Store) (*instance, error) {
	identity, err := strconv.ParseInt(s.Identity, 10, 64)
	if err != nil {
		return nil, dump.Unreadable("list", s.Name, err)
	}
	settings, err := dump.ParseSettings("list", s, Settings.validate)
	if err != nil {
		return nil, err
	}
	return k.newInstance(s.Name, bansql.Record{Identity: identity, Settings: settings.stored()}, banredis.Marker{})
}

// Save starts again if an import is published under it, so a backup has all of one or none.
func (k keeper) Save(ctx context.Context, s *dump.Store, sink dump.Sink) error {
	const mostTries = 5
	in, err := k.instanceOf(*s)
	if err == nil && s.InSQL {
		return in.saveFromSQL(ctx, s, false, sink)
	}
	for tries := 1; err == nil; tries++ {
		s.Entries = 0
		if err = saveSubscriptions(ctx, in.redis, sink); err != nil {
			break
		}
		if err = in.saveHistory(ctx, sink); err != nil {
			break
		}
		err = in.redis.ScanPages(ctx, 0, func(_ ban.Hash, page banpage.Page) error {
			s.Entries += int64(len(page.Entries))
			if len(page.Entries) == 0 {
				return nil
			}
			return sink.Write([]byte(in.redis.Format.Encode(0, page.Entries)))
		})
		if !errors.Is(err, ban.ErrImportedMeanwhile) || tries == mostTries {
			break
		}
		err = sink.Restart()
	}
	// The revision is read last, so that a restored list gives no saved change's number to another.
	var m banredis.Marker
	if err == nil {
		m, err = in.redis.Marker(ctx)
	}
	s.Revision = m.Revision
	if errors.Is(err, banredis.ErrGone) {
		return k.saveIfMoved(ctx, s, sink)
	}
	return err
}

// saveIfMoved is for a list that Redis has ceased to hold alone while it was being saved.
func (k keeper) saveIfMoved(ctx context.Context, s *dump.Store, sink dump.Sink) error {
	in, m, _ := k.find(ctx, s.Name) // It has gone from where it was in any case.
	switch {
	case in == nil || banredis.FormatIdentity(in.redis.Identity) != s.Identity || m.Token == "":
		return dump.ErrGone
	case in.sql == nil:
		return in.notOurDatabase()
	}
	s.InSQL, s.Settings = true, []byte(m.Settings)
	if err := sink.Restart(); err != nil {
		return err
	}
	return in.saveFromSQL(ctx, s, false, sink)
}

func (k keeper) Superseded(ctx context.Context, s dump.Store) (bool, error) {
	m, err := k.catalog.Lookup(ctx, s.Name)
	if err != nil || m.HasEnded(s.Identity) || !s.InSQL || k.sql == nil {
		return m.HasEnded(s.Identity), err
	}
	// Redis may have been flushed since the drop.
	if live, err := k.sql.Lookup(ctx, s.Name); err != nil || banredis.FormatIdentity(live.Identity) == s.Identity {
		return false, err
	}
	return k.inDatabase(ctx, s)
}

func (k keeper) Plan(ctx context.Context, saved dump.Store, options dump.Options) (*dump.Plan, error) {
	if saved.InSQL {
		return k.planSQL(ctx, saved, options)
	}
	in, err := k.instanceOf(saved)
	if err != nil {
		return nil, err
	}
	restore := &banredis.Restore{List: in.redis}
	occupant, old, err := k.find(ctx, saved.Name)
	explain := func(err error) error {
		if errors.Is(err, banredis.ErrGone) {
			return dump.Overtaken("list", saved.Name)
		}
		return err
	}
	plan := &dump.Plan{
		Begin: func(ctx context.Context) error { return explain(restore.Begin(ctx, old, saved.Revision)) },
		Fill: func(ctx context.Context, records dump.Records) (dump.Counts, error) {
			records, subscriptions := in.setSubscriptionsAside(records)
			entries, err := restore.Fill(ctx, in.chunksOf(records))
			if err == nil {
				err = in.restoreHistory(ctx, restore, records)
			}
			for source, record := range subscriptions {
				if err == nil {
					err = restore.AddSubscription(ctx, source, record)
				}
			}
			return dump.Counts{Entries: entries, Revision: saved.Revision}, explain(err)
		},
		Finish:  func(ctx context.Context) error { return explain(restore.Finish(ctx, options.Backup)) },
		Confirm: func(ctx context.Context) error { return explain(restore.Confirm(ctx, old)) },
	}
	switch {
	case old.State == banredis.Restoring:
		plan.Occupant = dump.Unfinished
	case err != nil || occupant != nil && occupant.settings.Authority == SQL:
		return nil, cmp.Or(err, fault.Newf(fault.ErrConflict, "list %s is kept in SQL, and the backup has it in Redis; drop it first, or restore under another --prefix", saved.Name))
	case occupant != nil && old.RestoredFrom == options.Backup:
		plan.Occupant = dump.Restored
	case occupant != nil:
		plan.Occupant = dump.Other
	}
	return plan, nil
}

func (in *instance) chunksOf(records dump.Records) banredis.Chunks {
	return func(visit func([]ban.Hashed) error) error {
		var reached ban.Hash
		return records(func(record []byte) error {
			if isHistory(record) {
				return nil
			}
			page, err := in.redis.Format.Decode(string(record), "")
			if err == nil && (len(page.Entries) == 0 || page.Entries[0].Hash < reached) {
				err = errors.New("its entries are out of order")
			}
			if err != nil {
				return dump.Unreadable("list", in.name, err)
			}
			reached = page.Entries[len(page.Entries)-1].Hash
			return visit(page.Entries)
		})
	}
}
