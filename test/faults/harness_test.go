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

// options say what a harness runs on.
type options struct {
	setup setup
	// ack is by default the default level.
	ack string
	// remote puts SQL and objects in servers of their own, as a full run does anyway for replicated set-ups.
	remote bool
	// proxied puts a proxy between each server and a single Redis.
	proxied bool
	// partitionable puts the nodes, the sentinels and the servers in a network that can be cut.
	partitionable bool
	// unconfirmedBans lets mirrors announce the rollback of bans that they saw while those waited for a replica.
	unconfirmedBans bool
	// adjust may change a server before it first starts.
	adjust func(i int, s *server)
}

// harness is Redis, two servers, and a load on all three kinds of store.
type harness struct {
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
	// firstServerOnly is set while the load keeps away from the second server.
	firstServerOnly atomic.Bool

	mu    sync.Mutex
	views []*view
	// tolerated is the kinds of error that the present fault may cause.
	tolerated []string
	// lossWindows is the spans of time whose acknowledged writes Redis alone may lose.
	lossWindows [][2]time.Time
	stats       stats
}

// stats is what a run has done and met.
type stats struct {
	acknowledged, unknown, refused, reads, failedReads, gateAnswers, failures int
	slowestGate                                                               time.Duration
}

// startIdle returns a harness with no load.
func startIdle(t *testing.T, o options) *harness {
	var network *redistest.Network
	if o.partitionable {
		network = redistest.NewNetwork(t)
	}
	h := &harness{T: t, deployment: deployIn(t, o.setup, network), options: o}
	h.random = h.stream("faults")
	h.ack = cmp.Or(o.ack, "auto")
	dialect := sqlx.SQLite
	h.objects = t.TempDir()
	if o.remote || *full && o.setup != single {
		dialect = map[bool]sqlx.Dialect{false: sqlx.Postgres, true: sqlx.MySQL}[o.setup == clustered]
		h.bucket = objectstest.StartS3(t)
		h.objects = h.bucket.URL()
	}
	h.database = sqltest.Start(t, dialect)
	h.sql = h.database.New(t).URL
	for i := range h.servers {
		url := h.url
		if o.proxied {
			h.proxies = append(h.proxies, redistest.StartProxy(t, h.nodes[0].Addr))
			url = "redis://" + login + h.proxies[i].Addr
		}
		h.servers[i] = newServer(t, append(h.flags(url), "--verify-every", "5s", "--watch-every", "2s")...)
		if o.adjust != nil {
			o.adjust(i, h.servers[i])
		}
		h.servers[i].start()
	}
	for _, s := range h.servers {
		s.awaitReady()
	}
	return h
}

// startLoaded returns a harness whose load is under way.
func startLoaded(t *testing.T, o options) *harness {
	h := startIdle(t, o)
	ctx, stop := context.WithCancel(context.Background())
	h.stopLoad = func() { stop(); h.load.Wait() }
	t.Cleanup(h.stopLoad)
	h.loadSeries(ctx)
	h.loadLists(ctx)
	h.loadGraphs(ctx)
	h.read(ctx)
	h.awaitWrites(10)
	return h
}

func (h *harness) flags(redisURL string) []string {
	return []string{"--redis", redisURL, "--ack", h.ack, "--sql", h.sql, "--objects", h.objects, "--data", filepath.Join(h.TempDir(), "data")}
}

// command returns a command on the harness's stores, at the given Redis.
func (h *harness) command(redisURL string, args ...string) *command {
	return newCommand(h.T, append(args, h.flags(redisURL)...)...)
}

func (h *harness) anyServer(random *rand.Rand) *server {
	if s := h.servers[random.IntN(2)]; !h.firstServerOnly.Load() {
		return s
	}
	return h.servers[0]
}

// stream returns the random numbers of one part of the run.
func (h *harness) stream(name string) *rand.Rand {
	hash := fnv.New64()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

// fail fails the test, and spares the log all but the first few reasons.
func (h *harness) fail(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stats.failures++
	if h.stats.failures <= 10 {
		h.Errorf("%s "+format, append([]any{time.Now().Format("15:04:05.000")}, args...)...)
	}
}

func (h *harness) count(change func(*stats)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.stats)
}

// tolerate lets requests fail with further kinds of error, from now on.
func (h *harness) tolerate(kinds ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tolerated = kinds
}

// call fails the test on any error but one that says to try again: no fault here is the caller's.
func (h *harness) call(ctx context.Context, s *server, q request) reply {
	reply := s.call(ctx, q)
	h.mu.Lock()
	expected := slices.Contains(append([]string{"try_again", "outcome_unknown"}, h.tolerated...), reply.Error.Kind)
	h.mu.Unlock()
	if !reply.ok() && reply.status != 0 && !expected {
		h.fail("%s gave %d %.400s", q.line, reply.status, reply.body)
	}
	return reply
}

// must repeats a request on the first server until it succeeds.
func (h *harness) must(line, body string) (reply reply) {
	h.Helper()
	redistest.Eventually(h, line, func() bool {
		reply = h.servers[0].call(h.Context(), request{line: line, body: body})
		if !reply.ok() && reply.status != 503 {
			h.Fatalf("%s gave %d %s %s", line, reply.status, reply.body, reply.Error.Message)
		}
		return reply.ok()
	})
	return reply
}

// repeat calls step, with a pause between, until ctx ends.
func (h *harness) repeat(ctx context.Context, pause time.Duration, step func()) {
	h.load.Go(func() {
		for step(); pace(ctx, pause); {
			step()
		}
	})
}

// pace waits between steps of the load, which runs at a third of the rate beside other packages' tests.
func pace(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pick(3*pause, pause)):
		return true
	}
}

// await waits for the stats to grow as cond asks.
func (h *harness) await(what string, cond func(before, now stats) bool) {
	h.Helper()
	var before stats
	h.count(func(t *stats) { before = *t })
	redistest.Eventually(h, what, func() (met bool) {
		h.count(func(t *stats) { met = cond(before, *t) })
		return met
	})
}

// finish checks that all has recovered by itself, stops the load, and checks all that
// was ever written. It returns how many keys lack writes whose loss was allowed.
func (h *harness) finish() (lost int) {
	h.Helper()
	h.awaitWrites(5)
	h.stopLoad()
	h.tolerate()
	lost = h.auditViews()
	for _, s := range stores {
		h.auditStore(s)
	}
	for _, name := range authorities {
		h.auditList(name)
		h.auditGraph(name)
	}
	if denied := h.denials(); len(denied) > 0 {
		h.Errorf("the shipped user was denied %q", denied)
	}
	if lines := h.announcedLosses(); len(lines) > 0 && len(h.lossWindows) == 0 {
		h.Errorf("a server announced a loss that was not due:\n%s", strings.Join(lines, "\n"))
	}
	t := h.stats
	h.Logf("--ack %s: %d writes acknowledged, %d keys lost; %d tries of unknown outcome, %d refused; %d reads whole, %d failed; %d answers of the gate, the slowest in %v",
		h.ack, t.acknowledged, lost, t.unknown, t.refused, t.reads, t.failedReads, t.gateAnswers, t.slowestGate.Round(time.Millisecond))
	return lost
}

var lossLine = regexp.MustCompile(`.*msg="Redis lost.*`)

func (h *harness) announcedLosses() []string {
	lines := slices.DeleteFunc(lossLine.FindAllString(h.servers[0].log()+h.servers[1].log(), -1), func(line string) bool {
		return h.unconfirmedBans && strings.Contains(line, "this mirror had seen")
	})
	return lines[:min(len(lines), 5)]
}
