// Package redistest starts real Redis servers on loopback for tests and
// benchmarks: alone, with replicas, under Sentinel, as a Cluster, over TLS, and
// behind a proxy that loses and delays traffic on cue.
//
// The program is $REDOUBT_TEST_SERVER if that is set, or else redis-server or
// valkey-server on PATH. Everything started here ends at the test's cleanup,
// and on Linux also when the test process dies.
package redistest

import (
	"context"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// TB is the part of testing.TB that this package needs.
type TB = testproc.TB

const (
	loopback = testproc.Loopback

	// patience is generous, since it only ends tests that have already failed.
	patience = 30 * time.Second
)

// ctx is for this package's own commands, which the clients' timeouts bound.
var ctx = context.Background()

// Eventually returns once cond is true, and fails the test if that takes over
// 30 seconds. what completes the sentence "timed out waiting for ...".
func Eventually(t TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !cond(); pause = min(pause*5/4, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

func must(t TB, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("redistest: %s: %v", what, err)
	}
}
