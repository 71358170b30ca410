package redistest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func wantValue(t *testing.T, client redis.Cmdable, key, want string) {
	t.Helper()
	got, err := client.Get(ctx, key).Result()
	if err != nil && !errors.Is(err, redis.Nil) || got != want {
		t.Fatalf("GET %s = %q, %v; want %q", key, got, err, want)
	}
}

// confirmations writes a key and returns how many replicas confirm it in time.
func confirmations(t *testing.T, primary *redis.Client, key string, timeout time.Duration) int64 {
	t.Helper()
	conn := primary.Conn()
	defer conn.Close()
	must(t, "SET", conn.Set(ctx, key, "v", 0).Err())
	confirmed, err := conn.Wait(ctx, 1, timeout).Result()
	must(t, "WAIT", err)
	return confirmed
}

func TestRestartKeepsOnlyWhatWasPersisted(t *testing.T) {
	t.Parallel()
	for appendOnly, want := range map[string]string{"no": "", "yes": "v"} {
		server := Start(t, "--appendonly", appendOnly, "--appendfsync", "always")
		client := server.Client()
		must(t, "SET", client.Set(ctx, "k", "v", 0).Err())
		server.Kill()
		if client.Ping(ctx).Err() == nil {
			t.Fatal("a killed server answered")
		}
		server.Restart()
		wantValue(t, client, "k", want)
	}
}

func TestPause(t *testing.T) {
	t.Parallel()
	server := Start(t)
	client := server.Client()
	server.Pause()
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if client.Ping(brief).Err() == nil {
		t.Fatal("a paused server answered")
	}
	server.Resume()
	must(t, "PING", client.Ping(ctx).Err())
}

type panickingTB struct{ *testing.T }

func (panickingTB) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestFailedStartShowsTheLog(t *testing.T) {
	t.Parallel()
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, "no-such-setting") {
			t.Errorf("Start failed with %q; want the server's complaint", message)
		}
	}()
	Start(panickingTB{t}, "--no-such-setting", "1")
}

func TestReplicaBehindACutLinkMissesWrites(t *testing.T) {
	t.Parallel()
	primary := Start(t)
	link := StartProxy(t, primary.Addr)
	replica := StartReplica(t, link.Addr)
	if confirmations(t, primary.Client(), "before", 500*time.Millisecond) != 1 {
		t.Fatal("WAIT does not count the new replica")
	}
	link.Cut()
	if confirmations(t, primary.Client(), "after", time.Millisecond) != 0 {
		t.Fatal("WAIT counts a replica that is cut off")
	}
	replica.Promote()
	wantValue(t, replica.Client(), "before", "v")
	wantValue(t, replica.Client(), "after", "")

	replica.Restart()
	must(t, "SET on the promoted replica", replica.Client().Set(ctx, "k", "v", 0).Err())
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	sentinel := StartSentinel(t)
	client := sentinel.Client()
	if confirmations(t, client, "before", time.Second) != 1 {
		t.Fatal("WAIT does not count the replica")
	}
	sentinel.Primary.Kill()
	Eventually(t, "writes to resume", func() bool { return client.Set(ctx, "after", "v", 0).Err() == nil })
	wantValue(t, client, "before", "v")
	wantValue(t, sentinel.Replica.Client(), "after", "v")
}

func TestClusterMovesSlotsAndFailsOver(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, 3, 1)
	client := cluster.Client()
	const keys = 150
	for i := range keys {
		must(t, "SET", client.Set(ctx, fmt.Sprint("{tag}", i), "v", 0).Err())
	}
	slot := int(client.ClusterKeySlot(ctx, "tag").Val())
	for to := range 3 {
		cluster.MoveSlot(slot, to)
		if got := cluster.Nodes[to].Client().DBSize(ctx).Val(); got != keys {
			t.Fatalf("node %d holds %d keys; want %d", to, got, keys)
		}
		wantValue(t, client, "{tag}7", "v")
	}

	if confirmations(t, cluster.Nodes[2].Client(), "{tag}last", time.Second) != 1 {
		t.Fatal("WAIT does not count the replica")
	}
	cluster.Nodes[2].Kill()
	heir := cluster.Nodes[5].Client()
	Eventually(t, "the replica to take over", func() bool { return heir.Get(ctx, "{tag}last").Val() == "v" })
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := StartTLS(t, "--tls-auth-clients", "yes")
	must(t, "PING", server.Client().Ping(ctx).Err())
	if newClient(t, server.Addr, nil).Ping(ctx).Err() == nil {
		t.Error("the server answered in plain text")
	}
}
