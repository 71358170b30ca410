package api_test

import (
	"context"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// failure is a way in which a request goes wrong, from one of its round trips on.
type failure string

const (
	full        failure = "Redis reaches maxmemory"
	down        failure = "Redis goes down"
	unanswered  failure = "Redis goes down before it replies"
	interrupted failure = "the caller gives up"
)

// injector is a hook that brings a failure about.
type injector struct {
	failure failure
	// fill and cancel do what full and interrupted need.
	fill, cancel func()
	// refused is called for each round trip that fails.
	refused func()

	mu sync.Mutex
	// at is the round trip, counted from 1, at which it begins. Zero is never.
	at, trips int
}

func (s *injector) arm(at int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at, s.trips = at, 0
}

// reached reports whether the request got as far as the failure.
func (s *injector) reached() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trips >= s.at
}

func (s *injector) roundTrip(cmds []redis.Cmder, send func() error) error {
	s.mu.Lock()
	s.trips++
	begins, begun := s.at > 0 && s.trips == s.at, s.at > 0 && s.trips >= s.at
	s.mu.Unlock()
	fail := func(err error) error {
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		s.refused()
		return err
	}
	switch {
	case begins && s.failure == full:
		s.fill()
	case begins && s.failure == interrupted:
		defer s.cancel()
	case begins && s.failure == unanswered:
		_ = send() // The reply is what gets lost.
		return fail(io.EOF)
	case begun && (s.failure == down || s.failure == unanswered):
		return fail(&net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED})
	}
	err := send()
	if redis.HasErrorPrefix(err, "OOM") {
		s.refused()
	}
	return err
}

func (*injector) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s *injector) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return s.roundTrip([]redis.Cmder{cmd}, func() error { return next(ctx, cmd) })
	}
}

func (s *injector) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return s.roundTrip(cmds, func() error { return next(ctx, cmds) })
	}
}
