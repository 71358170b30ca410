package redisx

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redoubt/redoubt/internal/base/fault"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

var setScript = NewScript(Grows, `redis.call('SET', KEYS[1], ARGV[1]) return {'ok'}`)

func set(key, value string) *Call {
	return &Call{Script: setScript, Keys: []string{key}, Args: []any{value}}
}

// traffic counts a client's pipelines, and the WAITs in them.
type traffic struct{ trips, waits atomic.Int64 }

func (*traffic) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*traffic) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (tr *traffic) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if slices.ContainsFunc(commands, func(c redis.Cmder) bool { return strings.HasPrefix(c.Name(), "eval") }) {
			tr.trips.Add(1)
		}
		if commands[len(commands)-1].Name() == "wait" {
			tr.waits.Add(1)
		}
		return next(ctx, commands)
	}
}

// writer is a process at the default level.
type writer struct {
	*testing.T
	*Client
	traffic
}

func openWriter(t *testing.T, client *redis.Client) *writer {
	t.Helper()
	w := &writer{T: t, Client: &Client{Redis: client, Patience: patient}}
	client.AddHook(&w.traffic)
	must(t, w.Check(t.Context(), false))
	must(t, client.ScriptLoad(t.Context(), setScript.source).Err())
	return w
}

// write returns how many round trips and WAITs an acknowledged write took.
func (w *writer) write(value string) (trips, waits int64) {
	w.Helper()
	must(w.T, w.RunAcked(w.Context(), set("k", value)))
	return w.trips.Swap(0), w.waits.Swap(0)
}

func (w *writer) wantNoWait() {
	w.Helper()
	if trips, waits := w.write("unconfirmed"); trips != 1 || waits != 0 {
		w.Errorf("a write took %d round trips and %d WAITs, want 1 and 0", trips, waits)
	}
}

func (w *writer) wantConfirmedBy(replica *redistest.Server) {
	w.Helper()
	value := NewToken()
	if _, waits := w.write(value); waits == 0 || replica.Client().Get(w.Context(), "k").Val() != value {
		w.Errorf("a write was acknowledged after %d WAITs, and the replica may lack it", waits)
	}
}

func awaitReplication(t *testing.T, primary *redistest.Server, what string, cond func(info string) bool) {
	t.Helper()
	client := primary.Client()
	redistest.Eventually(t, what, func() bool { return cond(client.Info(t.Context(), "replication").Val()) })
}

func caughtUp(info string) bool {
	r := ParseReplication(info)
	return r.Live > 0 && r.Confirmed == r.Offset
}

func TestTheDefaultFollowsAReplicaThatComesAndGoes(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	w := openWriter(t, primary.Client())
	w.wantNoWait()

	replica := redistest.StartReplica(t, primary.Addr)
	awaitReplication(t, primary, "the replica to report", caughtUp)
	w.wantConfirmedBy(replica)
	if trips, waits := openWriter(t, primary.Client()).write("first"); trips != waits {
		t.Errorf("a new process took %d round trips and %d WAITs", trips, waits)
	}
	weak := openWriter(t, primary.Client())
	weak.Ack.Primary = true
	weak.wantNoWait()

	replica.Kill()
	if _, waits := w.write("after the grace"); waits < 2 {
		t.Errorf("a write gave its replica up after %d WAITs", waits)
	}
	w.wantNoWait()
	openWriter(t, primary.Client()).wantNoWait()

	replica.Restart()
	awaitReplication(t, primary, "the replica to be back", caughtUp)
	w.wantConfirmedBy(replica)
}

func TestTheDefaultOutlastsAStalledReplica(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := redistest.StartReplica(t, primary.Addr)
	awaitReplication(t, primary, "the replica to report", caughtUp)
	w, brief := openWriter(t, primary.Client()), openWriter(t, primary.Client())
	replica.Pause()

	brief.Patience = 0
	call := set("k", "brief")
	wantFault(t, brief.RunAcked(t.Context(), call), fault.ErrTryAgain, "0 of 1 replicas")
	if !call.InDoubt {
		t.Error("an unconfirmed write is not in doubt")
	}
	w.write("after the grace")
	w.wantNoWait()
	awaitReplication(t, primary, "the replica to be silent", func(info string) bool { return ParseReplication(info).Live == 0 })
	openWriter(t, primary.Client()).wantNoWait()

	replica.Resume()
	awaitReplication(t, primary, "the replica to be back", caughtUp)
	w.wantConfirmedBy(replica)
}

func TestAWriteWhosePrimaryDiesIsMadeAgainOnTheNext(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	link, front := redistest.StartProxy(t, primary.Addr), redistest.StartProxy(t, primary.Addr)
	replica := redistest.StartReplica(t, link.Addr)
	awaitReplication(t, primary, "the replica to report", caughtUp)
	w := openWriter(t, front.Client())
	w.wantConfirmedBy(replica)

	link.Cut()
	done, direct := make(chan error), primary.Client()
	go func() { done <- w.RunAcked(t.Context(), set("k", "last")) }()
	redistest.Eventually(t, "the write to reach the primary", func() bool { return direct.Get(t.Context(), "k").Val() == "last" })
	primary.Kill()
	replica.Promote()
	front.Retarget(replica.Addr)
	must(t, <-done)
	if got := replica.Client().Get(t.Context(), "k").Val(); got != "last" {
		t.Errorf("the new primary has %q", got)
	}
	w.trips.Store(0)
	w.waits.Store(0)
	w.wantNoWait()
}

func TestTheDefaultWaitsForNoReplicaInItsFirstSync(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t, "--repl-diskless-sync", "yes", "--repl-diskless-sync-delay", "600")
	host, port, _ := strings.Cut(primary.Addr, ":")
	redistest.Start(t, "--replicaof", host, port)
	awaitReplication(t, primary, "the replica to connect", func(info string) bool { return strings.Contains(info, "connected_slaves:1") })
	openWriter(t, primary.Client()).wantNoWait()

	loading := "role:master\r\nslave0:ip=::1,port=1,state=online,offset=0,lag=0\r\nmaster_repl_offset:9000000\r\n"
	if r := ParseReplication(loading); r.Live != 0 {
		t.Errorf("a replica that still loads its copy is live: %+v", r)
	}
	if r := ParseReplication(strings.Replace(loading, "9000000", "900", 1)); r.Live != 1 {
		t.Errorf("a first replica that has yet to report is not live: %+v", r)
	}
}

func TestTheDefaultGoesOnWhereWAITIsRefused(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"denied":  {"--user", "default", "on", "nopass", "~*", "&*", "+@all", "-wait"},
		"unknown": {"--rename-command", "wait", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary := redistest.Start(t, append(args, "--repl-diskless-sync-delay", "0")...)
			host, port, _ := strings.Cut(primary.Addr, ":")
			redistest.Start(t, "--replicaof", host, port)
			awaitReplication(t, primary, "the replica to report", caughtUp)
			w := openWriter(t, primary.Client())
			if trips, _ := w.write("first"); trips != 1 {
				t.Errorf("the first write took %d round trips", trips)
			}
			w.wantNoWait()
		})
	}
}

func TestWhenWritesStopWaiting(t *testing.T) {
	start := time.Now()
	state := func(offset, reported int64) Replication {
		return Replication{History: "h", Offset: offset, Live: 1, offsets: []int64{reported}, primary: true}
	}
	// waits reports whether writes still wait after a WAIT.
	waits := func(s *standby, r Replication, confirmed int, after time.Duration) bool {
		_ = s.judge(t.Context(), attempt{Replication: r, awaited: s.want, confirmed: confirmed, waitedOut: true, ended: start.Add(after)})
		return s.want > 0
	}
	failing := func() *standby {
		s := &standby{logger: slog.New(slog.DiscardHandler)}
		s.look(state(100, 100))
		waits(s, state(100, 100), 0, 0)
		return s
	}
	if !waits(failing(), state(200, 100), 0, grace-1) {
		t.Error("writes stopped waiting within the grace")
	}

	s := failing()
	waits(s, state(200, 100), 1, 1)
	if waits(s, state(200, 100), 0, grace) {
		t.Error("a WAIT after a call that wrote nothing prolonged the grace")
	}
	if waits(s, state(300, 200), 0, grace) || !waits(s, state(300, 201), 0, grace) {
		t.Error("a replica that reports is to be waited for again once it has caught up, and no sooner")
	}

	s = failing()
	waits(s, state(200, 200), 1, 1)
	if !waits(s, state(300, 200), 0, time.Hour) {
		t.Error("a second stall had no grace")
	}

	if !waits(failing(), state(300, 200), 0, time.Hour) {
		t.Error("a stall after one that passed unseen had no grace")
	}

	required := state(200, 100)
	required.required = true
	if !waits(failing(), required, 0, time.Hour) {
		t.Error("writes stopped waiting on a server with min-replicas-to-write")
	}
}

func TestOnlyAConnectedReplicaIsGivenMoreThanAGlance(t *testing.T) {
	now, s := time.Now(), &standby{voters: fixedVoters{poll{backed: true}}, logger: slog.New(slog.DiscardHandler)}
	write := func(history string, connected, confirmed int, wantAck bool, wantNext waitPlan) {
		t.Helper()
		plan, r := s.plan(now), Replication{History: history, Offset: 1, Live: connected, offsets: slices.Repeat([]int64{1}, connected)}
		err := s.judge(t.Context(), attempt{Replication: r, awaited: plan.replicas, confirmed: confirmed, waitedOut: plan.timeout == longestWait, ended: now})
		if next := s.plan(now); (err == nil) != wantAck || next != wantNext {
			t.Errorf("the write gave %v, and the next has %v", err, next)
		}
	}
	write("old", 3, 0, false, waitPlan{3, glance})
	write("old", 3, 2, false, waitPlan{3, longestWait})
	s.loseTouch()
	write("new", 2, 2, true, waitPlan{2, glance})
	write("new", 1, 1, false, waitPlan{1, glance})
}

type fixedVoters struct{ answer poll }

func (v fixedVoters) poll(context.Context, ballot) poll { return v.answer }
func (fixedVoters) String() string                      { return "the voters" }
