package graphhot

import (
	"context"
	"errors"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// View looks at some users' follows in one round trip, if Redis has them, and loads those
// it has not. Copies lack a side of the other kinds, so SQL answers for those.
func (g *Graph) View(ctx context.Context, kind follow.Kind, users ...follow.User) (views []follow.View, err error) {
	if kind != follow.KindFollow {
		return g.Graph.View(ctx, kind, users...)
	}
	views = make([]follow.View, len(users))
	copies, missed := g.copies(ctx, users...)
	for i := 0; i < len(users) && err == nil; i++ {
		if missed == nil && copies[i].Readable() {
			views[i] = copies[i].View(kind)
			g.keepWarm(ctx, users[i], copies[i])
		} else {
			views[i], err = g.viewCold(ctx, users[i], missed)
		}
	}
	return views, err
}

// viewCold is for a user whose copy could not be read, given the error of that look.
func (g *Graph) viewCold(ctx context.Context, u follow.User, missed error) (follow.View, error) {
	inSQL := func() (follow.View, error) {
		views, err := g.Graph.View(ctx, follow.KindFollow, u)
		if err != nil {
			return follow.View{}, err
		}
		return views[0], nil
	}
	// A user with no row gets no copy, or asking about one who was erased would bring the id back.
	if view, err := inSQL(); err != nil || view.Version == 0 || missed != nil && !errors.Is(missed, follow.ErrGone) {
		return view, err
	}
	c, err := g.load(ctx, u)
	if err == nil && c.Readable() {
		return c.View(follow.KindFollow), nil
	} else if errors.Is(err, graphsql.ErrCountsDiffer) {
		return follow.View{}, err
	}
	return inSQL()
}

var errDistrusted = errors.New("the copies may be behind")

func (g *Graph) copies(ctx context.Context, users ...follow.User) ([]graphredis.Copy, error) {
	if !g.trustsCopies(ctx) {
		return nil, errDistrusted
	}
	quick, cancel := peer.Hurry(ctx)
	defer cancel()
	copies, err := g.redis.Copies(quick, users...)
	if errors.Is(err, fault.ErrTryAgain) && ctx.Err() == nil {
		g.backOff()
	}
	return copies, err
}

func (g *Graph) keepWarm(ctx context.Context, u follow.User, c graphredis.Copy) {
	if g.now()-c.Used > g.touchEvery() {
		ctx, cancel := peer.Hurry(ctx)
		defer cancel()
		_ = g.redis.Touch(ctx, u) // At worst, the copy is loaded once more.
	}
}

// touchEvery is how far, in seconds, a copy's time of last use may lag.
func (g *Graph) touchEvery() int64 { return int64(g.idleAfter.Seconds()) / 8 }

// load makes a user's copy readable if it can.
func (g *Graph) load(ctx context.Context, u follow.User) (c graphredis.Copy, err error) {
	// Those who share a load still look for themselves, so none sees the past.
	_, err, _ = g.loads.Do(string(u), func() (any, error) { return nil, g.refresh(ctx, u) })
	if err != nil {
		return c, err
	}
	copies, err := g.copies(ctx, u)
	if err == nil && copies[0].Loaded() && !copies[0].Readable() && g.catchUp(ctx, u, copies[0].Wanted) == nil {
		copies, err = g.copies(ctx, u)
	}
	if err != nil {
		return c, err
	}
	return copies[0], nil
}

func (g *Graph) refresh(ctx context.Context, u follow.User) error {
	copies, err := g.copies(ctx, u)
	if errors.Is(err, follow.ErrGone) {
		// Redis was flushed, unless the graph was dropped.
		_, err = g.Backlog(ctx)
		if err == nil {
			err = g.mark(ctx)
		}
	} else if err == nil && copies[0].Damaged {
		err = g.redis.Discard(ctx, u)
	}
	if err != nil {
		return err
	}
	err = g.redis.Load(ctx, u, func() (follow.Snapshot, error) {
		s, err := g.Snapshot(ctx, u, g.redis.HotFollowers)
		if err == nil && s.Version == 0 {
			err = errErased
		}
		return s, err
	})
	if errors.Is(err, errErased) {
		return g.redis.Discard(ctx, u)
	}
	return err
}

var errErased = errors.New("the user has just been erased")

// Beyond returns what reads on from a view. It uses no copy that is older than the view,
// whose lists would not go with the view's counts.
func (g *Graph) Beyond(v follow.View) follow.Deep {
	if v.Kind != follow.KindFollow {
		return g.Graph.Beyond(v)
	}
	return atLeast{g, v.Version}
}

// atLeast reads a user's follows at a version or a later one.
type atLeast struct {
	graph   *Graph
	version int64
}

func (a atLeast) Older(ctx context.Context, u follow.User, side follow.Side, before follow.Record, wanted int) (follow.List, bool, error) {
	g := a.graph
	if g.trustsCopies(ctx) {
		quick, cancel := peer.Hurry(ctx)
		defer cancel()
		records, more, err := g.redis.OlderCopied(quick, u, a.version, side, before, wanted)
		if err == nil {
			return records, more, nil
		} else if errors.Is(err, fault.ErrDamaged) {
			_ = g.redis.Discard(quick, u) // If not, the next reader does.
		}
	}
	return g.Graph.Beyond(follow.View{}).Older(ctx, u, side, before, wanted)
}
