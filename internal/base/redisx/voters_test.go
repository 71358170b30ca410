package redisx

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
	"github.com/redoubt/redoubt/internal/testkit/testproc"
)

// watched is a primary and its replicas under three Sentinels, which never fail over.
type watched struct {
	replicas, monitors []*redistest.Server
	options            *redis.FailoverOptions
	// cut keeps clients from all Sentinels but the first.
	cut atomic.Bool
}

func startWatched(t *testing.T, replicas int) *watched {
	testproc.SkipIfShort(t, "Sentinel")
	w, primary := new(watched), redistest.Start(t)
	for range replicas {
		w.replicas = append(w.replicas, redistest.StartReplica(t, primary.Addr))
	}
	host, port, _ := net.SplitHostPort(primary.Addr)
	for range 3 {
		monitor := redistest.StartMonitor(t)
		must(t, monitor.Client().Do(t.Context(), "sentinel", "monitor", "m", host, port, 2).Err())
		w.monitors = append(w.monitors, monitor)
	}
	for _, monitor := range w.monitors {
		client := monitor.Client()
		redistest.Eventually(t, "the Sentinels to meet", func() bool {
			return strings.Contains(client.Info(t.Context(), "sentinel").Val(), fmt.Sprintf("slaves=%d,sentinels=3", replicas))
		})
	}
	awaitReplication(t, primary, "the replicas to report", func(info string) bool { return ParseReplication(info).Live == replicas })
	w.options = &redis.FailoverOptions{
		MasterName: "m", SentinelAddrs: []string{w.monitors[0].Addr}, ContextTimeoutEnabled: true,
		Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if w.cut.Load() && addr != primary.Addr && addr != w.monitors[0].Addr {
				return nil, net.ErrClosed
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	}
	return w
}

func (w *watched) open(t *testing.T) *writer {
	client := redis.NewFailoverClient(w.options)
	t.Cleanup(func() { client.Close() })
	opened := &writer{T: t, Client: &Client{Redis: client, Sentinel: w.options, Patience: patient}}
	must(t, opened.Check(t.Context(), false))
	return opened
}

// wantNotBacked writes until it is the voters, and not a replica, that the writer lacks.
func (w *writer) wantNotBacked() {
	w.Helper()
	w.Patience = 50 * time.Millisecond
	defer func() { w.Patience = patient }()
	redistest.Eventually(w.T, "a write to be refused for want of voters", func() bool {
		err := w.RunAcked(w.Context(), set("k", "unsafe"))
		wantFault(w.T, err, fault.ErrTryAgain, "")
		return err == nil || strings.Contains(err.Error(), "vouch for the primary")
	})
}

// read tries every way of reading.
func (w *writer) read() []error {
	get := func() error { return w.Redis.Get(w.Context(), "k").Err() }
	errs := []error{w.Client.Run(w.Context(), &Call{Keys: []string{"k"}}), w.Retry(w.Context(), get), w.FailFast().Retry(w.Context(), get), w.Ready(w.Context()), nil}
	if !w.TryInOrder(w.Context(), &Call{Keys: []string{"k"}}) {
		errs[len(errs)-1] = errUnbacked
	}
	return errs
}

func (w *writer) wantReadsHeld() {
	w.Helper()
	w.Patience = 0
	redistest.Eventually(w.T, "reads to be refused", func() bool {
		return !slices.ContainsFunc(w.read(), func(err error) bool { return !errors.Is(err, errUnbacked) })
	})
	w.Patience = patient
}

func (w *writer) wantReads() {
	w.Helper()
	redistest.Eventually(w.T, "reads to be answered", func() bool { return errors.Join(w.read()...) == nil })
}

func TestReadsAndWritesGoOnWithoutAReplicaOnlyWhileTheSentinelsBackThePrimary(t *testing.T) {
	t.Parallel()
	group := startWatched(t, 2)
	w := group.open(t)
	w.write("on both replicas")
	group.cut.Store(true)
	group.open(t).write("on both replicas, with no majority")
	reader := group.open(t)
	reader.wantReads()

	group.replicas[1].Kill()
	w.wantNotBacked()
	group.open(t).wantNotBacked()
	reader.wantReadsHeld()
	group.open(t).wantReadsHeld()
	group.cut.Store(false)
	w.write("on one replica")
	reader.wantReads()

	// The last replica drops out of INFO, and the Sentinels' backing runs out.
	group.cut.Store(true)
	group.replicas[0].Kill()
	group.open(t).wantNotBacked()
	w.wantNotBacked()
	group.cut.Store(false)
	group.open(t).write("alone")

	// A user whom the Sentinels refuse reads on trust, also if one of them is down.
	group.options.SentinelAddrs = append(group.options.SentinelAddrs, group.monitors[1].Addr)
	group.monitors[1].Kill()
	must(t, group.monitors[0].Client().Do(t.Context(), "acl", "setuser", "default", "-sentinel|myid").Err())
	group.open(t).wantReads()
}

func TestOneSentinelThatLeadsAFailoverOutweighsThoseThatDoNotKnowOfIt(t *testing.T) {
	t.Parallel()
	group := startWatched(t, 2)
	w, leader := group.open(t), group.monitors[2].Client()
	w.write("on both replicas")
	for _, replica := range group.replicas { // So that the failover stays at its promotion.
		must(t, replica.Client().Do(t.Context(), "acl", "setuser", "default", "-slaveof", "-replicaof").Err())
	}
	redistest.Eventually(t, "a failover", func() bool { return leader.Do(t.Context(), "sentinel", "failover", "m").Err() == nil })
	group.replicas[1].Kill()
	w.Patience = 2500 * time.Millisecond // By then the others have heard from the primary.
	wantFault(t, w.RunAcked(t.Context(), set("k", "unsafe")), fault.ErrTryAgain, "vouch")
	w.wantReadsHeld()
	must(t, leader.Do(t.Context(), "sentinel", "reset", "m").Err())
	w.write("on one replica")
	w.wantReads()

	old, successor := sentinelView{epoch: 1, chose: true}, sentinelView{epoch: 2}
	if !anyObjects([]sentinelView{old, old, successor}) || anyObjects([]sentinelView{old, old, {epoch: 0}}) {
		t.Error("a Sentinel that has another primary is to object if and only if its choice is the later")
	}
}

// openBare is a process that gives no options. To it the test's young Sentinels have been connected for long.
func openBare(t *testing.T, client redis.UniversalClient) *writer {
	w := &writer{T: t, Client: &Client{Redis: client, CensusKey: "census", Patience: patient}}
	must(t, w.Check(t.Context(), false))
	for _, s := range w.standbys.Range {
		s.(*standby).voters.(*census).settled = 0
	}
	w.lease.Load().voters.(*census).settled = 0
	return w
}

func TestAFailoverClientWithoutItsOptionsGoesByTheSentinelsConnections(t *testing.T) {
	t.Parallel()
	group := startWatched(t, 2)
	client, clusterClient := redis.NewFailoverClient(group.options), redis.NewFailoverClusterClient(group.options)
	defer client.Close()
	defer clusterClient.Close()
	w := openBare(t, client)
	w.write("on both replicas")

	// The primary is left with one replica and one Sentinel, and has forgotten the others.
	group.monitors[1].Kill()
	group.monitors[2].Kill()
	group.replicas[1].Kill()
	w.wantNotBacked()
	openBare(t, clusterClient).wantNotBacked()
	late := openBare(t, client)
	late.Patience = 2 * time.Second // By then the first Sentinel has been heard from.
	wantFault(t, late.RunAcked(t.Context(), set("k", "unsafe")), fault.ErrTryAgain, "vouch")
	must(t, client.ConfigSet(t.Context(), "min-replicas-to-write", "2").Err())
	reader := openBare(t, client)
	reader.wantReadsHeld()

	group.monitors[1].Restart()
	reader.wantReads()
	must(t, client.ConfigSet(t.Context(), "min-replicas-to-write", "0").Err())
	w.write("on one replica")
}

func TestASentinelThatHasJustConnectedBacksNoPrimary(t *testing.T) {
	const clients = `id=1 name=sentinel-a-cmd age=900 idle=0 flags=N
id=2 name=sentinel-b-cmd age=900 idle=40 flags=N
id=3 name=sentinel-b-cmd age=14 idle=0 flags=N
id=4 name=sentinel-c-cmd age=900 idle=40 flags=N
id=5 name=sentinel-d-cmd age=900 idle=2 flags=N
`
	if got, want := (&census{settled: demotion}).callRoll(clients, 2*time.Second), (roll{listed: 4, inTouch: 3, backers: 1}); got != want {
		t.Errorf("the roll is %+v, want %+v", got, want)
	}
}

func TestAClusterBacksAPrimaryThatHasHeardFromEnoughOthers(t *testing.T) {
	const nodes = `a :1@2 myself,master - 0 0 1 connected 0-99
b :1@2 master - 0 5000 2 connected 100-199
c :1@2 master,fail? - 0 9000 3 connected 200-16383
d :1@2 master - 0 9000 0 connected
e :1@2 slave a 0 9000 1 connected
f :1@2 slave,fail a 0 1000 1 disconnected
g :1@2 slave b 0 9000 2 connected
`
	for since, backed := range map[int64]bool{4999: true, 5000: false} {
		if got, want := countNodes(nodes, time.UnixMilli(since)), (poll{replicas: 2, sound: 1, backed: backed, holds: idlePoll}); got != want {
			t.Errorf("since %d the poll is %+v, want %+v", since, got, want)
		}
	}
}

// failoverClientOf returns a client of one server that passes for a failover client.
func failoverClientOf(t *testing.T, server *redistest.Server) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: "FailoverClient", Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Addr)
	}})
	t.Cleanup(func() { client.Close() })
	return client
}

// oddClientList has Redis refuse CLIENT LIST with an error that does not speak of permissions.
type oddClientList struct{}

func (oddClientList) DialHook(next redis.DialHook) redis.DialHook { return next }

func (oddClientList) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (oddClientList) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if args := cmd.Args(); cmd.Name() == "client" && args[1] == "list" {
			args[2] = "unheard-of"
		}
		return next(ctx, cmd)
	}
}

func TestAnyRefusalOfClientListLetsConfirmedWritesThrough(t *testing.T) {
	t.Parallel()
	client := failoverClientOf(t, redistest.Start(t))
	client.AddHook(oddClientList{})
	openBare(t, client).write("with no replica missing")
}

func TestARetiredReplicaIsForgottenWhileOtherProcessesRun(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "--user", "default", "on", "nopass", "~*", "&*", "+@all", "-client|list")
	retired := redistest.StartReplica(t, primary.Addr)
	redistest.StartReplica(t, primary.Addr)
	awaitReplication(t, primary, "the replicas to report", func(info string) bool { return ParseReplication(info).Live == 2 })
	running := openBare(t, failoverClientOf(t, primary))
	running.write("on both replicas")

	retired.Kill()
	awaitReplication(t, primary, "the replica to leave", func(info string) bool { return ParseReplication(info).Live == 1 })
	must(t, running.Redis.Del(t.Context(), "census").Err())
	running.Patience = 50 * time.Millisecond
	redistest.Eventually(t, "a refusal that names the census", func() bool {
		return strings.Contains(fmt.Sprint(running.RunAcked(t.Context(), set("k", "unsafe"))), "delete census")
	})
	openBare(t, failoverClientOf(t, primary)).write("after a restart")
}

// Such a client cannot tell a partition from a dead replica.
func TestAFailoverClientThatMayAskNobodyNeedsEveryReplica(t *testing.T) {
	t.Parallel()
	args := []string{"--user", "default", "on", "nopass", "~*", "&*", "+@all", "-client|list"}
	primary := redistest.Start(t, args...)
	heir, other := redistest.StartReplica(t, primary.Addr, args...), redistest.StartReplica(t, primary.Addr)
	awaitReplication(t, primary, "the replicas to report", func(info string) bool { return ParseReplication(info).Live == 2 })
	open := func(server *redistest.Server) *writer { return openBare(t, failoverClientOf(t, server)) }
	wantRefused := func(server *redistest.Server) {
		t.Helper()
		w := open(server)
		w.Patience = 0
		must(t, w.Redis.ScriptLoad(t.Context(), setScript.source).Err())
		wantFault(t, w.RunAcked(t.Context(), set("k", "unsafe")), fault.ErrTryAgain, "Options.Sentinel")
	}
	open(primary).write("on both replicas")
	open(primary).write("after the census")

	heir.Promote()
	wantRefused(heir)
	host, port, _ := net.SplitHostPort(heir.Addr)
	must(t, other.Client().Do(t.Context(), "replicaof", host, port).Err())
	awaitReplication(t, primary, "the replicas to leave", func(info string) bool { return ParseReplication(info).Live == 0 })
	wantRefused(primary)
	open(primary).wantReads()
	open(heir).write("on the replica that is left")
}

func TestAClusterClientOfAServerThatIsNoClusterCanWrite(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// This is what redis.NewFailoverClusterClient makes.
	client := redis.NewClusterClient(&redis.ClusterOptions{ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: server.Addr}}}}, nil
	}})
	defer client.Close()
	must(t, (&Client{Redis: client}).RunAcked(t.Context(), set("k", "v")))
}
