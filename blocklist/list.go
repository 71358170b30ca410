package blocklist

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/lifecycle"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// DefaultList is created by the first change to it, and until then reads as empty.
const DefaultList = "default"

// List is a handle on the list of one name. It is cheap, and needs no closing.
type List struct {
	db   *DB
	name string
}

// List returns a handle, without looking whether the list exists.
func (db *DB) List(name string) *List { return &List{db, name} }

const mustExist, emptyIfAbsent, createIfAbsent = lifecycle.MustExist, lifecycle.EmptyIfAbsent, lifecycle.CreateIfAbsent

func (l *List) use(ctx context.Context, absent lifecycle.Absence, do func(*instance) error) error {
	return l.db.instances.Use(ctx, l.name, absent, do)
}

// open attaches the list of a name, if there is one.
func (db *DB) open(ctx context.Context, name string) (*instance, error) {
	in, _, err := db.find(ctx, name)
	if in == nil {
		return nil, err
	}
	return db.attach(ctx, in), nil
}

func (db *DB) createDefault(ctx context.Context) (*instance, error) {
	return db.findOrCreate(ctx, DefaultList, Settings{}.withDefaults())
}

func notFound(_ context.Context, name string) error {
	return fault.Newf(fault.ErrNotFound, "there is no list %s; create it with block create, or check --redis, --sql and --prefix", name)
}

// explainLoss returns nil if an instance has gone in an orderly way, and then detaches it.
func (in *instance) explainLoss(ctx context.Context, cause error) (err error) {
	defer func() {
		if err == nil {
			in.db.instances.Detach(in.name, in)
		}
	}()
	m, err := in.db.catalog.Lookup(ctx, in.name)
	same := m.Exists() && m.Identity == in.redis.Identity
	if same {
		if explained, err := in.explainMove(ctx, m, cause); explained {
			return err
		}
	}
	switch {
	case err != nil:
		return err
	case m.State == banredis.Restoring:
		return dump.Restoring("list", in.name)
	case m.State == banredis.Dropped, m.Exists() && !same && m.Accepted:
		return nil
	case errors.Is(cause, bansql.ErrNoList):
		if ours, err := in.db.sql.HasHad(ctx, in.redis.Identity); err != nil || !ours {
			return cmp.Or(err, in.notOurDatabase())
		} else if same {
			return fault.Newf(fault.ErrNotFound, "list %s is being dropped; if that was cut short, drop it again", in.name)
		}
		return nil
	case same:
		return nil
	case m.Exists():
		return replaced(in.name)
	case in.settings.Authority == SQL:
		wake(in.db.publishSoon)
		return fault.TryAgainf("Redis has lost list %s, which any process that has its SQL database rebuilds; try again shortly", in.name)
	}
	return fault.Damagedf("Redis has lost list %s: it was flushed, evicted or restarted empty; restore it, or create and import it again and then run block sync", in.name)
}

func replaced(name string) error {
	return fault.Damagedf("list %s was lost, and another has taken its name; once that has what it should, accept it with block sync", name)
}

// find returns the list of a name if there is one, and the marker that Redis has.
// SQL is needed only for a name that Redis does not know, or cannot be asked about.
func (db *DB) find(ctx context.Context, name string) (*instance, banredis.Marker, error) {
	if err := peer.CheckName("list", name); err != nil {
		return nil, banredis.Marker{}, err
	}
	m, err := db.lookUp(ctx, name)
	if m.State == banredis.Restoring {
		return nil, m, dump.Restoring("list", name)
	}
	if db.sql != nil && !m.Exists() && (err == nil || errors.Is(err, ErrTryAgain)) {
		r, sqlErr := db.sql.Lookup(ctx, name)
		switch {
		case r.Identity != 0:
			in, err := db.newInstance(name, r, banredis.Marker{})
			return in, m, err
		case err == nil:
			err = sqlErr
		case db.peer.Greeted():
			m, err = db.catalog.Lookup(ctx, name)
		}
	}
	if err != nil || !m.Exists() {
		return nil, m, err
	}
	if db.sql != nil && m.Token == "" {
		if moved, err := db.findMoved(ctx, name, m); moved != nil || err != nil {
			return moved, m, err
		}
	}
	in, err := db.newInstance(name, bansql.Record{Identity: m.Identity, Settings: m.Settings}, m)
	if err == nil && m.Moving && in.sql != nil {
		in.tryToCompleteMove(ctx, m)
	}
	return in, m, err
}

func (db *DB) lookUp(ctx context.Context, name string) (banredis.Marker, error) {
	if err := db.peer.GreetOnce(ctx); err != nil {
		return banredis.Marker{}, err
	} else if db.sql == nil {
		return db.catalog.Lookup(ctx, name)
	}
	ctx, cancel := peer.Hurry(ctx)
	defer cancel()
	return db.failFast.Lookup(ctx, name)
}

// attach makes in the instance of its name, unless that has the same identity.
func (db *DB) attach(ctx context.Context, in *instance) *instance {
	if inUse := db.instances.Attach(in.name, banredis.FormatIdentity(in.redis.Identity), in); inUse != in {
		return inUse
	}
	// A process that lives for one check must not answer from a copy that is behind.
	if in.sql != nil && in.redis.Last().Exists() {
		_, _ = in.catchUpInPlace(ctx) // Whoever needs this to work reports why it does not.
	}
	return in
}
