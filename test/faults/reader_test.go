package faults

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// view is one way to read what a ledger covers.
type view struct {
	*ledger
	line  string
	parse func(reply) contents
	// inSQL is set if nothing that happens to Redis excuses a loss.
	inSQL bool
	// lags is set if a write shows only once the upkeep has seen to it.
	lags bool
}

func (r *rig) addView(v *view) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.views = append(r.views, v)
}

func (r *rig) snapshotViews() []*view {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.views)
}

// read starts readers, which favour what is being written.
func (r *rig) read(ctx context.Context) {
	for i, s := range r.servers {
		random := r.stream("reader " + string(rune('a'+i)))
		r.repeat(ctx, writePause, func() {
			v := r.chooseView(random)
			faults, answered := r.look(ctx, s, v, v.lags)
			for _, f := range faults {
				if !r.excuses(v, f) && !r.awaitsRepair(v, f) {
					r.complain("%s: %s", v.line, f)
				}
			}
			r.count(func(t *tally) {
				if answered {
					t.reads++
				} else {
					t.failedReads++
				}
			})
		})
	}
}

func (r *rig) chooseView(random *rand.Rand) *view {
	const latest = 8
	among := r.snapshotViews()
	switch random.IntN(4) {
	case 0, 1:
		among = among[max(len(among)-latest, 0):]
	case 2:
		among = slices.DeleteFunc(among, func(v *view) bool { return strings.HasPrefix(v.name, "series") })
	}
	return among[random.IntN(len(among))]
}

// look reads a view once. If it may lag, only what nobody wrote counts as a fault.
func (r *rig) look(ctx context.Context, s *server, v *view, mayLag bool) (faults []fault, answered bool) {
	began := time.Now()
	if mayLag {
		began = time.Time{}
	}
	reply := r.call(ctx, s, request{line: v.line})
	if !reply.ok() {
		return nil, false
	}
	return v.check(v.parse(reply), began, time.Now()), true
}

// inFlight is the longest that an acknowledgement is taken to be on its way.
const inFlight = time.Second

// excuseFrom allows the loss of what Redis alone acknowledges from some time before now until end is called.
func (r *rig) excuseFrom(before time.Duration) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := len(r.excused)
	r.excused = append(r.excused, [2]time.Time{time.Now().Add(-before), time.Now().Add(time.Hour)})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.excused[i][1] = time.Now().Add(inFlight)
	}
}

func (r *rig) excuses(v *view, f fault) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !v.inSQL && slices.ContainsFunc(r.excused, func(span [2]time.Time) bool { return f.lostSince.After(span[0]) && f.lostSince.Before(span[1]) })
}

// awaitsRepair reports a follower who is listed twice because a failover took half of
// their first follow. It must be gone by the end.
func (r *rig) awaitsRepair(v *view, f fault) bool {
	return r.ack == "primary" && v.lags && !v.inSQL && f.got == "followsfollows"
}

// auditViews reads every view, from the two servers in turn, and counts the keys whose loss is excused.
func (r *rig) auditViews() int {
	lost := map[[2]string]bool{}
	for i, v := range r.views {
		var faults []fault
		r.settle(func() (problem string) {
			var answered bool
			faults, answered = r.look(r.Context(), r.servers[i%2], v, false)
			if !answered {
				return v.line + " fails"
			} else if i := slices.IndexFunc(faults, func(f fault) bool { return !r.excuses(v, f) }); v.lags && i >= 0 {
				return v.line + ": " + faults[i].String()
			}
			return ""
		})
		for _, f := range faults {
			lost[[2]string{v.name, f.key}] = true
			if !r.excuses(v, f) {
				r.complain("at the end, %s: %s", v.line, f)
			}
		}
	}
	return len(lost)
}

// settle gives the upkeep time to end a problem, and fails the test if it does not.
func (r *rig) settle(check func() (problem string)) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; rest(r.Context(), writePause) {
		if problem := check(); problem == "" {
			return
		} else if time.Now().After(deadline) {
			r.Fatalf("at the end, %s", problem)
		}
	}
}
