package blocklist

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redoubt/redoubt/internal/ban"
	"github.com/redoubt/redoubt/internal/banpage"
	"github.com/redoubt/redoubt/internal/banredis"
	"github.com/redoubt/redoubt/internal/bansql"
	"github.com/redoubt/redoubt/internal/dump"
	"github.com/redoubt/redoubt/internal/fault"
)

// backupLender keeps the field that [DB] embeds unexported.
type backupLender = dump.Lender

func (db *DB) lendToBackup() dump.Keeper { return keeper{db} }

type keeper struct{ *DB }

func (k keeper) List(ctx context.Context) (stores []dump.Store, err error) {
	names, err := k.patient.Names(ctx)
	if err != nil {
		return nil, err
	}
	// What Redis holds is worth saving while the database is down.
	if k.sql != nil {
		inSQL, _ := k.sql.Names(ctx)
		names = append(names, inSQL...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		m, err := k.patient.Lookup(ctx, name)
		if err != nil {
			return nil, err
		} else if m.State == banredis.Restoring {
			return nil, dump.Restoring("list", name)
		}
		r := bansql.Record{Identity: m.Identity, Settings: m.Settings}
		if !m.Exists() {
			if r = k.recordInSQL(ctx, name); r.Identity == 0 {
				continue
			}
		}
		settings, err := parseSettings(name, r.Settings)
		if err != nil {
			return nil, err
		}
		stores = append(stores, dump.Store{Name: name, Identity: banredis.FormatIdentity(r.Identity), Settings: []byte(r.Settings), InSQL: settings.Authority == SQL})
	}
	return stores, nil
}

// recordInSQL is zero unless the database answers, and has the list.
func (k keeper) recordInSQL(ctx context.Context, name string) (r bansql.Record) {
	if k.sql != nil {
		r, _ = k.sql.Lookup(ctx, name)
	}
	return r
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
	for tries := 1; err == nil; tries++ {
		s.Entries = 0
		err = in.redis.ScanPages(ctx, 0, func(_ ban.Place, page banpage.Page) error {
			if s.Entries += int64(len(page.Entries)); len(page.Entries) == 0 {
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
	if s.Revision = m.Revision; errors.Is(err, banredis.ErrGone) {
		return dump.ErrGone
	}
	return err
}

func (k keeper) Superseded(ctx context.Context, s dump.Store) (bool, error) {
	m, err := k.patient.Lookup(ctx, s.Name)
	return m.HasEnded(s.Identity), err
}

func (k keeper) Plan(ctx context.Context, saved dump.Store, options dump.Options) (*dump.Plan, error) {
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
			entries, err := restore.Fill(ctx, in.stretchesOf(records))
			return dump.Counts{Entries: entries, Revision: saved.Revision}, explain(err)
		},
		Finish: func(ctx context.Context) error { return explain(restore.Finish(ctx, options.Backup)) },
	}
	switch {
	case old.State == banredis.Restoring:
		plan.Occupant = dump.Unfinished
	case err != nil || occupant != nil && occupant.settings.Authority == SQL:
		return nil, cmp.Or(err, fault.Newf(fault.ErrConflict, "list %s is now kept in SQL, which a restore never changes; drop it first, or restore under another --prefix", saved.Name))
	case occupant != nil && old.RestoredFrom == options.Backup:
		plan.Occupant = dump.Restored
	case occupant != nil:
		plan.Occupant = dump.Other
	}
	return plan, nil
}

func (in *instance) stretchesOf(records dump.Records) banredis.Stretches {
	return func(visit func([]ban.Placed) error) error {
		var reached ban.Place
		return records(func(record []byte) error {
			page, err := in.redis.Format.Decode(string(record), "")
			if err == nil && (len(page.Entries) == 0 || page.Entries[0].At < reached) {
				err = errors.New("its entries are out of order")
			}
			if err != nil {
				return dump.Unreadable("list", in.name, err)
			}
			reached = page.Entries[len(page.Entries)-1].At
			return visit(page.Entries)
		})
	}
}
