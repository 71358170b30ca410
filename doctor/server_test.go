package doctor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestPersistence(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	after := func(commands ...string) exam {
		run(t, client, commands...)
		return examine(t, client, doctor.Options{Quick: true})
	}
	after().finds("persistence", doctor.Critical, "Nothing is saved")
	after("save").risks("unbounded unbounded everything none")

	if err := client.ConfigSet(t.Context(), "save", "3600 1").Err(); err != nil {
		t.Fatal(err)
	}
	e := after("set a 1", "set b 1", "set c 1")
	e.finds("persistence", doctor.Warning, "Only snapshots", "save 3600 1")
	if !strings.Contains(e.Risks.Crash.Reason, "3 changes") {
		t.Error(e)
	}

	e = after("config set appendonly yes appendfsync no")
	e.finds("persistence", doctor.Warning, "appendfsync no")
	e.risks("nothing seconds everything none")

	e = after("config set appendfsync always")
	e.passes("persistence")
	e.risks("nothing nothing everything none")

	e = after("config set no-appendfsync-on-rewrite yes")
	e.finds("persistence", doctor.Note, "no-appendfsync-on-rewrite yes")
	e.risks("nothing seconds everything none")
}

func TestAFailedSnapshot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	client := redistest.Start(t, "--dir", dir).Client()
	if err := os.Remove(dir); err != nil {
		t.Fatal(err)
	}
	run(t, client, "bgsave")
	await(t, client, doctor.Options{}, "persistence-failures", doctor.Critical).finds("persistence-failures", doctor.Critical, "rdb_last_bgsave_status err")
}

func TestMemory(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	after := func(commands ...string) exam {
		run(t, client, commands...)
		return examine(t, client, doctor.Options{Quick: true})
	}
	e := after("config set maxmemory-policy allkeys-lfu")
	e.finds("eviction-policy", doctor.Warning, "maxmemory 0")
	e.finds("memory-limit", doctor.Warning, "no limit")

	machine := client.InfoMap(t.Context(), "memory").Item("Memory", "total_system_memory")
	e = after("config set maxmemory-policy volatile-lru maxmemory " + machine)
	e.finds("eviction-policy", doctor.Warning, "TTL")
	e.finds("fork-headroom", doctor.Warning, "× 1.3")

	used := after("config set maxmemory-policy noeviction", "setrange filler 40000000 x").Nodes[0].Bytes
	after(fmt.Sprint("config set maxmemory ", used*105/100)).finds("memory-limit", doctor.Warning, "nearly full")
	e = after("config set maxmemory 20mb")
	e.finds("memory-limit", doctor.Critical, "of 20 MiB")
	e.passes("evictions", "eviction-policy")

	after("config set maxmemory-policy allkeys-random").finds("eviction-policy", doctor.Critical, "Any key")
	await(t, client, doctor.Options{}, "evictions", doctor.Critical).finds("evictions", doctor.Critical, "1 key since")
}

func TestFragmentation(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	repeat(t, client, 70_000, `redis.call('setrange', i, 800, 'x')`)
	repeat(t, client, 70_000, `if i % 4 > 0 then redis.call('del', i) end`)
	await(t, client, doctor.Options{}, "fragmentation", doctor.Warning).finds("fragmentation", doctor.Warning, "mem_fragmentation_ratio")
}

func TestPassword(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	run(t, server.Client(), "acl setuser admin on ~* +@all >"+password)
	admin := login(t, server, "admin")
	examine(t, admin, doctor.Options{}).finds("password", doctor.Warning, "on the machine")

	// With no settings to go by, an address on the network is the evidence.
	run(t, admin, "acl setuser admin -config")
	options := *admin.Options()
	options.Addr = strings.Replace(server.Addr, "127.0.0.1", "first.test", 1)
	remote := redis.NewClient(&options)
	defer remote.Close()
	examine(t, remote, doctor.Options{}).finds("password", doctor.Critical, "Anyone")

	run(t, admin, "acl setuser default -@all")
	examine(t, admin, doctor.Options{}).finds("password", doctor.Note)
	run(t, admin, "acl setuser default off")
	examine(t, admin, doctor.Options{}).passes("password")
}

// The verdict is set against what a restart then does.
func TestReplayOfTheAOF(t *testing.T) {
	t.Parallel()
	users := filepath.Join(t.TempDir(), "users.acl")
	if err := os.WriteFile(users, []byte("user default off -@all\nuser app on ~* +@all >"+password+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := redistest.Profile{Config: "appendonly yes\nappendfsync always\naclfile " + users, User: "app", Password: password}.Start(t)
	app := server.Client()
	repeat(t, app, 2, `redis.call('set', i, i)`)
	e := examine(t, app, doctor.Options{Quick: true})
	server.Restart()
	if app.DBSize(t.Context()).Val() == 0 {
		e.finds("aof-replay", doctor.Critical, "A restart would skip")
	} else {
		e.finds("aof-replay", doctor.Note, "would skip part")
	}

	run(t, app, "acl setuser default off ~* +@all", "acl save")
	examine(t, app, doctor.Options{Quick: true}).passes("aof-replay", "password")
	server.Restart()
	if app.DBSize(t.Context()).Val() != 2 {
		t.Error("the fix did not bring the keys back")
	}
}

func TestOpenCommands(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--rename-command", "FLUSHDB", "")
	run(t, server.Client(), "set k v", "acl setuser app on ~* +@all -flushall >"+password)
	app := login(t, server, "app")
	examine(t, app, doctor.Options{}).finds("open-commands", doctor.Warning, `user "app" may run KEYS`, `user "default" may run FLUSHALL, KEYS`)
	run(t, app, "acl setuser app -keys")
	examine(t, app, doctor.Options{}).finds("open-commands", doctor.Warning, `"default"`)
	run(t, app, "acl setuser default off")
	examine(t, app, doctor.Options{}).passes("open-commands", "user-passwords")

	// Users other than the doctor's count, and one administrator is no fault.
	run(t, app, "acl setuser admin on ~* +@all >"+password)
	examine(t, app, doctor.Options{}).finds("open-commands", doctor.Note, `user "admin" may run FLUSHALL, KEYS`)
	run(t, app, "acl setuser batch on nopass ~* +keys")
	e := examine(t, app, doctor.Options{})
	e.finds("open-commands", doctor.Warning, `"admin"`, `user "batch" may run KEYS`)
	e.finds("user-passwords", doctor.Warning, `"batch"`)
	// Where no other user may write, applications must be using that one.
	run(t, app, "acl deluser batch", "acl setuser app resetkeys %R~*")
	examine(t, app, doctor.Options{}).finds("open-commands", doctor.Warning, `"admin"`)
	run(t, app, "acl setuser app -acl|dryrun")
	examine(t, app, doctor.Options{}).finds("open-commands", doctor.Unknown, "ACL DRYRUN")

	// Renamed commands are closed to all, which takes no ACL command to see.
	server = redistest.Start(t, "--rename-command", "FLUSHDB", "", "--rename-command", "FLUSHALL", "", "--rename-command", "KEYS", "other", "--rename-command", "ACL", "")
	examine(t, server.Client(), doctor.Options{}).passes("open-commands")
}

func TestSlowLog(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t, "--slowlog-log-slower-than", "0", "--slowlog-max-len", "1000", "--lazyfree-lazy-user-del", "no").Client()
	for command, unbounded := range map[string]bool{
		"lrange k 0 -1": true, "lrange k 0 99": false, "lrange k -10 -1": false, "zrange k 0 -1 withscores": true,
		"zrangebyscore k -inf +inf": true, "zrangebyscore k -inf +inf limit 0 10": false, "zrange k 5 +inf byscore": true,
		"xrange k - +": true, "xrange k - + count 5": false, "set k2 " + password: false,
	} {
		run(t, client, "slowlog reset", command)
		if e := examine(t, client, doctor.Options{Quick: true}); unbounded {
			e.finds("slow-log", doctor.Warning, "unbounded", strings.ToUpper(strings.Fields(command)[0])+` "k"`)
		} else {
			e.passes("slow-log")
		}
	}

	run(t, client, "config set slowlog-log-slower-than -1")
	examine(t, client, doctor.Options{Quick: true}).finds("slow-log", doctor.Unknown, "it is off")
	repeat(t, client, 150_000, `redis.call('zadd', 'huge', i, i)`)
	run(t, client, "slowlog reset", "config set slowlog-log-slower-than 0", "keys \x1b[2J*", "keys a*", "del huge", "zrangebylex k ["+password+" +")
	e := examine(t, client, doctor.Options{Quick: true})
	e.finds("slow-log", doctor.Warning, "KEYS", "2 calls")
	e.finds("slow-log", doctor.Warning, `DEL "huge"`)
	e.finds("slow-log", doctor.Warning, `ZRANGEBYLEX "k"`)
}

func TestTimeSeriesModule(t *testing.T) {
	t.Parallel()
	// A command under the module's name stands in for the module, which few servers have.
	primary := redistest.Start(t, "--rename-command", "LOLWUT", "TS.ADD")
	replica := redistest.StartReplica(t, primary.Addr)
	e := examine(t, primary.Client(), doctor.Options{})
	e.finds("timeseries-module", doctor.Warning, replica.Addr+": it lacks TS.ADD")
	if !*e.Nodes[0].TimeSeries || *e.Nodes[1].TimeSeries {
		t.Error(e)
	}
}
