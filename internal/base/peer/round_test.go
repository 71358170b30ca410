package peer

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
)

func TestChoresShareOneReadingABeat(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: "unused"})
	defer client.Close()
	synctest.Test(t, func(t *testing.T) {
		p, err := New(t.Context(), client, Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		var shared Shared[int]
		var readings atomic.Int64
		var mu sync.Mutex
		var rounds []time.Time
		stores := func(ctx context.Context, _ bool) ([]string, error) {
			shared.Get(ctx, func() int { return int(readings.Add(1)) })
			mu.Lock()
			defer mu.Unlock()
			rounds = append(rounds, time.Now())
			return nil, nil
		}
		wake := make(chan struct{})
		p.KeepUp(Chore{Stores: stores, Wake: wake})
		time.Sleep(300 * time.Millisecond)
		p.KeepUp(Chore{Stores: stores})
		time.Sleep(5 * time.Second)
		take := func() (chores, instants int, read int64) {
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			chores, instants = len(rounds), len(slices.CompactFunc(rounds, time.Time.Equal))
			rounds = nil
			return chores, instants, readings.Swap(0)
		}
		take()

		time.Sleep(10 * time.Second)
		if chores, instants, read := take(); chores != 20 || instants != 10 || read != 10 {
			t.Errorf("ten seconds had %d rounds at %d instants, and %d readings", chores, instants, read)
		}
		wake <- struct{}{}
		if chores, _, read := take(); chores != 1 || read != 1 {
			t.Errorf("a wake-up had %d rounds and %d readings of its own", chores, read)
		}
	})
}
