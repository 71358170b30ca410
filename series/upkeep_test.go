package series

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/peer"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// commandLog notes the name of each command that a client sends.
type commandLog struct {
	mu    sync.Mutex
	names []string
}

func (l *commandLog) note(commands ...redis.Cmder) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range commands {
		// The clock is set now and then, whatever the rounds do.
		if c.Name() != "time" {
			l.names = append(l.names, c.Name())
		}
	}
}

func (l *commandLog) take() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	names, l.names = l.names, nil
	return names
}

func TestAnIdleRoundReadsTheRegistryAndEachStatusOnce(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, sent := redistest.Start(t), new(commandLog)
	open := func(client *redis.Client) *DB {
		db, err := Open(t.Context(), client, Options{NoUpkeep: true})
		check(err)
		t.Cleanup(func() { check(db.Close()) })
		return db
	}
	client := server.Client()
	client.AddHook(redistest.Observer(sent.note))
	db, other := open(client), open(server.Client())
	chores := db.chores()
	round := func() []string {
		sent.take()
		ctx := peer.InRound(t.Context(), time.Now())
		for _, chore := range chores {
			names, err := chore.Stores(ctx, false)
			check(err)
			for _, name := range names {
				check(chore.Do(ctx, name))
			}
		}
		return sent.take()
	}
	expectRound := func(want ...string) {
		t.Helper()
		if got := round(); !slices.Equal(got, want) {
			t.Errorf("a round sent %v, want %v", got, want)
		}
	}
	expectRound("hgetall")

	for _, name := range []string{"a", "b"} {
		_, err := other.Create(t.Context(), name, Settings{})
		check(err)
	}
	round() // It opens the stores, and does their first sweep.
	expectRound("hgetall", "evalsha", "evalsha")

	_, err := other.Store("a").Alter(t.Context(), func(s *Settings) { s.MaxSeries = 7 })
	check(err)
	expectRound("hgetall", "evalsha", "evalsha")
	if got := db.instances.Attached("a").settings().MaxSeries; got != 7 {
		t.Errorf("after a round, the limit that another process set to 7 is %d", got)
	}
}
