package redisx

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

const (
	patient = 30 * time.Second
	// Counting is unsafe to repeat, which shows how often a call ran.
	countSource = `return {tostring(redis.call('INCR', KEYS[1]))}`
)

func count(key string) *Call {
	return &Call{Script: NewScript(Grows, countSource), Keys: []string{key}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t *testing.T, err, kind error, message string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want %q that says %q", err, kind, message)
	}
}

func TestRunRecoversFromAFlushedScriptCache(t *testing.T) {
	c := &Client{Redis: redistest.Start(t).Client()}
	for _, want := range []string{"1", "2"} {
		must(t, c.Redis.ScriptFlush(t.Context()).Err())
		call := count("n")
		must(t, c.Run(t.Context(), call))
		if call.Reply[0] != want || call.InDoubt {
			t.Errorf("got %+v, want %s with no doubt", call, want)
		}
	}
}

func TestRunKeepsEachCallsResult(t *testing.T) {
	c := &Client{Redis: redistest.Start(t).Client(), Patience: patient}
	must(t, c.Redis.LPush(t.Context(), "list", 1).Err())
	must(t, c.Redis.Set(t.Context(), "a", "x", 0).Err())
	bad, get := count("list"), &Call{Keys: []string{"a", "missing"}}
	empty := &Call{Script: NewScript(Reads, "return {}")}
	wantFault(t, c.Run(t.Context(), bad, get, empty), fault.ErrDamaged, "a prefix of its own")
	if get.Err != nil || !slices.Equal(get.Reply, []string{"x", ""}) || empty.Err != nil {
		t.Errorf("got %+v and %+v", get, empty)
	}
}

func TestALostReplyLeavesACallInDoubt(t *testing.T) {
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	c := &Client{Redis: proxy.Client(), Patience: patient}
	must(t, c.Run(t.Context(), count("warm")))
	isScript := func(request []byte) bool { return bytes.Contains(request, []byte("evalsha")) }

	proxy.DropReply(isScript)
	retried := count("a")
	if err := c.Run(t.Context(), retried); err != nil || !retried.InDoubt || retried.Reply[0] != "2" {
		t.Errorf("with patience: %+v", retried)
	}

	proxy.DropReply(isScript)
	c.Patience = 0
	once := count("b")
	wantFault(t, c.Run(t.Context(), once), fault.ErrTryAgain, "did not answer")
	if runs := c.Redis.Get(t.Context(), "b").Val(); !once.InDoubt || runs != "1" {
		t.Errorf("without patience it ran %s times: %+v", runs, once)
	}
}

func TestAtMaxmemoryOnlyGrowthIsRefused(t *testing.T) {
	c := &Client{Redis: redistest.Start(t, "--maxmemory", "1").Client(), Patience: patient}
	grows := count("n")
	frees := &Call{Script: NewScript(Frees, countSource), Keys: []string{"n"}}
	reads := &Call{Script: NewScript(Reads, "return {'ok'}")}
	wantFault(t, c.Run(t.Context(), grows, frees, reads), fault.ErrTryAgain, "maxmemory")
	if grows.InDoubt || frees.Err != nil || reads.Err != nil {
		t.Errorf("got %+v, %+v and %+v", grows, frees, reads)
	}
}

func TestDeniedCommandsAreBadInput(t *testing.T) {
	for _, rule := range []string{"-@scripting", "-incr", "resetkeys"} {
		c := &Client{Redis: redistest.Start(t).Client(), Patience: patient}
		must(t, c.Redis.Do(t.Context(), "acl", "setuser", "default", rule).Err())
		wantFault(t, c.Run(t.Context(), count("n")), fault.ErrInvalid, "ACL rules")
	}
}

func TestAServerThatIsDown(t *testing.T) {
	server := redistest.Start(t)
	c := &Client{Redis: server.Client()}
	server.Kill()
	call := count("n")
	wantFault(t, c.Run(t.Context(), call), fault.ErrTryAgain, "up and reachable")
	if call.InDoubt {
		t.Error("a call that was never sent is in doubt")
	}

	c.Patience = patient
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantFault(t, c.Run(ended, count("n")), context.Canceled, "stopped waiting")

	server.Restart()
	must(t, c.Run(t.Context(), count("n")))
	must(t, c.Redis.Close())
	wantFault(t, c.Run(t.Context(), count("n")), fault.ErrInvalid, "close the store before")
}

func TestRetryRepeatsOnlyPassingRefusals(t *testing.T) {
	c := &Client{Redis: redistest.Start(t).Client(), Patience: patient}
	for refusal, want := range map[string]int{"LOADING x": 2, "READONLY x": 2, "BUSY x": 2, "BUSYGROUP x": 1, "OOM x": 1, "ERR x": 1} {
		attempts := 0
		err := c.Retry(t.Context(), func() error {
			attempts++
			if attempts > 1 {
				return nil
			}
			cmd := redis.NewCmd(t.Context(), "eval", "return redis.error_reply(ARGV[1])", 0, refusal)
			return c.Redis.Process(t.Context(), cmd)
		})
		if attempts != want {
			t.Errorf("%s: %d attempts, want %d: %v", refusal, attempts, want, err)
		}
	}
}
