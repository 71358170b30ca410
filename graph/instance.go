package graph

import (
	"context"
	"errors"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/registry"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphhot"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
)

// store is what an authority does. All else is built on it, once.
type store interface {
	// View looks at some users' edges of one kind, and Beyond reads on from there.
	View(context.Context, follow.Kind, ...follow.User) ([]follow.View, error)
	Beyond(follow.View) follow.Deep
	// Peek is View for the follows of users who are only being shown. It loads no copy,
	// and so its round trips do not grow with the users.
	Peek(context.Context, ...follow.User) ([]follow.View, error)
	// Standings returns how a user stands to each of some others, who may repeat or be that
	// user. It may leave out Out[KindPrivate] and In[KindMute].
	Standings(ctx context.Context, u follow.User, others []follow.User) ([]follow.Standing, error)
	// FollowsAmong returns, in any order, the follows from any of some distinct users to any of some others.
	FollowsAmong(ctx context.Context, followers, followees []follow.User) ([]follow.Edge, error)
	// Edges visits the edges of every kind.
	Edges(context.Context, func(follow.Edge) error) error

	// Apply makes changes by the rules of follow.Decide, each follower's in order.
	Apply(context.Context, []follow.Change, follow.Request) (follow.Receipt, error)
	OpenImport(context.Context) (follow.Importer, error)

	HoldRemoval(context.Context, follow.User, time.Duration) error
	// NoteRemoval tells the imports that are open to leave a user out.
	NoteRemoval(context.Context, follow.User) error
	// Erase ends a removal, and leaves the id nowhere. If the user has an edge of any kind,
	// it reports false and the removal goes on.
	Erase(context.Context, follow.User) (erased bool, err error)
	Removals(context.Context) (abandoned map[follow.User]bool, err error)

	// Drain is the upkeep that is quick and urgent, and Reconcile the rest.
	Drain(context.Context) error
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
		Peer: db.peer, Client: db.peer.Client, Name: name, Identity: r.Identity,
		Tags: r.Tags, MaxFollowing: r.MaxFollowing, HotFollowers: r.HotFollowers, TempDir: db.tempDir,
	}
	in := &instance{record: r, db: db, name: name, redis: graphredis.New(config)}
	in.store = in.redis
	if r.Authority == SQL {
		config.Client = db.failFast.Registry.Client
		in.hot = graphhot.New(db.sql.Graph(r.Identity, r.MaxFollowing, db.now), graphredis.New(config), in.redis.Confirm, r.IdleAfter)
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

const mustExist, emptyIfAbsent, createIfAbsent = lifecycle.MustExist, lifecycle.EmptyIfAbsent, lifecycle.CreateIfAbsent

func (g *Graph) use(ctx context.Context, absent lifecycle.Absence, do func(*instance) error) error {
	return g.db.instances.Use(ctx, g.name, absent, do)
}

// open attaches the graph of a name, if there is one.
func (db *DB) open(ctx context.Context, name string) (*instance, error) {
	r, err := db.graphs.Resolve(ctx, name, nil)
	if r.Stage == "" {
		return nil, err
	}
	return db.attach(ctx, name, r)
}

func notFound(_ context.Context, name string) error {
	return fault.Newf(ErrNotFound, "there is no graph %s; create it with graph create, or check --redis, --sql and --prefix", name)
}

// attach returns the instance of a record, which from then on is that of its name.
func (db *DB) attach(ctx context.Context, name string, r record) (*instance, error) {
	if in := db.instances.Attached(name); in != nil && in.Identity == r.Identity {
		return in, nil
	} else if err := db.checkFit(ctx, name, r.Settings); err != nil {
		return nil, err
	}
	r, err := db.upgrade(ctx, name, r)
	if err != nil {
		return nil, err
	}
	in := db.newInstance(name, r)
	// A process that lives for one read must not answer from what a killed one left.
	quick, cancel := peer.Hurry(ctx)
	defer cancel()
	_ = in.drain(quick) // Whatever needs this to work reports why it does not.
	return db.instances.Attach(name, r.Identity, in), nil
}

// upgrade begins the migration of a graph that Redis holds in the old format. The record goes
// first, so that a process which knows only that format, and finds a marker changed, reads why.
func (db *DB) upgrade(ctx context.Context, name string, r record) (record, error) {
	if r.Format == recordFormat || r.Authority == SQL || r.Stage != registry.Ready {
		return r, nil
	}
	next := r
	next.Format = recordFormat
	next = next.at(registry.Ready)
	inForce, err := db.graphs.Swap(ctx, name, r, next)
	if err != nil {
		return r, err
	} else if inForce.Stored != next.Stored {
		return r, fault.TryAgainf("graph %s was dropped or replaced during the call; try again", name)
	}
	// A lost marker is for the call that needs it to report.
	if err := db.newInstance(name, next).redis.Fence(ctx); !errors.Is(err, follow.ErrGone) {
		return next, err
	}
	return next, nil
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

func notOurDatabase(name string) error {
	return fault.Newf(fault.ErrConflict, "graph %s is kept in a SQL database that this process was not given; name that one with --sql (Options.SQL)", name)
}
