package blocklist

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/ban"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// Create makes a list, or returns the one of that name if it has the same settings.
func (db *DB) Create(ctx context.Context, name string, settings Settings) (*List, error) {
	settings = settings.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	} else if settings.Authority == SQL && db.sql == nil {
		return nil, fault.Invalidf("list %s needs a SQL database; give one with --sql (Options.SQL)", name)
	}
	if err := peer.CheckName("list", name); err != nil {
		return nil, err
	}
	// The list may exist only because of an earlier attempt that was never confirmed.
	if settings.Authority == Redis {
		if err := db.catalog.Confirm(ctx, name); err != nil {
			return nil, err
		}
	}
	in, err := db.findOrCreate(ctx, name, settings)
	if err != nil {
		return nil, err
	} else if in.settings != settings {
		return nil, fault.Newf(fault.ErrConflict, "list %s exists with other settings (%s); choose another name, or export and drop it first", name, in.settings.stored())
	}
	list := db.List(name)
	if in.sql == nil {
		return list, nil
	}
	return list, list.use(ctx, mustExist, func(in *instance) error {
		head, err := in.sql.Head(ctx)
		if err == nil {
			err = in.publish(ctx, head.Revision)
		}
		if errors.Is(err, ErrTryAgain) && head.Token != "" {
			return nil // The list exists, and the upkeep publishes it.
		}
		return fault.After(err, "list %s was created", name)
	})
}

func (db *DB) findOrCreate(ctx context.Context, name string, settings Settings) (*instance, error) {
	for created := false; ; created = true {
		in, m, err := db.find(ctx, name)
		switch {
		case err != nil && created:
			return nil, fault.After(err, "list %s was created", name)
		case err != nil:
			return nil, err
		case in != nil:
			return db.attach(ctx, in), nil
		}
		r := bansql.Record{Identity: rand.Int64() | 1, Settings: settings.stored()}
		if settings.Authority == SQL {
			err = db.sql.Create(ctx, name, r, db.now())
		} else {
			in, err = db.newInstance(name, r, m)
			if err == nil {
				err = in.redis.Create(ctx, m)
			}
		}
		if err != nil {
			return nil, fault.IfUnknown(err, "list %s may have been created; create it again to be sure", name)
		}
	}
}

// Lists returns the names of all lists, in order. If only the database fails, it returns
// those that Redis has, which are then not nil, beside the error.
func (db *DB) Lists(ctx context.Context) (names []string, err error) {
	listed, err := db.catalog.Names(ctx)
	if err != nil {
		return nil, err
	}
	names = []string{}
	for _, name := range listed {
		if m, err := db.catalog.Lookup(ctx, name); err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		} else if m.Exists() || m.State == banredis.Restoring || err != nil {
			names = append(names, name)
		}
	}
	if db.sql != nil {
		listed, err = db.inSQL.get(ctx, 0, db.sql.Names)
		names = append(names, listed...)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// ListsInSQL returns the names of the lists whose authority is [SQL]. It does not ask
// Redis, so it answers during an outage.
func (db *DB) ListsInSQL(ctx context.Context) ([]string, error) {
	if db.sql == nil {
		return nil, nil
	}
	return db.sql.Names(ctx)
}

// Info describes a list.
type Info struct {
	Settings Settings
	// Revision is that of the last change. Unpublished counts those that SQL has
	// and Redis does not yet.
	Revision, Unpublished int64
	// RedisErr says why Redis could not be asked about a list that SQL has. Unpublished then
	// counts from when this process last heard from Redis, or else first failed to publish.
	RedisErr error
	// Verified is when the list was last verified, and Drift what that repaired.
	Verified time.Time
	Drift    int
	// Losses counts the times that Redis lost a change that it had acknowledged to
	// this process.
	Losses int64
	// PlainSets has the key of each kind's plain set, if the list keeps them.
	PlainSets map[Kind]string
}

// Memory returns the bytes that the list takes in Redis, or -1 where the server will
// not say. It looks at every key.
func (l *List) Memory(ctx context.Context) (bytes int64, err error) {
	err = l.use(ctx, mustExist, func(in *instance) (err error) {
		bytes, err = in.redis.Memory(ctx)
		return err
	})
	return bytes, err
}

// Info describes the list.
func (l *List) Info(ctx context.Context) (info Info, err error) {
	err = l.use(ctx, mustExist, func(in *instance) error {
		var head ban.Head
		if in.sql != nil {
			head, err = in.sql.Head(ctx)
			if err != nil && !errors.Is(err, bansql.ErrNoList) {
				return err
			}
		}
		m, err := in.redis.Marker(ctx)
		if err != nil && (head.Token == "" || errors.Is(err, ErrInvalid)) {
			return err
		}
		var redisErr error
		if errors.Is(err, ErrTryAgain) {
			m, redisErr = in.redis.Last(), err
		}
		revision := max(m.Revision, head.Revision)
		info = Info{Settings: in.settings, Revision: revision, RedisErr: redisErr, Verified: timeOf(m.Verified), Drift: m.Drift, Losses: in.redis.Losses.Load()}
		if redisErr == nil || m.Exists() {
			info.Unpublished = revision - m.Revision
		} else if first := in.firstUnpublished.Load(); first > 0 {
			info.Unpublished = max(revision-first+1, 0)
		}
		if in.settings.PlainSets {
			info.PlainSets = map[Kind]string{}
			for _, kind := range ban.Kinds {
				info.PlainSets[Kind(kind)] = in.redis.PlainSet(kind)
			}
		}
		return nil
	})
	return info, err
}
