package faults

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// upset is a fault that may cost no acknowledged write, and that ends with nothing restarted by hand.
type upset struct {
	name   string
	inject func(*rig)
	// rounds and setups are those of a full run.
	rounds int
	setups []setup
	// needs is without a set-up.
	needs options
}

var (
	alone      = []setup{single}
	everywhere = []setup{single, sentinels, clustered}
)

var upsets = []upset{
	{"RedisIsKilled", killRedis, 50, alone, options{}},
	{"ServerIsKilled", killServer, 15, everywhere, options{}},
	{"ServerIsPausedPastItsLease", pauseServer, 3, alone, options{proxied: true}},
	{"RepliesAreDroppedDelayedAndCut", breakTraffic, 20, alone, options{proxied: true}},
	{"ScriptsAreFlushed", flushScripts, 30, everywhere, options{}},
	{"MemoryIsFull", fillMemory, 3, everywhere, options{}},
	{"SQLAndTheBucketAreDown", stopSQLAndBucket, 3, everywhere, options{remote: true}},
}

// A short run has each upset once, all under one load.
func TestUpsets(t *testing.T) {
	t.Parallel()
	if !*full {
		r := start(t, options{setup: single, proxied: true, remote: true})
		for _, u := range upsets {
			t.Log(u.name)
			r.suffer(u.inject, 1)
		}
		r.finish()
		return
	}
	for _, u := range upsets {
		t.Run(u.name, func(t *testing.T) {
			on(t, u.setups[0], u.setups[1:], func(t *testing.T, s setup) {
				o := u.needs
				o.setup = s
				r := start(t, o)
				r.suffer(u.inject, u.rounds)
				r.finish()
			})
		})
	}
}

func (r *rig) suffer(inject func(*rig), rounds int) {
	for range rounds {
		inject(r)
		r.awaitWrites(1 + r.random.IntN(pick(3, 10)))
	}
}

func killRedis(r *rig) { r.nodes[0].Restart() }

func killServer(r *rig) {
	r.servers[1].Kill()
	r.awaitWrites(2)
	r.servers[1].start()
	r.servers[1].awaitReady()
}

func flushScripts(r *rig) { r.do(r.nodes, "script", "flush") }

// nth matches the nth request, counting from 0, that has all the parts.
func nth(n int, parts ...string) func(request []byte) bool {
	return func(request []byte) bool {
		for _, part := range parts {
			if !bytes.Contains(request, []byte(part)) {
				return false
			}
		}
		n--
		return n < 0
	}
}

func (r *rig) awaitCaught(what string, caught <-chan struct{}) {
	r.Helper()
	redistest.Eventually(r, what, func() bool { return isClosed(caught) })
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// pauseServer stops the second server with a step of a fold on its way to Redis, and
// lets both go on once the first has taken the lease and folded newer points.
func pauseServer(r *rig) {
	const flush = "POST /v1/series/cold/flush"
	r.spared.Store(true)
	defer r.spared.Store(false)
	caught, release := r.proxies[1].Hold(nth(0, "evalsha", "rd:ts:cold:", "\r\nSET\r\n"))
	r.load.Go(func() {
		for !isClosed(caught) && rest(r.Context(), writePause) {
			r.call(r.Context(), r.servers[1], request{line: flush})
		}
	})
	r.awaitCaught("a step of a fold", caught)
	r.awaitWrites(2, r.writersTo("store")...)
	must(0, r.servers[1].Signal(syscall.SIGSTOP))
	defer r.servers[1].Signal(syscall.SIGCONT) //nolint:errcheck // The next write would show it.
	defer release()
	r.must(flush, "")
	r.awaitWrites(3, r.writersTo("store")...)
	r.must(flush, "")
}

func breakTraffic(r *rig) {
	proxy := r.proxies[r.random.IntN(2)]
	for _, keys := range []string{"rd:ts:", "rd:ts:cold:", "rd:ts:zset:", "rd:block:", "rd:g:"} {
		for range 3 {
			proxy.DropReply(nth(r.random.IntN(6), "evalsha", keys))
		}
	}
	r.awaitWrites(5)

	// The request arrives after its sender has given it up, and sent it and others again.
	caught, release := proxy.Hold(nth(r.random.IntN(20), "evalsha"))
	r.awaitCaught("a request", caught)
	r.awaitWrites(3)
	release()
	r.awaitWrites(2)

	proxy.Cut()
	r.await("the gate to answer meanwhile", func(before, now tally) bool { return now.gateAnswers > before.gateAnswers+20 })
	proxy.Restore()
}

func fillMemory(r *rig) {
	// Replicas ignore the limit.
	r.do(r.nodes, "config", "set", "maxmemory", "1")
	r.await("writes to be refused, and reads to go on", func(before, now tally) bool {
		return now.refused > before.refused+3 && now.reads > before.reads+5
	})
	r.do(r.nodes, "config", "set", "maxmemory", "1gb")
}

func stopSQLAndBucket(r *rig) {
	r.database.Kill()
	r.bucket.Stop()
	r.awaitWrites(pick(5, 2*writesPerGeneration), r.writersTo("store", "redis")...)
	r.database.Restart()
	r.bucket.Start()
}
