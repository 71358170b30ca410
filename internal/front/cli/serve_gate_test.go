package cli_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/redoubt/redoubt/internal/front/cli"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestTheGateNeverOpensUnnoticed(t *testing.T) {
	t.Parallel()
	const banned, later, innocent = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	redis, data := redistest.Start(t), t.TempDir()
	proxy := redistest.StartProxy(t, redis.Addr)
	block := func(command string, exit int) {
		t.Helper()
		p := process(proxy.URL(), append(strings.Fields("block "+command), "--data", data)...)
		p.Stderr = t.Output()
		if cli.Run(t.Context(), p) != exit {
			t.Fatalf("block %s did not exit with %d", command, exit)
		}
	}
	var server served
	gate := func(list, visitor string, status int) {
		t.Helper()
		if got := ask(t, server.GateURL+"/gate/"+list, visitor); got != status {
			t.Errorf("list %s gave %d for %q, want %d", list, got, visitor, status)
		}
	}
	awaitMetric := func(text string) {
		t.Helper()
		redistest.Eventually(t, text, func() bool {
			reply, err := http.Get(server.URL + "/metrics")
			if err != nil {
				t.Fatal(err)
			}
			defer reply.Body.Close()
			metrics, _ := io.ReadAll(reply.Body)
			return strings.Contains(string(metrics), text)
		})
	}
	awaitAlert := func(kind, subject string) {
		t.Helper()
		awaitMetric(`redoubt_alert{kind="` + kind + `",subject="` + subject + `, server `)
	}
	server, stop := serveFrom(t, data, proxy.URL(), "--watch-every", "500ms", "--gate-fallback", "deny")
	gate("default", innocent, 200)
	gate("no-such-list", innocent, 404)
	awaitAlert("unknown_list", "list no-such-list")
	gate("default", "", 400)
	awaitAlert("gate_proxy", "proxy 127.0.0.1")

	block("create edge", 0)
	block("create kept --authority sql", 0)
	for _, list := range []string{"default", "edge", "kept"} {
		block("add ip "+banned+" --list "+list, 0)
		redistest.Eventually(t, "the ban", func() bool { return ask(t, server.GateURL+"/gate/"+list, banned) == 403 })
		gate(list, innocent, 200)
	}
	redistest.Eventually(t, "the gate to tell Redis", func() bool { return redis.Client().Exists(t.Context(), "rd:block:{edge}:mirrors").Val() == 1 })
	block("drop edge", 2)
	for _, command := range []string{"hits", "hits --by-source", "hits --json", "check ip " + banned} {
		shown := regexp.MustCompile(`(?m)^1 .* manual|"hits": ?1,|; 1 hit, the last at `)
		redistest.Eventually(t, "a hit in block "+command, func() bool {
			var out strings.Builder
			p := process(proxy.URL(), append(strings.Fields("block "+command), "--data", data, "--list", "kept")...)
			p.Stdout, p.Stderr = &out, t.Output()
			return cli.Run(t.Context(), p) == 0 && shown.MatchString(out.String())
		})
	}
	awaitMetric(`redoubt_gate_hits_total{list="kept",source="manual"} 1`)
	stop()

	proxy.Cut()
	block("add ip "+later+" --list kept", 0)
	server, stop = serveFrom(t, data, proxy.URL()+"/0?pool_size=50", "--watch-every", "500ms")
	for _, list := range []string{"default", "edge", "kept"} {
		gate(list, banned, 403)
		gate(list, innocent, 200)
	}
	redistest.Eventually(t, "the ban in SQL", func() bool { return ask(t, server.GateURL+"/gate/kept", later) == 403 })
	gate("unseen", banned, 403)
	awaitAlert("gate_fallback", "list unseen")
	stop()

	// Another Redis has other lists.
	server, _ = serveFrom(t, data, redis.URL()+"/1")
	gate("edge", banned, 404)

	redis.Client().FlushAll(t.Context())
	proxy.Restore()
	server, _ = serveFrom(t, data, proxy.URL(), "--watch-every", "500ms")
	gate("edge", banned, 403)
	awaitAlert("stale_mirror", "list edge")
	block("drop edge --force", 0)
	redistest.Eventually(t, "the drop", func() bool { return ask(t, server.GateURL+"/gate/edge", banned) == 404 })
}

func TestTheGateAnswersFromDiskWhileServeStarts(t *testing.T) {
	t.Parallel()
	redis, data := redistest.Start(t), t.TempDir()
	if cli.Run(t.Context(), process(redis.URL(), "block", "add", "ip", "192.0.2.1", "--data", data)) != 0 {
		t.Fatal("block add failed")
	}
	first, stop := serveFrom(t, data, redis.URL())
	stop()

	// This serve is never ready: Redis hangs, and with --demo it then gives up.
	redis.Pause()
	defer redis.Resume()
	address := strings.TrimPrefix(first.URL, "http://")
	ctx, cancel := context.WithCancel(t.Context())
	var starting sync.WaitGroup
	defer starting.Wait()
	defer cancel()
	starting.Go(func() { cli.Run(ctx, process(redis.URL(), "serve", "--demo", "--data", data, "--listen", address)) })
	redistest.Eventually(t, "the listener", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	for visitor, status := range map[string]int{"192.0.2.1": 403, "192.0.2.2": 200, "": 400} {
		if got := ask(t, first.URL+"/gate/default", visitor); got != status {
			t.Errorf("%q got %d, want %d", visitor, got, status)
		}
	}
}
