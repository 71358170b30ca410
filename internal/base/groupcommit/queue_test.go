package groupcommit

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/base/peer"
)

type item struct {
	name     string
	answered bool
}

// server is a queue whose calls each wait to be let through.
type server struct {
	Queue[item]
	calls   [][]string
	through chan struct{}
}

func newServer(t *testing.T, inFlight, maxSize int) *server {
	p, err := peer.New(t.Context(), nil, peer.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	s := &server{through: make(chan struct{})}
	s.Queue = Queue[item]{Peer: p, InFlight: inFlight, MaxSize: maxSize, Prepare: func(items []*item) func(context.Context) {
		var names []string
		for _, i := range items {
			names = append(names, i.name)
		}
		s.calls = append(s.calls, names)
		return func(ctx context.Context) {
			<-s.through
			for _, i := range items {
				i.answered = ctx.Err() == nil
			}
		}
	}}
	return s
}

// start returns once the item, whose size is its name's length, is sent or waits.
func (s *server) start(ctx context.Context, name string) <-chan error {
	done := make(chan error, 1)
	go func() {
		i := &item{name: name}
		err := s.Do(ctx, i, len(name))
		if err == nil && !i.answered {
			err = errors.New(name + " has no result")
		}
		done <- err
	}()
	synctest.Wait()
	return done
}

func (s *server) finish(t *testing.T, want [][]string, waiting ...<-chan error) {
	t.Helper()
	close(s.through)
	for _, done := range waiting {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
	synctest.Wait()
	if !reflect.DeepEqual(s.calls, want) || s.senders != 0 {
		t.Errorf("the calls were %v, want %v; %d senders are left", s.calls, want, s.senders)
	}
}

func TestItemsThatWaitGoTogetherInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, 2, 3)
		var waiting []<-chan error
		for _, name := range []string{"a", "b", "c", "dd", "e", "f", "gg"} {
			waiting = append(waiting, s.start(t.Context(), name))
		}
		s.finish(t, [][]string{{"a"}, {"b"}, {"c", "dd"}, {"e", "f"}, {"gg"}}, waiting...)
	})
}

func TestAnItemThatIsGivenUpIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, 1, 2)
		impatient, giveUp := context.WithCancel(t.Context())
		a, b, c, d := s.start(t.Context(), "a"), s.start(impatient, "b"), s.start(t.Context(), "c"), s.start(impatient, "d")
		giveUp()
		for _, done := range []<-chan error{b, d} {
			if err := <-done; !errors.Is(err, fault.ErrTryAgain) {
				t.Errorf("giving up returned %v", err)
			}
		}
		s.finish(t, [][]string{{"a"}, {"c", "e"}}, a, c, s.start(t.Context(), "e"))
	})
}

func TestGivingUpDoesNotCancelTheGroupsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, 1, 2)
		impatient, giveUp := context.WithCancel(t.Context())
		a, b, c := s.start(t.Context(), "a"), s.start(impatient, "b"), s.start(t.Context(), "c")
		s.through <- struct{}{}
		synctest.Wait()
		giveUp()
		if err := <-b; !errors.Is(err, fault.ErrTryAgain) {
			t.Errorf("giving up returned %v", err)
		}
		s.finish(t, [][]string{{"a"}, {"b", "c"}}, a, c)
	})
}
