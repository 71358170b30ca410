package series_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/series/shard"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/series"
)

// seedRamp runs a command for each point of ramp(0, n), given its Unix second and value.
func seedRamp(t *testing.T, client redis.UniversalClient, n int, format string) {
	t.Helper()
	var commands strings.Builder
	for i := range n {
		fmt.Fprintf(&commands, format+"\n", int64(newYear/second)+int64(i), i)
	}
	seed(t, client, commands.String())
}

func TestAdoptReadsAClusterAsAReadOnlyUser(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 0)
	const n = 2500
	for _, format := range []string{"set old:string:%d %d", "zadd old:zset:all %d %d", "hset old:hash:all %d %d", "xadd old:stream:all %d000-0 value %d"} {
		seedRamp(t, cluster.Client(), n, format)
	}
	var addrs []string
	for _, node := range cluster.Nodes {
		addrs = append(addrs, node.Addr)
		seed(t, node.Client(), "acl setuser reader on >secret ~old:* +@read +@connection +cluster|slots -keys -hgetall -memory")
	}
	reader := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, Username: "reader", Password: "secret"})
	t.Cleanup(func() { _ = reader.Close() })

	store := start(t, redistest.Start(t).Client()).create(t, series.Settings{Shards: 3})
	report := adoptAll(t, store, series.AdoptOptions{Pattern: "old:{name}:*", Origin: reader})
	equal(t, contents(t, store), dataset{"string": ramp(0, n), "zset": ramp(0, n), "hash": ramp(0, n), "stream": ramp(0, n)})
	equal(t, []int64{report.Keys, int64(report.Series), report.Copied, report.SourceBytes}, []int64{n + 3, 4, 4 * n, -1})
	equal(t, report.Span, series.Span{From: newYear, To: newYear + (n-1)*second})

	// The keys may have gone to a primary that had been scanned already.
	for slot, origin := range []redis.UniversalClient{reader, cluster.Client()} {
		var move sync.Once
		options := series.AdoptOptions{Pattern: "old:{name}:*", Origin: origin}
		options.Progress = func(series.CopyProgress) { move.Do(func() { cluster.MoveSlot(slot, 2) }) }
		if _, err := store.Adopt(t.Context(), options); !errors.Is(err, series.ErrTryAgain) || !strings.Contains(err.Error(), "moved slots") {
			t.Errorf("an adoption during which a slot moved gave %v", err)
		}
	}
}

func TestAdoptDryRunCreatesNothingAndARealOneSavesMemory(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	seedRamp(t, client, 3000, "set old:a:%d %d")
	store := start(t, client).Store(series.DefaultStore)
	options := series.AdoptOptions{Pattern: "old:{name}:*"}
	options.DryRun = true
	equal(t, adoptAll(t, store, options).Copied, 3000)
	equal(t, client.DBSize(t.Context()).Val(), 3000)

	var last series.CopyProgress
	options.CopyOptions = series.CopyOptions{Rate: 30_000, Progress: func(p series.CopyProgress) { last = p }}
	began := time.Now()
	report := adoptAll(t, store, options)
	if took := time.Since(began); took < 150*time.Millisecond {
		t.Errorf("3,000 points were read and written in %v at 30,000 a second", took)
	}
	equal(t, last, series.CopyProgress{Keys: 3000, Done: 3000, Total: 3000})
	if report.TargetBytes <= 0 || report.SourceBytes < 10*report.TargetBytes {
		t.Errorf("memory went from %d bytes to %d", report.SourceBytes, report.TargetBytes)
	}
}

func TestAdoptResumesAndCatchesUp(t *testing.T) {
	t.Parallel()
	// Three keys share each time, so that ties fall across pages and batches.
	const times = 3500
	client := redistest.Start(t).Client()
	for _, format := range []string{"set old:%d:x %d", "set old:%d:y %d", "set old:%d:z %d"} {
		seedRamp(t, client, times, format)
	}
	db := start(t, client)
	// Their values are equal, so the other policies would store just what the first does.
	for _, policy := range []series.Duplicates{series.KeepLast, series.KeepSum, series.KeepAll} {
		settings := series.Settings{Duplicates: policy}
		store, err := db.Create(t.Context(), string(policy), settings)
		check(t, err)
		ctx, kill := context.WithCancel(t.Context())
		options := series.AdoptOptions{Pattern: "old:{time}:*"}
		options.Progress = func(p series.CopyProgress) {
			if p.Done > 0 {
				kill()
			}
		}
		killed, err := store.Adopt(ctx, options)
		kill()
		wantError(t, err, series.ErrTryAgain, "canceled")

		resumed := adoptAll(t, store, options)
		equal(t, []int64{resumed.Present, resumed.Copied, resumed.Repeated}, []int64{killed.Copied, 3*times - killed.Copied, 2 * times})
		equal(t, resumed.Complete() && resumed.Present > 0 && resumed.Copied > 0, true)

		model, err := db.Create(t.Context(), "model-"+string(policy), settings)
		check(t, err)
		for range 3 {
			write(t, model, "old", fromNewYear(ramp(0, times))...)
		}
		samePoints(t, contents(t, store)["old"], contents(t, model)["old"])
	}

	seed(t, client, "set late:1704067200:x 5")
	sum, late := db.Store("sum"), series.AdoptOptions{Pattern: "late:{time}:*"}
	adoptAll(t, sum, late)
	seed(t, client, "set late:1704067200:y 5")
	equal(t, adoptAll(t, sum, late).Copied, 1)
	equal(t, adoptAll(t, sum, late).Copied, 0)
	equal(t, contents(t, sum)["late"], []series.Point{at(0, 10)})
}

func fromNewYear(points []series.Point) []series.Point {
	for i := range points {
		points[i].Time += newYear
	}
	return points
}

func TestAdoptRoundsBeforeItCompares(t *testing.T) {
	r := newRig(t)
	seed(t, r.redis, "zadd old 1704067200000100 1 1704067200000200 2")
	for _, copied := range []int64{2, 0} {
		report := adoptAll(t, r.direct, series.AdoptOptions{Pattern: "old"})
		equal(t, []int64{report.Copied, report.Rounded, report.Repeated, report.Raced}, []int64{copied, 2, 1, 0})
	}
	equal(t, contents(t, r.direct), dataset{"old": {at(0, 1+2)}}) // The rig sums.
}

func TestAdoptWaitsOutAFullLogAndLeavesLivePoints(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	db := start(t, client, impatient, func(_ *series.Options, tuning *shard.Tuning) { tuning.MaxBacklog = 1000 })
	store := db.create(t, series.Settings{})
	seedRamp(t, client, 3, "hset old %d %d")
	write(t, store, "busy", fromNewYear(ramp(0, 1000))...)

	var report series.AdoptReport
	wait := inBackground(func() (err error) {
		report, err = store.Adopt(t.Context(), series.AdoptOptions{Pattern: "old"})
		return err
	})
	redistest.Eventually(t, "the adoption to back off", func() bool { return db.log.has("waiting for its target") })
	flush(t, store)
	check(t, wait())
	equal(t, report.Copied, 3)

	write(t, store, "old", at(newYear+second, 99))
	report = adoptAll(t, store, series.AdoptOptions{Pattern: "old"})
	equal(t, []int64{report.Present, report.Differing}, []int64{2, 1})
	equal(t, report.Example, series.Sample{Series: id("old"), Time: newYear + second, Value: 1})
	equal(t, contents(t, store)["old"], []series.Point{at(0, 0), at(second, 99), at(2*second, 2)})
}

func TestAdoptReportsAWriteThatItRaced(t *testing.T) {
	r := newRig(t)
	seed(t, r.redis, "hset old 1704067200 1")
	held, release := r.proxy.Hold(appending)
	var report series.AdoptReport
	wait := inBackground(func() (err error) {
		report, err = r.proxied.Adopt(t.Context(), series.AdoptOptions{Pattern: "old"})
		return err
	})
	<-held
	write(t, r.direct, "old", at(newYear, 99))
	release()
	check(t, wait())
	equal(t, report.Raced, 1)
	equal(t, report.Complete(), false)
}

func TestAdoptChecksWhatItWrote(t *testing.T) {
	r := newRig(t)
	seed(t, r.redis, "hset old 1704067200 1")
	written := false
	held, release := r.proxy.Hold(func(request []byte) bool {
		was := written
		written = written || command("evalsha", ":log", ":lanes:0")(request)
		return was && !appending(request)
	})
	wait := inBackground(func() error {
		_, err := r.proxied.Adopt(t.Context(), series.AdoptOptions{Pattern: "old"})
		return err
	})
	<-held
	remove(t, r.direct, "old", series.AllTime())
	release()
	wantError(t, wait(), series.ErrTryAgain, "1 points were written to store s but are not there")
}

// This follows docs/reference/moving-in.md step by step, under the policy that shows any doubling.
func TestCutoverWithNoDowntime(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	store := start(t, client, withUpkeep).create(t, series.Settings{Duplicates: series.KeepAll})
	const history = 3000
	seedRamp(t, client, history, "zadd ts:temp:7:past %[1]d %[1]d:%[2]d")

	const oldOnly, both, newOnly, stopped = 0, 1, 2, 3
	var phase, next atomic.Int64
	next.Store(history)
	wait := inBackground(func() (err error) {
		for ; err == nil; next.Add(1) {
			i, now := next.Load(), phase.Load()
			unix := int64(newYear/second) + i
			if now == stopped {
				return nil
			}
			if now <= both {
				err = client.ZAdd(t.Context(), fmt.Sprint("ts:temp:7:", i/1000), redis.Z{Score: float64(unix), Member: fmt.Sprint(unix, ":", i)}).Err()
			}
			if now >= both && err == nil {
				err = store.Write(t.Context(), samples(`temp{id="7"}`, at(series.Time(unix)*second, float64(i))))
			}
		}
		return err
	})
	enter := func(p int64) {
		phase.Store(p)
		from := next.Load()
		redistest.Eventually(t, "the writer to go on", func() bool { return next.Load() > from+100 })
	}
	options := series.AdoptOptions{Pattern: "ts:{name}:{id}:*"}

	enter(oldOnly)
	equal(t, adoptAll(t, store, options).Complete(), true)
	enter(oldOnly)

	enter(both)
	options.Span = &series.Span{From: newYear, To: newYear + series.Time(next.Load()-1)*second}
	caughtUp := adoptAll(t, store, options)
	equal(t, caughtUp.Complete() && caughtUp.Copied >= 100, true)

	enter(newOnly)
	options.Span, options.DryRun = nil, true
	last := adoptAll(t, store, options)
	equal(t, last.Present, last.Points)

	phase.Store(stopped)
	check(t, wait())
	samePoints(t, contents(t, store)[`temp{id="7"}`], ramp(0, int(next.Load())))
}
