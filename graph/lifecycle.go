package graph

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// manageGraphs gives the shared lifecycle what is particular to graphs.
func (db *DB) manageGraphs() {
	records := func(client *redisx.Client) lifecycle.Records[record, *record] {
		return lifecycle.Records[record, *record]{Registry: graphredis.Registry(client, db.peer.Prefix), Noun: "graph"}
	}
	db.failFast = records(db.peer.Client.FailFast())
	db.graphs = &lifecycle.Manager[record, *record]{
		Records: records(db.peer.Client), Peer: db.peer, Find: db.findLive, SetUp: db.setUp, Remove: db.remove, NotFound: notFound,
		Leftovers: follow.ErrGone, Recovery: "restore those",
	}
	db.instances = &lifecycle.Instances[instance]{
		Peer: db.peer, Noun: "graph", Open: db.open, CreateDefault: db.createDefault, NotFound: notFound,
		Gone: []error{follow.ErrGone}, ExplainLoss: (*instance).explainLoss,
	}
}

// Create makes a graph, or returns the one of that name if it has the same settings.
func (db *DB) Create(ctx context.Context, name string, settings Settings) (*Graph, error) {
	settings = settings.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	} else if settings.Authority == SQL && db.sql == nil {
		return nil, fault.Invalidf("graph %s needs a SQL database; give one with --sql (Options.SQL)", name)
	}
	r, err := db.findOrCreate(ctx, name, settings)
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

func (db *DB) createDefault(ctx context.Context) (*instance, error) {
	r, err := db.findOrCreate(ctx, DefaultGraph, Settings{}.withDefaults())
	if err != nil {
		return nil, err
	}
	in, err := db.attach(ctx, DefaultGraph, r)
	return in, fault.After(err, "graph %s was created", DefaultGraph)
}

func (db *DB) findOrCreate(ctx context.Context, name string, settings Settings) (record, error) {
	return db.graphs.Resolve(ctx, name, func() (bool, error) { return db.beginCreating(ctx, name, settings) })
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
		r, err = db.failFast.Lookup(quick, name)
	}
	if db.sql != nil && r.Stage == "" && (err == nil || errors.Is(err, ErrTryAgain)) {
		if stored, sqlErr := db.sql.Lookup(ctx, name); stored != "" || err == nil {
			r, err = db.graphs.Parse(name, stored)
			return r, cmp.Or(sqlErr, err)
		}
	}
	if r.Stage == "" && db.peer.Greeted() && !errors.Is(err, ErrDamaged) {
		r, err = db.graphs.Lookup(ctx, name)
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
		return db.graphs.Swap(ctx, name, r, r.at(registry.Dropping))
	}
	return r, nil
}

// findLive is find that first finishes the drop of a graph whose successor is in SQL. Redis
// can have such a record if it has gone back to a snapshot.
func (db *DB) findLive(ctx context.Context, name string) (record, error) {
	for {
		r, err := db.find(ctx, name)
		if err != nil || r.Stage != registry.Dropping || !db.inSQL(ctx, name) {
			return r, err
		}
		if err := db.graphs.FinishDropping(ctx, name, r); err != nil {
			return record{}, err
		}
	}
}

// inSQL reports whether the database has a graph of a name.
func (db *DB) inSQL(ctx context.Context, name string) bool {
	if db.sql == nil {
		return false
	}
	stored, _ := db.sql.Lookup(ctx, name) // What needs the database reports that it is down.
	return stored != ""
}

func (db *DB) beginCreating(ctx context.Context, name string, s Settings) (began bool, err error) {
	primaries, err := db.peer.Client.Primaries(ctx)
	if err := cmp.Or(err, db.checkFit(ctx, name, s)); err != nil {
		return false, err
	}
	if s.Shards == 0 && db.peer.Client.IsCluster() {
		s.Shards = min(shardsPerPrimary*primaries, mostShards)
	}
	s.Shards = max(s.Shards, 1)
	r := newRecord(s)
	if s.Authority == Redis {
		return db.graphs.Registry.Begin(ctx, name, r.at(registry.Creating).Stored)
	}
	err = db.sql.Create(ctx, name, r.Identity, r.at(registry.Ready).Stored)
	return err == nil, err
}

func (db *DB) setUp(ctx context.Context, name string, r record) error {
	return db.newInstance(name, r).redis.Mark(ctx)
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
	}
	db.instances.Detach(name, nil)
	return db.graphs.Drop(ctx, name, r, r.Authority == SQL)
}

func (db *DB) remove(ctx context.Context, name string, r record) (found bool, err error) {
	found, err = db.newInstance(name, r).redis.Remove(ctx)
	if r.Authority == Redis {
		return found, err
	}
	return found, cmp.Or(err, db.purge(ctx, name))
}

func (db *DB) purge(ctx context.Context, name string) error {
	if db.sql == nil {
		return nil
	}
	return db.sql.Purge(ctx, name)
}

// Graphs returns the names of all graphs, in order.
func (db *DB) Graphs(ctx context.Context) ([]string, error) { return db.names(ctx, db.graphs.Registry) }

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
