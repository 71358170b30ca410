package graph

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphhot"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// store is what an authority does. All else is built on it, once.
type store interface {
	follow.Deep
	View(context.Context, ...follow.User) ([]follow.View, error)
	FollowersAmong(ctx context.Context, u follow.User, candidates []follow.User) (map[follow.User]follow.Seconds, error)
	Edges(context.Context, func(follow.Edge) error) error
	Apply(context.Context, []follow.Change, follow.Request) (follow.Receipt, error)

	HoldRemoval(context.Context, follow.User, time.Duration) error
	EndRemoval(context.Context, follow.User) error
	Removals(context.Context) (abandoned map[follow.User]bool, err error)

	// Settle is the upkeep that is quick and urgent, and Reconcile the rest.
	Settle(context.Context) error
	Reconcile(context.Context) error
	Verify(context.Context) (follow.Findings, error)
}

// instance is one graph, from its creation to its drop.
type instance struct {
	store
	record
	db    *DB
	name  string
	redis *graphredis.Graph
	// hot is nil where Redis is the authority.
	hot *graphhot.Graph
}

func (db *DB) newInstance(name string, r record) *instance {
	config := graphredis.Config{
		Peer: db.peer, Client: db.patient.Client, Name: name, Identity: r.Identity,
		Tags: r.Tags, MaxFollowing: r.MaxFollowing, HotFollowers: r.HotFollowers,
	}
	in := &instance{record: r, db: db, name: name, redis: graphredis.New(config)}
	in.store = in.redis
	if r.Authority == SQL {
		config.Client = db.failFast.Client
		in.hot = graphhot.New(db.sql.Graph(r.Identity, r.MaxFollowing, db.now), graphredis.New(config), r.IdleAfter)
		in.store = in.hot
	}
	return in
}

// DefaultGraph is created by the first follow in it, and until then reads as empty.
const DefaultGraph = "default"

// Graph is a handle on the graph of one name. It is cheap, and needs no closing.
type Graph struct {
	db   *DB
	name string
}

// Graph returns a handle, without looking whether the graph exists.
func (db *DB) Graph(name string) *Graph { return &Graph{db, name} }

// absence is what to do about a default graph that does not exist.
type absence int

const (
	mustExist absence = iota
	emptyIfAbsent
	createIfAbsent
)

// use calls do with the graph's instance, and again if that was dropped and made anew.
func (g *Graph) use(ctx context.Context, absent absence, do func(*instance) error) error {
	if g.db.peer.Lifetime.Err() != nil {
		return fault.Invalidf("the graphs are closed; open them again")
	}
	for range 3 {
		in, err := g.instance(ctx, absent)
		creates := in == nil && err == nil && absent == createIfAbsent
		if creates {
			in, err = g.db.findOrCreate(ctx, g.name, Settings{}.withDefaults())
		}
		if in == nil {
			return err
		}
		err = do(in)
		if creates {
			err = fault.After(err, "graph %s was created", g.name)
		}
		if !errors.Is(err, follow.ErrGone) {
			return err
		} else if err := in.explainLoss(ctx); err != nil {
			return err
		}
	}
	return fault.TryAgainf("graph %s keeps being replaced; try again", g.name)
}

// instance returns nil and no error for a default graph that may be absent, and is.
func (g *Graph) instance(ctx context.Context, absent absence) (*instance, error) {
	if in := g.db.attachedAs(g.name); in != nil {
		return in, nil
	}
	r, err := g.db.resolve(ctx, g.name, nil)
	switch {
	case err != nil:
		return nil, err
	case r.Stage == registry.Ready:
		return g.db.attach(ctx, g.name, r)
	case g.name == DefaultGraph && absent != mustExist:
		return nil, nil
	}
	return nil, notFound(g.name)
}

func (db *DB) findOrCreate(ctx context.Context, name string, settings Settings) (*instance, error) {
	r, err := db.resolve(ctx, name, &settings)
	if err != nil {
		return nil, err
	}
	in, err := db.attach(ctx, name, r)
	return in, fault.After(err, "graph %s was created", name)
}

func notFound(name string) error {
	return fault.Newf(ErrNotFound, "there is no graph %s; create it with graph create, or check --redis, --sql and --prefix", name)
}

func (db *DB) attachedAs(name string) *instance {
	db.mu.RLock()
	defer db.mu.RUnlock()
	return db.attached[name]
}

// attach returns the instance of a record, which from then on is that of its name.
func (db *DB) attach(ctx context.Context, name string, r record) (*instance, error) {
	if in := db.attachedAs(name); in != nil && in.Identity == r.Identity {
		return in, nil
	} else if err := db.checkFit(ctx, name, r.Settings); err != nil {
		return nil, err
	}
	in := db.newInstance(name, r)
	// A process that lives for one read must not answer from what a killed one left.
	quick, cancel := peer.Hurry(ctx)
	defer cancel()
	_ = in.settle(quick) // Whatever needs this to work reports why it does not.
	db.mu.Lock()
	defer db.mu.Unlock()
	if known := db.attached[name]; known != nil && known.Identity == r.Identity {
		return known, nil
	}
	db.attached[name] = in
	return in, nil
}

// checkFit makes the checks for a graph in Redis that Open left out, since with a
// database it may have been only a copy.
func (db *DB) checkFit(ctx context.Context, name string, s Settings) error {
	if s.Authority == SQL || db.sql == nil {
		return nil
	}
	// Only this one is made unasked, as by a process with no database after a flush.
	if name == DefaultGraph && db.inSQL(ctx, name) {
		return shadowed(name)
	}
	return db.peer.Client.Check(ctx, db.allowEviction)
}

func shadowed(name string) error {
	return fault.Damagedf("graph %s is in SQL, but Redis lost it and another has taken its name there; "+
		"export that one and drop it, both without this database, and import what it had", name)
}

func (db *DB) detach(in *instance) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.attached[in.name] == in {
		delete(db.attached, in.name)
	}
}

// explainLoss finds out why a marker or a row is gone, and returns nil if the graph
// was dropped or restored. An empty graph must not pass for a new one.
func (in *instance) explainLoss(ctx context.Context) error {
	db := in.db
	if in.Authority == SQL {
		known, live, err := db.sql.Knows(ctx, in.Identity)
		if err != nil || !known && !in.restoredOver(ctx) {
			return cmp.Or(err, notOurDatabase(in.name))
		} else if live {
			return in.explainMarker(ctx)
		}
		db.detach(in)
		return nil
	}
	r, err := lookUp(ctx, db.patient, in.name)
	if err != nil {
		return err
	}
	// Read second, since a drop is listed before its record goes.
	switch dropped, err := db.patient.WasDropped(ctx, in.Identity); {
	case err != nil:
		return err
	case dropped, r.RestoredFrom != "" && r.Identity != in.Identity:
		db.detach(in)
		return nil
	case r.Identity == in.Identity:
		return fault.Damagedf("graph %s has lost a shard: its keys were flushed, evicted or deleted; restore it from a backup, or drop it and import it again", in.name)
	case r.Stage == "":
		return fault.Damagedf("graph %s has vanished without being dropped: Redis was flushed, or restarted without its data; "+
			"restore it from a backup, or create it again to start empty", in.name)
	}
	db.detach(in)
	err = fault.Damagedf("graph %s was lost and has been created anew, without its earlier edges; further calls will use the new one", in.name)
	db.peer.Logger.Error("a graph was lost", "graph", in.name, "error", err)
	return err
}

// restoredOver reports whether a graph from a backup has taken the name, as one does
// when the database is lost.
func (in *instance) restoredOver(ctx context.Context) bool {
	r, _ := lookUp(ctx, in.db.patient, in.name) // Its caller has an error to report either way.
	return r.RestoredFrom != "" && r.Identity != in.Identity
}

// explainMarker is for a graph that SQL still has. It returns nil if Redis had only
// been flushed, or had gone back to a graph that is since dropped.
func (in *instance) explainMarker(ctx context.Context) error {
	if _, err := in.db.resolve(ctx, in.name, nil); err != nil {
		return err
	} else if err := in.redis.Mark(ctx); !errors.Is(err, follow.ErrGone) {
		return err
	}
	return shadowed(in.name)
}

func notOurDatabase(name string) error {
	return fault.Newf(fault.ErrConflict, "graph %s is kept in a SQL database that this process was not given; name that one with --sql (Options.SQL)", name)
}
