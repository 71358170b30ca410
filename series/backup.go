package series

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/series/layout"
	"github.com/redoubt/redoubt/internal/series/shard"
)

// keeper is the dump.Keeper of a DB.
type keeper struct{ *DB }

func (k keeper) List(ctx context.Context) (stores []dump.Store, err error) {
	names, err := k.Stores(ctx)
	for i := 0; i < len(names) && err == nil; i++ {
		var r record
		r, err = k.stores.Lookup(ctx, names[i])
		switch r.Stage {
		case registry.Restoring:
			err = dump.Restoring("store", names[i])
		case registry.Ready:
			stores = append(stores, dump.Store{Name: names[i], Identity: r.Identity})
		}
	}
	return stores, err
}

func (k keeper) Save(ctx context.Context, s *dump.Store, sink dump.Sink) error {
	r, err := k.stores.Lookup(ctx, s.Name)
	if err != nil || r.Identity != s.Identity {
		return cmp.Or(err, dump.ErrGone)
	}
	in := k.newInstance(s.Name, r)
	s.Counts, err = in.shards.Save(ctx, sink)
	// The groups are read second, so that they await every saved point that they have not had.
	var groups map[string]shard.Group
	if err == nil {
		groups, err = in.shards.Groups(ctx)
	}
	// A name is claimed before its points are written, so it is read after them.
	if err == nil {
		s.Databases, err = in.shards.Databases(ctx)
	}
	// The settings are read last, so that they have every tier that a series has.
	if err == nil {
		_, err = in.reread(ctx)
	}
	if errors.Is(err, shard.ErrGone) {
		return dump.ErrGone
	}
	s.Groups = slices.Sorted(maps.Keys(groups))
	s.Awaited = map[string]int64{}
	for name, g := range groups {
		if awaited := g.Unread + g.Pending; awaited > 0 {
			s.Awaited[name] = awaited
		}
	}
	s.Settings, _ = json.Marshal(in.settings()) // It has only strings and numbers.
	return err
}

func (k keeper) Superseded(ctx context.Context, s dump.Store) (bool, error) {
	ended, _, err := k.stores.Ended(ctx, s.Name, s.Identity)
	return ended, err
}

// restoring is a store on its way back from a backup. It gets a new identity, so that no
// process takes what it knows of the old store's catalog, log or files for the new one's.
type restoring struct {
	*DB
	saved     dump.Store
	old, next record
	// leftovers is set if there are keys to remove first.
	leftovers bool
	shards    *shard.Set
}

func (k keeper) Plan(ctx context.Context, saved dump.Store, options dump.Options) (*dump.Plan, error) {
	settings, err := dump.ParseSettings("store", saved, Settings.validate)
	if err != nil {
		return nil, err
	}
	r := &restoring{DB: k.DB, saved: saved, next: newRecord(settings)}
	r.next.RestoredFrom = options.Backup
	plan := &dump.Plan{Begin: r.begin, Fill: r.fill, Finish: r.finish}
	plan.Confirm = func(ctx context.Context) error { return k.stores.Restore(ctx, saved.Name, r.old, r.old) }
	if plan.Notes, err = r.fit(ctx, options); err != nil {
		return nil, fmt.Errorf("store %s: %w", saved.Name, err)
	}
	for _, group := range slices.Sorted(maps.Keys(saved.Awaited)) {
		plan.Notes = append(plan.Notes, fmt.Sprintf("has points that group %s had yet to receive; its next delivery reports them as missed", group))
	}
	r.shards = k.newInstance(saved.Name, r.next).shards
	if r.old, err = k.stores.Lookup(ctx, saved.Name); err != nil {
		return nil, err
	}
	plan.Occupant, r.leftovers = options.OccupantOf(r.old.Stage, r.old.RestoredFrom), true
	if r.old.Stage == "" {
		r.leftovers, err = r.shards.HasKeys(ctx)
		if r.leftovers {
			plan.Occupant = dump.Other
		}
	}
	return plan, err
}

// fit settles what depends on the server and the object store.
func (r *restoring) fit(ctx context.Context, options dump.Options) (notes []string, err error) {
	next := &r.next
	next.HashSlice, err = layout.Probe(ctx, r.peer.Client, string(next.Layout))
	if errors.Is(err, ErrInvalid) && options.Repack {
		notes, err = append(notes, fmt.Sprintf("has the packed layout, since this server cannot hold %s", next.Layout)), nil
		next.Layout = Packed
	} else if errors.Is(err, ErrInvalid) {
		return nil, fmt.Errorf("%w; --repack restores it as packed", err)
	}
	if had := next.Shards; had < options.SpreadOver && next.Keyed {
		notes = append(notes, "keeps its number of shards, since a rule cannot span two; migrate it to use every primary")
	} else if had < options.SpreadOver {
		// A memory budget may be too small to divide among many.
		for next.Shards = min(shardsPerPrimary*options.SpreadOver, maxShards); next.validate() != nil; {
			next.Shards--
		}
		notes = append(notes, fmt.Sprintf("has %d shards instead of %d, to use every primary", next.Shards, had))
	}
	next.Tags, next.HasObjects = redisx.SpreadTags(max(next.Shards, 1)), next.ColdAfter > 0 || r.saved.ColdPoints > 0
	if err != nil || !next.HasObjects {
		return notes, err
	}
	// Those files may still be the cold tier of the server that was backed up.
	folder, found, err := r.newInstance(r.saved.Name, record{Header: registry.Header{Identity: r.saved.Identity}}).shards.ObjectFolder(ctx)
	if now, _ := r.stores.Lookup(ctx, r.saved.Name); found && now.Identity != r.saved.Identity {
		notes = append(notes, fmt.Sprintf("has cold files of its own; delete the old ones, in %s of --objects, unless another server uses them", folder))
	}
	return notes, err
}

func (r *restoring) begin(ctx context.Context) error {
	name := r.saved.Name
	if r.next.HasObjects {
		if err := r.shards.ClaimObjects(ctx); err != nil {
			return err
		}
	}
	if err := r.stores.Restore(ctx, name, r.old, r.next.at(registry.Restoring)); err != nil {
		return err
	}
	old := r.newInstance(name, r.old).shards
	if r.leftovers {
		if _, err := old.Remove(ctx, true); err != nil {
			return err
		}
	}
	if r.old.HasObjects {
		if err := old.RemoveObjects(ctx); err != nil {
			return err
		}
	}
	return r.explain(r.shards.Create(ctx, r.ready()))
}

func (r *restoring) ready() string { return r.next.at(registry.Ready).Stored }

func (r *restoring) fill(ctx context.Context, records dump.Records) (dump.Counts, error) {
	err := r.shards.Load(ctx, r.ready(), records)
	if err == nil {
		err = r.shards.Flush(ctx)
	}
	// A group that exists from the start misses nothing that is written from now on.
	for i := 0; i < len(r.saved.Groups) && err == nil; i++ {
		group := r.saved.Groups[i]
		_, err = r.shards.Receive(ctx, group, time.Second)
		if awaited := r.saved.Awaited[group]; err == nil && awaited > 0 {
			err = r.shards.MarkMissed(ctx, group, awaited)
		}
	}
	if err == nil && len(r.saved.Databases) > 0 {
		_, err = r.shards.ClaimDatabases(ctx, r.saved.Databases)
	}
	// Replicas that confirm this have all that came before.
	if err == nil {
		err = r.shards.CopySettings(ctx, r.ready())
	}
	return r.saved.Counts, r.explain(err)
}

func (r *restoring) finish(ctx context.Context) error {
	return r.stores.Restore(ctx, r.saved.Name, r.next.at(registry.Restoring), r.next.at(registry.Ready))
}

func (r *restoring) explain(err error) error {
	if errors.Is(err, shard.ErrGone) || errors.Is(err, shard.ErrLeftovers) {
		return dump.Overtaken("store", r.saved.Name)
	}
	return err
}
