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
	// harm, if set, is done just before.
	harm func()
	// complete does the same through a server, and checks the result.
	complete func()
}

var jobs = map[string]func(r *rig, name string) job{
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
	r := stand(t, options{setup: single})
	for kind, prepare := range jobs {
		if !*full && !slices.Contains([]string{"archive", "ban-sql", "follow-redis"}, kind) {
			continue
		}
		whole := prepare(r, kind)
		var calls int
		r.withoutServers(func() { calls = r.killAt(whole, kind, -1) })
		whole.complete()
		moments := r.stream(kind).Perm(calls)[:pick(1, min(calls, 40))]
		victims := make([]job, len(moments))
		for i := range victims {
			victims[i] = prepare(r, fmt.Sprint(kind, "-", i))
		}
		killed := 0
		r.withoutServers(func() {
			for i, moment := range moments {
				if r.killAt(victims[i], fmt.Sprint(kind, "-", i), moment) > moment {
					killed++
				}
			}
		})
		r.auditViews()
		for _, victim := range victims {
			victim.complete()
		}
		r.auditViews()
		r.views = nil
		t.Logf("%s: killed at %d of its %d calls", kind, killed, calls)
		if killed == 0 && *full {
			t.Errorf("%s was never killed", kind)
		}
	}
}

func (r *rig) withoutServers(do func()) {
	for _, s := range r.servers {
		s.Kill()
	}
	do()
	for _, s := range r.servers {
		s.start()
	}
	for _, s := range r.servers {
		s.awaitReady()
	}
}

// killAt runs a job until it ends or makes its call number moment, and returns how many it made.
// That call reaches Redis after the kill, or never, by turns.
func (r *rig) killAt(j job, name string, moment int) (calls int) {
	if j.harm != nil {
		j.harm()
	}
	proxy := redistest.StartProxy(r, r.nodes[0].Addr)
	var seen atomic.Int64
	isCall := nth(0, "evalsha", name)
	caught, release := proxy.Hold(func(request []byte) bool {
		return isCall(request) && int(seen.Add(1)) == moment+1
	})
	victim := r.command("redis://"+login+proxy.Addr, j.args...)
	victim.start()
	redistest.Eventually(r, name+" to end or be caught", func() bool { return isClosed(caught) || !victim.Running() })
	if !victim.Running() && !victim.cmd.ProcessState.Success() {
		r.Fatalf("%s failed by itself", name)
	}
	victim.Kill()
	if moment%2 == 0 {
		proxy.Cut()
	}
	release()
	return int(seen.Load())
}

func (r *rig) file(text string) string {
	path := filepath.Join(r.TempDir(), "file")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// fill creates a store, and writes a generation's points in two halves, of which it folds the first.
func (r *rig) fill(s store) {
	path := "/v1/series/" + s.name
	r.must("PUT "+path, s.settings)
	g := r.newGeneration(s, 1)
	for second := range writesPerGeneration {
		changes, _, body := g.points(second)
		sent := g.send(changes)
		r.must("POST "+path+"/write", body)
		sent.acknowledge()
		if second == writesPerGeneration/2 {
			r.must("POST "+path+"/flush", "")
		}
	}
}

func seriesJob(verb string, like store) func(*rig, string) job {
	return func(r *rig, name string) job {
		s := store{name: name, settings: like.settings, expires: like.expires}
		r.fill(s)
		return job{args: []string{"series", verb, name}, complete: func() {
			r.must("POST /v1/series/"+name+"/"+verb, "")
			r.auditStore(s)
		}}
	}
}

func importPoints(r *rig, name string) job {
	s := store{name: name, settings: `{"rollups":["1s:forever","10s:forever"]}`}
	r.must("PUT /v1/series/"+name, s.settings)
	g := r.newGeneration(s, 1)
	var sent []write
	var lines strings.Builder
	for second := range writesPerGeneration {
		changes, _, body := g.points(second)
		sent = append(sent, g.send(changes))
		lines.WriteString(strings.ReplaceAll(strings.Trim(body, "[]"), "},{", "}\n{") + "\n")
	}
	return job{args: []string{"series", "import", "--store", name, r.file(lines.String())}, complete: func() {
		r.must("POST /v1/series/"+name+"/import", lines.String())
		for _, w := range sent {
			w.acknowledge()
		}
		r.auditStore(s)
	}}
}

// newFeed creates a list that has a feed's first edition.
func (r *rig) newFeed(name, authority string) *ledger {
	r.must("PUT /v1/block/"+name, `{"plain_sets":true,"authority":"`+authority+`"}`)
	feed := newLedger("feed " + name)
	r.addView(&view{ledger: feed, line: "GET /v1/block/" + name + "/list?limit=10000&source=feed", parse: feedOf})
	r.importEdition(name, feed, 1)
	return feed
}

func (r *rig) importEdition(list string, feed *ledger, n int) {
	reason, file := edition(n)
	sent := feed.send(contents{"edition": reason})
	r.must("POST /v1/block/"+list+"/import?kind=user&source=feed&replace=true&reason="+reason, file)
	sent.acknowledge()
}

func importBans(authority string) func(*rig, string) job {
	return func(r *rig, name string) job {
		feed := r.newFeed(name, authority)
		reason, file := edition(2)
		feed.send(contents{"edition": reason})
		return job{args: []string{"block", "import", "--list", name, "--kind", "user", "--source", "feed", "--replace", "--reason", reason, r.file(file)}, complete: func() {
			r.importEdition(name, feed, 2)
			r.auditList(name)
		}}
	}
}

// syncList leaves Redis with a list that is an edition behind SQL's, as after a failover.
func syncList(r *rig, name string) job {
	feed := r.newFeed(name, "sql")
	admin, saved := r.nodes[0].admin, map[string]string{}
	pattern := "rd:block:{" + name + "}:*"
	for _, key := range admin.Keys(r.Context(), pattern).Val() {
		saved[key] = admin.Dump(r.Context(), key).Val()
	}
	r.importEdition(name, feed, 2)
	rollBack := func() {
		admin.Del(r.Context(), admin.Keys(r.Context(), pattern).Val()...)
		for key, value := range saved {
			must(admin.Restore(r.Context(), key, 0, value).Result())
		}
	}
	return job{args: []string{"block", "sync", name}, harm: rollBack, complete: func() {
		r.must("POST /v1/block/"+name+"/sync", "")
		r.auditList(name)
	}}
}

func importFollows(authority string) func(*rig, string) job {
	return func(r *rig, name string) job {
		path, inSQL := "/v1/graph/"+name, authority == "sql"
		r.must("PUT "+path, `{"shards":3,"authority":"`+authority+`"}`)
		following, fans := newLedger("graph "+name), newLedger("fans "+name)
		r.addView(&view{ledger: following, line: "GET " + path + "/following?limit=10000&user=" + user(0), parse: usersOf, inSQL: inSQL, lags: inSQL})
		r.addView(&view{ledger: fans, line: "GET " + path + "/followers?limit=10000&user=star", parse: usersOf, inSQL: inSQL, lags: true})
		file, others := firstFollows()
		sent := []write{following.send(others), fans.send(others)}
		return job{args: []string{"graph", "import", "--graph", name, r.file(file)}, complete: func() {
			r.must("POST "+path+"/import", file)
			sent[0].acknowledge()
			sent[1].acknowledge()
			r.auditGraph(name)
		}}
	}
}
