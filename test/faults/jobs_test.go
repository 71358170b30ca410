package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// job is a command that is to be killed midway, with all it needs in place.
type job struct {
	args []string
	// before, if set, is called just before the command starts.
	before func()
	// complete does the same through a server, and checks the result.
	complete func()
}

var jobs = map[string]func(h *harness, name string) job{
	"write":        importPoints,
	"fold":         seriesJob("flush", stores[0]),
	"fold-zset":    seriesJob("flush", stores[2]),
	"archive":      seriesJob("sweep", stores[1]),
	"sweep":        seriesJob("sweep", stores[3]),
	"ban-redis":    importBans("redis"),
	"ban-sql":      importBans("sql"),
	"sync":         syncList,
	"follow-redis": importFollows("redis"),
	"follow-sql":   importFollows("sql"),
}

// Each job runs once to count its calls to Redis, and is then killed with one of them on
// its way: in a full run, with each in turn. No server runs meanwhile to do its work for it.
func TestCommandsAreKilledMidway(t *testing.T) {
	t.Parallel()
	h := startIdle(t, options{setup: single})
	for kind, prepare := range jobs {
		if !*full && !slices.Contains([]string{"archive", "ban-sql", "follow-redis"}, kind) {
			continue
		}
		whole := prepare(h, kind)
		var calls int
		h.withoutServers(func() { calls = h.killAt(whole, kind, -1) })
		whole.complete()
		moments := h.stream(kind).Perm(calls)[:pick(1, min(calls, 40))]
		victims := make([]job, len(moments))
		for i := range victims {
			victims[i] = prepare(h, fmt.Sprint(kind, "-", i))
		}
		killed := 0
		h.withoutServers(func() {
			for i, moment := range moments {
				if h.killAt(victims[i], fmt.Sprint(kind, "-", i), moment) > moment {
					killed++
				}
			}
		})
		h.auditViews()
		for _, victim := range victims {
			victim.complete()
		}
		h.auditViews()
		h.views = nil
		t.Logf("%s: killed at %d of its %d calls", kind, killed, calls)
		if killed == 0 && *full {
			t.Errorf("%s was never killed", kind)
		}
	}
}

func (h *harness) withoutServers(do func()) {
	for _, s := range h.servers {
		s.Kill()
	}
	do()
	for _, s := range h.servers {
		s.start()
	}
	for _, s := range h.servers {
		s.awaitReady()
	}
}

// killAt runs a job until it ends or makes its call number moment, and returns how many it made.
// That call reaches Redis after the kill, or never, by turns.
func (h *harness) killAt(j job, name string, moment int) (calls int) {
	if j.before != nil {
		j.before()
	}
	proxy := redistest.StartProxy(h, h.nodes[0].Addr)
	var seen atomic.Int64
	isCall := nth(0, "evalsha", name)
	held, release := proxy.Hold(func(request []byte) bool {
		return isCall(request) && int(seen.Add(1)) == moment+1
	})
	victim := h.command("redis://"+login+proxy.Addr, j.args...)
	victim.start()
	redistest.Eventually(h, name+" to end or be held", func() bool { return isClosed(held) || !victim.Running() })
	if !victim.Running() && !victim.cmd.ProcessState.Success() {
		h.Fatalf("%s failed by itself", name)
	}
	victim.Kill()
	if moment%2 == 0 {
		proxy.Cut()
	}
	release()
	return int(seen.Load())
}

func (h *harness) file(text string) string {
	path := filepath.Join(h.TempDir(), "file")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// fill creates a store, and writes a generation's points in two halves, of which it folds the first.
func (h *harness) fill(s store) {
	path := "/v1/series/" + s.name
	h.must("PUT "+path, s.settings)
	g := h.newGeneration(s, 1)
	for second := range writesPerGeneration {
		changes, _, body := g.points(second)
		sent := g.send(changes)
		h.must("POST "+path+"/write", body)
		sent.acknowledge()
		if second == writesPerGeneration/2 {
			h.must("POST "+path+"/flush", "")
		}
	}
}

func seriesJob(verb string, like store) func(*harness, string) job {
	return func(h *harness, name string) job {
		s := store{name: name, settings: like.settings, expires: like.expires}
		h.fill(s)
		return job{args: []string{"series", verb, name}, complete: func() {
			h.must("POST /v1/series/"+name+"/"+verb, "")
			h.auditStore(s)
		}}
	}
}

func importPoints(h *harness, name string) job {
	s := store{name: name, settings: `{"rollups":["1s:forever","10s:forever"]}`}
	h.must("PUT /v1/series/"+name, s.settings)
	g := h.newGeneration(s, 1)
	var sent []write
	var lines strings.Builder
	for second := range writesPerGeneration {
		changes, _, body := g.points(second)
		sent = append(sent, g.send(changes))
		lines.WriteString(strings.ReplaceAll(strings.Trim(body, "[]"), "},{", "}\n{") + "\n")
	}
	return job{args: []string{"series", "import", "--store", name, h.file(lines.String())}, complete: func() {
		h.must("POST /v1/series/"+name+"/import", lines.String())
		for _, w := range sent {
			w.acknowledge()
		}
		h.auditStore(s)
	}}
}

// newFeed creates a list that has a feed's first edition.
func (h *harness) newFeed(name, authority string) *ledger {
	h.must("PUT /v1/block/"+name, `{"plain_sets":true,"authority":"`+authority+`"}`)
	feed := newLedger("feed " + name)
	h.addView(&view{ledger: feed, line: "GET /v1/block/" + name + "/list?limit=10000&source=feed", parse: feedOf})
	h.importEdition(name, feed, 1)
	return feed
}

func (h *harness) importEdition(list string, feed *ledger, n int) {
	reason, file := edition(n)
	sent := feed.send(contents{"edition": reason})
	h.must("POST /v1/block/"+list+"/import?kind=user&source=feed&replace=true&reason="+reason, file)
	sent.acknowledge()
}

func importBans(authority string) func(*harness, string) job {
	return func(h *harness, name string) job {
		feed := h.newFeed(name, authority)
		reason, file := edition(2)
		feed.send(contents{"edition": reason})
		return job{args: []string{"block", "import", "--list", name, "--kind", "user", "--source", "feed", "--replace", "--reason", reason, h.file(file)}, complete: func() {
			h.importEdition(name, feed, 2)
			h.auditList(name)
		}}
	}
}

// syncList leaves Redis with a list that is an edition behind SQL's, as after a failover.
func syncList(h *harness, name string) job {
	feed := h.newFeed(name, "sql")
	admin, saved := h.nodes[0].admin, map[string]string{}
	pattern := "rd:block:{" + name + "}:*"
	for _, key := range admin.Keys(h.Context(), pattern).Val() {
		saved[key] = admin.Dump(h.Context(), key).Val()
	}
	h.importEdition(name, feed, 2)
	rollBack := func() {
		admin.Del(h.Context(), admin.Keys(h.Context(), pattern).Val()...)
		for key, value := range saved {
			must(admin.Restore(h.Context(), key, 0, value).Result())
		}
	}
	return job{args: []string{"block", "sync", name}, before: rollBack, complete: func() {
		h.must("POST /v1/block/"+name+"/sync", "")
		h.auditList(name)
	}}
}

func importFollows(authority string) func(*harness, string) job {
	return func(h *harness, name string) job {
		path, inSQL := "/v1/graph/"+name, authority == "sql"
		h.must("PUT "+path, `{"shards":3,"authority":"`+authority+`"}`)
		following, fans := newLedger("graph "+name), newLedger("fans "+name)
		h.addView(&view{ledger: following, line: "GET " + path + "/following?limit=10000&user=" + user(0), parse: usersOf, inSQL: inSQL, lags: inSQL})
		h.addView(&view{ledger: fans, line: "GET " + path + "/followers?limit=10000&user=star", parse: usersOf, inSQL: inSQL, lags: true})
		file, others := firstFollows()
		sent := []write{following.send(others), fans.send(others)}
		return job{args: []string{"graph", "import", "--graph", name, h.file(file)}, complete: func() {
			h.must("POST "+path+"/import", file)
			sent[0].acknowledge()
			sent[1].acknowledge()
			h.auditGraph(name)
		}}
	}
}
