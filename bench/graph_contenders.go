package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
)

const followerPage = 50

type edge struct {
	follower, followee string
	since              time.Time
}

// followStore is Redoubt or a peer. Its methods are safe for concurrent use.
type followStore interface {
	load([]edge)
	follow(follower, followee string)
	unfollow(follower, followee string)
	follows(follower, followee string) bool
	counts(user string) graph.Counts
	newestFollowers(user string) []graph.Link
}

func randomIDs(r *rand.Rand, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = strconv.FormatInt(r.Int64(), 10)
	}
	return ids
}

func randomPast(r *rand.Rand) time.Time {
	return time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(r.Int64N(int64(5 * 365 * day)))).Truncate(time.Second)
}

// randomFollows has each of followers follow so many of users.
func randomFollows(r *rand.Rand, followers, users []string, each int) []edge {
	edges, others := make([]edge, 0, len(followers)*each), slices.Clone(users)
	for _, user := range followers {
		for i, taken := 0, 0; taken < each; i++ {
			j := i + r.IntN(len(others)-i)
			others[i], others[j] = others[j], others[i]
			if others[i] != user {
				edges, taken = append(edges, edge{user, others[i], randomPast(r)}), taken+1
			}
		}
	}
	return edges
}

type ourGraph struct {
	*session
	ctx    context.Context
	client redis.UniversalClient
	graph  *graph.Graph
}

// newGraph makes a graph that is removed when the scope ends.
func (s *session) newGraph() ourGraph {
	s.Cleanup(s.removeKeys)
	client := s.dial()
	s.Cleanup(func() { _ = client.Close() })
	db, err := graph.Open(s.ctx, client, graph.Options{Prefix: s.prefix})
	s.check(err)
	s.Cleanup(func() { _ = db.Close() })
	g, err := db.Create(s.ctx, graph.DefaultGraph, graph.Settings{})
	s.check(err)
	return ourGraph{s, s.ctx, client, g}
}

func (o ourGraph) load(edges []edge) {
	im := o.graph.Import(graph.ImportOptions{})
	for _, e := range edges {
		o.check(im.Add(graph.Change{Follower: e.follower, Followee: e.followee, At: e.since}))
	}
	report, err := im.Commit(o.ctx)
	o.check(err)
	if report.Followed != len(edges) {
		o.Fatalf("bench: importing %d follows stored %d", len(edges), report.Followed)
	}
}

func (o ourGraph) follow(follower, followee string) {
	_, err := o.graph.Follow(o.ctx, follower, followee)
	o.check(err)
}

func (o ourGraph) unfollow(follower, followee string) {
	_, err := o.graph.Unfollow(o.ctx, follower, followee)
	o.check(err)
}

func (o ourGraph) follows(follower, followee string) bool {
	follows, err := o.graph.Follows(o.ctx, follower, followee)
	o.check(err)
	return follows
}

func (o ourGraph) counts(user string) graph.Counts {
	counts, err := o.graph.Counts(o.ctx, user)
	o.check(err)
	return counts
}

func (o ourGraph) newestFollowers(user string) []graph.Link {
	page, err := o.graph.Followers(o.ctx, user, graph.Query{Limit: followerPage})
	o.check(err)
	return page.Links
}

// recipe is a Set of followees, a sorted set of followers and a counter. Each
// change is one pipeline, so the counter drifts as it does in the wild.
type recipe struct {
	*session
	client redis.UniversalClient
}

func (s *session) newRecipe() recipe {
	s.Cleanup(s.removeKeys)
	client := s.dial()
	s.Cleanup(func() { _ = client.Close() })
	return recipe{s, client}
}

func (r recipe) followingKey(user string) string { return r.prefix + ":following:" + user }
func (r recipe) followersKey(user string) string { return r.prefix + ":followers:" + user }
func (r recipe) countKey(user string) string     { return r.prefix + ":count:" + user }

func (r recipe) send(pipe redis.Pipeliner) {
	_, err := pipe.Exec(r.ctx)
	r.check(err)
}

func (r recipe) load(edges []edge) {
	for batch := range slices.Chunk(edges, 1000) {
		pipe := r.client.Pipeline()
		for _, e := range batch {
			pipe.SAdd(r.ctx, r.followingKey(e.follower), e.followee)
			pipe.ZAddNX(r.ctx, r.followersKey(e.followee), redis.Z{Score: float64(e.since.Unix()), Member: e.follower})
			pipe.Incr(r.ctx, r.countKey(e.followee))
		}
		r.send(pipe)
	}
}

func (r recipe) follow(follower, followee string) { r.load([]edge{{follower, followee, time.Now()}}) }

func (r recipe) unfollow(follower, followee string) {
	pipe := r.client.Pipeline()
	pipe.SRem(r.ctx, r.followingKey(follower), followee)
	pipe.ZRem(r.ctx, r.followersKey(followee), follower)
	pipe.Decr(r.ctx, r.countKey(followee))
	r.send(pipe)
}

func (r recipe) follows(follower, followee string) bool {
	follows, err := r.client.SIsMember(r.ctx, r.followingKey(follower), followee).Result()
	r.check(err)
	return follows
}

func (r recipe) counts(user string) graph.Counts {
	pipe := r.client.Pipeline()
	following, followers := pipe.SCard(r.ctx, r.followingKey(user)), pipe.Get(r.ctx, r.countKey(user))
	r.send(pipe)
	n, err := followers.Int()
	r.check(err)
	return graph.Counts{Following: int(following.Val()), Followers: n}
}

func (r recipe) newestFollowers(user string) []graph.Link {
	members, err := r.client.ZRevRangeWithScores(r.ctx, r.followersKey(user), 0, followerPage-1).Result()
	r.check(err)
	links := make([]graph.Link, len(members))
	for i, m := range members {
		links[i] = graph.Link{ID: m.Member.(string), Since: time.Unix(int64(m.Score), 0)}
	}
	return links
}
