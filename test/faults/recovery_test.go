package faults

import (
	"bytes"
	"syscall"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// fault is a failure that may cost no acknowledged write, and that ends with nothing restarted by hand.
type fault struct {
	name   string
	inject func(*harness)
	// rounds and setups are those of a full run.
	rounds int
	setups []setup
	// needs is without a set-up.
	needs options
}

var (
	singleOnly = []setup{single}
	allSetups  = []setup{single, sentinels, clustered}
)

var faults = []fault{
	{"RedisIsKilled", killRedis, 50, singleOnly, options{}},
	{"ServerIsKilled", killServer, 15, allSetups, options{}},
	{"ServerIsPausedPastItsLease", pauseServer, 3, singleOnly, options{proxied: true}},
	{"RepliesAreDroppedDelayedAndCut", breakTraffic, 20, singleOnly, options{proxied: true}},
	{"ScriptsAreFlushed", flushScripts, 30, allSetups, options{}},
	{"MemoryIsFull", fillMemory, 3, allSetups, options{}},
	{"SQLAndTheBucketAreDown", stopSQLAndBucket, 3, allSetups, options{remote: true}},
}

// A short run has each fault once, all under one load.
func TestRecoveryFromEachFault(t *testing.T) {
	t.Parallel()
	if !*full {
		h := startLoaded(t, options{setup: single, proxied: true, remote: true})
		for _, f := range faults {
			t.Log(f.name)
			h.repeatFault(f.inject, 1)
		}
		h.finish()
		return
	}
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			on(t, f.setups[0], f.setups[1:], func(t *testing.T, s setup) {
				o := f.needs
				o.setup = s
				h := startLoaded(t, o)
				h.repeatFault(f.inject, f.rounds)
				h.finish()
			})
		})
	}
}

func (h *harness) repeatFault(inject func(*harness), rounds int) {
	for range rounds {
		inject(h)
		h.awaitWrites(1 + h.random.IntN(pick(3, 10)))
	}
}

func killRedis(h *harness) { h.nodes[0].Restart() }

func killServer(h *harness) {
	h.servers[1].Kill()
	h.awaitWrites(2)
	h.servers[1].start()
	h.servers[1].awaitReady()
}

func flushScripts(h *harness) { h.do(h.nodes, "script", "flush") }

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

func (h *harness) awaitHeld(what string, held <-chan struct{}) {
	h.Helper()
	redistest.Eventually(h, what, func() bool { return isClosed(held) })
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
func pauseServer(h *harness) {
	const flush = "POST /v1/series/cold/flush"
	h.firstServerOnly.Store(true)
	defer h.firstServerOnly.Store(false)
	held, release := h.proxies[1].Hold(nth(0, "evalsha", "rd:ts:cold:", "\r\nSET\r\n"))
	h.load.Go(func() {
		for !isClosed(held) && pace(h.Context(), writePause) {
			h.call(h.Context(), h.servers[1], request{line: flush})
		}
	})
	h.awaitHeld("a step of a fold", held)
	h.awaitWrites(2, h.writersTo("store")...)
	must(0, h.servers[1].Signal(syscall.SIGSTOP))
	defer h.servers[1].Signal(syscall.SIGCONT) //nolint:errcheck // The next write would show it.
	defer release()
	h.must(flush, "")
	h.awaitWrites(3, h.writersTo("store")...)
	h.must(flush, "")
}

func breakTraffic(h *harness) {
	proxy := h.proxies[h.random.IntN(2)]
	for _, keys := range []string{"rd:ts:", "rd:ts:cold:", "rd:ts:zset:", "rd:block:", "rd:g:"} {
		for range 3 {
			proxy.DropReply(nth(h.random.IntN(6), "evalsha", keys))
		}
	}
	h.awaitWrites(5)

	// The request arrives after its sender has given it up, and sent it and others again.
	held, release := proxy.Hold(nth(h.random.IntN(20), "evalsha"))
	h.awaitHeld("a request", held)
	h.awaitWrites(3)
	release()
	h.awaitWrites(2)

	proxy.Cut()
	h.await("the gate to answer meanwhile", func(before, now stats) bool { return now.gateAnswers > before.gateAnswers+20 })
	proxy.Restore()
}

func fillMemory(h *harness) {
	// Replicas ignore the limit.
	h.do(h.nodes, "config", "set", "maxmemory", "1")
	h.await("writes to be refused, and reads to go on", func(before, now stats) bool {
		return now.refused > before.refused+3 && now.reads > before.reads+5
	})
	h.do(h.nodes, "config", "set", "maxmemory", "1gb")
}

func stopSQLAndBucket(h *harness) {
	h.database.Kill()
	h.bucket.Stop()
	h.awaitWrites(pick(5, 2*writesPerGeneration), h.writersTo("store", "redis")...)
	h.database.Restart()
	h.bucket.Start()
}
