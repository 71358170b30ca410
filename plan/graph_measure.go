package plan

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/files/edgefile"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// MeasureGraph is [Graph], corrected by a sample. It needs no SQL database. A file gives
// the form of the ids, and the span of the times; how many follows a user has is still the workload's to say.
func MeasureGraph(ctx context.Context, client redis.UniversalClient, w GraphWorkload, h Hosting, s Sampling) (Forecast, error) {
	p, err := newGraphPlan(w, h)
	if err != nil {
		return Forecast{}, err
	}
	if s, err = s.resolve(); err != nil {
		return Forecast{}, err
	}
	sample := graphSample{seen: map[pair]bool{}, users: map[follow.User]*sides{}}
	if s.File == nil {
		p.generate(&sample, s.Items)
	} else if err := p.readSample(ctx, &sample, s); err != nil {
		return Forecast{}, err
	}
	err = p.measure(ctx, client, p.hosting, s, func(_ context.Context, sc *scratch) ([]trial, error) {
		t := trial{name: string(graph.Redis), items: len(sample.follows), model: graphOverhead}
		t.load = func(ctx context.Context) error { return sample.load(ctx, sc, p.span) }
		for user, sides := range sample.users {
			following, followers := p.listBytes(sides.following.count, sides.following.packed), p.listBytes(sides.followers.count, sides.followers.packed)
			t.model = t.model.plus(userKeys(shardKey(sc.prefix, scratchName), float64(len(user)), following, followers, false))
		}
		return []trial{t}, nil
	})
	if err != nil {
		return Forecast{}, err
	}
	return p.forecast(), nil
}

type pair struct{ follower, followee follow.User }

// sides has the ids in a user's two lists.
type sides struct{ following, followers idProfile }

type graphSample struct {
	follows []pair
	seen    map[pair]bool
	users   map[follow.User]*sides
}

func (g *graphSample) user(u follow.User) *sides {
	if g.users[u] == nil {
		g.users[u] = new(sides)
	}
	return g.users[u]
}

// add passes over what a graph would not store.
func (g *graphSample) add(p pair) {
	if p.follower == p.followee || g.seen[p] || g.user(p.follower).following.count == mostFollowing {
		return
	}
	g.seen[p], g.follows = true, append(g.follows, p)
	g.user(p.follower).following.add(p.followee)
	g.user(p.followee).followers.add(p.follower)
}

func randomUUID(random *rand.Rand) string {
	var id uuid.UUID
	for i := range id {
		id[i] = byte(random.Uint32())
	}
	return id.String()
}

// generateUsers returns n of the workload's, all different.
func (p *graphPlan) generateUsers(n int) []follow.User {
	random, users := newRandom(), make([]follow.User, n)
	for i := range users {
		id := strconv.FormatInt(1+int64(i)*(p.Users/int64(n)), 10)
		switch p.IDs {
		case WideIDs:
			id = strconv.FormatInt(random.Int64(), 10)
		case UUIDs:
			id = randomUUID(random)
		}
		users[i], _ = follow.ParseUser(id) // All these are valid.
	}
	return users
}

// generate gives users as many followees as the workload's have, until there are enough.
func (p *graphPlan) generate(sample *graphSample, items int) {
	each := min(int(math.Round(p.Follows)), items)
	users := p.generateUsers(int(min(int64(max(items/each, each+1)), p.Users)))
	others, random := slices.Clone(users), newRandom()
	for _, follower := range users[:min(len(users), items/each)] {
		for i := 0; int(sample.user(follower).following.count) < each; i++ {
			j := i + random.IntN(len(others)-i)
			others[i], others[j] = others[j], others[i]
			sample.add(pair{follower, others[i]})
		}
	}
}

// timeProfile adds up the times of some rows.
type timeProfile struct {
	// squares is the sum of the squared distances from the mean.
	count, mean, squares float64
	last                 follow.Seconds
	rises, falls         bool
}

func (t *timeProfile) add(at follow.Seconds) {
	if t.count > 0 {
		t.rises, t.falls = t.rises || at > t.last, t.falls || at < t.last
	}
	off := float64(at) - t.mean
	t.count, t.last = t.count+1, at
	t.mean += off / t.count
	t.squares += off * (float64(at) - t.mean)
}

// span returns the time over which so many follows would be spread. It goes by the variance, which
// a stray time moves little. Rows in order of time are a stretch of a log, whose pace the rest keep.
func (t *timeProfile) span(follows float64) time.Duration {
	seconds := math.Sqrt(12 * t.squares / t.count)
	if t.rises != t.falls {
		seconds = max(seconds, min(seconds*follows/t.count, usualSpan.Seconds()))
	}
	return time.Duration(max(seconds, 1)) * time.Second
}

// readSample takes the first follows of a file, and the sizes of ids and the span of times from all of it.
func (p *graphPlan) readSample(ctx context.Context, sample *graphSample, s Sampling) error {
	p.ids = idProfile{}
	options := edgefile.Options{
		FollowerColumn: s.FollowerColumn, FolloweeColumn: s.FolloweeColumn, ActionColumn: s.ActionColumn, Header: s.Header,
		Follower: s.Follower, TimeColumn: s.TimeColumn, TimeFormat: s.TimeFormat, Zone: s.Zone,
	}
	rows, times := rowLimit{ctx: ctx}, timeProfile{}
	summary, err := edgefile.Read("", s.File, options, func(row edgefile.Row) error {
		p.ids.add(row.Follower)
		p.ids.add(row.Followee)
		if row.Timed {
			times.add(row.Since)
		}
		if row.Verb == follow.Follow && len(sample.follows) < s.Items {
			sample.add(pair{row.Follower, row.Followee})
		}
		return rows.count(1)
	})
	p.noteBadLines(summary.Bad)
	if times.count > 1 {
		p.span = times.span(float64(p.Users) * p.Follows)
	} else {
		p.notef("The sample has no times, so the follows are taken to span three years.")
	}
	return p.conclude(s, err, len(sample.follows), "follows", summary.Notes)
}

func (g *graphSample) load(ctx context.Context, sc *scratch, span time.Duration) error {
	const followsPerStep = 10_000
	db, err := graph.Open(ctx, sc.client.Redis, graph.Options{Prefix: sc.prefix, AllowEviction: true, NoUpkeep: true})
	if err != nil {
		return err
	}
	defer db.Close()
	var created *graph.Graph
	err = finishing(ctx, func(ctx context.Context) (err error) {
		created, err = db.Create(ctx, scratchName, graph.Settings{MaxFollowing: mostFollowing, Shards: 1})
		return err
	})
	if err != nil {
		return err
	}
	random := newRandom()
	for step := range slices.Chunk(g.follows, followsPerStep) {
		im := created.Import(graph.ImportOptions{})
		for _, p := range step {
			at := sampleEpoch.Add(-time.Duration(random.Int64N(int64(span))))
			_ = im.Add(graph.Change{Follower: p.follower.String(), Followee: p.followee.String(), At: at}) // Commit repeats its error.
		}
		if err := finishing(ctx, func(ctx context.Context) error { _, err := im.Commit(ctx); return err }); err != nil {
			return err
		}
	}
	return nil
}
