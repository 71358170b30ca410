package blocklist

import (
	"cmp"
	"context"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/blocklist/banredis"
)

// Drop removes a list and its entries. A SQL database keeps its audit log. It refuses a
// list that a [Mirror] in any process, which is still open, has been asked about in the
// last hour or has kept since Redis lost it.
func (db *DB) Drop(ctx context.Context, name string) error {
	if err := peer.CheckName("list", name); err != nil {
		return err
	} else if err := db.checkUnused(ctx, name); err != nil {
		return err
	}
	return db.drop(ctx, name, false)
}

// ForceDrop is [DB.Drop] even of a list that is in use. Its mirrors let go of it.
func (db *DB) ForceDrop(ctx context.Context, name string) error { return db.drop(ctx, name, true) }

func (db *DB) drop(ctx context.Context, name string, forced bool) error {
	in, m, err := db.find(ctx, name)
	switch {
	case m.State == banredis.Restoring:
		return db.dropFromRedis(ctx, name, m.Identity)
	case err != nil:
		return err
	case in == nil:
		return db.dropRemains(ctx, name, m, forced)
	}
	if in.settings.Authority == SQL {
		if err := db.dropFromSQL(ctx, in); err != nil {
			return err
		}
	}
	db.instances.Detach(name, nil)
	err = db.dropFromRedis(ctx, name, in.redis.Identity)
	if in.settings.Authority == SQL {
		return banredis.AfterDrop(err, name)
	}
	if err == nil && m.Moving && db.sql != nil {
		return fault.After(db.sql.DeleteArrival(ctx, m.Identity), "list %s was dropped, but SQL has what a move has left of it", name)
	}
	return err
}

// dropRemains removes what a drop that was cut short has left, or a list that Redis
// has lost and that mirrors have kept or the watcher has missed.
func (db *DB) dropRemains(ctx context.Context, name string, m banredis.Marker, forced bool) error {
	mirror, _, useErr := db.catalog.LastUse(ctx, name)
	lost, err := db.peer.Lost(ctx, "list", name)
	err = cmp.Or(useErr, err)
	switch {
	case err != nil:
	case m.State == banredis.Dropped:
		err = db.dropFromRedis(ctx, name, m.Identity)
	case mirror != "" && forced, lost != "":
		return db.dropFromRedis(ctx, name, 0)
	}
	return cmp.Or(err, fault.Newf(fault.ErrNotFound, "there is no list %s to drop", name))
}

func (db *DB) dropFromRedis(ctx context.Context, name string, identity int64) error {
	if err := db.catalog.Drop(ctx, db.peer, name, identity); err != nil {
		return err
	}
	if err := db.catalog.DropLedger(ctx, name); err != nil {
		return banredis.AfterDrop(err, name)
	}
	return banredis.AfterDrop(db.catalog.EndAllUses(ctx, name), name)
}

func (db *DB) dropFromSQL(ctx context.Context, in *instance) error {
	if db.sql == nil {
		return in.notOurDatabase()
	}
	if ours, err := db.sql.HasHad(ctx, in.redis.Identity); err != nil {
		return err
	} else if !ours {
		return in.notOurDatabase()
	}
	return db.sql.Drop(ctx, in.name)
}
