package redistest

import (
	"bufio"
	"bytes"
	"context"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/redis/go-redis/v9"
)

func isIncr(request []byte) bool { return bytes.Contains(request, []byte("incr")) }

func TestDropReplyMakesTheClientRepeatAWrite(t *testing.T) {
	t.Parallel()
	proxy := StartProxy(t, Start(t).Addr)
	client := proxy.Client()
	proxy.DropReply(isIncr)
	for _, want := range []int64{2, 3} {
		if got, err := client.Incr(ctx, "n").Result(); got != want {
			t.Fatalf("INCR = %d, %v; want %d", got, err, want)
		}
	}
}

func TestDropReplyLetsATransactionFinish(t *testing.T) {
	t.Parallel()
	server := Start(t)
	proxy := StartProxy(t, server.Addr)
	client := redis.NewClient(&redis.Options{Addr: proxy.Addr, MaxRetries: -1})
	defer client.Close()
	proxy.DropReply(isIncr)
	_, err := client.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.Incr(ctx, "n")
		tx.Incr(ctx, "n")
		return nil
	})
	if err == nil {
		t.Error("the transaction was answered")
	}
	wantValue(t, server.Client(), "n", "2")
}

func TestHoldDeliversLate(t *testing.T) {
	t.Parallel()
	proxy := StartProxy(t, Start(t).Addr)
	client := proxy.Client()
	must(t, "PING", client.Ping(ctx).Err())
	held, release := proxy.Hold(isIncr)
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if client.Incr(brief, "n").Err() == nil {
		t.Fatal("a held request was answered")
	}
	<-held
	wantValue(t, client, "n", "")
	release()
	Eventually(t, "the late write", func() bool { return client.Get(ctx, "n").Val() == "1" })
}

func TestCutRestoreAndRetarget(t *testing.T) {
	t.Parallel()
	proxy := StartProxy(t, Start(t).Addr)
	client := proxy.Client()
	must(t, "SET", client.Set(ctx, "k", "first", 0).Err())
	proxy.Cut()
	if client.Set(ctx, "k", "lost", 0).Err() == nil {
		t.Fatal("a write crossed a cut link")
	}
	proxy.Restore()
	wantValue(t, client, "k", "first")
	proxy.Retarget(Start(t).Addr)
	wantValue(t, client, "k", "")
}

func TestRequestsAreWholeHoweverTheyArrive(t *testing.T) {
	t.Parallel()
	requests := []string{"*2\r\n$4\r\necho\r\n$6\r\n*1\r\n$\n\r\n", "\n", "PING\r\n", "*1\r\n$0\r\n\r\n"}
	stream := bufio.NewReader(iotest.OneByteReader(strings.NewReader(strings.Join(requests, "") + "*1\r\n$4\r\npi")))
	for _, want := range requests {
		if got, err := readRequest(stream); string(got) != want || err != nil {
			t.Fatalf("readRequest = %q, %v; want %q", got, err, want)
		}
	}
	if got, err := readRequest(stream); err == nil {
		t.Errorf("readRequest = %q from half a command", got)
	}
}
