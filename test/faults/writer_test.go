package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const writePause = 40 * time.Millisecond

// writer sends one write at a time, to either server.
type writer struct {
	harness *harness
	name    string
	random  *rand.Rand
	// sent numbers its writes.
	sent int

	mu    sync.Mutex
	acked int
	// longest is the longest that it has gone without an acknowledgement, which it last had at last.
	last    time.Time
	longest time.Duration
}

// write calls step for each write until ctx ends.
func (h *harness) write(ctx context.Context, name string, step func(*writer)) {
	w := &writer{harness: h, name: name, random: h.stream(name), last: time.Now()}
	h.writers = append(h.writers, w)
	h.repeat(ctx, writePause, func() {
		w.sent++
		step(w)
	})
}

// try sends a request once. It outlasts the load's end, so that none is left in flight.
func (w *writer) try(ctx context.Context, q request) reply {
	reply := w.harness.call(context.WithoutCancel(ctx), w.harness.anyServer(w.random), q)
	w.harness.count(func(t *stats) {
		switch {
		case reply.ok():
			t.acknowledged++
		case reply.status == 0 || reply.Error.Kind == "outcome_unknown":
			t.unknown++
		default:
			t.refused++
		}
	})
	if reply.ok() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.acked, w.longest, w.last = w.acked+1, max(w.longest, time.Since(w.last)), time.Now()
	}
	return reply
}

// retry repeats a write under one id until it is acknowledged, or the load ends.
func (w *writer) retry(ctx context.Context, l *ledger, changes contents, line, body string) {
	sent := l.send(changes)
	q := request{line: line, body: body}
	if !strings.Contains(line, "/import") { // An import stores only what differs, and takes no id.
		q.header = [2]string{"Idempotency-Key", fmt.Sprint(w.name, w.sent)}
	}
	for {
		if w.try(ctx, q).ok() {
			sent.acknowledge()
			return
		}
		if !pace(ctx, writePause) {
			return
		}
	}
}

func (w *writer) progress() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.acked
}

// awaitWrites returns once each of the writers, by default all, has had n more acknowledged.
func (h *harness) awaitWrites(n int, writers ...*writer) {
	h.Helper()
	if writers == nil {
		writers = h.writers
	}
	goals := map[*writer]int{}
	for _, w := range writers {
		goals[w] = w.progress() + n
	}
	for w, goal := range goals {
		redistest.Eventually(h, "writes to "+w.name, func() bool { return w.progress() >= goal })
	}
}

// writersTo returns the writers whose names have one of the words.
func (h *harness) writersTo(words ...string) []*writer {
	return slices.DeleteFunc(slices.Clone(h.writers), func(w *writer) bool {
		return !slices.ContainsFunc(strings.Fields(w.name), func(word string) bool { return slices.Contains(words, word) })
	})
}

// longestStall returns the longest that any writer has waited since the last call.
func (h *harness) longestStall() (longest time.Duration) {
	for _, w := range h.writers {
		w.mu.Lock()
		longest, w.longest = max(longest, w.longest), 0
		w.mu.Unlock()
	}
	return longest
}
