package graph

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/redoubt/redoubt/internal/dump"
	"github.com/redoubt/redoubt/internal/fault"
	"github.com/redoubt/redoubt/internal/follow"
	"github.com/redoubt/redoubt/internal/redisx"
	"github.com/redoubt/redoubt/internal/registry"
	"github.com/redoubt/redoubt/internal/wire"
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
	all, _ := k.Graphs(ctx) // What Redis holds is worth saving while the database is down.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(names, all...)))) {
		r, err := lookUp(ctx, k.patient, name)
		if err == nil && r.Stage == "" && k.sql != nil {
			stored, _ := k.sql.Lookup(ctx, name)
			r, err = parseRecord(name, stored)
		}
		switch {
		case err != nil:
			return nil, err
		case r.Stage == registry.Restoring:
			return nil, dump.Restoring("graph", name)
		case r.Stage == registry.Ready:
			settings, _ := json.Marshal(r.Settings) // It has only strings and numbers.
			stores = append(stores, dump.Store{Name: name, Identity: r.Identity, Settings: settings, InSQL: r.Authority == SQL})
		}
	}
	return stores, nil
}

func (k keeper) Save(ctx context.Context, s *dump.Store, sink dump.Sink) error {
	r, err := lookUp(ctx, k.patient, s.Name)
	if err != nil || r.Identity != s.Identity {
		return cmp.Or(err, dump.ErrGone)
	}
	g := k.newInstance(s.Name, r).redis
	removals, err := g.Removals(ctx)
	for _, u := range slices.Sorted(maps.Keys(removals)) {
		s.Removing = append(s.Removing, u.String())
	}
	var record []byte
	if err == nil {
		err = g.Followees(ctx, func(u follow.User, followees follow.List) error {
			n, _ := followees.Count()
			s.Follows, record = s.Follows+int64(n), append(wire.AppendBytes(record[:0], u.String()), followees...)
			return sink.Write(record)
		})
	}
	if errors.Is(err, follow.ErrGone) {
		return dump.ErrGone
	}
	return err
}

func (k keeper) Superseded(ctx context.Context, s dump.Store) (bool, error) {
	if dropped, err := k.patient.WasDropped(ctx, s.Identity); err != nil || dropped {
		return dropped, err
	}
	r, err := lookUp(ctx, k.patient, s.Name)
	return r.RestoredFrom != "" && r.Identity != s.Identity, err
}

// restoring is a graph on its way back from a backup. Its record has a new identity, so
// that no process takes what it knows of the old graph's outboxes for the new one's.
type restoring struct {
	*instance
	removing []string
	old      record
	// leftovers is set if there are keys to remove first.
	leftovers bool
}

func (k keeper) Plan(ctx context.Context, saved dump.Store, options dump.Options) (*dump.Plan, error) {
	settings, err := dump.ParseSettings("graph", saved, Settings.validate)
	if err == nil {
		err = k.peer.Client.Check(ctx, k.allowEviction)
	}
	if err != nil {
		return nil, err
	}
	r := &restoring{removing: saved.Removing, leftovers: true}
	plan := &dump.Plan{Begin: r.begin, Fill: r.fill, Finish: r.finish}
	if had := settings.Shards; had < options.SpreadOver {
		settings.Shards = min(shardsPerPrimary*options.SpreadOver, mostShards)
		plan.Notes = append(plan.Notes, fmt.Sprintf("has %d shards instead of %d, to use every primary", settings.Shards, had))
	}
	r.instance = k.newInstance(saved.Name, record{
		Format: recordFormat, Identity: redisx.NewToken(), Settings: settings, Tags: redisx.SpreadTags(max(settings.Shards, 1)), RestoredFrom: options.Backup,
	})
	// A list that changed while it was read may be a little over the limit.
	r.redis.MaxFollowing = math.MaxInt32
	if r.old, err = lookUp(ctx, k.patient, saved.Name); err != nil {
		return nil, err
	} else if r.old.Authority == SQL || k.inSQL(ctx, saved.Name) {
		return nil, fault.Newf(fault.ErrConflict, "graph %s is now kept in SQL, which a restore never changes; drop it first, or restore under another --prefix", saved.Name)
	}
	if plan.Occupant = options.OccupantOf(r.old.Stage, r.old.RestoredFrom); r.old.Stage == "" {
		if r.leftovers, err = r.redis.HasKeys(ctx); r.leftovers {
			plan.Occupant = dump.Other
		}
	}
	return plan, err
}

func (r *restoring) begin(ctx context.Context) error {
	begun := r.at(registry.Restoring)
	if now, err := r.db.patient.Swap(ctx, r.name, r.old.stored, begun.stored, r.old.Identity); err != nil || now != begun.stored {
		return cmp.Or(err, dump.Overtaken("graph", r.name))
	}
	if r.leftovers {
		// With no identity, it removes the keys of any graph of the name.
		if _, err := r.db.newInstance(r.name, record{Tags: r.old.Tags}).redis.Remove(ctx); err != nil {
			return err
		}
	}
	return r.explain(r.redis.Mark(ctx))
}

// fill imports the edges a wave at a time, which rebuilds followers and counts from them.
func (r *restoring) fill(ctx context.Context, records dump.Records) (counts dump.Counts, err error) {
	const waveEdges = 1 << 20
	g := r.db.Graph(r.name)
	wave := g.Import(ImportOptions{})
	storeWave := func() error {
		wave.renumber()
		err := wave.store(ctx, r.instance, wave.rows, nil)
		counts.Follows, wave = counts.Follows+int64(wave.report.Followed), g.Import(ImportOptions{})
		return err
	}
	err = records(func(record []byte) error {
		reader := wire.NewReader(record)
		follower, err := follow.ParseUser(string(reader.Bytes()))
		followees := follow.List(reader.Rest())
		if _, valid := followees.Count(); err != nil || !valid {
			return dump.Unreadable("graph", r.name, wire.ErrMalformed)
		}
		for followee := range followees.All() {
			wave.rows = append(wave.rows, row{follower: wave.number(follower), followee: wave.number(followee.User()), at: followee.Time()})
		}
		if len(wave.rows) < waveEdges {
			return nil
		}
		return storeWave()
	})
	if err == nil {
		err = storeWave()
	}
	// A lease that has run out makes any process's upkeep go on with the removal.
	for i := 0; i < len(r.removing) && err == nil; i++ {
		var u follow.User
		if u, err = follow.ParseUser(r.removing[i]); err == nil {
			err = r.HoldRemoval(ctx, u, 0)
		}
	}
	// Replicas that confirm this have all that came before.
	if err == nil {
		err = r.redis.Mark(ctx)
	}
	return counts, r.explain(err)
}

func (r *restoring) finish(ctx context.Context) error {
	ready := r.at(registry.Ready)
	now, err := swap(ctx, r.db.patient, r.name, r.at(registry.Restoring), ready)
	if err == nil && now.stored != ready.stored {
		return dump.Overtaken("graph", r.name)
	}
	return err
}

func (r *restoring) explain(err error) error {
	if errors.Is(err, follow.ErrGone) {
		return dump.Overtaken("graph", r.name)
	}
	return err
}
