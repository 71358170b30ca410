package faults

import (
	"cmp"
	"context"
	"hash/fnv"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redoubt/redoubt/internal/base/sqlx"
	"github.com/redoubt/redoubt/internal/testkit/objectstest"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/sqltest"
)

// options say what a rig stands on.
type options struct {
	setup setup
	// ack is by default the default level.
	ack string
	// remote puts SQL and objects in servers of their own, as a full run does anyway for replicated set-ups.
	remote bool
	// proxied puts a proxy between each server and a single Redis.
	proxied bool
	// unconfirmedBans lets mirrors announce the rollback of bans that they saw while those waited for a replica.
	unconfirmedBans bool
	// adjust may change a server before it first starts.
	adjust func(i int, s *server)
}

// rig is Redis, two servers, and a load on all three kinds of store.
type rig struct {
	*testing.T
	*deployment
	options
	servers [2]*server
	proxies []*redistest.Proxy
	// database is at the URL sql. bucket is at the URL objects, unless that is a folder.
	database     *sqltest.Server
	bucket       *objectstest.S3
	sql, objects string
	// random is for the test's own goroutine, and so is the count of primaries replaced.
	random   *rand.Rand
	replaced int

	stopLoad func()
	load     sync.WaitGroup
	writers  []*writer
	// spared is set while the load keeps away from the second server.
	spared atomic.Bool

	mu    sync.Mutex
	views []*view
	// tolerated is the kinds of error that the present fault may cause.
	tolerated []string
	// excused is the spans of time whose acknowledged writes Redis alone may lose.
	excused [][2]time.Time
	tally   tally
}

// tally is what a run has done and met.
type tally struct {
	acknowledged, unknown, refused, reads, failedReads, gateAnswers, complaints int
	slowestGate                                                                 time.Duration
}

// stand returns a rig with no load.
func stand(t *testing.T, o options) *rig {
	r := &rig{T: t, deployment: deploy(t, o.setup), options: o}
	r.random = r.stream("faults")
	r.ack = cmp.Or(o.ack, "auto")
	dialect := sqlx.SQLite
	r.objects = t.TempDir()
	if o.remote || *full && o.setup != single {
		dialect = map[bool]sqlx.Dialect{false: sqlx.Postgres, true: sqlx.MySQL}[o.setup == clustered]
		r.bucket = objectstest.StartS3(t)
		r.objects = r.bucket.URL()
	}
	r.database = sqltest.Start(t, dialect)
	r.sql = r.database.New(t).URL
	for i := range r.servers {
		url := r.url
		if o.proxied {
			r.proxies = append(r.proxies, redistest.StartProxy(t, r.nodes[0].Addr))
			url = "redis://" + login + r.proxies[i].Addr
		}
		r.servers[i] = newServer(t, append(r.flags(url), "--verify-every", "5s", "--watch-every", "2s")...)
		if o.adjust != nil {
			o.adjust(i, r.servers[i])
		}
		r.servers[i].start()
	}
	for _, s := range r.servers {
		s.awaitReady()
	}
	return r
}

// start returns a rig whose load is under way.
func start(t *testing.T, o options) *rig {
	r := stand(t, o)
	ctx, stop := context.WithCancel(context.Background())
	r.stopLoad = func() { stop(); r.load.Wait() }
	t.Cleanup(r.stopLoad)
	r.loadSeries(ctx)
	r.loadLists(ctx)
	r.loadGraphs(ctx)
	r.read(ctx)
	r.awaitWrites(10)
	return r
}

func (r *rig) flags(redisURL string) []string {
	return []string{"--redis", redisURL, "--ack", r.ack, "--sql", r.sql, "--objects", r.objects, "--data", filepath.Join(r.TempDir(), "data")}
}

// command returns a command on the rig's stores, at the given Redis.
func (r *rig) command(redisURL string, args ...string) *command {
	return newCommand(r.T, append(args, r.flags(redisURL)...)...)
}

func (r *rig) anyServer(random *rand.Rand) *server {
	if s := r.servers[random.IntN(2)]; !r.spared.Load() {
		return s
	}
	return r.servers[0]
}

// stream returns the random numbers of one part of the run.
func (r *rig) stream(name string) *rand.Rand {
	hash := fnv.New64()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// complain fails the test, and spares the log all but the first few reasons.
func (r *rig) complain(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.complaints++
	if r.tally.complaints <= 10 {
		r.Errorf("%s "+format, append([]any{time.Now().Format("15:04:05.000")}, args...)...)
	}
}

func (r *rig) count(change func(*tally)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.tally)
}

// tolerate lets requests fail with further kinds of error, from now on.
func (r *rig) tolerate(kinds ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tolerated = kinds
}

// call complains of any error but one that says to try again: no fault here is the caller's.
func (r *rig) call(ctx context.Context, s *server, q request) reply {
	reply := s.call(ctx, q)
	r.mu.Lock()
	expected := slices.Contains(append([]string{"try_again", "outcome_unknown"}, r.tolerated...), reply.Error.Kind)
	r.mu.Unlock()
	if !reply.ok() && reply.status != 0 && !expected {
		r.complain("%s gave %d %.400s", q.line, reply.status, reply.body)
	}
	return reply
}

// must repeats a request on the first server until it succeeds.
func (r *rig) must(line, body string) (reply reply) {
	r.Helper()
	redistest.Eventually(r, line, func() bool {
		reply = r.servers[0].call(r.Context(), request{line: line, body: body})
		if !reply.ok() && reply.status != 503 {
			r.Fatalf("%s gave %d %s %s", line, reply.status, reply.body, reply.Error.Message)
		}
		return reply.ok()
	})
	return reply
}

// repeat calls step, with a pause between, until ctx ends.
func (r *rig) repeat(ctx context.Context, pause time.Duration, step func()) {
	r.load.Go(func() {
		for step(); rest(ctx, pause); {
			step()
		}
	})
}

// rest paces the load, at a third of the rate beside other packages' tests.
func rest(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pick(3*pause, pause)):
		return true
	}
}

// await waits for the tally to grow as cond asks.
func (r *rig) await(what string, cond func(before, now tally) bool) {
	r.Helper()
	var before tally
	r.count(func(t *tally) { before = *t })
	redistest.Eventually(r, what, func() (met bool) {
		r.count(func(t *tally) { met = cond(before, *t) })
		return met
	})
}

// finish checks that all has recovered by itself, stops the load, and checks all that
// was ever written. It returns how many keys lack writes whose loss was excused.
func (r *rig) finish() (lost int) {
	r.Helper()
	r.awaitWrites(5)
	r.stopLoad()
	r.tolerate()
	lost = r.auditViews()
	for _, s := range stores {
		r.auditStore(s)
	}
	for _, name := range authorities {
		r.auditList(name)
		r.auditGraph(name)
	}
	if denied := r.denials(); len(denied) > 0 {
		r.Errorf("the shipped user was denied %q", denied)
	}
	if lines := r.announcedLosses(); len(lines) > 0 && len(r.excused) == 0 {
		r.Errorf("a server announced a loss that was not due:\n%s", strings.Join(lines, "\n"))
	}
	t := r.tally
	r.Logf("--ack %s: %d writes acknowledged, %d keys lost; %d tries of unknown outcome, %d refused; %d reads whole, %d failed; %d answers of the gate, the slowest in %v",
		r.ack, t.acknowledged, lost, t.unknown, t.refused, t.reads, t.failedReads, t.gateAnswers, t.slowestGate.Round(time.Millisecond))
	return lost
}

var lossLine = regexp.MustCompile(`.*msg="Redis lost.*`)

func (r *rig) announcedLosses() []string {
	lines := slices.DeleteFunc(lossLine.FindAllString(r.servers[0].log()+r.servers[1].log(), -1), func(line string) bool {
		return r.unconfirmedBans && strings.Contains(line, "blocklist changes")
	})
	return lines[:min(len(lines), 5)]
}
