package api_test

import (
	"context"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// upset is a way in which a request goes wrong, from one of its round trips on.
type upset string

const (
	full        upset = "Redis reaches maxmemory"
	down        upset = "Redis goes down"
	unanswered  upset = "Redis goes down before it replies"
	interrupted upset = "the caller gives up"
)

// saboteur is a hook that brings an upset about.
type saboteur struct {
	upset upset
	// fill and cancel do what full and interrupted need.
	fill, cancel func()
	// refused is called for each round trip that fails.
	refused func()

	mu sync.Mutex
	// at is the round trip, counted from 1, at which it begins. Zero is never.
	at, trips int
}

func (s *saboteur) arm(at int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at, s.trips = at, 0
}

// struck reports whether the request got as far as the upset.
func (s *saboteur) struck() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trips >= s.at
}

func (s *saboteur) roundTrip(cmds []redis.Cmder, send func() error) error {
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
	case begins && s.upset == full:
		s.fill()
	case begins && s.upset == interrupted:
		defer s.cancel()
	case begins && s.upset == unanswered:
		_ = send() // The reply is what gets lost.
		return fail(io.EOF)
	case begun && (s.upset == down || s.upset == unanswered):
		return fail(&net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED})
	}
	err := send()
	if redis.HasErrorPrefix(err, "OOM") {
		s.refused()
	}
	return err
}

func (*saboteur) DialHook(next redis.DialHook) redis.DialHook { return next }

func (s *saboteur) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return s.roundTrip([]redis.Cmder{cmd}, func() error { return next(ctx, cmd) })
	}
}

func (s *saboteur) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return s.roundTrip(cmds, func() error { return next(ctx, cmds) })
	}
}
