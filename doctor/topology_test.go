package doctor_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/doctor"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestCarelessReplication(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	examine(t, primary.Client(), doctor.Options{}).finds("replicas", doctor.Warning, "no replica")

	replica := redistest.StartReplica(t, primary.Addr)
	last := redistest.Start(t, "--replicaof", "127.0.0.1", strings.TrimPrefix(replica.Addr, "127.0.0.1:"))
	redistest.Eventually(t, "the chain to sync", func() bool {
		return strings.Contains(replica.Client().Info(t.Context(), "replication").Val(), "state=online")
	})
	for _, start := range []*redistest.Server{primary, replica, last} {
		e := examine(t, start.Client(), doctor.Options{})
		e.roles("primary replica replica")
		e.finds("empty-restart", doctor.Critical, primary.Addr)
		e.finds("persistence", doctor.Warning, replica.Addr, last.Addr)
		e.finds("min-replicas", doctor.Warning, primary.Addr)
		e.finds("placement", doctor.Warning, "own machine")
		if e.Risks.LostMachine.Loss != "everything" || e.Risks.Failover.Mode != "manual" {
			t.Error(e)
		}
	}

	run(t, primary.Client(), "config set min-replicas-to-write 2")
	examine(t, primary.Client(), doctor.Options{}).finds("min-replicas", doctor.Critical, "min-replicas-to-write 2")

	primary.Kill()
	e := await(t, replica.Client(), doctor.Options{}, "replicas", doctor.Warning)
	e.finds("replicas", doctor.Warning, replica.Addr+": master_link_status down")
	e.finds("nodes", doctor.Unknown, primary.Addr)
	e.risks("unknown unknown unknown unknown")
}

func TestAReplicaBehindAndOutOfReach(t *testing.T) {
	t.Parallel()
	primary, dead := redistest.Start(t, durable...), redistest.Start(t)
	dead.Kill()
	link := redistest.StartProxy(t, primary.Addr)
	redistest.StartReplica(t, link.Addr, "--replica-announce-ip", "second.test", "--replica-announce-port", strings.TrimPrefix(dead.Addr, "127.0.0.1:"))
	client := login(t, primary, "default")

	e := examine(t, client, doctor.Options{})
	e.passes("replica-lag", "replicas")
	e.risks("seconds seconds unbounded manual")
	for _, check := range []string{"nodes", "persistence", "evictions", "password", "open-commands", "slow-log"} {
		e.finds(check, doctor.Unknown, "second.test", "not examined")
	}

	held, release := link.Hold(func(request []byte) bool { return bytes.Contains(request, []byte("ACK")) })
	defer release()
	<-held
	run(t, client, "set k "+strings.Repeat("x", 33<<20))
	examine(t, client, doctor.Options{}).finds("replica-lag", doctor.Warning, "33 MiB behind")
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	args := slices.Concat(durable, []string{"--min-replicas-to-write", "1"})
	primary := redistest.Start(t, args...)
	replica := redistest.StartReplica(t, primary.Addr, args...)
	lock(t, primary, replica)
	var monitors []*redistest.Server
	addMonitor := func() {
		monitor := redistest.StartMonitor(t)
		run(t, monitor.Client(), "sentinel debug publish-period 100 info-period 100",
			"sentinel monitor main "+strings.Replace(primary.Addr, ":", " ", 1)+" 2",
			"sentinel set main auth-pass "+password+" down-after-milliseconds 4000",
			"sentinel config set sentinel-pass other", "acl setuser default >other")
		monitors = append(monitors, monitor)
	}
	addMonitor()
	options := doctor.Options{Sentinel: &redis.FailoverOptions{
		MasterName: "main", SentinelAddrs: []string{strings.Replace(monitors[0].Addr, "127.0.0.1", "localhost", 1)},
		Password: password, SentinelPassword: "other", Dialer: dialMachines,
	}}
	client := redis.NewFailoverClient(options.Sentinel)
	defer client.Close()

	e := examine(t, client, options)
	e.finds("quorum", doctor.Critical, "NOQUORUM")
	e.finds("quorum", doctor.Warning, "1 Sentinel with a quorum of 2")
	e.risks("seconds seconds everything manual")

	addMonitor()
	addMonitor()
	redistest.Eventually(t, "the Sentinels to meet", func() bool {
		e = examine(t, client, options)
		return slices.Contains(e.Passed, "quorum")
	})
	e.roles("primary replica sentinel sentinel sentinel")
	e.findsOnly("placement")
	e.finds("placement", doctor.Warning, "3 of 3 are on localhost")
	e.risks("seconds seconds everything automatic")
	if e.Risks.Failover.Seconds != 5.5 {
		t.Error(e)
	}

	// By its own address, the primary does not pass for one that nobody watches.
	e = examine(t, login(t, primary, ""), doctor.Options{})
	e.finds("quorum", doctor.Unknown, "Sentinels watch this server")
	e.risks("seconds seconds everything unknown")

	run(t, login(t, replica, ""), "config set replica-priority 0")
	e = examine(t, client, options)
	e.finds("quorum", doctor.Critical, "No replica could be promoted")
	e.risks("seconds seconds everything manual")

	guide := redis.NewClient(&redis.Options{Addr: monitors[0].Addr, Password: "other"})
	defer guide.Close()
	run(t, guide, "sentinel set main down-after-milliseconds 100")
	monitors[2].Kill()
	primary.Kill()
	e = await(t, client, options, "nodes", doctor.Critical)
	e.finds("nodes", doctor.Critical, primary.Addr)
	e.finds("quorum", doctor.Unknown, monitors[2].Addr)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 3, 1, slices.Concat(durable, []string{"--min-replicas-to-write", "1"})...)
	writer := cluster.Client()
	run(t, writer, "set a 1", "set b 1", "set c 1")
	lock(t, cluster.Nodes...)
	var addrs []string
	for _, node := range cluster.Nodes {
		addrs = append(addrs, node.Addr)
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs, Password: password})
	defer client.Close()

	for _, client := range []redis.UniversalClient{client, login(t, cluster.Nodes[4], "")} {
		e := examine(t, client, doctor.Options{})
		e.roles("primary replica primary replica primary replica")
		e.findsOnly("placement")
		e.risks("seconds seconds everything automatic")
		if e.Topology != "cluster" || e.Scan.Scanned != 3 || e.Risks.Failover.Seconds != 4.5 {
			t.Error(e)
		}
	}

	// One node's setting is enough, be it a replica's.
	run(t, login(t, cluster.Nodes[3], ""), "config set maxmemory-policy allkeys-lru cluster-replica-no-failover yes")
	run(t, login(t, cluster.Nodes[2], ""), "config set appendonly no")
	run(t, login(t, cluster.Nodes[1], ""), "setrange c 17000000 x")
	e := examine(t, client, doctor.Options{})
	e.finds("eviction-policy", doctor.Critical, cluster.Nodes[3].Addr)
	e.finds("quorum", doctor.Critical, cluster.Nodes[0].Addr)
	e.finds("big-keys", doctor.Warning, cluster.Nodes[1].Addr+`: "c" is a string of 16 MiB`)
	if e.Risks.PowerCut.Node != cluster.Nodes[2].Addr || e.Risks.Failover.Mode != "manual" {
		t.Error(e)
	}

	cluster.Nodes[0].Kill()
	e = examine(t, client, doctor.Options{})
	e.finds("big-keys", doctor.Unknown, cluster.Nodes[0].Addr)
	if e.Scan.Complete {
		t.Error(e)
	}
	await(t, client, doctor.Options{}, "nodes", doctor.Critical).finds("nodes", doctor.Critical, cluster.Nodes[0].Addr)
}

func TestAClusterTooSmallToVote(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1, 1)
	e := examine(t, cluster.Client(), doctor.Options{})
	e.finds("quorum", doctor.Critical, "too few primaries")
	if e.Risks.Failover.Mode != "manual" {
		t.Error(e)
	}

	run(t, cluster.Nodes[0].Client(), "config set cluster-require-full-coverage no", "cluster delslots 0")
	examine(t, cluster.Nodes[0].Client(), doctor.Options{}).finds("nodes", doctor.Critical, "cluster_slots_ok 16383")

	run(t, cluster.Nodes[0].Client(), "acl setuser default -cluster|shards")
	e = examine(t, cluster.Client(), doctor.Options{})
	if len(e.Passed) > 0 || e.Scan.Complete {
		t.Errorf("with nodes that it cannot list: %s", e)
	}
}
