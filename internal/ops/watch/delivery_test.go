package watch

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redoubt/redoubt/blocklist"
	"github.com/redoubt/redoubt/internal/ops/backup"
	"github.com/redoubt/redoubt/internal/testkit/redistest"
)

func TestWebhookCatchesUpInOrder(t *testing.T) {
	s := start(t)
	fail := func() { s.check(backup.RecordOutcome(t.Context(), s.client, "rd", errors.New("no"))) }
	succeed := func() { s.check(backup.RecordOutcome(t.Context(), s.client, "rd", nil)) }
	s.refuseWith(http.StatusBadGateway)
	s.rounds(2, fail)
	s.rounds(2, succeed)
	s.refuseWith(0)
	s.rounds(2)
	s.expect("started backup", "ended backup")

	// One that the receiver will never take must not hold up the rest.
	s.refuseWith(http.StatusBadRequest)
	s.rounds(1, fail)
	s.refuseWith(0)
	s.rounds(1, succeed)
	s.expect("ended backup")
	if log := s.log.String(); !strings.Contains(log, "502 Bad Gateway") || !strings.Contains(log, "not sent again") || strings.Contains(log, "secret") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestLostRepliesRepeatNothing(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	s := startOn(t, proxy.Client())
	s.watchers = s.watchers[:1]
	s.rounds(1)
	s.check(backup.RecordOutcome(t.Context(), s.client, "rd", errors.New("no")))
	s.watchers[0].Losses = func() int64 { return 1 }
	dropped := 0
	for _, kind := range []Kind{BackupFailed, LostWrites} {
		proxy.DropReply(func(request []byte) bool {
			match := bytes.Contains(request, []byte(`"started","kind","`+kind+`"`))
			if match {
				s.mu.Lock()
				defer s.mu.Unlock()
				dropped++
			}
			return match
		})
	}
	s.rounds(2)
	s.expect("started backup", "started lost_writes server a")
	s.checkStream()
	if dropped != 2 {
		t.Errorf("%d replies were dropped", dropped)
	}
}

func TestOnlyAWriterSaysThatALostWriteWasAcknowledged(t *testing.T) {
	s := start(t)
	s.rounds(1)
	w, rollbacks := s.watchers[0], 1
	w.Mirrors = func() map[string]blocklist.MirrorStatus {
		return map[string]blocklist.MirrorStatus{"edge": {Loaded: true, Losses: rollbacks}}
	}
	s.rounds(2)
	s.expect("started lost_writes server a: Redis took back blocklist changes*may not have been acknowledged*times noticed: 1;")
	s.rounds(window + 1)
	s.expect("ended lost_writes server a")

	rollbacks++
	w.Losses = func() int64 { return 1 }
	s.rounds(2)
	s.expect("started lost_writes server a: Redis lost writes that it had acknowledged*times noticed: 1;")
}

func TestOwnAlertsGetOutWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	proxy := redistest.StartProxy(t, redistest.Start(t).Addr)
	s := startOn(t, proxy.Client())
	w := s.watchers[0]
	s.watchers, w.ledger.client.Patience = s.watchers[:1], 0
	mirror := must(must(s.lists.Create(t.Context(), "edge", blocklist.Settings{})).Mirror(t.Context(), blocklist.MirrorOptions{MaxAge: 2 * time.Second}))
	w.Mirrors = func() map[string]blocklist.MirrorStatus {
		return map[string]blocklist.MirrorStatus{"edge": mirror.Status()}
	}
	s.rounds(1)

	proxy.Cut()
	s.rounds(1)
	redistest.Eventually(t, "the mirror to age", func() bool { return mirror.Status().FallingBack })
	s.rounds(2)
	s.expect("started redis_down server a: for 15s, Redis did not answer", "started stale_mirror list edge, server a: *has not been current")

	proxy.Restore()
	redistest.Eventually(t, "the mirror to recover", func() bool { return !mirror.Status().FallingBack })
	s.rounds(2)
	s.expect("ended redis_down", "ended stale_mirror")
	s.checkStream()
}

func TestAlertsOfAServerThatHasGoneEnd(t *testing.T) {
	s := start(t)
	s.watchers[1].Mirrors = func() map[string]blocklist.MirrorStatus {
		return map[string]blocklist.MirrorStatus{"edge": {Err: blocklist.ErrDamaged}, "default": {Err: blocklist.ErrNotFound}}
	}
	s.rounds(5)
	s.expect("started stale_mirror list edge, server b: its gate may miss bans: its copy has not been current for 45s (damaged data)")
	if open := must(s.watchers[0].Status(t.Context())).Open; len(open) != 1 {
		t.Errorf("the other server says that %v are open", open)
	}
	s.watchers = s.watchers[:1]
	s.rounds(window + 2)
	s.expect("ended stale_mirror list edge, server b: the server has gone")
}
