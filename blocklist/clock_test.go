package blocklist_test

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/base/uptime"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// jumpedTime moves Redis's answers to TIME.
type jumpedTime struct{ by atomic.Int64 }

func (*jumpedTime) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*jumpedTime) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (j *jumpedTime) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if told, ok := cmd.(*redis.TimeCmd); ok {
			told.SetVal(told.Val().Add(time.Duration(j.by.Load())))
		}
		return err
	}
}

func TestANewProcessKeepsBansThroughAJumpOfTheClock(t *testing.T) {
	t.Parallel()
	now := uptime.Now(0)
	if !now.Shared() {
		t.Skip("this system does not name its boots")
	}
	ctx, client, jump := t.Context(), redistest.Start(t).Client(), new(jumpedTime)
	client.AddHook(jump)
	s := newSite(t, client, "")
	command := func() *blocklist.List {
		return s.open(func(o *blocklist.Options) { o.Clock = nil }).List(blocklist.DefaultList)
	}
	ban := func(address string) {
		must(command().Ban(ctx, blocklist.Change{Kind: blocklist.IP, Value: address, For: time.Hour}))
	}
	ban(address(1))
	for _, by := range []time.Duration{5 * time.Hour, 0, 5 * time.Hour} {
		jump.by.Store(int64(by))
		must(command().Sync(ctx))
		want(t, "blocked", blocked(t, command(), address(1)), true)
	}
	ban(address(2))

	// The jump is made to seem as old as its probation.
	key := "rd:watch:{w}:clocks"
	var note map[string]*uptime.Stamp
	must(0, json.Unmarshal([]byte(client.HGet(ctx, key, now.Boot).Val()), &note))
	note["doubted"].Time -= uptime.Probation.Microseconds()
	note["doubted"].Uptime -= uptime.Probation.Microseconds()
	s.do("hset", key, now.Boot, must(json.Marshal(note)))
	want(t, "the ban from before the jump blocks", blocked(t, command(), address(1)), false)
	want(t, "the ban from after it blocks", blocked(t, command(), address(2)), true)
}
