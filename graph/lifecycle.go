package graph

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// Create makes a graph, or returns the one of that name if it has the same settings.
func (db *DB) Create(ctx context.Context, name string, settings Settings) (*Graph, error) {
	settings = settings.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	} else if settings.Authority == SQL && db.sql == nil {
		return nil, fault.Invalidf("graph %s needs a SQL database; give one with --sql (Options.SQL)", name)
	}
	r, err := db.resolve(ctx, name, &settings)
	if err != nil {
		return nil, err
	}
	settings.Shards = cmp.Or(settings.Shards, r.Shards)
	if settings != r.Settings {
		return nil, fault.Newf(fault.ErrConflict, "graph %s exists with other settings (%+v); choose another name, or export and drop it first", name, r.Settings)
	} else if _, err := db.attach(ctx, name, r); err != nil {
		return nil, fault.After(err, "graph %s was created", name)
	}
	return db.Graph(name), nil
}

func lookUp(ctx context.Context, in registry.Registry, name string) (record, error) {
	stored, err := in.Lookup(ctx, name)
	if err != nil {
		return record{}, err
	}
	return parseRecord(name, stored)
}

// swap replaces a graph's record if it is still old, and returns the one in force.
func swap(ctx context.Context, in registry.Registry, name string, old, next record) (record, error) {
	dropped := ""
	if next.Stage == registry.Dropping {
		dropped = next.Identity
	}
	stored, err := in.Swap(ctx, name, old.stored, next.stored, dropped)
	if err != nil {
		return record{}, err
	}
	return parseRecord(name, stored)
}

// find returns the record of a name. SQL is asked about one that Redis does not know,
// or cannot be asked about.
func (db *DB) find(ctx context.Context, name string) (r record, err error) {
	if err := peer.CheckName("graph", name); err != nil {
		return r, err
	}
	err = db.peer.GreetOnce(ctx)
	if err == nil && db.sql != nil {
		quick, cancel := peer.Hurry(ctx)
		defer cancel()
		r, err = lookUp(quick, db.failFast, name)
	}
	if db.sql != nil && r.Stage == "" && (err == nil || errors.Is(err, ErrTryAgain)) {
		if stored, sqlErr := db.sql.Lookup(ctx, name); stored != "" || err == nil {
			r, err = parseRecord(name, stored)
			return r, cmp.Or(sqlErr, err)
		}
	}
	if r.Stage == "" && db.peer.Greeted() && !errors.Is(err, ErrDamaged) {
		r, err = lookUp(ctx, db.patient, name)
	}
	if err != nil || r.Authority != SQL {
		return r, err
	} else if db.sql == nil {
		return r, notOurDatabase(name)
	}
	switch known, live, err := db.sql.Knows(ctx, r.Identity); {
	case errors.Is(err, ErrTryAgain) && r.Stage == registry.Ready:
		// Copies can be read while SQL is down. Every write finds out for itself.
	case err != nil || !known:
		return r, cmp.Or(err, notOurDatabase(name))
	case !live && r.Stage == registry.Ready:
		return swap(ctx, db.patient, name, r, r.at(registry.Dropping))
	}
	return r, nil
}

// resolve returns a graph's record once it is ready. If there is none, it creates
// the graph with the given settings or, for nil, returns the zero record.
func (db *DB) resolve(ctx context.Context, name string, settings *Settings) (record, error) {
	for created := false; ; {
		r, err := db.find(ctx, name)
		switch {
		case err != nil:
		case r.Stage == registry.Ready:
			return r, nil
		case r.Stage == registry.Creating:
			err = db.finishCreating(ctx, name, r)
		case r.Stage == registry.Restoring:
			err = dump.Restoring("graph", name)
		case settings == nil && (r.Stage == "" || !db.inSQL(ctx, name)):
			return record{}, nil
		case r.Stage == registry.Dropping:
			err = db.finishDropping(ctx, name, r)
		default:
			err = db.beginCreating(ctx, name, *settings)
			created = err == nil
		}
		if created && errors.Is(err, ErrTryAgain) {
			return record{}, fault.Newf(fault.ErrOutcomeUnknown, "%w (graph %s was created, and its next use finishes setting it up)", err, name)
		} else if err != nil {
			return record{}, err
		}
	}
}

// inSQL reports whether the database has a graph of a name. Redis may then still have
// one that was dropped before it, if it has gone back to a snapshot.
func (db *DB) inSQL(ctx context.Context, name string) bool {
	if db.sql == nil {
		return false
	}
	stored, _ := db.sql.Lookup(ctx, name) // What needs the database reports that it is down.
	return stored != ""
}

func (db *DB) beginCreating(ctx context.Context, name string, s Settings) error {
	primaries, err := db.peer.Client.Primaries(ctx)
	if err := cmp.Or(err, db.checkFit(ctx, name, s)); err != nil {
		return err
	} else if s.Shards == 0 && db.peer.Client.IsCluster() {
		s.Shards = min(shardsPerPrimary*primaries, mostShards)
	}
	s.Shards = max(s.Shards, 1)
	r := record{Format: recordFormat, Identity: redisx.NewToken(), Settings: s, Tags: redisx.SpreadTags(s.Shards)}
	if s.Authority == SQL {
		err = db.sql.Create(ctx, name, r.Identity, r.at(registry.Ready).stored)
	} else {
		_, err = db.patient.Begin(ctx, name, r.at(registry.Creating).stored)
	}
	return fault.IfUnknown(err, "graph %s may have been created; create it again to be sure", name)
}

func (db *DB) finishCreating(ctx context.Context, name string, r record) error {
	err := db.newInstance(name, r).redis.Mark(ctx)
	if errors.Is(err, follow.ErrGone) {
		if now, err := swap(ctx, db.patient, name, r, record{}); err != nil || now.Stage != "" {
			return err // We were slow, and the graph is another by now.
		}
		return fault.Damagedf("keys of an earlier graph %s remain, but its settings are gone from %s; restore those, or drop the graph", name, db.patient.Records)
	} else if err == nil {
		_, err = swap(ctx, db.patient, name, r, r.at(registry.Ready))
	}
	return err
}

// Drop removes a graph and its edges, in small steps. If it is interrupted, calling
// it again finishes the job.
func (db *DB) Drop(ctx context.Context, name string) error {
	r, err := db.find(ctx, name)
	if err == nil && r.Authority == SQL {
		err = fault.IfUnknown(db.sql.Retire(ctx, r.Identity), "graph %s may have been dropped; drop it again", name)
	}
	if err != nil {
		return err
	} else if in := db.attachedAs(name); in != nil {
		db.detach(in)
	}
	if r.Stage == "" {
		return db.dropRemains(ctx, name)
	}
	dropping := r.at(registry.Dropping)
	for old, begun := r, false; !begun; {
		if old, err = swap(ctx, db.patient, name, old, dropping); err != nil {
			break
		}
		begun = old.stored == dropping.stored || old.Stage != "" && old.Identity != r.Identity
	}
	if err != nil && r.Authority != SQL {
		return fault.IfUnknown(err, "graph %s may have been dropped; drop it again", name)
	}
	if err == nil {
		err = db.finishDropping(ctx, name, dropping)
	}
	if err == nil {
		_, err = db.acceptLoss(ctx, name)
	}
	return fault.After(err, "graph %s is dropped, but some of its data may remain; drop it again", name)
}

// dropRemains drops a graph that the registry has lost, and the keys that have outlived it.
func (db *DB) dropRemains(ctx context.Context, name string) error {
	found, err := db.newInstance(name, record{}).redis.Remove(ctx)
	accepted := false
	err = cmp.Or(err, db.purge(ctx, name))
	if err == nil {
		accepted, err = db.acceptLoss(ctx, name)
	}
	switch {
	case found:
		return fault.After(err, "some keys of graph %s may have been removed; drop it again", name)
	case err != nil || accepted:
		return err
	}
	return notFound(name)
}

func (db *DB) finishDropping(ctx context.Context, name string, r record) error {
	_, err := db.newInstance(name, r).redis.Remove(ctx)
	if err == nil && r.Authority == SQL {
		err = db.purge(ctx, name)
	}
	if err == nil {
		_, err = swap(ctx, db.patient, name, r, record{})
	}
	return err
}

func (db *DB) purge(ctx context.Context, name string) error {
	if db.sql == nil {
		return nil
	}
	return db.sql.Purge(ctx, name)
}

// Graphs returns the names of all graphs, in order.
func (db *DB) Graphs(ctx context.Context) ([]string, error) { return db.names(ctx, db.patient) }

// names returns what it can beside an error.
func (db *DB) names(ctx context.Context, in registry.Registry) ([]string, error) {
	names, err := in.Names(ctx)
	if db.sql != nil {
		inSQL, sqlErr := db.sql.Names(ctx)
		names, err = append(names, inSQL...), cmp.Or(err, sqlErr)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Info describes a graph.
type Info struct {
	Settings Settings
	// Pending counts what the upkeep has yet to see to: edges of which only the
	// follower's half is written, or rows of SQL's outbox.
	Pending int64
	// NeedsRepair is set from when a rolled-back half is noticed until a [Graph.Verify].
	NeedsRepair bool
	// Removing is the users whose removal is under way, in order.
	Removing []string
	// Losses counts the times that Redis lost changes that it had acknowledged to
	// this process.
	Losses int64
}

// Info describes the graph. [Graph.Verify] counts its users and edges.
func (g *Graph) Info(ctx context.Context) (info Info, err error) {
	err = g.use(ctx, mustExist, func(in *instance) error {
		removals, err := in.Removals(ctx)
		if err != nil {
			return err
		}
		var status graphredis.Status
		if in.hot != nil {
			status.Pending, err = in.hot.Backlog(ctx)
		} else {
			status, err = in.redis.Status(ctx)
		}
		info = Info{Settings: in.Settings, Pending: status.Pending, NeedsRepair: status.NeedsRepair, Losses: in.redis.Losses.Load()}
		for _, u := range slices.Sorted(maps.Keys(removals)) {
			info.Removing = append(info.Removing, u.String())
		}
		return err
	})
	return info, err
}

// Memory returns the bytes that the graph takes in Redis, or -1 where the server will
// not say. It looks at every key.
func (g *Graph) Memory(ctx context.Context) (bytes int64, err error) {
	err = g.use(ctx, mustExist, func(in *instance) (err error) {
		bytes, err = in.redis.Memory(ctx)
		return err
	})
	return bytes, err
}
