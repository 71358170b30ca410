package keyscan_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/ops/keyscan"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func run(t *testing.T, client *redis.Client, commands ...[]any) {
	t.Helper()
	for _, command := range commands {
		if err := client.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}
}

func fill(t *testing.T, client *redis.Client, keys int) {
	t.Helper()
	command := []any{"mset"}
	for i := range keys {
		command = append(command, fmt.Sprint("k:", i), "v")
	}
	run(t, client, command)
}

func byName(keys []keyscan.Key) map[string]string {
	found := map[string]string{}
	for _, key := range keys {
		found[key.Name] = fmt.Sprint(key.Type, " ", key.Length)
	}
	return found
}

func TestARestrictedUserGetsTypesAndLengths(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	run(t, server.Client(),
		[]any{"set", "a:string", "12345"}, []any{"rpush", "a:list", 1, 1}, []any{"sadd", "a:set", 1, 2, 3},
		[]any{"zadd", "a:zset", 1, "m"}, []any{"hset", "a:hash", "f", 1, "g", 2}, []any{"xadd", "a:stream", "*", "f", 1},
		[]any{"set", "other", 1},
		[]any{"acl", "setuser", "reader", "on", ">pw", "~a:*", "+@read", "-memory", "-object"})
	reader := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "reader", Password: "pw"})
	defer reader.Close()

	want := map[string]string{
		"a:string": "string 5", "a:list": "list 2", "a:set": "set 3", "a:zset": "zset 1", "a:hash": "hash 2", "a:stream": "stream 1",
	}
	for match, denied := range map[string]int{"": 1, "a:*": 0} {
		page, err := keyscan.Scanner{Node: reader, Match: match}.Step(t.Context(), 0)
		if diff := cmp.Diff(want, byName(page.Keys)); err != nil || diff != "" || page.Denied != denied || page.Next != 0 {
			t.Errorf("matching %q: %d denied, next %d, error %v\n%s", match, page.Denied, page.Next, err, diff)
		}
	}

	run(t, server.Client(), []any{"acl", "setuser", "reader", "-scan"})
	if _, err := (keyscan.Scanner{Node: reader}).Step(t.Context(), 0); !errors.Is(err, fault.ErrInvalid) {
		t.Errorf("with SCAN denied: %v", err)
	}
}

func TestAPassResumesFromItsCursor(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	fill(t, server.Client(), 3500)
	var keys []keyscan.Key
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		page, err := keyscan.Scanner{Node: server.Client()}.Step(t.Context(), cursor)
		if err != nil || len(page.Keys) > keyscan.StepSize*11/10 {
			t.Fatalf("a step gave %d keys and %v", len(page.Keys), err)
		}
		keys, cursor = append(keys, page.Keys...), page.Next
	}
	if got := len(byName(keys)); got != 3500 {
		t.Errorf("the pass gave %d keys", got)
	}
}

func TestAKeyReplacedMidStepIsLeftOut(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	run(t, server.Client(), []any{"sadd", "changes", 1}, []any{"set", "stays", 1})
	proxy := redistest.StartProxy(t, server.Addr)
	held, release := proxy.Hold(func(request []byte) bool { return bytes.Contains(request, []byte("scard")) })
	writer := server.Client()
	go func() {
		<-held
		writer.Set(t.Context(), "changes", 1, 0)
		release()
	}()
	page, err := keyscan.Scanner{Node: proxy.Client()}.Step(t.Context(), 0)
	if diff := cmp.Diff(map[string]string{"stays": "string 1"}, byName(page.Keys)); err != nil || diff != "" {
		t.Errorf("error %v\n%s", err, diff)
	}
}

func TestASlowStepCanBeInterrupted(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := server.Client()
	fill(t, client, 3000)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error)
	go func() {
		_, err := keyscan.Scanner{Node: client, Rate: 1}.Step(ctx, 0)
		result <- err
	}()
	redistest.Eventually(t, "the step's last commands", func() bool {
		return client.InfoMap(ctx, "commandstats").Item("Commandstats", "cmdstat_strlen") != ""
	})
	cancel()
	if err := <-result; !errors.Is(err, fault.ErrTryAgain) {
		t.Errorf("got %v", err)
	}
}
