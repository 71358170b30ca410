package shard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/series/layout"
)

// lease is the right to change a shard's layout. It gathers commands into steps,
// each of which Redis runs atomically. The token in the shard's marker guards these:
//
//  1. A step runs only if it presents the marker's token, and it leaves a new one. So
//     a holder never builds on steps that a promoted replica has not seen.
//  2. A step that finds the token it was to leave has run already, and does nothing.
//  3. The term only decides when another process may take the lease. Safety rests on
//     the token, so a holder that is slow or has a wrong clock changes nothing.
//  4. Within a process, Shard.folding admits one goroutine to the lease.
type lease struct {
	shard *Shard
	token string
	// at is where the log stood when the lease began, at Redis's time began. Its
	// queues are as they will be after the next step, which stores them if requeued is set.
	at       position
	began    int64
	requeued bool
	// size estimates the layout's bytes, and grown is what the next step adds.
	size, grown int64
	// heldUntil is the time before which no points may expire.
	heldUntil int64

	// first, if set, adds the commands with which each step begins.
	first func()

	keys []string
	args []any
	// items counts the commands, and the points that they handle one by one.
	items, bytes int
}

// acquire returns errHeld if another process has the lease.
func (s *Shard) acquire(ctx context.Context) (*lease, error) {
	l := &lease{shard: s, token: redisx.NewToken()}
	r, err := s.run(ctx, s.call(acquireScript, nil, l.token, s.Tuning.LeaseTerm.Milliseconds()))
	if err != nil {
		return nil, err
	}
	l.at, l.began, l.size, l.heldUntil = r.position(), r.int64(), r.int64(), r.int64()
	return l, nil
}

// during runs the pending step, and then keeps the lease while work, which must
// not use it, is done elsewhere.
func (l *lease) during(ctx context.Context, work func() error) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	for lost := error(nil); ; {
		select {
		case err := <-done:
			return cmp.Or(err, lost)
		case <-time.After(l.shard.Tuning.LeaseTerm / 3):
			lost = cmp.Or(lost, l.commit(ctx))
		}
	}
}

// release lets another process fold at once. If it fails, the term runs out.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	l.reset()
	l.first = nil
	_ = l.step(ctx, 0)
}

// do adds a command to the next step.
func (l *lease) do(command, key string, args ...any) {
	l.args = append(append(l.args, command, l.declare(key), len(args)), args...)
	l.items += 1 + len(args)/3
}

// declare returns a key's index in the script's KEYS.
func (l *lease) declare(key string) int {
	if n := len(l.keys); n == 0 || l.keys[n-1] != key {
		l.keys = append(l.keys, key)
	}
	return len(l.keys) + 1
}

// doForSeries adds the commands that write gives, all in one argument. If Redis refuses
// one, the step ends with a *refusedError.
func (l *lease) doForSeries(ref uint32, write func(layout.Command)) {
	var commands [][]string
	declared := map[string]int{}
	write(func(name, key string, args ...any) {
		if declared[key] == 0 {
			declared[key] = l.declare(key)
		}
		words := append(make([]string, 0, 2+len(args)), name, strconv.Itoa(declared[key]))
		for _, arg := range args {
			if text, ok := arg.(string); ok {
				words = append(words, text)
			} else {
				words = append(words, fmt.Sprint(arg))
			}
		}
		commands = append(commands, words)
		l.items += 1 + len(args)/3
	})
	if len(commands) > 0 {
		l.storeQueueNotes()
		encoded, _ := json.Marshal(commands) // It has only strings.
		l.args = append(l.args, "SERIES", 1, 3, ref, max(l.size+l.grown, 0), encoded)
	}
}

// refusedError is Redis's refusal to change a series' key. It has ended the lease.
type refusedError struct {
	ref         uint32
	key, answer string
}

func (e *refusedError) Error() string { return "key " + e.key + ": " + e.answer }

// noteQueue sets the marker's note of a series' queue, or removes it if it is zero.
func (l *lease) noteQueue(ref uint32, note queue) {
	if l.at.queues == nil {
		l.at.queues = queues{}
	}
	l.at.queues[ref], l.requeued = note, true
	if note == (queue{}) {
		delete(l.at.queues, ref)
	}
}

// storeQueueNotes adds to the step the notes that have changed. They must follow the
// changes to their queues before any command at which the step may end.
func (l *lease) storeQueueNotes() {
	if l.requeued && len(l.at.queues) == 0 {
		l.do("HDEL", l.shard.keys.marker(), "queues")
	} else if l.requeued {
		notes, _ := json.Marshal(l.at.queues) // It has only numbers.
		l.do("HSET", l.shard.keys.marker(), "queues", notes)
	}
	l.requeued = false
}

func (l *lease) set(key string, value []byte) {
	l.do("SET", key, value)
	l.bytes += len(value)
}

// reserve counts what first will add to the step.
func (l *lease) reserve(items, bytes int) { l.items, l.bytes = l.items+items, l.bytes+bytes }

func (l *lease) reset() {
	l.keys, l.args, l.items, l.bytes, l.grown, l.requeued = l.keys[:0], l.args[:0], 0, 0, 0, false
}

// makeRoom ends the step if that many more items would overfill it. It is for the
// points at which a step may end.
func (l *lease) makeRoom(ctx context.Context, items int) error {
	if l.items == 0 || l.items+items < maxCallItems && l.bytes < maxCallBytes {
		return nil
	}
	return l.commit(ctx)
}

// flush runs the pending step, if there is one. It must come before anything that
// reads or removes the keys which that step may write.
func (l *lease) flush(ctx context.Context) error {
	if l.items == 0 {
		return nil
	}
	return l.commit(ctx)
}

// commit runs the step. It returns errLost if the lease has passed on.
func (l *lease) commit(ctx context.Context) error { return l.step(ctx, l.shard.Tuning.LeaseTerm) }

func (l *lease) step(ctx context.Context, term time.Duration) error {
	s, next := l.shard, redisx.NewToken()
	if l.first != nil {
		rest := l.args
		l.args = nil
		l.first()
		l.args = append(l.args, rest...)
	}
	if l.grown != 0 {
		l.size = max(l.size+l.grown, 0)
		l.do("HSET", s.keys.marker(), "bytes", l.size)
	}
	l.storeQueueNotes()
	call := s.call(stepScript, l.keys, l.token, next, term.Milliseconds())
	call.Args = append(call.Args, l.args...)
	l.reset()
	// Once sent, the step is waited for: only its reply tells which token
	// releases the lease.
	if ctx.Err() != nil {
		return redisx.Interrupted(ctx)
	}
	sending, cancel := graceAfter(ctx, time.Second)
	defer cancel()
	if _, err := s.run(sending, call); errors.Is(err, refusal("refused")) {
		r := reply(call.Reply[1:])
		return &refusedError{uint32(r.int()), r.text(), r.text()}
	} else if err != nil {
		return err
	}
	l.token = next
	return nil
}

// graceAfter returns a context that ends a while after ctx does.
func graceAfter(ctx context.Context, grace time.Duration) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
