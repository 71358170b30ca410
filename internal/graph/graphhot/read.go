package graphhot

import (
	"context"
	"errors"
	"maps"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/graph/graphredis"
	"github.com/redoubt/redoubt/internal/graph/graphsql"
)

// View looks at some users, in one round trip if Redis has them. It loads those it has not.
func (g *Graph) View(ctx context.Context, _ follow.Kind, users ...follow.User) (views []follow.View, err error) {
	views = make([]follow.View, len(users))
	copies, missed := g.copies(ctx, users...)
	for i := 0; i < len(users) && err == nil; i++ {
		if missed == nil && copies[i].Readable() {
			views[i] = copies[i].View
			g.keepWarm(ctx, users[i], copies[i])
		} else if c, loadErr := g.load(ctx, users[i], missed); loadErr == nil && c.Readable() {
			views[i] = c.View
		} else if errors.Is(loadErr, graphsql.ErrCountsDiffer) {
			err = loadErr
		} else {
			views[i], err = g.Graph.View(ctx, users[i])
		}
	}
	return views, err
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

// load makes a user's copy readable if it can, given the error of the last look.
func (g *Graph) load(ctx context.Context, u follow.User, cause error) (c graphredis.Copy, err error) {
	if cause != nil && !errors.Is(cause, follow.ErrGone) {
		return c, cause
	}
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
	return g.redis.Load(ctx, u, func() (follow.Snapshot, error) { return g.Snapshot(ctx, u, g.redis.HotFollowers) })
}

// Beyond returns what reads on from a view. It uses no copy that is older than the view,
// whose lists would not go with the view's counts.
func (g *Graph) Beyond(v follow.View) follow.Deep { return atLeast{g, v.Version} }

// atLeast reads a user at a version or a later one.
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
	return g.Older(ctx, u, side, before, wanted)
}

// FollowersAmong returns since when each of the candidates who follow a user has.
// It loads nobody: being asked about does not make a user active.
func (g *Graph) FollowersAmong(ctx context.Context, u follow.User, candidates []follow.User) (map[follow.User]follow.Seconds, error) {
	const mostCopies = 128 // For more, SQL's index is the less work.
	if len(candidates) > mostCopies {
		return g.Graph.FollowersAmong(ctx, u, candidates)
	}
	var cold []follow.User
	found := map[follow.User]follow.Seconds{}
	copies, err := g.copies(ctx, candidates...)
	for i, candidate := range candidates {
		if err != nil || !copies[i].Readable() || copies[i].View.More[follow.Following] {
			cold = append(cold, candidate)
		} else if r := copies[i].View.Newest[follow.Following].Find(u); r != "" {
			found[candidate] = r.Time()
		}
	}
	inSQL, err := g.Graph.FollowersAmong(ctx, u, cold)
	maps.Copy(found, inSQL)
	return found, err
}
