package graphredis

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// process returns the graph "g" as a new process has it.
func process(t *testing.T, client redis.UniversalClient, shards int) *Graph {
	p, err := peer.New(t.Context(), client, peer.Config{Patience: time.Minute})
	check(t, err)
	t.Cleanup(p.Close)
	return New(Config{Peer: p, Client: p.Client, Name: "g", Identity: "id", Tags: redisx.SpreadTags(shards), MaxFollowing: 100_000})
}

func user(id any) follow.User {
	u, _ := follow.ParseUser(fmt.Sprint(id))
	return u
}

// everyKindOfID has those whose bytes are likely to lie across the records of others.
func everyKindOfID(r *rand.Rand, n int) (users []follow.User) {
	for i := range n {
		ids := []any{i / 6, r.Int64(), r.Uint64() | 1<<63, fmt.Sprintf("123e4567-e89b-12d3-a456-%012d", i), fmt.Sprintf("u%063d", i), fmt.Sprintf("v%063d", i)}
		users = append(users, user(ids[i%len(ids)]))
	}
	return users
}

// someTime gives ties, and gaps of every length.
func someTime(r *rand.Rand) follow.Seconds {
	return follow.Seconds(r.Uint32() >> []int{0, 4, 12, 20, 27, 32}[r.IntN(6)])
}

// model is each edge, without its time, and that time.
type model map[follow.Edge]follow.Seconds

func (m model) apply(c follow.Change) follow.Result {
	tie := func(a, b follow.User, kind follow.Kind) follow.Tie {
		since, exists := m[follow.Edge{Follower: a, Followee: b, Kind: kind}]
		return follow.Tie{Exists: exists, Since: since}
	}
	var s follow.Standing
	for kind := range follow.KindPrivate {
		s.Out[kind], s.In[kind] = tie(c.Follower, c.Followee, kind), tie(c.Followee, c.Follower, kind)
	}
	s.Out[follow.KindPrivate], s.In[follow.KindPrivate] = tie(c.Follower, c.Follower, follow.KindPrivate), tie(c.Followee, c.Followee, follow.KindPrivate)
	result, edits := follow.Decide(c, s, [follow.Kinds]int{}, 1)
	for _, edit := range edits {
		key := edit.Edge
		key.Since = 0
		delete(m, key)
		if edit.Present {
			m[key] = edit.Since
		}
	}
	return result
}

// want compares every side of some users, and has a verification find nothing.
func (m model) want(t *testing.T, g *Graph, users []follow.User) {
	t.Helper()
	lists := map[follow.User]*[sideCount + 1][]string{}
	for _, u := range users {
		lists[u] = new([sideCount + 1][]string)
	}
	var edges [follow.Kinds]int64
	for e, since := range m {
		edges[e.Kind]++
		e.Since = since
		out, in := &lists[e.Follower][sideOf(e.Kind, follow.Following)], &lists[e.Followee][sideOf(e.Kind, follow.Followers)]
		*out, *in = append(*out, string(follow.NewRecord(since, e.Followee))), append(*in, string(follow.NewRecord(matched(e).Since, e.Follower)))
	}
	for index := range sideCount {
		kind, side := follow.Kind(index/2), follow.Side(index%2)
		views, err := g.View(t.Context(), kind, users...)
		check(t, err)
		for i, v := range views {
			wanted := lists[users[i]][index]
			slices.SortFunc(wanted, func(a, b string) int { return strings.Compare(b, a) })
			got, err := v.Read(t.Context(), g.Beyond(v), users[i], side, follow.Newest, follow.All)
			check(t, err)
			if string(got) != strings.Join(wanted, "") || v.Counts[side] != len(wanted) {
				t.Fatalf("side %d of %s has %d bytes and the count %d, for %d records", index+1, users[i], len(got), v.Counts[side], len(wanted))
			}
			if from := len(wanted) / 3; from > 0 {
				page, err := v.Read(t.Context(), g.Beyond(v), users[i], side, follow.Record(wanted[from-1]), from)
				if err != nil || string(page) != strings.Join(wanted[from:2*from], "") {
					t.Fatalf("a page of side %d of %s is wrong: %v", index+1, users[i], err)
				}
			}
		}
	}
	for _, u := range users[:3] {
		wantNoStaleBound(t, g, u)
	}
	found, err := g.Verify(t.Context())
	if err != nil || found != (follow.Findings{Users: found.Users, Edges: edges}) {
		t.Fatalf("with the edges %v, verify gave %+v, %v", edges, found, err)
	}
}

// wantNoStaleBound fails if a user's directory has a record, and so an id, that their pieces do not.
func wantNoStaleBound(t *testing.T, g *Graph, u follow.User) (pieces int) {
	t.Helper()
	k, d := g.shardOf(u).keys, g.digestOf(u)
	_, _, directory := k.ownKeys(d)
	for _, member := range g.Client.Redis.ZRange(t.Context(), directory, 0, -1).Val() {
		p := piece{member: member}
		list, _, _ := packed(g.Client.Redis.Get(t.Context(), k.piece(d, p.number())).Val()).list()
		if p.bound() != oldest && p.bound() != list.Last() {
			t.Fatalf("a piece of %s has the bound %q, and ends with %q", u, p.bound(), list.Last())
		}
		pieces++
	}
	return pieces
}

func (m model) applyAll(t *testing.T, g *Graph, changes ...follow.Change) {
	t.Helper()
	receipt, err := g.Apply(t.Context(), changes, follow.Request{})
	check(t, err)
	check(t, receipt.Unpublished)
	for i, c := range changes {
		if wanted := m.apply(c); receipt.Results[i] != wanted {
			t.Fatalf("%c of %v from %s to %s gave %c, want %c", c.Verb, c.Kind, c.Follower, c.Followee, receipt.Results[i], wanted)
		}
	}
}

// A few users have most edges, so that they go through every form and back. Two processes
// take turns, so that each often has the number of buckets wrong.
func TestListsGrowAndShrinkThroughEveryForm(t *testing.T) {
	t.Parallel()
	client, r, m := redistest.Start(t).Client(), rand.New(rand.NewPCG(1, 2)), model{}
	graphs := []*Graph{process(t, client, 1), process(t, client, 1)}
	check(t, graphs[0].Mark(t.Context()))
	users := everyKindOfID(r, 1500)
	for round := range 40 {
		var changes []follow.Change
		for len(changes) < 100 {
			e := follow.Edge{Follower: users[r.IntN(1+r.IntN(1+r.IntN(3)))], Followee: users[6+r.IntN(len(users)-6)], Since: someTime(r)}
			if r.IntN(2) == 0 {
				e.Follower, e.Followee = e.Followee, e.Follower
			}
			c := follow.Change{Verb: follow.Follow, Edge: e}
			switch r.IntN(20) {
			case 0:
				c.Verb = follow.Unfollow
			case 1:
				c.Verb, c.Kind = follow.Add, follow.Kind(1+r.IntN(3))
			case 2:
				c.Verb = follow.Approve
			}
			changes = append(changes, c)
		}
		m.applyAll(t, graphs[round%2], changes...)
	}
	m.want(t, process(t, client, 1), users)
	if keys := client.Keys(t.Context(), "*}p*").Val(); len(keys) < 3 || graphs[0].shards[0].table().buckets < 50 {
		t.Fatalf("there are only %d pieces and %d buckets", len(keys), graphs[0].shards[0].table().buckets)
	}

	edges := slices.SortedFunc(maps.Keys(m), func(a, b follow.Edge) int {
		return cmp.Or(cmp.Compare(a.Follower, b.Follower), cmp.Compare(a.Followee, b.Followee), cmp.Compare(a.Kind, b.Kind))
	})
	r.Shuffle(len(edges), func(i, j int) { edges[i], edges[j] = edges[j], edges[i] })
	for some := range slices.Chunk(edges, len(edges)*3/4) {
		var changes []follow.Change
		for _, e := range some {
			e.Since = follow.Latest
			changes = append(changes, follow.Change{Verb: follow.End, Edge: e})
		}
		m.applyAll(t, graphs[0], changes...)
		m.want(t, graphs[1], users)
	}
	if left := client.Keys(t.Context(), "*}[hbdp]*").Val(); len(left) > 0 {
		t.Errorf("with no edges, there are the keys %q", left)
	}
}

func TestAWalkSeesEachUserOnceWhileBucketsSplit(t *testing.T) {
	t.Parallel()
	client, m := redistest.Start(t).Client(), model{}
	walker, writer := process(t, client, 1), process(t, client, 1)
	check(t, writer.Mark(t.Context()))
	joined := 0
	join := func(n int) {
		var changes []follow.Change
		for ; len(changes) < n; joined += 2 {
			e := follow.Edge{Follower: user(fmt.Sprintf("u%063d", joined)), Followee: user(fmt.Sprintf("u%063d", joined+1))}
			changes = append(changes, follow.Change{Verb: follow.Follow, Edge: e})
		}
		m.applyAll(t, writer, changes...)
	}
	join(400)
	before, seen := joined, map[follow.User]int{}
	check(t, walker.eachUser(t.Context(), nil, func(u follow.User, _ stored) error {
		seen[u]++
		if len(seen)%200 == 0 && joined < 3*before {
			join(200)
		}
		return nil
	}))
	for i := range before {
		if n := seen[user(fmt.Sprintf("u%063d", i))]; n != 1 {
			t.Fatalf("user %d was seen %d times", i, n)
		}
	}
}

func TestNoIDOutlivesItsEdgeInADirectory(t *testing.T) {
	t.Parallel()
	ctx, client, star := t.Context(), redistest.Start(t).Client(), user("star")
	g := process(t, client, 1)
	k, record := g.shards[0].keys, func(i int) follow.Record { return follow.NewRecord(follow.Seconds(i), user(fmt.Sprintf("u%063d", i))) }
	// In format 1, the follow that was the newer piece's bound has ended.
	var near string
	for i := 40; i > 10; i-- {
		near += string(record(i))
	}
	const header = "\x01\x02\x00\x13\x00\x13\x00\x13" + "\x00\x00\x00" + "\x00\x00\x00\x21" + "\x00\x00\x00\x03"
	check(t, client.MSet(ctx, k.marker(), "1 id ", k.oldHead(star), header+near, k.oldPiece(star, 1), string(record(1)), k.oldPiece(star, 2), string(record(4)+record(3))).Err())
	check(t, client.ZAdd(ctx, k.oldDirectory(star), redis.Z{Member: "\x02" + string(oldest) + "\x00\x00\x00\x01"}, redis.Z{Member: "\x02" + string(record(2)) + "\x00\x00\x00\x02"}).Err())
	check(t, g.Fence(ctx))
	check(t, g.Migrate(ctx))
	if pieces := wantNoStaleBound(t, g, star); pieces != 2 {
		t.Fatalf("there are %d pieces", pieces)
	}

	e := follow.EdgeOf(follow.KindFollow, star, follow.Followers, record(3))
	_, err := g.Apply(ctx, []follow.Change{{Verb: follow.Restate, Edge: e}, {Verb: follow.Unfollow, Edge: e}}, follow.Request{})
	check(t, err)
	wantNoStaleBound(t, g, star)
	_, older, _, err := g.older(ctx, star, int(follow.Followers), record(10), follow.All)
	if err != nil || older != follow.List(record(4)+record(1)) {
		t.Fatalf("the pieces have %q, %v", older, err)
	}
}

func TestANewEpochOnAnyShardMakesASweepDue(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	g := process(t, client, 2)
	g.HotFollowers = 10
	for _, s := range g.shards {
		check(t, client.Del(t.Context(), s.marker).Err())
		check(t, g.Mark(t.Context()))
		for _, wanted := range []bool{true, false} {
			if due, err := g.TakeSweep(t.Context(), time.Hour); err != nil || due != wanted {
				t.Fatalf("after shard %d lost its marker, a sweep is due: %t, %v", s.index, due, err)
			}
		}
	}
}
