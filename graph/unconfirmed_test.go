package graph_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/graph"
	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func oneReplica(o *graph.Options) { o.Ack.Replicas = 1 }

func TestCopiesAreNotReadFromAPrimaryThatRefusesWrites(t *testing.T) {
	f, ctx := newFailover(t, sqlx.SQLite), t.Context()
	g := f.create(graph.Settings{})
	followAll(t, g, []string{"ann"}, numbers(0, 4))
	wantUser(t, g, "ann", 4, 0)
	f.cut()
	followAll(t, g, []string{"ann"}, numbers(4, 16))
	f.Promote()
	f.do("config", "set", "min-replicas-to-write", 1)

	newcomer := f.graph()
	wantUser(t, newcomer, "ann", 16, 0)
	redistest.Eventually(t, "a process without upkeep to notice", func() bool { return must(g.Counts(ctx, "ann")).Following == 16 })
	wantUser(t, g, "ann", 16, 0)

	f.do("config", "set", "min-replicas-to-write", 0)
	wantUser(t, newcomer, "ann", 16, 0)
	wantUser(t, f.redisOnly(), "ann", 16, 0)
}

func TestAListIsNotReadFromACopyThatIsOlderThanItsCount(t *testing.T) {
	s, server := alone(t, sqlx.SQLite)
	ctx, proxy := t.Context(), redistest.StartProxy(t, server.Addr)
	g, reader := s.create(graph.Settings{}), s.openWith(proxy.Client()).Graph("g")
	followAll(t, g, []string{"ann"}, numbers(0, 4))
	wantUser(t, reader, "ann", 4, 0)
	rollBack := s.save("rd:g:g:*")
	followAll(t, g, []string{"ann"}, numbers(4, 16))

	// The count comes from SQL, since the copy is lost and there is no room for another. Then the old one is back.
	s.do("del", s.head("ann"))
	s.do("config", "set", "maxmemory", 1)
	held, release := proxy.Hold(having("\xff\xff\xff\xff"))
	read := make(chan graph.Page)
	go func() { read <- must(reader.Following(ctx, "ann", graph.Query{})) }()
	<-held
	s.do("config", "set", "maxmemory", 0)
	rollBack()
	release()
	page := <-read
	want(t, "the count and the list's length", [2]int{page.Total, len(page.Links)}, [2]int{16, 16})
}

func TestAReplacingImportDoesNotBuildOnAnUnconfirmedOne(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	g := f.create(twoShards, oneReplica, impatient)
	kept, ended := inShard(0, 1)[0], inShard(1, 1)[0]
	followAll(t, f.graph(), []string{kept, ended}, []string{"star"})
	im := g.Import(graph.ImportOptions{Replace: true})
	f.cut()
	// Both shards are on one server here, so what shows is that nothing is sent before a confirmation.
	wantError(t, im.Add(graph.Change{Follower: kept, Followee: "star"}), nil)
	wantError(t, errorOf(im.Commit(ctx)), graph.ErrTryAgain)
	wantUser(t, g, ended, 1, 0)
}

func TestAnUnconfirmedUnfollowStaysInItsOutbox(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	fan, star := inShard(0, 1)[0], inShard(1, 1)[0]
	must(f.create(twoShards).Follow(ctx, fan, star))
	g, newcomer := f.graph(oneReplica, impatient), f.graph(oneReplica, impatient)
	f.cut()
	wantError(t, errorOf(g.Unfollow(ctx, fan, star)), graph.ErrOutcomeUnknown)
	wantUser(t, newcomer, star, 0, 1) // A process drains at its first use of a graph.
	f.Promote()
	want(t, "the follows removed", must(f.graph().Remove(ctx, star, nil)), 1)
}

func TestAnUnconfirmedCreationOrDropGoesNoFurther(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	must(f.create(graph.Settings{}).Follow(ctx, "ann", "star"))
	db := f.open(oneReplica, impatient)
	f.cut()
	for range 2 {
		wantError(t, errorOf(db.Create(ctx, "new", graph.Settings{})), graph.ErrTryAgain)
		wantError(t, db.Drop(ctx, "g"), graph.ErrTryAgain)
	}
	// In a Cluster, these keys would outlast a failover of the registry's primary.
	want(t, "the new graph's keys", len(must(f.client.Keys(ctx, "rd:g:new:*").Result())), 0)
	want(t, "the dropped graph's markers", len(f.keys(".marker")), 1)
}

func TestABlockIsNotDoneWhileAFailoverCouldTakeItFromTheCopies(t *testing.T) {
	f, ctx := newFailover(t, sqlx.SQLite), t.Context()
	pool := f.database.Open()
	g := f.create(graph.Settings{}, oneReplica, func(o *graph.Options) { o.SQL, o.Patience = pool, time.Second })
	followAll(t, g, []string{"troll", "pest"}, []string{"star"})
	wantUser(t, g, "star", 0, 2)
	must(g.Block(ctx, "star", "troll"))
	f.Link.Cut()
	want(t, "a follow", must(g.Follow(ctx, "ann", "star")), graph.Outcome{Changed: true})

	tx := must(pool.BeginTx(ctx, nil))
	pending := must(g.ApplyIn(ctx, tx, graph.NewChange(graph.Block, "star", "pest")))
	wantError(t, tx.Commit(), nil)
	published := make(chan error)
	go func() { published <- pending.Publish(ctx) }()
	wantError(t, errorOf(g.Block(ctx, "star", "pest")), graph.ErrOutcomeUnknown)
	wantError(t, <-published, graph.ErrTryAgain)
}

// shardFailover takes one shard back to what its replica last confirmed, before one of a client's round trips.
type shardFailover struct {
	*site
	shard, tripsLeft int
	rollBack         func()
}

func (*shardFailover) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*shardFailover) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (f *shardFailover) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		f.tripsLeft--
		if f.tripsLeft == 0 {
			f.rollBack()
		}
		err := next(ctx, commands)
		if commands[len(commands)-1].Name() == "wait" && strings.Contains(fmt.Sprint(commands[0]), strings.TrimSuffix(shardKeys(f.shard), "*")) {
			f.rollBack = f.save(shardKeys(f.shard))
		}
		return err
	}
}

func TestABlockThatHasReturnedOutlastsAFailoverOfEitherShard(t *testing.T) {
	f, ctx := newFailover(t, ""), t.Context()
	f.create(twoShards)
	client, hook := f.Front.Client(), &shardFailover{site: f.site}
	client.AddHook(hook)
	g, star, troll := f.openWith(client, oneReplica).Graph("g"), inShard(0, 1)[0], inShard(1, 1)[0]
	for shard := range 2 {
		for trips, last := 1, false; !last; trips++ {
			must(g.Unblock(ctx, star, troll))
			must(g.Follow(ctx, troll, star))
			hook.shard, hook.tripsLeft, hook.rollBack = shard, trips, f.save(shardKeys(shard))
			must(g.Block(ctx, star, troll))
			last, hook.tripsLeft = hook.tripsLeft > 0, 0
			hook.rollBack()
			wantUser(t, g, star, 0, 0)
			wantUser(t, g, troll, 0, 0)
			wantError(t, errorOf(g.Follow(ctx, troll, star)), graph.ErrBlocked)
		}
	}
}
