package doctor_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/connect/localredis"
	"github.com/redoubt/redoubt/internal/connect/redisurl"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

// doctorRules are those of the user in docs/reference/doctor.md.
const doctorRules = "%R~* +@read +@connection -@dangerous +info +config|get +slowlog|get +pubsub|numsub +acl|list +acl|dryrun +cluster|shards +cluster|info"

func TestASoundSetUpIsQuiet(t *testing.T) {
	t.Parallel()
	primary, _ := startSound(t)
	client := login(t, primary, "")
	run(t, client, "set greeting hello", "hset user:1 name ada", "zadd scores 1 ada", "sadd tags a b", "xadd jobs * kind mail", "del greeting")
	e := examine(t, client, doctor.Options{})
	e.findsOnly()
	e.roles("primary replica")
	e.risks("seconds seconds nothing manual")
	if len(e.Passed) != 23 || *e.Scan != (doctor.KeyScan{Scanned: 4, Total: 4, Complete: true}) || !strings.Contains(e.Risks.LostMachine.Summary, "10 s") {
		t.Error(e)
	}
}

func TestItOnlyReads(t *testing.T) {
	t.Parallel()
	primary, replica := startSound(t)
	admin := login(t, primary, "")
	repeat(t, admin, 600, `local t = 1700000000 + i
		redis.call('zadd', 'z:1', t, t .. ':1.5'); redis.call('hset', 'h:1', t, 1); redis.call('set', 'p:1:' .. t, 1)
		redis.call('xadd', 'x:1', t .. '000-0', 'value', 1); redis.call('sadd', 'ids', i); redis.call('hset', 'small', i % 20, 1)`)
	for _, server := range []*redistest.Server{primary, replica} {
		run(t, login(t, server, ""), "acl setuser doctor on >"+password+" "+doctorRules)
	}
	changes := func() string {
		return admin.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
	}
	run(t, admin, "config resetstat")
	before := changes()

	// A user who can change nothing gets a full report.
	e := examine(t, login(t, primary, "doctor"), doctor.Options{})
	e.findsOnly("compact-encodings", "hand-rolled-series")
	if len(e.Findings) != 5 {
		t.Error(e)
	}
	// One who could change anything tries nothing.
	examine(t, admin, doctor.Options{})
	harmless := strings.Fields(`hello auth ping info config|get config|resetstat slowlog|get pubsub|numsub command|info acl|list acl|dryrun
		client|no-touch client|setinfo replconf scan type strlen scard zcard hlen xlen srandmember zrange hscan xrange getrange memory|usage object|encoding`)
	for name := range admin.InfoMap(t.Context(), "commandstats").Val()["Commandstats"] {
		if !slices.Contains(harmless, strings.TrimPrefix(name, "cmdstat_")) {
			t.Errorf("the server was sent %s", name)
		}
	}
	if after := changes(); after != before || before == "" {
		t.Errorf("the count of changes went from %q to %q", before, after)
	}
}

func TestAQuickLookReadsNoKey(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Client()
	run(t, client, "set k v")
	e := examine(t, client, doctor.Options{Quick: true})
	e.risks("everything everything everything none")
	scans := client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_scan")
	if e.Scan != nil || scans != "" || !slices.Contains(e.Skipped, "big-keys") || slices.Contains(e.Passed, "big-keys") {
		t.Errorf("scans: %q\n%s", scans, e)
	}
}

func TestADeniedCommandIsUnknownAndNeverFine(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru", "--appendonly", "yes")
	run(t, server.Client(), "set k v",
		"acl setuser managed on ~* +@all -@admin -memory >"+password,
		"acl setuser blind on ~* +get >"+password,
		"acl setuser narrow on ~app:* +@all >"+password)

	e := examine(t, login(t, server, "managed"), doctor.Options{})
	e.finds("persistence", doctor.Unknown, "CONFIG GET was refused: NOPERM")
	e.finds("slow-log", doctor.Unknown, "SLOWLOG GET")
	e.finds("open-commands", doctor.Unknown, "ACL LIST")
	e.finds("user-passwords", doctor.Unknown, "ACL LIST")
	e.finds("compact-encodings", doctor.Unknown, "CONFIG GET")
	e.finds("eviction-policy", doctor.Critical, "allkeys-lru") // INFO has these.
	e.finds("password", doctor.Warning)
	e.passes("persistence-failures", "evictions", "big-keys")
	e.risks("seconds unknown everything none")

	e = examine(t, login(t, server, "blind"), doctor.Options{})
	e.risks("unknown unknown unknown unknown")
	if !slices.Equal(e.Passed, []string{"timeseries-module"}) || e.Scan.Complete { // HELLO lists the modules.
		t.Error(e)
	}
	if f := e.finds("evictions", doctor.Unknown, "INFO was refused"); f.AtWorst != doctor.Critical {
		t.Errorf("%+v", f)
	}

	examine(t, login(t, server, "narrow"), doctor.Options{}).finds("big-keys", doctor.Unknown, "may not measure")

	renamed := redistest.Start(t, "--rename-command", "CONFIG", "", "--slowlog-log-slower-than", "-1")
	e = examine(t, renamed.Client(), doctor.Options{})
	for _, check := range []string{"persistence", "slow-log", "password"} {
		e.finds(check, doctor.Unknown, "unknown command")
	}
}

func TestThePrivateServerHasOnlyNotes(t *testing.T) {
	t.Parallel()
	lease, err := localredis.Acquire(t.Context(), t.TempDir(), localredis.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = lease.Release() }()
	client, err := redisurl.OpenToInspect(t.Context(), lease.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	e := examine(t, client, doctor.Options{})
	e.risks("seconds seconds everything none")
	e.passes("password", "persistence")
	e.finds("replicas", doctor.Note)
	if e.Findings[0].Severity != doctor.Note {
		t.Error(e)
	}
}

func TestAClientCertificateStandsForAPassword(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t)
	examine(t, server.Client(), doctor.Options{}).finds("password", doctor.Warning)
	run(t, server.Client(), "config set tls-auth-clients yes")
	examine(t, server.Client(), doctor.Options{}).passes("password", "nodes")
}

func TestErrors(t *testing.T) {
	t.Parallel()
	server, dead, monitor := redistest.Start(t), redistest.Start(t), redistest.StartMonitor(t)
	dead.Kill()
	unwatched := &redis.FailoverOptions{MasterName: "absent", SentinelAddrs: []string{monitor.Addr}}
	failover := redis.NewFailoverClient(unwatched)
	defer failover.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, c := range map[string]struct {
		ctx     context.Context
		client  redis.UniversalClient
		options doctor.Options
		kind    error
	}{
		"did not answer":     {t.Context(), dead.Client(), doctor.Options{}, fault.ErrTryAgain},
		"stopped waiting":    {ended, server.Client(), doctor.Options{}, fault.ErrTryAgain},
		"refused this user":  {t.Context(), login(t, server, "nobody"), doctor.Options{}, fault.ErrInvalid},
		"is a Sentinel":      {t.Context(), monitor.Client(), doctor.Options{}, fault.ErrInvalid},
		"Options.Sentinel":   {t.Context(), failover, doctor.Options{}, fault.ErrInvalid},
		"no master named":    {t.Context(), failover, doctor.Options{Sentinel: unwatched}, fault.ErrInvalid},
		"cannot be negative": {t.Context(), server.Client(), doctor.Options{Rate: -1}, fault.ErrInvalid},
		"cannot be examined": {t.Context(), nil, doctor.Options{}, fault.ErrInvalid},
	} {
		if _, err := doctor.Examine(c.ctx, c.client, c.options); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
