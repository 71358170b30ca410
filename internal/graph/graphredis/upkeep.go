package graphredis

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redoubt/redoubt/internal/base/redisx"
	"github.com/redoubt/redoubt/internal/graph/follow"
)

// inspect returns one hash of each shard, or nil beside an error.
func (g *Graph) inspect(ctx context.Context, key func(keys) string) ([]map[string]string, error) {
	calls := g.callEach(func(s *shard) *redisx.Call { return s.call(inspectScript, []string{key(s.keys)}) })
	err := outcome(g.Client.Run(ctx, calls...), calls...)
	all := make([]map[string]string, len(calls))
	for i, call := range calls {
		if outcome(call.Err, call) == nil {
			_, _ = g.shards[i].heed(call.Reply[1]) // The next read or write reports one that is malformed.
			all[i] = map[string]string{}
			for pair := range slices.Chunk(call.Reply[2:], 2) {
				all[i][pair[0]] = pair[1]
			}
		}
	}
	return all, err
}

// swap replaces a field of a hash if it is still old, sets a further field and value
// if given, and reports whether it did.
func (s *shard) swap(ctx context.Context, key, field, old, next string, further ...any) (bool, error) {
	reply, err := s.ask(ctx, swapScript, []string{key}, append([]any{field, old, next}, further...)...)
	return err == nil && reply[0] == "1", err
}

// A lease is the Unix time until which a job is somebody's. It only spares work:
// every job is safe to do twice at once.

func (g *Graph) lapsed(lease string) bool {
	until, _ := strconv.ParseInt(lease, 10, 64)
	return until <= g.now()
}

func (g *Graph) lease(term time.Duration) string {
	return strconv.FormatInt(g.now()+int64(term.Seconds()), 10)
}

// takeLease reports whether a job of the whole graph is this process's, for a term.
func (g *Graph) takeLease(ctx context.Context, field string, term time.Duration) (bool, error) {
	s := g.shards[0]
	reply, err := s.ask(ctx, inspectScript, []string{s.keys.state()})
	if err != nil {
		return false, err
	}
	held := ""
	for pair := range slices.Chunk(reply[1:], 2) {
		if pair[0] == field {
			held = pair[1]
		}
	}
	if !g.lapsed(held) {
		return false, nil
	}
	return s.swap(ctx, s.keys.state(), field, held, g.lease(term))
}

// Status is how a graph in Redis stands.
type Status struct {
	// Pending counts the edges that have one half only.
	Pending int64
	// NeedsRepair is set from when a rollback is noticed, or a repair begins, until a verification ends.
	NeedsRepair bool
}

// round is a look at every shard, and what is to be done about it.
type round struct {
	Status
	// behind has the receivers that each shard's outboxes are ahead of.
	behind  map[*shard][]*shard
	cleanup []*redisx.Call
}

// look goes on past a shard that fails.
func (g *Graph) look(ctx context.Context) (round, error) {
	// Receivers are read first (invariant 5 of the outbox).
	states, stateErr := g.inspect(ctx, keys.state)
	calls, audits := make([]*redisx.Call, len(g.shards)), make([][]redisx.Sequence, len(g.shards))
	for i, s := range g.shards {
		calls[i], audits[i] = s.call(statusScript, s.keys.sequences()), s.sequences.ToAudit(follow.RepeatWindow)
		for to := range g.shards {
			calls[i].Keys = append(calls[i].Keys, s.keys.outbox(to))
		}
		for _, l := range audits[i] {
			calls[i].Args = append(calls[i].Args, l.ID)
		}
	}
	err := cmp.Or(stateErr, outcome(g.Client.Run(ctx, calls...), calls...))
	r := round{behind: map[*shard][]*shard{}}
	for i, s := range g.shards {
		if states[i] == nil || outcome(calls[i].Err, calls[i]) != nil {
			continue
		}
		reply := calls[i].Reply[1:]
		for j, to := range g.shards {
			if length, _ := strconv.ParseInt(reply[2*j], 10, 64); states[j] != nil {
				r.compare(s, to, length, entry(reply[2*j+1]), cmp.Or(position(states[j][fieldPosition(i)]), start))
			}
		}
		for j, l := range audits[i] {
			stored, _ := strconv.ParseUint(reply[2*len(g.shards)+j], 10, 64)
			if loss, lost := s.sequences.Audit(l, stored); lost {
				s.reportLoss(loss)
			}
		}
		r.NeedsRepair = r.NeedsRepair || needsRepair(states[i]) || g.lapsedLoads(states[i]) != nil
		r.cleanup = append(r.cleanup, s.closeLapsedImports(states[i])...)
		if held := states[i][fieldRotate]; g.lapsed(held) {
			r.cleanup = append(r.cleanup, s.rotateCall(held))
		}
	}
	return r, err
}

func needsRepair(state map[string]string) bool {
	return state[fieldRepair] != "" || state[fieldMend] != ""
}

// compare sets an outbox, of a length and with a last entry, against its receiver.
func (r *round) compare(s, to *shard, length int64, last entry, received position) {
	sent := last.position()
	firstKept, first := received.count()-keptEntries, sent.count()-length+1
	switch {
	case sent != received:
		r.Pending += max(sent.count()-received.count(), 0)
		r.behind[s] = append(r.behind[s], to)
	case last != "" && !last.isBare() && s.now()-last.made() >= keptSeconds:
		r.cleanup = append(r.cleanup, s.trimCall(to, sent.count()))
		return
	}
	if firstKept > first && received.count() <= sent.count() {
		r.cleanup = append(r.cleanup, s.trimCall(to, firstKept))
	}
}

// rotateCall forgets the sequences and receipts that have been old for a whole window.
func (s *shard) rotateCall(held string) *redisx.Call {
	keys := append([]string{s.keys.state()}, s.keys.sequences()...)
	for bucket := range 256 {
		keys = append(keys, s.keys.receipts(byte(bucket))...)
	}
	return s.call(swapScript, keys, fieldRotate, held, s.lease(follow.RepeatWindow))
}

// Status changes nothing.
func (g *Graph) Status(ctx context.Context) (Status, error) {
	r, err := g.look(ctx)
	return r.Status, err
}

// Drain finishes the edges that have one half only, checks that Redis still has
// this process's last writes, and drops what is no longer needed.
func (g *Graph) Drain(ctx context.Context) error {
	delivered, err := g.drainOnce(ctx)
	if delivered && err == nil {
		_, err = g.drainOnce(ctx) // The half of a block may have ended follows.
	}
	return err
}

func (g *Graph) drainOnce(ctx context.Context) (delivered bool, _ error) {
	r, err := g.look(ctx)
	drainErr := eachShard(r.behind, func(s *shard, receivers []*shard) (err error) {
		for _, to := range receivers {
			err = cmp.Or(s.drain(ctx, to, false), err)
		}
		return err
	})
	return len(r.behind) > 0, cmp.Or(err, drainErr, g.Client.Run(ctx, r.cleanup...))
}

// Reconcile finishes a migration or a load, and verifies the graph if that is needed, unless another process does.
func (g *Graph) Reconcile(ctx context.Context) error {
	states, err := g.inspect(ctx, keys.state)
	if err != nil {
		return err
	}
	if len(g.unmigrated()) > 0 {
		if ours, err := g.takeLease(ctx, fieldMigrate, time.Minute); !ours {
			return err
		}
		return g.Migrate(ctx)
	}
	if g.lapsedLoads(states...) != nil {
		err := g.finishLoads(ctx)
		if err == nil {
			g.Peer.Logger.Info("finished the follows that an interrupted import had begun", "graph", g.Name)
		}
		return g.lastReconcile.Note(err, loadTerm)
	}
	if !slices.ContainsFunc(states, needsRepair) {
		return nil
	}
	if ours, err := g.takeLease(ctx, fieldVerify, verifyTerm); !ours {
		return cmp.Or(err, g.lastReconcile.Standing())
	}
	found, err := g.Verify(ctx)
	if err == nil {
		g.Peer.Logger.Info("verified a graph after a rollback", "graph", g.Name, "repaired", found.Halves)
	}
	return g.lastReconcile.Note(err, verifyTerm)
}
