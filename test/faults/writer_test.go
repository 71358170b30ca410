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
	rig    *rig
	name   string
	random *rand.Rand
	// sent numbers its writes.
	sent int

	mu    sync.Mutex
	acked int
	// longest is the longest that it has gone without an acknowledgement, which it last had at last.
	last    time.Time
	longest time.Duration
}

// write calls step for each write until ctx ends.
func (r *rig) write(ctx context.Context, name string, step func(*writer)) {
	w := &writer{rig: r, name: name, random: r.stream(name), last: time.Now()}
	r.writers = append(r.writers, w)
	r.repeat(ctx, writePause, func() {
		w.sent++
		step(w)
	})
}

// try sends a request once. It outlasts the load's end, so that none is left in flight.
func (w *writer) try(ctx context.Context, q request) reply {
	reply := w.rig.call(context.WithoutCancel(ctx), w.rig.anyServer(w.random), q)
	w.rig.count(func(t *tally) {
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

// insist repeats a write under one id until it is acknowledged, or the load ends.
func (w *writer) insist(ctx context.Context, l *ledger, changes contents, line, body string) {
	sent := l.send(changes)
	q := request{line: line, body: body}
	if !strings.Contains(line, "/import") { // An import stores only what differs, and takes no id.
		q.header = [2]string{"Idempotency-Key", fmt.Sprint(w.name, w.sent)}
	}
	for {
		if w.try(ctx, q).ok() {
			sent.acknowledge()
			return
		} else if !rest(ctx, writePause) {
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
func (r *rig) awaitWrites(n int, writers ...*writer) {
	r.Helper()
	if writers == nil {
		writers = r.writers
	}
	goals := map[*writer]int{}
	for _, w := range writers {
		goals[w] = w.progress() + n
	}
	for w, goal := range goals {
		redistest.Eventually(r, "writes to "+w.name, func() bool { return w.progress() >= goal })
	}
}

// writersTo returns the writers whose names have one of the words.
func (r *rig) writersTo(words ...string) []*writer {
	return slices.DeleteFunc(slices.Clone(r.writers), func(w *writer) bool {
		return !slices.ContainsFunc(strings.Fields(w.name), func(word string) bool { return slices.Contains(words, word) })
	})
}

// longestStall returns the longest that any writer has waited since the last call.
func (r *rig) longestStall() (longest time.Duration) {
	for _, w := range r.writers {
		w.mu.Lock()
		longest, w.longest = max(longest, w.longest), 0
		w.mu.Unlock()
	}
	return longest
}
