package tsapi_test

import (
	"bytes"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/front/tsapi"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

func TestAPipelineMayBeSentWholeBeforeAnyReplyIsRead(t *testing.T) {
	t.Parallel()
	memory := budget.New(128<<20, 1)
	addr, _ := listen(t, tsapi.Config{DB: noDB, Budget: memory})
	c, text := dial(t, addr), strings.Repeat("a", 200_000)
	const commands = 100 // They are more than the sockets hold.
	for range commands {
		c.send(encode("ECHO", text))
	}
	for range commands {
		if _, err := c.in.Discard(len("$200000\r\n\r\n") + len(text)); err != nil {
			t.Fatal(err)
		}
	}
	c.talk("PING => +PONG")
	redistest.Eventually(t, "the connection holds only what it does at rest", func() bool { return memory.Held() == 16<<10 })
}

func TestLimits(t *testing.T) {
	t.Parallel()
	memory := budget.New(96<<10, 1)
	addr, _ := listen(t, tsapi.Config{DB: noDB, Budget: memory})
	first, second := dial(t, addr), dial(t, addr)
	first.talk("PING => +PONG")
	second.talk("PING => +PONG")
	dial(t, addr).expect("nothing", "-ERR max number of clients reached")

	first.send("PING\r\n*2\r\n$4\r\nECHO\r\n$17000000\r\naaa")
	first.expect("PING", "+PONG")
	first.expect("ECHO", "-ERR Protocol error: the command is too long; the limits are 16 MiB …")
	first.expect("ECHO", "closed")
	second.send(encode("ECHO", strings.Repeat("a", 100_000)))
	second.expect("ECHO", "-ERR TSDB: the request needs more than …--request-memory")
	redistest.Eventually(t, "all memory is given back", func() bool { return memory.Held() == 0 })
}

func TestAClientThatHasGoneHoldsNothing(t *testing.T) {
	t.Parallel()
	memory := budget.New(32<<20, 1)
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redistest.Start(t).Client(), 0), Budget: memory})
	queuing, blocked, hasty := dial(t, addr), dial(t, addr), dial(t, addr)
	queuing.talk("MULTI => +OK\nTS.ADD never 1 1 => +QUEUED")
	queuing.send("*2\r\n$4\r\nECHO\r\n$100000\r\n" + strings.Repeat("a", 50_000))
	blocked.send("PING\r\nTS.READ absent - BLOCK 0 1\r\n")
	blocked.expect("PING", "+PONG")
	hasty.send("TS.ADD k 1 1\r\n")
	check(t, hasty.Conn.(*net.TCPConn).CloseWrite())
	hasty.expect("TS.ADD", ":1")
	for _, c := range []*client{queuing, blocked, hasty} {
		check(t, c.Close())
	}
	redistest.Eventually(t, "all memory is given back", func() bool { return memory.Held() == 0 })
	dial(t, addr).talk(`KEYS * => ["k"]`)
}

func TestShutdownFinishesWhatIsUnderWay(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	addr, stop := listen(t, tsapi.Config{DB: openDB(t, proxy.Client(), 0)})
	idle, blocked, writing := dial(t, addr), dial(t, addr), dial(t, addr)
	idle.talk("TS.CREATE k => +OK")
	blocked.send("PING\r\nTS.READ absent - BLOCK 0 1\r\n")
	blocked.expect("PING", "+PONG")
	held, release := proxy.Hold(func(request []byte) bool { return bytes.Contains(request, []byte("last-key")) })
	writing.send("TS.ADD last-key 1 1\r\nPI")
	<-held
	go stop()
	idle.expect("nothing", "closed")
	release()
	blocked.expect("TS.READ", "-TRYAGAIN the server is shutting down; …")
	writing.expect("TS.ADD", ":1")
	writing.talk("NG => +PONG")
	writing.expect("nothing", "closed")
}

// go-redis resends a whole pipeline whose first reply is TRYAGAIN.
func TestNothingThatFollowsATemporaryErrorInAPipelineIsApplied(t *testing.T) {
	t.Parallel()
	db := openDB(t, redistest.Start(t).Client(), 0)
	var calls atomic.Int64
	addr, _ := listen(t, tsapi.Config{DB: func() *series.DB {
		if calls.Add(1) == 1 {
			return nil
		}
		return db()
	}})
	c := dial(t, addr)
	c.pipeline(strings.Repeat("TS.INCRBY k 1 LABELS a "+strings.Repeat("b", 1000)+" => -TRYAGAIN …\n", 100))
	if calls.Load() < 2 {
		t.Error("the pipeline was one batch, which shows nothing")
	}
	c.talk("EXISTS k => :0")
}

func TestAnOutageIsNeverASuccess(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	addr, _ := listen(t, tsapi.Config{DB: openDB(t, redis.Client(), 200*time.Millisecond)})
	c := dial(t, addr)
	c.talk("TS.ADD k 1 1 => :1")
	redis.Kill()
	c.talk(`
		TS.RANGE k - + => -TRYAGAIN …
		TS.ADD k 2 2 => -TRYAGAIN …
		PING => +PONG`)
	redis.Restart()
	redistest.Eventually(t, "the connection works again", func() bool {
		c.send("TS.RANGE k - +\r\n")
		return c.reply() == "[[:1 +1]]"
	})
}

func TestNoReplyHidesThatAStoreHasSeveralShards(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t).Client()
	db := openDB(t, redis, 200*time.Millisecond)
	_, err := db().Create(t.Context(), "ts", series.Settings{Keyed: true, Shards: 2})
	check(t, err)
	addr, _ := listen(t, tsapi.Config{DB: db, Store: "ts"})
	c := dial(t, addr)
	for _, key := range strings.Fields("a b c d e f g h") {
		c.talk("TS.ADD " + key + " 1 1 => :1")
	}
	c.talk(`MULTI => +OK
		DEL a b c d e f g h => +QUEUED
		EXEC => -CROSSSLOT …
		MULTI => +OK
		DEL a => +QUEUED
		TS.MGET FILTER x=y => +QUEUED
		EXEC => -CROSSSLOT …
		DBSIZE => :8`)
	check(t, redis.HSet(t.Context(), redis.Keys(t.Context(), "*:shard").Val()[0], "backlog", 1<<40).Err())
	c.talk("DEL a b c d e f g h => -ERR outcome unknown: only some…")
}

func TestAStoreThatIsNotKeyedIsRefused(t *testing.T) {
	t.Parallel()
	db := openDB(t, redistest.Start(t).Client(), 0)
	id, err := series.NewID("k", nil)
	check(t, err)
	check(t, db().Store(series.DefaultStore).Write(t.Context(), []series.Sample{{Series: id, Time: series.At(time.Now()), Value: 1}}))
	addr, _ := listen(t, tsapi.Config{DB: db, Store: series.DefaultStore})
	dial(t, addr).talk(`
		TS.ADD k 1 1 => -ERR TSDB: …keyed…
		FLUSHALL => -ERR TSDB: …keyed…`)
}
