package faults

import (
	"strings"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestALevelThatCannotBeGivenIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	d := deploy(t, single)
	refused := func(url, ack, reason string) {
		t.Helper()
		if log := newServer(t, "--redis", url, "--ack", ack, "--data", t.TempDir()).run(); !strings.Contains(log, reason) {
			t.Errorf("--ack %s is refused with %q, which lacks %q", ack, log, reason)
		}
	}
	refused(d.url, "replicas:1", "a primary has 0")
	refused(d.url, "disk", "vouch")
	d.do(d.nodes, "config", "set", "appendfsync", "everysec")
	refused("redis://admin:admin-password@"+d.nodes[0].Addr, "disk", "appendfsync")
}

// The shipped user lacks all else that managed services deny.
func TestWAITIsDenied(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	h := startLoaded(t, options{setup: sentinels})
	h.do(h.nodes, "acl", "setuser", "redoubt", "-wait")
	h.awaitWrites(writesPerGeneration)
	h.do(h.nodes, "acl", "log", "reset") // It has the one WAIT that each store tried.
	h.finish()
	if log := newServer(t, "--redis", h.url, "--ack", "replicas:1", "--data", t.TempDir()).run(); !strings.Contains(log, "refuses WAIT") {
		t.Errorf("--ack replicas:1 is refused with %q", log)
	}
}

func TestAWriteThatTimesOutHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	h := startIdle(t, options{setup: single, proxied: true})
	// mark tells the call that stores a write from those that prepare it.
	writes := []struct{ path, body, mark, read, want string }{
		{"series/default/write", `{"name":"m","time":1700000000,"value":7}`, ":receipts:", "series/default/count", `"points":2`},
		{"block/default/add", `{"kind":"user","value":"user 7"}`, "user 7", "block/default/count", `"entries":2`},
		{"graph/default/follow", `{"follower":"a","followee":"account 7"}`, "account 7", "graph/default/counts?user=a", `"following":2`},
	}
	again := func(i int) request {
		return request{"POST /v1/" + writes[i].path, writes[i].body, [2]string{"Idempotency-Key", "once"}}
	}
	// The stores are created first, since a write that is held for long is sent again.
	for _, w := range writes {
		h.must("POST /v1/"+w.path, strings.ReplaceAll(w.body, "7", "6"))
	}
	replies, releases := make([]reply, len(writes)), []func(){}
	for i, w := range writes {
		held, release := h.proxies[0].Hold(nth(0, "evalsha", w.mark))
		h.load.Go(func() { replies[i] = h.servers[0].call(t.Context(), again(i)) })
		h.awaitHeld(w.path, held)
		releases = append(releases, release)
	}
	h.nodes[0].Pause()
	for _, release := range releases {
		release()
	}
	h.load.Wait()
	h.nodes[0].Resume()
	for i, w := range writes {
		if replies[i].Error.Kind != "outcome_unknown" {
			t.Errorf("%s gave %s", w.path, replies[i].body)
		}
		redistest.Eventually(t, "the repeat", func() bool { return h.servers[1].call(t.Context(), again(i)).ok() })
		if read := h.must("GET /v1/"+w.read, ""); !strings.Contains(string(read.body), w.want) {
			t.Errorf("after the repeat, %s is %s", w.read, read.body)
		}
	}
}
