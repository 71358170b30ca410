package blocklist

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/dump"
	"github.com/redoubt/redoubt/internal/base/fault"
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

// absence is what to do about a default list that does not exist.
type absence int

const (
	mustExist absence = iota
	emptyIfAbsent
	createIfAbsent
)

var errClosed = fault.Invalidf("the blocklists are closed; open them again")

// use calls do with the list's instance, and again if that has been replaced.
func (l *List) use(ctx context.Context, absent absence, do func(*instance) error) error {
	if l.db.peer.Lifetime.Err() != nil {
		return errClosed
	}
	for range 3 {
		in, err := l.instance(ctx, absent)
		creates := in == nil && err == nil && absent == createIfAbsent
		if creates {
			in, err = l.db.findOrCreate(ctx, l.name, Settings{}.withDefaults())
		}
		if in == nil {
			return err
		}
		err = do(in)
		if creates {
			err = fault.After(err, "list %s was created", l.name)
		}
		if !errors.Is(err, banredis.ErrGone) && !errors.Is(err, bansql.ErrNoList) {
			return err
		}
		if err := l.explainLoss(ctx, in, err); err != nil {
			return err
		}
		l.db.detach(in)
	}
	return fault.TryAgainf("list %s keeps being replaced; try again", l.name)
}

// instance returns nil and no error for a default list that may be absent, and is.
func (l *List) instance(ctx context.Context, absent absence) (*instance, error) {
	l.db.mu.RLock()
	in := l.db.attached[l.name]
	l.db.mu.RUnlock()
	if in != nil {
		return in, nil
	}
	in, _, err := l.db.find(ctx, l.name)
	switch {
	case err != nil:
		return nil, err
	case in != nil:
		return l.db.attach(ctx, in), nil
	case l.name != DefaultList || absent == mustExist:
		return nil, fault.Newf(fault.ErrNotFound, "there is no list %s; create it with block create, or check --redis, --sql and --prefix", l.name)
	}
	return nil, nil
}

// explainLoss returns nil if an instance has gone in an orderly way.
func (l *List) explainLoss(ctx context.Context, in *instance, cause error) error {
	m, err := l.db.catalog.Lookup(ctx, l.name)
	same := m.Exists() && m.Identity == in.redis.Identity
	switch {
	case err != nil:
		return err
	case m.State == banredis.Restoring:
		return dump.Restoring("list", l.name)
	case m.State == banredis.Dropped, m.Exists() && !same && m.Accepted:
		return nil
	case errors.Is(cause, bansql.ErrNoList):
		if ours, err := l.db.sql.HasHad(ctx, in.redis.Identity); err != nil || !ours {
			return cmp.Or(err, in.notOurDatabase())
		} else if same {
			return fault.Newf(fault.ErrNotFound, "list %s is being dropped; if that was cut short, drop it again", l.name)
		}
		return nil
	case same:
		return nil
	case m.Exists():
		return replaced(l.name)
	case in.settings.Authority == SQL:
		wake(l.db.publishSoon)
		return fault.TryAgainf("Redis has lost list %s, which any process that has its SQL database rebuilds; try again shortly", l.name)
	}
	return fault.Damagedf("Redis has lost list %s: it was flushed, evicted or restarted empty; restore it, or create and import it again and then run block sync", l.name)
}

func replaced(name string) error {
	return fault.Damagedf("list %s was lost, and another has taken its name; once that has what it should, accept it with block sync", name)
}

// find returns the list of a name if there is one, and the marker that Redis has.
// SQL is asked only about a name that Redis does not know, or cannot be asked about.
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
	in, err := db.newInstance(name, bansql.Record{Identity: m.Identity, Settings: m.Settings}, m)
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
	db.mu.Lock()
	if known := db.attached[in.name]; known != nil && known.redis.Identity == in.redis.Identity {
		db.mu.Unlock()
		return known
	}
	db.attached[in.name] = in
	db.mu.Unlock()
	// A process that lives for one check must not answer from a copy that is behind.
	if in.sql != nil && in.redis.Last().Exists() {
		_, _ = in.catchUpInPlace(ctx) // Whoever needs this to work reports why it does not.
	}
	return in
}

func (db *DB) detach(in *instance) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.attached[in.name] == in {
		delete(db.attached, in.name)
	}
}
