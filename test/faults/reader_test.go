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
	// inSQL is set if nothing that happens to Redis allows a loss.
	inSQL bool
	// lags is set if a write shows only once the upkeep has seen to it.
	lags bool
}

func (h *harness) addView(v *view) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.views = append(h.views, v)
}

func (h *harness) snapshotViews() []*view {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.views)
}

// read starts readers, which favour what is being written.
func (h *harness) read(ctx context.Context) {
	for i, s := range h.servers {
		random := h.stream("reader " + string(rune('a'+i)))
		h.repeat(ctx, writePause, func() {
			v := h.chooseView(random)
			anomalies, answered := h.checkView(ctx, s, v, v.lags)
			for _, a := range anomalies {
				if !h.allowsLoss(v, a) && !h.awaitsRepair(v, a) {
					h.fail("%s: %s", v.line, a)
				}
			}
			h.count(func(t *stats) {
				if answered {
					t.reads++
				} else {
					t.failedReads++
				}
			})
		})
	}
}

func (h *harness) chooseView(random *rand.Rand) *view {
	const latest = 8
	among := h.snapshotViews()
	switch random.IntN(4) {
	case 0, 1:
		among = among[max(len(among)-latest, 0):]
	case 2:
		among = slices.DeleteFunc(among, func(v *view) bool { return strings.HasPrefix(v.name, "series") })
	}
	return among[random.IntN(len(among))]
}

// checkView reads a view once. If it may lag, only what nobody wrote counts as an anomaly.
func (h *harness) checkView(ctx context.Context, s *server, v *view, mayLag bool) (anomalies []anomaly, answered bool) {
	began := time.Now()
	if mayLag {
		began = time.Time{}
	}
	reply := h.call(ctx, s, request{line: v.line})
	if !reply.ok() {
		return nil, false
	}
	return v.check(v.parse(reply), began, time.Now()), true
}

// inFlight is the longest that an acknowledgement is taken to be on its way.
const inFlight = time.Second

// allowLossFrom allows the loss of what Redis alone acknowledges from some time before now until end is called.
func (h *harness) allowLossFrom(before time.Duration) (end func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := len(h.lossWindows)
	h.lossWindows = append(h.lossWindows, [2]time.Time{time.Now().Add(-before), time.Now().Add(time.Hour)})
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.lossWindows[i][1] = time.Now().Add(inFlight)
	}
}

// allowsLoss goes by when a write may have been made. A delete is acknowledged only after its fold, which can wait out a failover.
func (h *harness) allowsLoss(v *view, a anomaly) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !v.inSQL && slices.ContainsFunc(h.lossWindows, func(span [2]time.Time) bool { return a.lostSince.After(span[0]) && a.sent.Before(span[1]) })
}

// awaitsRepair reports a follower who is listed twice because a failover took half of
// their first follow. It must be gone by the end.
func (h *harness) awaitsRepair(v *view, a anomaly) bool {
	return h.ack == "primary" && v.lags && !v.inSQL && a.got == "followsfollows"
}

// auditViews reads every view, from the two servers in turn, and counts the keys whose loss is allowed.
func (h *harness) auditViews() int {
	lost := map[[2]string]bool{}
	for i, v := range h.views {
		var anomalies []anomaly
		h.awaitNoProblem(func() (problem string) {
			var answered bool
			anomalies, answered = h.checkView(h.Context(), h.servers[i%2], v, false)
			if !answered {
				return v.line + " fails"
			}
			if i := slices.IndexFunc(anomalies, func(a anomaly) bool { return !h.allowsLoss(v, a) }); v.lags && i >= 0 {
				return v.line + ": " + anomalies[i].String()
			}
			return ""
		})
		for _, a := range anomalies {
			lost[[2]string{v.name, a.key}] = true
			if !h.allowsLoss(v, a) {
				h.fail("at the end, %s: %s", v.line, a)
			}
		}
	}
	return len(lost)
}

// awaitNoProblem gives the upkeep time to end a problem, and fails the test if it does not.
func (h *harness) awaitNoProblem(check func() (problem string)) {
	h.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; pace(h.Context(), writePause) {
		problem := check()
		if problem == "" {
			return
		}
		if time.Now().After(deadline) {
			h.Fatalf("at the end, %s", problem)
		}
	}
}
