package blocklist

import (
	"cmp"
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/blocklist/banredis"
	"github.com/redoubt/redoubt/internal/blocklist/bansql"
)

// Verification is what a comparison found, all of which it has repaired.
type Verification struct {
	Entries      int     `json:"entries" doc:"How many the list has"`
	Rebuilt      bool    `json:"rebuilt" doc:"Whether Redis had lost the list"`
	Replayed     int64   `json:"replayed" doc:"The revisions that Redis had missed"`
	Missing      int     `json:"missing" doc:"With extra and changed, the entries in which Redis differed from SQL"`
	Extra        int     `json:"extra"`
	Changed      int     `json:"changed"`
	Examples     []Entry `json:"examples,omitempty" doc:"Some of those entries"`
	DamagedPages int     `json:"damaged_pages" doc:"The keys that were lost or unreadable"`
	SetMembers   int     `json:"set_members" doc:"Those that the plain sets lacked or should not have had"`
}

// Verify reads the whole list. It compares Redis with SQL, if that is the
// authority, and the plain sets with the list, by content, and repairs what
// differs. Changes may go on meanwhile, and checks see nothing but the repairs.
// Damage that it cannot repair is [ErrDamaged].
func (l *List) Verify(ctx context.Context) (v Verification, err error) {
	err = l.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		v, err = in.verify(ctx, false)
		return err
	})
	return v, err
}

// Sync is [List.Verify] that also accepts what cannot be repaired: a list that has
// taken the name of one that was lost, a SQL database restored from a backup, or,
// where Redis is the authority, the loss of damaged pages. Mirrors keep their last
// good list until then. It never creates a list: to accept an empty one, create that.
func (l *List) Sync(ctx context.Context) (v Verification, err error) {
	in, _, err := l.db.find(ctx, l.name)
	if err != nil {
		return v, err
	}
	if known := l.db.instances.Attached(l.name); known != nil && in != nil && in.redis.Identity != known.redis.Identity {
		l.db.instances.Detach(l.name, known)
	}
	err = l.use(ctx, emptyIfAbsent, func(in *instance) (err error) {
		if v, err = in.verify(ctx, true); err != nil {
			return err
		}
		return in.redis.Accept(ctx)
	})
	return v, err
}

func (in *instance) verify(ctx context.Context, acceptLoss bool) (v Verification, err error) {
	if _, err := in.authority(); err != nil {
		return v, err
	}
	if in.sql != nil {
		err = in.replay(ctx, acceptLoss, &v)
	} else {
		err = in.checkUnshadowed(ctx)
	}
	if err != nil {
		return v, err
	}
	err = in.redis.RunJob(ctx, func(job *banredis.Job) error {
		found, err := in.reconcileWith(ctx, job, banredis.ReconcileOptions{Verify: true, AcceptLoss: acceptLoss})
		v.Entries, v.Missing, v.Extra, v.Changed = found.Entries, found.Missing, found.Extra, found.Changed
		v.DamagedPages, v.SetMembers = found.DamagedPages, found.Members
		for _, e := range found.Examples {
			v.Examples = append(v.Examples, entryOf(e))
		}
		return err
	})
	return v, err
}

// replay brings Redis to SQL's revision.
func (in *instance) replay(ctx context.Context, acceptLoss bool, v *Verification) error {
	before, err := in.db.catalog.Lookup(ctx, in.name)
	if err != nil {
		return err
	}
	after, err := in.catchUp(ctx)
	if acceptLoss && errors.Is(err, bansql.ErrDiverged) {
		err = in.redis.Restart(ctx, before)
		if err == nil {
			after, err = in.catchUp(ctx)
		}
	}
	v.Rebuilt = after.State == banredis.Loading
	if !v.Rebuilt {
		v.Replayed = max(after.Revision-before.Revision, 0)
	}
	return err
}

// checkUnshadowed fails if a list in Redis hides one of the same name in SQL.
func (in *instance) checkUnshadowed(ctx context.Context) error {
	if in.db.sql == nil {
		return nil
	}
	// This list does not need SQL, so neither does its verification.
	if r, _ := in.db.sql.Lookup(ctx, in.name); r.Identity != 0 {
		return cmp.Or(in.followMove(ctx, r), shadowed(in.name))
	}
	return nil
}
